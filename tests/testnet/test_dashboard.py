import re
from dataclasses import replace

import httpx
import numpy as np
import pytest

from recsys import p2pcf
from recsys.p2pcf.private import Private
from recsys.p2pcf.words import encode
from testnet.dashboard.ranking import effects
from testnet.drivers.chromium import DESKTOP, PHONE
from tests.testnet.program import running
from tests.web import looks
from tests.web.conftest import browser  # noqa: F401

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def ready(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    (log := folder / "log.csv").write_text(
        f"user,post,author,time\n{MARKUP},p,a,5\nb,p,a,6\nb,<b>q</b>,a,7\nb,r,a,8\n"
    )
    with running(folder, "--data", str(log)) as (_, line):
        yield line


def check_both_looks(page):
    for size, scheme in ((PHONE, "dark"), (DESKTOP, "light")):
        page.set_viewport_size(size)
        # With no motion, or axe would measure a button whose colour is still changing.
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        looks.check_accessible(page)


@pytest.mark.parametrize("signal", ["author", "words", "age", "answers"])
def test_a_lead_is_put_down_to_the_one_signal_in_which_two_posts_differ(signal):
    now, two = 1e6, np.ones(2)
    # The reader liked friend 0's posts on bread, and passed over friend 1's on chess.
    past = p2pcf.Past(
        np.array([0, 1] * 4), np.full(8, 1e5), np.array([5e5, np.nan] * 4), encode(["bread", "chess"] * 4)
    )
    ties = p2pcf.Ties(np.array([4, 0]), np.array([5e5, np.nan]), 4 * two, 0 * two)
    ones = np.ones(2, dtype=np.intp)
    alike = p2pcf.Inbox(ones, 9e5 * two, 0 * two, two, ones, ties, words=encode(["chess"] * 2), past=past)
    better_first = {
        "author": {"author": np.array([0, 1])},
        "words": {"words": encode(["bread", "chess"])},
        "age": {"created": np.array([now - 60, 9e5])},
        "answers": {"score": np.array([0.8, 0.0])},
    }
    found = effects(replace(alike, **better_first[signal]), lambda of: Private().merge(of, now, np.zeros(0)))
    first, second = found.pop(signal)
    assert first == pytest.approx(-second)
    assert first > 2 * max(abs(other[0]) for other in found.values())


def test_the_api_needs_the_token_and_its_own_host_and_origin(ready):
    origin, token = ready["url"].split("/#token=")
    signed = {"Authorization": f"Bearer {token}"}

    def status(path="/api/graph", **headers):
        return httpx.get(origin + path, headers=headers, trust_env=False, timeout=60).status_code

    assert status(**signed) == 200
    assert status() == status(Authorization="Bearer guess") == 401
    assert status(**signed, Host="evil.example") == status(**signed, Origin="http://evil.example") == 403
    assert status("/api/peers/nobody", **signed) == 400


def test_the_page_shows_a_timeline_and_a_matrix_stops_a_peer_and_opens_its_app(ready, browser):  # noqa: F811
    from playwright.sync_api import expect

    page, faults = browser.new_page(viewport=DESKTOP), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.goto(ready["url"])
    page.get_by_label("Peer", exact=True).select_option(label=f"user {MARKUP}")
    posts = page.get_by_role("list", name="Timeline").get_by_role("listitem")
    expect(posts.locator(".text")).to_have_text(["Post r", "Post <b>q</b>"])
    expect(posts.first.get_by_role("term")).to_have_text(["Author", "Words", "Age", "Others", "Score"])
    expect(posts.first.locator(".score dd")).to_have_text(re.compile(r"^\+\d"))
    expect(posts.last.locator(".score dd")).to_have_text(re.compile(r"^−\d"))
    expect(page.locator(".favourites")).to_contain_text("user a1 post")
    page.locator("#graph circle.Ask").first.wait_for(state="attached")
    check_both_looks(page)

    page.get_by_role("button", name="user a, running").press("Enter")
    page.get_by_role("button", name="What stays private").click()
    matrix = page.get_by_role("group", name="Rating matrix")
    expect(matrix.get_by_role("img", name="like")).to_have_count(4)
    expect(matrix).to_contain_text(MARKUP)
    expect(matrix).to_contain_text("<b>q</b>")
    check_both_looks(page)

    page.get_by_role("switch").uncheck()
    expect(page.get_by_role("button", name="user a, stopped")).to_be_visible()
    expect(page.get_by_text("2 of 3")).to_be_visible()
    page.get_by_role("switch").check()
    with page.expect_popup() as app:
        page.get_by_role("link", name="Open its app").click()
    expect(app.value.get_by_role("heading", name="Home")).to_be_visible()
    assert faults == []
