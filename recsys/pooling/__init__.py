"""Item similarities from everyone's ratings, with no party holding another's (after Verma et al.)."""
