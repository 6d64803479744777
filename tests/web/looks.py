"""What axe-core says of a page."""

import os
import sys
from pathlib import Path

AXE = Path(os.environ.get("AXE_CORE") or Path(sys.prefix, "node_modules/axe-core/axe.min.js"))


def check_accessible(page):
    """No serious or critical violation, and nothing that makes the page scroll sideways."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text(encoding="utf-8"))
    result = page.evaluate("axe.run({resultTypes: ['violations'], preload: false}).then((r) => r.violations)")
    serious = [
        (violation["id"], node["html"], node["failureSummary"])
        for violation in result
        for node in violation["nodes"]
        if violation["impact"] in ("serious", "critical")
    ]
    assert serious == [], page.url
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
