"""Cards that stay current, and typed words that are never lost, at desktop and phone width."""

import re

import pytest

from tests.web.samples import photo
from tests.web.stage import press

expect = pytest.importorskip("playwright.sync_api").expect


def add_picture(page):
    file = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": photo()}
    page.locator("input[accept^=image]").set_input_files(file)
    page.get_by_alt_text("Your picture").wait_for()


def test_a_card_at_home_follows_replies_likes_names_and_blocks(stage):
    page, alice, bob, carol = stage.page, stage.alice, stage.bob, stage.carol
    card = stage.card(post := stage.post(bob, "Who has the key?"))
    stage.home()
    replies = card.locator(".remark .prose")
    wrong = stage.do(carol.replies.add, post, "I do")
    expect(replies).to_have_text(["I do"])
    stage.do(carol.replies.add, post, "No, the verger")
    stage.do(carol.replies.remove, wrong)
    expect(replies).to_have_text(["No, the verger"])

    stage.go(f"post/{post}")
    expect(page.get_by_role("heading", name="Post", exact=True)).to_be_visible()
    press(card, "Like")
    page.go_back()
    expect(page.get_by_role("heading", name="Home")).to_be_visible()
    expect(card.get_by_role("button", name="Like")).to_have_attribute("aria-pressed", "true")

    stage.do(bob.profile.update, name="Robert")
    stage.do(carol.profile.update, name="Caroline")
    expect(card.locator(".person")).to_have_text(["Robert", "Caroline"])
    stage.do(alice.friends.block, carol.peer_id)
    expect(replies).to_have_count(0)
    stage.do(alice.friends.unblock, carol.peer_id)
    expect(replies).to_have_text(["No, the verger"])


def test_following_fills_home_and_a_strangers_name_has_room(stage):
    page, dora = stage.page, stage.site.start("Dorothea Okonkwo", server=True).peer
    post = stage.do(dora.posts.publish, "Open rehearsal on Sunday", public=True)
    stage.do(stage.alice.delivery.directory.learn, dora.delivery.directory.signed, dora.peer_id)
    stage.home()
    stage.go(f"person/{dora.peer_id}")
    expect(stage.card(post)).to_be_visible()  # a post that came after following would name her, with no tag
    press(page, "Follow")
    expect(page.get_by_text("You follow their public posts")).to_be_visible()
    stage.go("")
    expect(page.get_by_role("heading", name="Home")).to_be_visible()
    expect(stage.card(post)).to_contain_text("Open rehearsal")

    size, name = page.viewport_size, stage.card(post).locator(".byline .name")
    expect(name).to_contain_text("Dorothea Okonkwo #")
    if stage.width == "phone":
        page.set_viewport_size({"width": 320, "height": 600})
    assert name.locator("bdi").bounding_box()["width"] > 100
    stage.look("stranger")
    page.set_viewport_size(size)


def test_a_post_that_is_being_written_survives_a_reload_and_a_slow_send(stage):
    page = stage.page
    stage.home()
    box, audience = page.get_by_label("Your post", exact=True), page.get_by_label("Who can see it")
    audience.select_option("friends")
    box.fill("Not for the choir")
    add_picture(page)
    page.get_by_label("Description").fill("A glow")
    held = []
    page.route("**/api/posts", lambda route: held.append(route))
    page.keyboard.press("Enter")
    page.reload()
    expect(box).to_have_value("Not for the choir")
    expect(audience).to_have_value("friends")
    expect(page.get_by_label("Description")).to_have_value("A glow")
    assert held == []
    stage.look("draft")

    with page.expect_request("**/api/posts"):
        press(page, "Post")
    box.press("End")
    box.press_sequentially(" And more")
    (slow,) = held
    slow.continue_()
    expect(box).to_have_value("And more")
    expect(page.get_by_text("Nobody can see it until you add a personal friend")).to_be_visible()
    expect(page.get_by_role("article").first.locator(".prose")).to_have_text("Not for the choir")
    expect(page.get_by_label("Description")).to_have_count(0)
    box.fill("")


