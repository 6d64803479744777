"""Item recommendations: cosine neighbours, bent to a person's priorities by TOPSIS. See docs/items.md."""
