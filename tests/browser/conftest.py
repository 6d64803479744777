import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from overlay.browser.site import write_site
from testnet.drivers.chromium import CHROMIUM
from tests.browser.phone import Phone
from tests.hosting.club import club_server
from tests.web import looks


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """The site. SITE_FILES names one that is built already."""
    if not (CHROMIUM and looks.AXE.exists() and shutil.which("npm") and shutil.which("caddy")):
        pytest.skip("needs Chromium, axe-core, npm and Caddy; see docs/browser.md")
    if built := os.environ.get("SITE_FILES"):
        return Path(built)
    write_site(folder := tmp_path_factory.mktemp("site"))
    return folder


@pytest.fixture(scope="module")
def server(files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("club")
    served = shutil.copytree(files, folder / "site")  # a test may update it
    with club_server(folder / "server", "--files", served) as running:
        running.files = served
        yield running


@pytest.fixture(scope="module")
def phones(server, tmp_path_factory):
    """Gives `phones("ann")`, a browser with empty storage."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    made = []

    def new(name, **options):
        folder = tmp_path_factory.mktemp(name)
        made.append(phone := Phone(playwright, folder, server.url, [server.chromium_flag], **options))
        closing.callback(phone.close)
        return phone

    with sync_playwright() as playwright, ExitStack() as closing:
        yield new
    assert [fault for phone in made for fault in phone.faults] == []
