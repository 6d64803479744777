"""A circle as a place, not missing things, and keeping order, at desktop and phone width."""

import re
import time

import pytest

from tests.web.samples import long_thread
from tests.web.stage import agree, choose, press

expect = pytest.importorskip("playwright.sync_api").expect


def words(page):
    return page.locator("article .body > .prose")


def tab(page, name):
    page.get_by_role("navigation", name="This circle").get_by_role("link", name=name).click()
    expect(page.locator(".sections [aria-current]")).to_have_text(name)


def told(peer, kind, post):
    return [each for each in peer.notifications.latest() if (each.kind, each.post) == (kind, post)]


def test_a_circle_has_a_count_a_line_pins_files_members_and_search(stage):
    page, bob = stage.page, stage.bob
    circle = stage.circle(bob)
    stage.do(stage.alice.timeline.mark_seen, [stage.post(bob, "Last week", circle)])
    stage.post(bob, "The score", circle, files=[stage.do(bob.attachments.add, b"%PDF-1.4", "Ave verum.pdf")])
    stage.post(bob, "Concert dress", circle, pinned_until=time.time() + 3600)
    stage.go("circles")
    row = page.locator(f'.row:has(a[href$="{circle}"])')
    expect(row.locator(".pill")).to_have_text("2 unread")
    expect(page.get_by_role("navigation").get_by_role("link", name="Circles")).to_contain_text("2 unread")
    stage.look("circles")

    row.get_by_role("link").click()
    expect(page.locator(".posts > *")).to_contain_text(
        ["Concert dress", "The score", "Seen before", "Last week"]
    )
    stage.look("circle")
    words(page).last.scroll_into_view_if_needed()
    expect(page.get_by_role("navigation").get_by_role("link", name="Circles")).to_have_text("Circles")
    tab(page, "Pinned")
    expect(words(page)).to_have_text(["Concert dress"])
    tab(page, "Files")
    expect(page.get_by_role("main")).to_contain_text("Ave verum.pdf")
    expect(page.get_by_role("main")).not_to_contain_text("Concert dress")
    stage.look("circle-files")
    tab(page, "Members")
    expect(page.get_by_role("main").locator(".row")).to_have_count(3)
    stage.look("circle-members")
    stage.post(bob, "Another score, in another circle")
    page.get_by_role("link", name="Search this circle").click()
    page.get_by_role("searchbox").fill("score")
    page.keyboard.press("Enter")
    expect(words(page)).to_have_text(["The score"])


def test_a_backlog_is_marked_as_read_at_once(stage):
    page, circle = stage.page, stage.circle(stage.bob)
    for number in range(14):
        stage.do(stage.bob.posts.publish, f"Week {number}", circle=circle)
    stage.until(lambda: stage.alice.circles.get(circle).unread == 14)
    stage.go(f"circles/{circle}")
    expect(page.locator(".backlog")).to_contain_text(re.compile(r"\d+ unread"))
    stage.look("backlog")
    press(page, "Mark all as read")
    expect(page.locator(".backlog")).to_contain_text("All read")
    expect(page.locator("article.new")).to_have_count(0)


def test_a_mention_is_completed_and_notifies(stage):
    page, carol = stage.page, stage.carol
    stage.go(f"circles/{stage.do(carol.circles.get, 'Choir').id}")
    box = page.get_by_label("Your post", exact=True)
    box.press_sequentially("Mail me@c or ask @")
    expect(page.get_by_role("option", name=re.compile("bob|carol"))).to_have_count(2)
    stage.look("mention")
    box.press("c")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(["carol"])
    box.press("Enter")
    expect(box).to_have_value("Mail me@c or ask @carol ")
    press(page, "Post")
    card = page.get_by_role("article").filter(has_text="Mail me")
    expect(card.get_by_role("link", name="@carol")).to_have_attribute("href", f"#/person/{carol.peer_id}")
    post = card.get_attribute("data-id")
    stage.until(lambda: told(carol, "mention", post))

    press(card, "Reply")
    page.keyboard.type("And @b")
    page.get_by_role("option", name="bob").click()
    page.keyboard.type("and @carol")
    expect(page.get_by_role("option", name="carol")).to_be_visible()
    press(card, "Send")  # which must not slide away as the list above it closes
    stage.until(lambda: told(stage.bob, "mention", post))


def test_what_notifies_follows_each_circles_setting(stage):
    page, alice, bob, carol = stage.page, stage.alice, stage.bob, stage.carol
    circle = stage.circle(bob)

    def notify(label):
        stage.go(f"circles/{circle}/settings")
        with page.expect_response("**/circles/notify"):
            page.get_by_role("radio", name=label).check()

    notify(re.compile("^Nothing"))
    stage.post(bob, "Silence, @alice", circle)
    notify("Only what concerns me")
    plain = stage.post(bob, "Plain news", circle)
    stage.post(bob, "Your turn, @alice", circle)
    stage.do(alice.replies.add, plain, "Noted")
    stage.do(carol.replies.add, plain, "Me too")
    stage.until(lambda: told(alice, "thread", plain))
    notify("Everything")
    stage.post(bob, "More news", circle)
    stage.do(alice.people.mute, "carol")
    stage.post(carol, "Muted, @alice", circle)
    stage.do(bob.messages.send, "alice", "A word")
    stage.until(lambda: alice.notifications.latest(1)[0].kind == "message")
    stage.do(alice.people.mute, "carol", False)

    stage.go("notifications")
    expected = [
        "sent you a message",
        "posted in Section.*More news",
        "replied.*Me too",
        "mentioned you.*Your turn",
    ]
    for place, text in enumerate(expected):
        expect(page.locator(".notice").nth(place)).to_contain_text(re.compile(text))
    expect(page.get_by_role("main")).not_to_contain_text(re.compile("Silence|Muted"))
    stage.look("notifications-kinds")


