"""Chromium, and what axe-core says of a page."""

import os
import shutil
import sys
from pathlib import Path

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
AXE = Path(os.environ.get("AXE_CORE") or Path(sys.prefix, "node_modules/axe-core/axe.min.js"))
DESKTOP = {"width": 1280, "height": 860}
PHONE = {"width": 375, "height": 760}


def launch(playwright):
    # No name resolves, so that the browser's own services reach nothing.
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    return playwright.chromium.launch(executable_path=CHROMIUM, args=[rules, "--disable-gpu"])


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
