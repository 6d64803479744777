"""Discover's page, in a browser."""

from testnet.drivers.chromium import DESKTOP, PHONE
from tests.discover.topics import WordModel
from tests.web.conftest import browser, site, visit  # noqa: F401
from tests.web.looks import check_accessible


def test_turn_on_search_like_follow_and_more_like_this(site, visit, monkeypatch, tmp_path):  # noqa: F811
    from playwright.sync_api import expect

    monkeypatch.setattr("overlay.discover.embedding.download", lambda progress: tmp_path)
    monkeypatch.setattr("overlay.discover.embedding.Model", lambda folder: WordModel())
    alice = site.start("Dorothea Okonkwo", server=True)
    bob = site.start("bob", bootstrap=alice.peer.addrs)
    site.do(alice.peer.discover.turn_on)
    rye = site.do(alice.peer.posts.publish, "<b>rye</b> bread", public=True)
    site.do(alice.peer.posts.publish, "white bread rolls", public=True)
    site.do(alice.peer.posts.publish, "private bread")
    site.do(alice.peer.discover.placing.list_new)

    page = visit(bob, "discover")
    page.set_viewport_size(PHONE)
    page.get_by_role("button", name="Turn on Discover").click()
    page.get_by_label("Search public posts").fill("<b>rye</b> bread")
    page.get_by_role("button", name="Search", exact=True).click()
    posts = page.get_by_role("article")
    expect(posts).to_contain_text(["<b>rye</b> bread", "white bread rolls"])
    expect(posts).to_have_count(2)
    expect(page.get_by_text("Has a post like your search")).to_be_visible()
    assert "rye" not in page.url
    for viewport in (DESKTOP, {"width": 320, "height": 600}):
        page.set_viewport_size(viewport)
        widths = [name.bounding_box()["width"] for name in page.locator("main .name bdi").all()]
        assert len(widths) == 3 and min(widths) > 80, "a stranger's tag leaves their name no room"
        check_accessible(page)

    with page.expect_response("**/reactions"):
        posts.first.get_by_role("button", name="Like", exact=True).click()
    assert [reaction.kind for reaction in site.do(bob.peer.reactions.mine, rye)] == ["like"]
    with page.expect_response("**/people/follow"):
        page.get_by_role("button", name="Follow", exact=True).click()
    assert site.do(bob.peer.people.get, alice.peer.peer_id).followed

    posts.first.get_by_role("button", name="More").click()
    page.get_by_text("More like this").click()
    expect(posts).to_have_count(1)
    expect(posts).to_contain_text("white bread rolls")
