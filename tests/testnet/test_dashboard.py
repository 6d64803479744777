import httpx
import pytest

from tests.testnet.program import running
from tests.web import looks
from tests.web.conftest import browser  # noqa: F401

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def ready(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    (log := folder / "log.csv").write_text(
        f"user,post,author,time\n{MARKUP},p,a,5\nb,p,a,6\nb,<b>q</b>,a,7\n"
    )
    with running(folder, "--data", str(log)) as (_, line):
        yield line


def test_the_api_needs_the_token_and_its_own_host_and_origin(ready):
    origin, token = ready["url"].split("/#token=")
    signed = {"Authorization": f"Bearer {token}"}

    def status(path="/api/graph", **headers):
        return httpx.get(origin + path, headers=headers, trust_env=False, timeout=60).status_code

    assert status(**signed) == 200
    assert status() == status(Authorization="Bearer guess") == 401
    assert status(**signed, Host="evil.example") == status(**signed, Origin="http://evil.example") == 403
    assert status("/api/peers/nobody", **signed) == 400


def test_the_page_shows_a_matrix_stops_a_peer_and_opens_its_app(ready, browser):  # noqa: F811
    from playwright.sync_api import expect

    page, faults = browser.new_page(viewport=looks.DESKTOP), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.goto(ready["url"])
    page.get_by_role("button", name="user a, running").press("Enter")
    matrix = page.get_by_role("group", name="Rating matrix")
    expect(matrix.get_by_role("img", name="like")).to_have_count(3)
    expect(matrix).to_contain_text(MARKUP)
    expect(matrix).to_contain_text("<b>q</b>")
    page.locator("#graph circle.Ask").first.wait_for(state="attached")
    looks.check_accessible(page)
    page.set_viewport_size(looks.PHONE)
    looks.check_accessible(page)

    page.get_by_role("switch").uncheck()
    expect(page.get_by_role("button", name="user a, stopped")).to_be_visible()
    expect(page.get_by_text("2 of 3")).to_be_visible()
    page.get_by_role("switch").check()
    with page.expect_popup() as app:
        page.get_by_role("link", name="Open its app").click()
    expect(app.value.get_by_role("heading", name="Home")).to_be_visible()
    assert faults == []
