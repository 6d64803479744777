"""Linking, revoking and recovering, on the page."""

import os
import shutil

import pytest
from playwright.sync_api import expect

from testnet.drivers.chromium import PHONE
from tests.cli.processes import overlay_peer
from tests.history.reading import held
from tests.kit.thief import deafen, smuggle
from tests.web import looks
from tests.web.conftest import browser, site  # noqa: F401
from tests.web.stage import visiting


@pytest.fixture
def visit(site, browser):  # noqa: F811
    with visiting(browser, PHONE) as open_page:
        yield open_page


def look(page, name):
    looks.check_accessible(page)
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def go(page, path):
    page.evaluate("path => location.assign(`#/${path}`)", path)


def write(page, text):
    go(page, "")
    page.get_by_label("Your post").fill(text)
    press(page, "Post")


def save_words(page):
    press(page, "save your words")
    expect(page.locator(".words li")).to_have_count(12)
    words = page.locator(".words li").all_inner_texts()
    look(page, "words")
    press(page, "I have saved them")
    place = int(page.locator("dialog label").inner_text().split()[1])
    page.get_by_label(f"Word {place}").fill("wrong")
    press(page, "Confirm")
    expect(page.get_by_role("dialog")).to_contain_text(f"not word {place}")
    page.get_by_label(f"Word {place}").fill(words[place - 1].upper())
    press(page, "Confirm")
    expect(page.get_by_role("button", name="save your words")).to_have_count(0)
    return " ".join(words)


def set_aside(revoked, kept, *texts):
    """As if a server that had been silent handed `kept` these posts by the revoked device."""
    deafen(revoked)
    revoked.history.check_device = lambda: None
    before = revoked.history.last_number()
    for text in texts:
        revoked.posts.publish(text)
    smuggle(revoked)
    written = revoked.history._store.select("n > ?", before)
    space = kept.history._store.open(kept.history.friends)
    kept.history.cuts._aside.take(space, [record.data for _, _, record in written])


def test_link_revoke_and_recover(site, visit):  # noqa: F811
    joining = site.start("server", server=True).peer.addrs
    alice = site.start("alice", bootstrap=joining, device_name="laptop")
    bob = site.start("bob", bootstrap=joining)
    site.befriend(alice, bob)
    laptop = visit(alice)
    look(laptop, "reminder")
    words = save_words(laptop)

    go(laptop, "devices")
    press(laptop, "Add a device")
    code = laptop.get_by_label("Device code").input_value()
    look(laptop, "add-device")
    second = site.start(None, "phone", link=code, device_name="<b>phone")
    expect(laptop.get_by_text("is now one of your devices")).to_be_visible()
    phone = visit(second)
    write(laptop, "From the laptop")
    write(phone, "From the phone")
    site.until(lambda: len(bob.peer.timeline.page(9, "newest").items) == 2)

    go(phone, "devices")
    press(phone, "Revoke laptop")
    press(phone.get_by_role("dialog"), "Revoke")
    expect(phone.get_by_role("button", name="Revoke laptop")).to_have_count(0)
    expect(phone.get_by_text("<b>phone")).to_be_visible()
    look(phone, "devices")
    expect(laptop.get_by_text("This device was revoked. It gets nothing new")).to_be_visible()
    write(laptop, "Forged")
    expect(laptop.get_by_text("nothing was done")).to_be_visible()
    look(laptop, "revoked")
    site.do(bob.peer.posts.publish, "Only for the phone")
    site.until(lambda: len(second.peer.timeline.page(9, "newest").items) == 3)
    assert "Only for the phone" not in [
        each.text for each in site.do(alice.peer.timeline.page, 9, "newest").items
    ]

    site.do(set_aside, alice.peer, second.peer, "<i>Mine after all", "Not mine", "Nor this")
    expect(phone.get_by_text("Was this you?")).to_be_visible()
    look(phone, "set-aside")
    press(phone, "Keep: Posted among your friends <i>Mine after all")
    site.until(lambda: "<i>Mine after all" in held(bob.peer))
    listed = overlay_peer("--home", second.peer.home, "device", "aside").stdout
    assert "Posted among your friends · laptop · just now\n  | Not mine" in listed
    done = overlay_peer("--home", second.peer.home, "device", "aside", "--discard", listed.split()[0])
    assert done.stdout.endswith("Discarded 1.\n")
    expect(phone.get_by_text("Not mine")).to_have_count(0)
    press(phone, "Discard all")
    press(phone.get_by_role("dialog"), "Discard")
    expect(phone.get_by_text("Was this you?")).to_have_count(0)

    for page in (laptop, phone):
        page.goto("about:blank")
    for served in (alice, second, bob):
        site.stop(served)
    for served in (alice, second):
        shutil.rmtree(served.peer.home)
    recovered = visit(site.start(None, "new", words=words, bootstrap=joining))
    go(recovered, f"person/{alice.peer.peer_id}")
    posts = recovered.get_by_role("article")
    expect(posts).to_contain_text(["Mine after all", "From the phone", "From the laptop"])
