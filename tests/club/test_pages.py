"""Circles in Chromium."""

import os

from playwright.sync_api import expect

from testnet.drivers.chromium import PHONE
from tests.web import looks


def look(page, name):
    looks.check_accessible(page)
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def write(page, text):
    page.get_by_label("Your post").fill(text)
    press(page, "Post")


def test_a_circle_from_its_creation_to_a_removal(site, visit):
    alice, bob, carol = map(site.start, ("alice", "<b>bob</b>", "carol"))
    organiser = visit(alice, "circles")
    press(organiser, "Create a circle")
    organiser.get_by_label("Name").fill("Tuesday choir")
    press(organiser, "Create")
    press(organiser, "Invite people")
    invite = organiser.get_by_role("textbox", name="Invite link").input_value()
    organiser.keyboard.press("Escape")
    site.do(bob.peer.friends.accept, invite)

    newcomer = visit(carol, f"accept/{invite}")
    newcomer.set_viewport_size(PHONE)
    press(newcomer, "Continue")
    expect(newcomer.get_by_role("dialog")).to_contain_text("<b>bob</b>")
    assert site.do(carol.peer.friends.all) == []
    look(newcomer, "join")
    press(newcomer, "Join")
    expect(newcomer.get_by_text("3 members")).to_be_visible()
    look(newcomer, "circles")

    # All her friends come through the circle, so that is where a post goes, and she is warned otherwise.
    newcomer.goto(f"{carol.origin}/#/")
    write(newcomer, "Hello all")
    expect(newcomer.get_by_role("article")).to_contain_text("Tuesday choir")
    assert [item.text for item in site.do(bob.peer.timeline.fetch)] == ["Hello all"]
    newcomer.get_by_label("Who can see it").select_option("friends")
    expect(newcomer.get_by_text("Nobody will see this yet")).to_be_visible()
    look(newcomer, "composer")

    organiser.bring_to_front()
    expect(organiser.get_by_text("3 members")).to_be_visible()
    look(organiser, "circle")
    organiser.get_by_role("link", name="Members").click()
    press(organiser, "More about carol")
    organiser.get_by_role("menuitem", name="Remove from the circle").click()
    press(organiser.get_by_role("dialog"), "Remove")
    expect(organiser.get_by_text("2 members")).to_be_visible()
    newcomer.goto(f"{carol.origin}/#/notifications")
    expect(newcomer.get_by_text("You were removed from Tuesday choir.")).to_be_visible()
    look(newcomer, "notifications")
