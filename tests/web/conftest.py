import os

import pytest

from testnet.drivers.chromium import CHROMIUM, DESKTOP, PHONE, launch
from testnet.drivers.served import open_site
from tests.web import looks
from tests.web.stage import Stage, visiting


@pytest.fixture
def site(tmp_path):
    with open_site(tmp_path) as opened:
        yield opened


@pytest.fixture(scope="module")
def browser():
    if not (CHROMIUM and looks.AXE.exists()):
        give_up = pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip
        give_up("needs Chromium and axe-core; see docs/web.md")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright, launch(playwright) as chromium:
        yield chromium


@pytest.fixture
def visit(site, browser):
    with visiting(browser, DESKTOP) as open_page:
        yield open_page


@pytest.fixture(scope="module", params=["desktop", "phone"])
def shared_stage(request, browser, tmp_path_factory):
    # Each screen thus meets axe at both widths and in both themes, for the price of two visits.
    look = {"desktop": (DESKTOP, "light"), "phone": (PHONE, "dark")}[request.param]
    with open_site(tmp_path_factory.mktemp("stage")) as site, visiting(browser, *look) as open_page:
        yield Stage(site, open_page, request.param)


@pytest.fixture
def stage(shared_stage):
    """A choir, with alice's page open at each width in turn. A module's tests share it, to save time."""
    yield shared_stage
    shared_stage.tidy()
