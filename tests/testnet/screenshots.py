"""Photographs the dashboard: python -m tests.testnet.screenshots FOLDER [OPTION]..."""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from testnet.drivers.chromium import DESKTOP, PHONE, launch
from tests.testnet.program import running

VIEWS = {
    "dashboard": {"viewport": {"width": 1400, "height": 860}},
    "dashboard-dark": {"viewport": DESKTOP, "color_scheme": "dark"},
    "dashboard-phone": {"viewport": PHONE},
    "dashboard-phone-dark": {"viewport": PHONE, "color_scheme": "dark"},
}


def main(folder, *options):
    with (
        tempfile.TemporaryDirectory() as temporary,
        running(temporary, *options) as (_, ready),
        sync_playwright() as playwright,
        launch(playwright) as browser,
    ):
        for name, view in VIEWS.items():
            page = browser.new_page(**view)
            page.goto(ready["url"])
            peers = page.get_by_label("Peer", exact=True)
            peers.select_option(index=5)
            page.get_by_role("link", name="Open its app").wait_for()
            page.get_by_role("switch").uncheck()
            page.get_by_role("heading", name="Stopped").wait_for()
            peers.select_option(index=0)
            page.wait_for_timeout(3000)
            page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)
            page.get_by_role("button", name="What stays private").click()
            page.get_by_role("group", name="Rating matrix").wait_for()
            page.screenshot(path=Path(folder, f"{name}-matrix.png"), full_page=True)
            peers.select_option(index=5)
            page.get_by_role("heading", name="Stopped").wait_for()
            page.get_by_role("switch").check()
            page.get_by_role("link", name="Open its app").wait_for()
            page.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
