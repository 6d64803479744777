"""Finding and starting Chromium, in such a way that it reaches nothing outside this machine."""

import shutil
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Playwright, ViewportSize

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
DESKTOP: "ViewportSize" = {"width": 1280, "height": 860}
PHONE: "ViewportSize" = {"width": 375, "height": 760}
# No other name resolves, so that the browser's own services reach nothing.
FLAGS = (
    "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-gpu",
)
# Notes when a post was first drawn, and when one was first drawn by a running peer and not from a saved page.
NOTE_FIRST_POST = """new MutationObserver(() => {
  if (document.querySelector("article")) window.firstPost ??= performance.now();
  if (document.querySelector(".shell:not(.still) article")) window.livePost ??= performance.now();
}).observe(document, {childList: true, subtree: true})"""


def why_unavailable() -> str | None:
    if not CHROMIUM:
        return "it needs Chromium, and none is on the PATH"
    return None if find_spec("playwright") else "it needs Playwright (pip install playwright)"


def launch(playwright: "Playwright") -> "Browser":
    return playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
