"""Search, edits, long threads, circles' own screens and catching up, in Chromium."""

import os
import re
import time

import pytest

from testnet.drivers.chromium import DESKTOP, PHONE
from tests.web import looks
from tests.web.samples import long_thread

expect = pytest.importorskip("playwright.sync_api").expect


def look(page, name):
    """At both widths, a screen is accessible and gives no command-line advice."""
    for width, viewport in (("phone", PHONE), ("desktop", DESKTOP)):
        page.set_viewport_size(viewport)
        looks.check_accessible(page)
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{width}.png")
    expect(page.locator("body")).not_to_contain_text("overlay-peer")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).first.click()


def choose(page, opener, entry):
    press(page, opener)
    page.get_by_role("menuitem", name=entry).click()


def words(page):
    return page.locator("article .body > .prose")


def test_an_edit_an_unpin_and_a_third_persons_reply_reach_an_open_page(site, visit):
    alice, bob, carol = site.club("alice", "bob", "carol")
    post = site.do(alice.peer.posts.publish, "Friday", circle="Choir", pinned_until=time.time() + 3600)
    site.until(lambda: bob.peer.archive.get(post) and carol.peer.archive.get(post))
    reader, author = visit(bob, f"post/{post}"), visit(alice, f"post/{post}")
    expect(reader.get_by_role("article")).to_contain_text("Pinned until")

    choose(author, "More about this post", "Edit")
    expect(author.get_by_label("Text of the post")).to_have_value("Friday")
    author.get_by_label("Text of the post").fill(" ")
    press(author, "Save")
    expect(author.get_by_role("dialog")).to_contain_text("The post is empty")
    author.get_by_label("Text of the post").fill("Saturday, not Friday")
    look(author, "edit")
    press(author, "Save")
    choose(author, "More about this post", "Unpin")
    site.do(carol.peer.replies.add, post, "Better")
    for page in (author, reader):
        page.bring_to_front()
        expect(words(page)).to_have_text("Saturday, not Friday")
        expect(page.get_by_role("article")).to_contain_text(re.compile("Edited.*Better"))
        expect(page.get_by_role("article")).not_to_contain_text(re.compile("Pinned|Waiting"))
    look(reader, "edited")


def test_search_finds_replies_pages_on_and_keeps_to_a_circle(site, visit):
    (alice,) = site.club("alice")
    for number in range(45):
        site.do(alice.peer.posts.publish, f"Café number {number}")
    post = site.do(alice.peer.posts.publish, "Where do we meet?", circle="Choir")
    site.do(alice.peer.replies.add, post, "At the CAFE by the bridge")
    for number in range(8):
        site.do(alice.peer.replies.add, post, f"Agreed {number}")

    page = visit(alice, "search")
    page.get_by_role("searchbox").fill("cafe")
    page.keyboard.press("Enter")
    expect(page.get_by_role("article").first).to_contain_text(re.compile("8 other replies.*by the bridge"))
    look(page, "search")
    for count in (20, 40):
        expect(words(page)).to_have_count(count)
        words(page).last.scroll_into_view_if_needed()
    expect(page.get_by_text("46 posts found")).to_be_attached()
    assert "cafe" not in page.url
    page.get_by_label("Where to look").select_option(label="Choir")
    expect(words(page)).to_have_text(["Where do we meet?"])
    page.get_by_role("searchbox").fill("number")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing found")).to_be_visible()


def test_a_thread_of_ten_thousand_replies_shows_a_page_at_a_time(site, visit):
    alice = site.start("alice")
    post = site.do(alice.peer.posts.publish, "Talk")
    site.do(long_thread, alice.peer, post, 9_999)
    page = visit(alice, f"post/{post}")
    replies = page.locator(".remark .prose")

    def shows(first, last):
        expect(replies).to_have_text([f"reply {number}" for number in range(first, last + 1)])

    shows(9_900, 9_999)
    look(page, "long-thread")
    for step, first in (("Earlier", 9_800), ("First", 1), ("Later", 101)):
        press(page, step)
        shows(first, first + 99)
    press(page, "Reply")
    page.keyboard.type("The last word")
    press(page, "Send")
    expect(replies.last).to_have_text("The last word")
    expect(page.locator(".pager").first).to_contain_text("9,901–10,000 of 10,000")
    page.get_by_label("Write a reply").fill("One more")
    press(page, "Send")
    expect(page.get_by_text("takes no more")).to_be_visible()
    expect(page.get_by_label("Write a reply")).to_have_value("One more")


def test_a_first_sync_of_thousands_of_posts_costs_the_page_few_requests(site, visit):
    alice, bob = site.start("alice"), site.start("bob")

    def write():
        with bob.peer.context.db.transaction():
            for number in range(3000):
                bob.peer.posts.publish(f"old {number}", created=1_700_000_000 + number)

    site.do(write)
    page, requests = visit(alice), []
    press(page, "Newest")
    page.on("request", lambda request: requests.append(request.url))
    site.befriend(bob, alice)
    site.until(lambda: alice.peer.archive.count(bob.peer.peer_id) == 3000)
    newest, fresh = page.get_by_text("old 2999"), page.get_by_role("button", name="New posts")
    expect(newest.or_(fresh).first).to_be_visible()
    if fresh.is_visible():
        fresh.click()
    expect(words(page).first).to_have_text("old 2999")
    assert len(requests) < 100


