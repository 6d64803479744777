"""The screens for messages, at desktop and phone width."""

from functools import partial

import pytest

from tests.web.conftest import browser, shared_stage, stage  # noqa: F401
from tests.web.samples import photo
from tests.web.stage import agree, press

expect = pytest.importorskip("playwright.sync_api").expect


def look_in_both_themes(stage, name):  # noqa: F811
    for scheme in ("dark", "light"):
        stage.page.emulate_media(color_scheme=scheme)
        stage.look(f"{name}-{scheme}")


def test_a_conversation_with_a_picture_and_a_file(stage):  # noqa: F811
    page, bob = stage.page, stage.bob
    tab, box = (
        page.get_by_role("navigation").locator('[href="#/messages"]'),
        page.get_by_label("Your message"),
    )
    tab.click()
    expect(page.get_by_text("No messages yet")).to_be_visible()
    press(page, "New message")
    page.get_by_label("Find a person").fill("BO")
    stage.look("new-message")
    page.get_by_role("dialog").get_by_role("link", name="bob").click()
    box.fill("Half a thought")
    page.reload()
    expect(box).to_have_value("Half a thought")

    box.fill("<b>Bar 12</b>, and the part")
    page.locator("input[accept]").set_input_files(
        {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": photo()}
    )
    part = {"name": "<i>alto.pdf", "mimeType": "application/pdf", "buffer": b"%PDF-1"}
    page.locator("input[type=file]:not([accept])").set_input_files(part)
    page.get_by_label("Description").fill("The score")
    page.get_by_label("Description").press("Enter")
    assert stage.do(stage.alice.messages.of, "bob") == []
    box.press("Enter")
    ours = page.locator(".message.ours")
    expect(ours).to_contain_text("Delivered")
    expect(ours.locator(".prose")).to_have_text("<b>Bar 12</b>, and the part")
    expect(ours.get_by_role("img", name="The score")).to_be_visible()
    expect(ours).to_contain_text("<i>alto.pdf")
    expect(box).to_have_value("")

    tab.click()
    expect(page.locator(".talk")).to_contain_text("You: <b>Bar 12")
    for text in ("Thank you!", "See https://example.org/hall for Friday"):
        stage.do(bob.messages.send, "alice", text)
    expect(tab).to_contain_text("2 unread")
    expect(page.locator(".talk")).to_contain_text("2 unread")
    stage.look("conversations")
    page.locator(".talk").click()
    expect(page.locator(".divider.new + .message")).to_contain_text("Thank you!")
    expect(page.get_by_role("link", name="https://example.org/hall")).to_be_visible()
    expect(tab).not_to_contain_text("unread")
    look_in_both_themes(stage, "conversation")

    press(ours, "Delete message")
    agree(page, "Delete")
    expect(ours).to_have_count(0)
    stage.until(lambda: len(bob.messages.of("alice")) == 2)


def test_a_private_comment_is_answered_and_words_typed_during_a_send_stay(stage):  # noqa: F811
    page, carol, held = stage.page, stage.carol, []
    post = stage.post(stage.alice, "Who will sing the solo?")
    stage.do(carol.reactions.add, post, "comment", "I would love to")
    stage.go("notifications")
    page.get_by_role("link", name="Answer privately").click()
    expect(page.locator(".answering")).to_contain_text("I would love to")
    page.route("**/api/messages", lambda route: held.append(route))
    (box := page.get_by_label("Your message")).fill("It is yours.")
    stage.look("answering")
    with page.expect_request("**/api/messages"):
        press(page, "Send")
    box.press("End")
    box.press_sequentially(" And")
    held[0].continue_()
    expect(page.locator(".message .quotation")).to_contain_text("I would love to")
    expect(box).to_have_value("And")
    expect(page.locator(".answering")).to_be_hidden()
    stage.until(
        lambda: [(each.text, each.about) for each in carol.messages.of("alice")] == [("It is yours.", post)]
    )


def test_a_long_conversation_opens_at_what_is_new_and_keeps_its_place(stage):  # noqa: F811
    page, alice, dave = stage.page, stage.alice, stage.site.start("dave").peer
    stage.do(dave.friends.accept, stage.do(alice.friends.invite))
    stage.until(lambda: dave.people.is_friend(alice.peer_id))
    send = partial(dave.messages.send, "alice")
    ids = stage.do(lambda: [send(f"Line {number}") for number in range(120)])
    stage.until(lambda: len(alice.messages.of("dave")) == 120)
    stage.do(alice.messages.mark_read, "dave", ids[59])
    stage.go(f"person/{dave.peer_id}")
    page.get_by_role("link", name="Message", exact=True).click()
    expect(first_new := page.get_by_text("Line 60", exact=True)).to_be_in_viewport()
    stage.do(send, "One more")
    expect(page.locator(".message")).to_have_count(111)
    expect(first_new).to_be_in_viewport()
    press(page, "Show earlier messages")
    expect(page.locator(".message")).to_have_count(121)
    expect(page.get_by_text("Line 10", exact=True)).to_be_in_viewport()

    stage.do(alice.friends.unfriend, "dave")
    expect(page.get_by_text("You can write only to friends")).to_be_visible()
    expect(page.get_by_text("One more")).to_be_in_viewport()
    stage.do(alice.friends.block, dave.peer_id)
    expect(page.get_by_text("You blocked this person")).to_be_visible()