def test_an_organiser_deletes_unpins_and_puts_back(stage):
    page, alice, bob, carol = stage.page, stage.alice, stage.bob, stage.carol
    circle = stage.circle(alice)
    card = stage.card(post := stage.post(bob, "Buy my car", circle, pinned_until=time.time() + 3600))
    stage.do(carol.replies.add, post, "Rude words")
    stage.do(carol.moderation.report, post, reason="An advert")
    stage.go("notifications")
    expect(page.locator(".notice").filter(has_text="reported")).to_contain_text("An advert")
    page.locator(".notice").filter(has_text="reported").get_by_label("Open the post").click()
    choose(card, "Unpin")
    stage.until(lambda: not carol.reading.held(post).pinned_until)
    choose(card, "Delete", "More about this reply")
    agree(page, "Delete")
    expect(card.locator(".remark")).to_have_count(0)
    choose(card, "Delete")
    stage.look("organiser-delete")
    agree(page, "Delete")
    expect(card).to_have_text("This post was deleted.")
    stage.until(lambda: not carol.reading.held(post))
    stage.go("notifications")
    expect(page.locator(".notice").first).to_be_visible()
    expect(page.get_by_role("main")).not_to_contain_text("Buy my car")

    stage.go(f"circles/{circle}/settings")
    row = page.locator(".row").filter(has_text="Buy my car")
    expect(row).to_contain_text("Erased for good on")
    stage.look("circle-settings")
    press(row, "Put back")
    stage.until(lambda: carol.reading.held(post))


def test_a_report_leads_to_its_reply_even_in_a_long_thread(stage):
    page, alice, bob = stage.page, stage.alice, stage.bob
    post = stage.post(bob, "Which tempo?")
    reply = stage.do(stage.carol.replies.add, post, "Yours is absurd")
    stage.until(lambda: bob.reading.held(post).replies)
    stage.do(bob.moderation.report, post, "Unkind", reply)
    for later, shown in ((20, 21), (120, 1)):
        stage.do(long_thread, alice, post, later)
        stage.go("notifications")
        page.locator(".notice").filter(has_text="reported a reply").get_by_label("Open the post").click()
        expect(page.locator(".remark")).to_have_count(shown)
        expect(page.locator(".pointed")).to_contain_text("Yours is absurd")
        expect(page.locator(".pointed")).to_be_in_viewport()
    stage.look("reported-reply")


def test_an_organiser_renames_and_limits_and_hears_of_a_leaver(stage):
    page, bob = stage.page, stage.bob
    circle = stage.circle(stage.alice)
    stage.go(f"circles/{circle}/settings")
    page.get_by_label("Name of the circle").fill("Altos")
    for rule in ("post", "pin"):
        with page.expect_response("**/circles/limit"):
            page.get_by_role("switch", name=f"Only organisers can {rule}").check()
    press(page, "Rename")
    expect(page.get_by_role("heading", level=1)).to_have_text("Altos")
    stage.until(
        lambda: (seen := bob.circles.get(circle)).name == "Altos" and not (seen.may_post or seen.may_pin)
    )
    stage.do(bob.circles.leave, circle)
    stage.go("notifications")
    expect(page.locator(".notice").first).to_contain_text(re.compile("bob.* left Altos"))


def test_a_member_reports_and_meets_the_limits(stage):
    page, bob = stage.page, stage.bob
    circle = stage.circle(bob)
    card = stage.card(post := stage.post(stage.carol, "Off topic", circle))
    stage.go(f"circles/{circle}")
    press(card, "More about this post")
    expect(page.get_by_role("menuitem", name="Delete")).to_have_count(0)
    page.get_by_role("menuitem", name="Report").click()
    page.get_by_label("What is wrong?").fill("Not about singing")
    stage.look("report")
    agree(page, "Report")
    expect(page.get_by_text(re.compile("on its way to .bob"))).to_be_visible()
    assert [each.text for each in stage.until(lambda: told(bob, "report", post))] == ["Not about singing"]

    expect(pin := page.get_by_role("button", name="Pin to the top")).to_be_visible()
    stage.do(bob.moderation.limit, circle, pinning="organisers")
    expect(pin).to_be_hidden()
    stage.do(bob.moderation.limit, circle, posting="organisers")
    expect(page.get_by_text("Only organisers can post here")).to_be_visible()
    expect(page.get_by_label("Your post", exact=True)).to_have_count(0)
    expect(card.get_by_role("button", name="Reply")).to_be_visible()
    stage.look("circle-limited")
