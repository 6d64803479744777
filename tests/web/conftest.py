import os

import pytest

from tests.web import looks
from tests.web.site import open_site


@pytest.fixture
def site(tmp_path):
    with open_site(tmp_path) as opened:
        yield opened


@pytest.fixture(scope="module")
def browser():
    if not (looks.CHROMIUM and looks.AXE.exists()):
        give_up = pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip
        give_up("needs Chromium and axe-core; see docs/web.md")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright, looks.launch(playwright) as chromium:
        yield chromium


@pytest.fixture
def visit(site, browser):
    """`visit(served, "people")` opens a page, signed in. A script error or outside request fails."""
    context, faults = browser.new_context(viewport=looks.DESKTOP, reduced_motion="reduce"), []

    def open_page(served, path=None):
        page = context.new_page()
        ours = (served.origin + "/", "blob:" + served.origin)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(ours) or faults.append(request.url))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.goto(served.url)
        page.get_by_role("heading", name="Home").wait_for()
        if path:
            page.goto(f"{served.origin}/#/{path}")
        return page

    yield open_page
    context.close()
    assert faults == []