def test_a_circle_is_handed_over_and_stays_readable_once_left(site, visit):
    alice, bob, carol = site.club("alice", "bob", "carol")
    site.do(alice.peer.posts.publish, "Not for the circle", public=True)
    page = visit(alice, "circles")
    page.get_by_role("link", name="Choir").click()
    expect(page.get_by_text("No posts yet")).to_be_visible()
    page.get_by_label("Your post", exact=True).fill("Half written")
    site.do(bob.peer.posts.publish, "Who has the scores?", circle="Choir")
    expect(words(page)).to_have_text(["Who has the scores?"])
    press(page, "Post")
    expect(words(page)).to_have_text(["Half written", "Who has the scores?"])
    site.until(lambda: carol.peer.reading.find("half", circle="Choir"))
    look(page, "circle-posts")

    page.get_by_role("link", name="Members").click()
    for entry, action, organisers in (
        ("Make an organiser", "Make organiser", "you and .bob.$"),
        ("Make an ordinary member", "Make member", "you$"),
    ):
        choose(page, "More about bob", entry)
        press(page.get_by_role("dialog"), action)
        expect(page.get_by_text(re.compile(f"organised by {organisers}"))).to_be_visible()
        look(page, f"circle-{action[5:]}")
    choose(page, "More about carol", "Hand over")
    look(page, "hand-over")
    press(page.get_by_role("dialog"), "Hand over")
    expect(page.get_by_role("button", name="Invite people")).to_have_count(0)
    site.until(lambda: carol.peer.circles.get("Choir").organisers == [carol.peer.peer_id])

    page.get_by_role("link", name="Settings of this circle").click()
    press(page, "Leave this circle")
    press(page.get_by_role("dialog"), "Leave")
    expect(page.get_by_role("heading", name="Past circles")).to_be_visible()
    look(page, "past-circles")
    page.get_by_role("link", name="Choir").click()
    expect(words(page)).to_have_text(["Half written", "Who has the scores?"])
    expect(page.get_by_role("button", name=re.compile("^(Post|Like|Reply)$"))).to_have_count(0)
    look(page, "past-circle")
    press(page, "More about this post")
    expect(page.get_by_role("menuitem", name="Delete")).to_be_visible()
    expect(page.get_by_role("menuitem", name="Edit")).to_have_count(0)


def test_blocking_hides_and_unblocking_shows_again(site, visit):
    alice, bob = site.club("alice", "bob")
    post = site.do(bob.peer.posts.publish, "From bob", circle="Choir")
    page = visit(alice)
    expect(words(page)).to_have_text(["From bob"])
    site.do(alice.peer.friends.block, "bob")  # as a command would
    expect(words(page)).to_have_count(0)
    page.goto(f"{alice.origin}/#/person/{bob.peer.peer_id}")
    press(page, "Unblock")
    expect(page.get_by_role("article")).to_have_attribute("data-id", post)
    choose(page, "More about this person", "Block")
    expect(page.get_by_role("dialog")).to_contain_text("You can undo it")
    look(page, "block")


def test_another_apps_item_is_never_shown_as_data(site, visit):
    alice, bob = site.start("alice"), site.start("bob")
    site.befriend(alice, bob)
    item = {"content_type": "application/x.recipe+json", "pinned_until": time.time() + 3600}
    ours, _ = (site.do(each.peer.posts.publish, '{"title": "Soup"}', **item) for each in (alice, bob))
    site.until(lambda: bob.peer.archive.get(ours))
    site.do(bob.peer.reactions.add, ours)
    site.until(lambda: len(alice.peer.notifications.latest()) == 3)
    page = visit(alice)
    for path in ("notifications", f"post/{ours}", ""):
        page.goto(f"{alice.origin}/#/{path}")
        expect(page.get_by_text("Made with another app").first).to_be_visible()
        expect(page.get_by_role("main")).not_to_contain_text("Soup")
    look(page, "app-item")


def test_the_limit_for_pictures(site, visit):
    alice = site.start("alice")
    page = visit(alice, "settings/storage")
    limit = page.get_by_label("Room for other people’s pictures")
    expect(limit).to_have_value("256")
    limit.fill("1500")
    press(page, "Set limit")
    expect(page.get_by_text("Limit saved")).to_be_visible()
    assert site.do(alice.peer.pictures.storage).limit == 1500 << 20
    look(page, "storage")


def test_a_restored_peer_says_that_it_waits_until_it_is_told_to_go_on(site, visit):
    alice, bob = site.club("alice", "bob")
    site.befriend(alice, bob)
    site.stop(bob)
    page = visit(alice := site.restore(alice))
    expect(page.locator(".restored")).to_contain_text("sends nothing")
    page.get_by_label("Your post", exact=True).fill("Back again")
    press(page, "Post")
    expect(page.get_by_role("article")).to_contain_text("Waiting")
    look(page, "restored")
    page.get_by_role("link", name="Details").click()
    expect(page.get_by_role("main")).to_contain_text(re.compile("blocks and settings.*The circle .Choir"))
    look(page, "catch-up")
    press(page, "Go on without waiting")
    expect(page.get_by_role("dialog")).to_contain_text("can read what you write")
    press(page.get_by_role("dialog"), "Go on")
    expect(page.get_by_text("waits for nothing")).to_be_visible()
    expect(page.locator(".restored")).to_be_empty()

    page.go_back()
    site.do(site.start("bob").peer.friends.accept, site.do(alice.peer.friends.invite))
    expect(page.get_by_role("article")).not_to_contain_text("Waiting", timeout=60_000)