def test_a_private_comment_stays_private_and_survives_new_posts(stage):
    page = stage.page
    card = stage.card(post := stage.post(stage.bob, "How was my solo?"))
    stage.home()
    press(card, "Comment")
    page.keyboard.type("A little flat")
    press(card, "Reply")
    expect(card.get_by_label("Write a reply")).to_have_value("")
    page.keyboard.type("Lovely")
    press(card, "Send")
    expect(card.locator(".remark .prose")).to_have_text(["Lovely"])

    newer = stage.post(stage.carol, "Tea rota")
    press(page, "New posts")
    expect(stage.card(newer)).to_be_visible()
    expect(card.get_by_label("Write a private comment")).to_have_value("A little flat")
    expect(card).to_contain_text(re.compile("Only .*will see this"))
    stage.look("comment")
    stage.do(stage.bob.posts.delete, post)
    expect(card).to_contain_text(re.compile("deleted.*You had written.*A little flat"))


def test_a_draft_survives_a_restart_of_the_peer(stage):
    site, home = stage.site, "restarted"
    page = stage.visit(served := site.start(home))
    add_picture(page)
    with page.expect_response(lambda response: "Half a thought" in (response.request.post_data or "")):
        page.get_by_label("Your post", exact=True).fill("Half a thought")
    page.close()
    site.stop(served)
    page = stage.visit(served := site.start(home))
    expect(page.get_by_alt_text("Your picture")).to_be_visible()
    press(page, "Post")
    [item] = site.until(lambda: served.peer.reading.find("Half a thought"))
    assert len(item.pictures) == 1
    site.until(lambda: not served.peer.context.db.value("SELECT count(*) FROM page_pictures"))


def test_back_finds_a_persons_page_where_it_was_left(stage):
    page, carol = stage.page, stage.carol
    posts = [stage.do(carol.posts.publish, f"Bar {number}", circle="Choir") for number in range(10)]
    stage.until(lambda: stage.alice.archive.get(posts[-1]))
    stage.go(f"person/{carol.peer_id}")
    card = stage.card(posts[1])
    card.scroll_into_view_if_needed()
    card.locator("a.when").hover()
    place = card.bounding_box()
    assert page.evaluate("scrollY") > 300
    card.locator("a.when").click()
    expect(page.get_by_role("article")).to_have_count(1)
    page.go_back()
    expect(stage.card(posts[0])).to_be_attached()
    assert card.bounding_box() == place
    stage.look("person")


def test_a_new_notification_leaves_the_others_marked(stage):
    page, alice = stage.page, stage.alice
    post = stage.post(alice, "Lifts on Friday?")
    stage.do(alice.notifications.mark_read, 2**62)
    stage.do(stage.bob.replies.add, post, "From the station")
    stage.until(alice.notifications.unread)
    stage.go("notifications")
    marked = page.locator(".notice.unread")
    expect(marked).to_contain_text(["From the station"])
    stage.until(lambda: not alice.notifications.unread())
    stage.do(stage.carol.replies.add, post, "From the square")
    expect(marked).to_contain_text(["From the square", "From the station"])


def test_likes_of_one_post_share_a_row_that_opens_it(stage):
    page, alice = stage.page, stage.alice
    post = stage.post(alice, "We raised £200")
    for member in (stage.bob, stage.carol):
        stage.do(member.reactions.add, post)
    stage.until(lambda: len(alice.ratings.of(post)) == 2)
    stage.go("notifications")
    expect(row := page.locator(".notice").filter(has_text="£200")).to_contain_text(
        re.compile(" and .* liked")
    )
    row.click(position={"x": 5, "y": 5})
    expect(stage.card(post)).to_be_visible()


def test_a_long_menu_stays_inside_a_low_window(stage):
    page, size = stage.page, stage.page.viewport_size
    card = stage.card(stage.post(stage.bob, "Lost: one black folder"))
    stage.home()
    page.set_viewport_size({**size, "height": 560})
    press(card, "More about this post")
    expect(menu := page.get_by_role("menu")).to_be_in_viewport(ratio=1)
    page.mouse.click(5, 5)
    expect(menu).to_be_hidden()
    page.set_viewport_size(size)
