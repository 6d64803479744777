"""Two people, two real peers, and only the page."""

import re

import pytest

from overlay.social.images import Image, prepare_picture
from testnet.drivers.chromium import PHONE
from tests.web.looks import check_accessible
from tests.web.samples import photo

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = '<img src=x onerror="window.broken=1"><b id=made>&amp;'


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).first.click()


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def attach(page, data):
    page.locator("input[accept^=image]").set_input_files(
        {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": data}
    )


def test_invite_post_with_a_picture_like_comment_reply_and_delete(site, visit):
    """Each action says who will see it (bluesky-social/social-app 6082, 6417)."""
    peers = site.start("alice", server=True), site.start("bob")
    alice, bob = map(visit, peers)
    expect(alice.get_by_text("Add a friend")).to_be_visible()
    check_accessible(alice)

    press(alice, "Invite a friend")
    link = alice.get_by_label("Invite link", exact=True).input_value()
    expect(alice.get_by_alt_text("QR code")).not_to_have_js_property("naturalWidth", 0)
    check_accessible(alice)
    alice.keyboard.press("Escape")
    press(bob, "I have an invite")
    bob.get_by_label("Paste the invite").fill(link[:-9])
    press(bob, "Continue")
    expect(bob.get_by_role("dialog")).to_contain_text("cut short")
    bob.get_by_label("Paste the invite").fill(link)
    press(bob, "Continue")
    expect(bob.get_by_role("heading", name=re.compile("alice.*invites you"))).to_be_visible()
    assert site.do(peers[1].peer.friends.all) == []
    check_accessible(bob)
    press(bob, "Accept")
    expect(bob.get_by_text("are friends")).to_be_visible()

    alice.get_by_label("Your post", exact=True).fill("First frost 🌨️\nשלום https://example.org/a.")
    attach(alice, b"not a picture")
    expect(alice.get_by_text("is no picture")).to_be_visible()
    attach(alice, photo())
    alice.get_by_label("Description").fill("A grey glow")
    expect(alice.get_by_text("Only your friends will see this")).to_be_visible()
    press(alice, "Post")

    post = bob.get_by_role("article")
    expect(post.locator(".prose")).to_have_js_property(
        "textContent", "First frost 🌨️\nשלום https://example.org/a."
    )
    expect(post.get_by_role("link", name="example.org")).to_have_attribute("href", "https://example.org/a")
    expect(post.get_by_alt_text("A grey glow")).to_have_js_property("naturalWidth", 320)
    expect(post.get_by_role("button", name="Share")).to_have_count(0)
    press(post, "Like")
    expect(bob.get_by_text(re.compile("Liked. Only .alice. sees this"))).to_be_visible()
    press(post, "Comment")
    expect(post).to_contain_text(re.compile("Only .alice. will see this"))
    bob.keyboard.type("Just for you")
    press(post, "Send")
    expect(post.get_by_role("listitem")).to_contain_text("Just for you")
    press(post, "Reply")
    expect(post).to_contain_text("friends can read your reply")
    bob.keyboard.type("For all to read")
    bob.keyboard.press("Control+Enter")
    expect(alice.get_by_role("article")).to_contain_text("For all to read")
    expect(alice.get_by_role("article")).not_to_contain_text("Just for you")
    check_accessible(bob)

    expect(alice).to_have_title("(4) Home · Overlay")
    go(alice, "Notifications")
    expect(alice.locator(".notice")).to_contain_text(
        ["For all to read", "Just for you", "liked", "your friend"]
    )
    expect(alice).to_have_title("Notifications · Overlay")
    go(bob, "Privacy")
    bob.get_by_text("Notes to friends").click()
    expect(bob.get_by_role("table")).to_contain_text("alice")
    go(bob, "Home")

    go(alice, "Home")
    press(alice, "More about this post")
    alice.get_by_role("menuitem", name="Delete").click()
    press(alice.get_by_role("dialog"), "Delete")
    expect(alice.get_by_role("article")).to_have_count(0)
    expect(post).to_have_text("This post was deleted.")


def test_markup_stays_text_and_every_screen_is_accessible(site, visit):
    served, friend = site.start("alice"), site.start(MARKUP + "name" + "W" * 100)
    alice, other = served.peer, friend.peer
    mine = site.do(alice.posts.publish, "Mine")
    pictures = [prepare_picture(photo(), MARKUP + "alt"), Image(b"<svg onload='window.broken=1'/>", 1, 9999)]
    theirs = site.do(
        other.posts.publish, f"{MARKUP}text javascript:alert(1) {'W' * 200}", pictures=pictures, public=True
    )
    site.do(other.posts.publish, MARKUP + "pin", pinned_until=other.context.clock() + 999)
    site.do(other.posts.publish, "data", content_type='"><b id=made>')
    site.do(other.replies.add, theirs, MARKUP + "own reply")
    site.befriend(served, friend)
    site.do(other.timeline.fetch)
    site.do(other.reactions.add, mine, "comment", MARKUP + "comment")
    site.do(other.replies.add, mine, MARKUP + "reply")

    page = visit(served)
    expect(page.get_by_alt_text(MARKUP + "alt")).to_be_visible()
    expect(page.get_by_text("picture is damaged")).to_be_visible()
    screens = {
        "": ["name", "text", "pin", "own reply"],
        "notifications": ["name", "comment", "reply", "pin"],
        f"post/{mine}": ["name", "comment", "reply"],
        "people": ["name"],
        f"person/{other.peer_id}": ["name", "text"],
        f"accept/{site.do(other.friends.invite)}": ["name"],
        "privacy": [],
        "settings": [],
        "more": [],
    }
    for path, fields in screens.items():
        page.goto(f"{served.origin}/#/{path}")
        expect(page.locator(".skeleton")).to_have_count(0)
        if path == "privacy":
            press(page, "By recipient")
            page.locator("summary", has_text=MARKUP + "name").click()
        for field in fields:
            expect(page.get_by_role("main")).to_contain_text(MARKUP + field)
        assert page.locator("#made, img[src=x], a[href^=javascript]").count() == 0
        check_accessible(page)

    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    for path in ("", "notifications", "privacy"):
        page.goto(f"{served.origin}/#/{path}")
        expect(page.locator(".skeleton")).to_have_count(0)
        check_accessible(page)
    assert page.evaluate("window.broken") is None


def test_a_waiting_invite_finishes_by_itself_and_a_used_one_says_so(site, visit):
    """ssbc/patchwork 738 and 1375."""
    server = site.start("server", server=True)
    alice, bob = (site.start(name, bootstrap=server.peer.addrs) for name in ("alice", "bob"))
    invite = site.do(alice.peer.friends.invite)
    site.stop(alice)
    page = visit(bob, f"accept/{invite}")
    press(page, "Accept")
    expect(page.get_by_role("heading", name="Pending")).to_be_visible()
    site.start("alice")
    expect(page.get_by_role("heading", name="Friends 1")).to_be_visible()

    page = visit(server, f"accept/{invite}")
    press(page, "Accept")
    expect(page.get_by_role("alert")).to_contain_text("alice refused the invite: it has been used")
    go(page, "Notifications")  # a refusal is kept for its sender (ssbc/patchwork 785)
    expect(page.locator(".notice")).to_contain_text("Ask for a new one")


def test_signed_out_and_offline_states_say_what_to_do(site, visit):
    served = site.start("alice")
    page = visit(served)
    assert "token" not in page.url
    assert page.context.cookies() == []
    page.evaluate("localStorage.clear()")
    page.reload()
    expect(page.get_by_role("heading", name="link to sign in")).to_be_visible()
    page.goto(served.url)
    page.get_by_label("Your post", exact=True).fill("Not to be lost")

    site.stop(served)
    expect(page.locator(".banner")).to_contain_text("open its new link")
    press(page, "Post")
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    expect(page.get_by_label("Your post", exact=True)).to_have_value("Not to be lost")
