"""A choir whose members have only phones, through Caddy with TLS. Each test goes on from the one before."""

import io
import time
from types import SimpleNamespace

import PIL.Image
import pytest
from playwright.sync_api import expect

from overlay.social.questions import Question
from testnet.drivers.served import open_site
from tests.cli.processes import eventually
from tests.web.samples import photo
from tests.web.stage import press

_REFUSE_THE_POST = """() => {
  const { put } = IDBObjectStore.prototype;
  IDBObjectStore.prototype.put = function (block, key) {
    const isPost = block.length && new TextDecoder().decode(block).includes("No room");
    if (isPost) throw new DOMException("The disk is full.", "QuotaExceededError");
    return put.call(this, block, key);
  };
}"""
_POST_AND_NOTE_THE_REPLY = """(post) => {
  const request = { method: "POST", headers: { "Content-Type": "application/json" } };
  fetch("/api/posts", { ...request, body: JSON.stringify(post) }).then(() => (window.confirmed = true));
}"""


@pytest.fixture(scope="module")
def choir(server, phones, tmp_path_factory):
    """alice organises it from a computer."""
    with open_site(tmp_path_factory.mktemp("computers")) as site:
        alice = site.start("alice").peer
        site.do(alice.friends.accept, server.ready["invite"])
        site.do(alice.circles.create, "Choir")
        earlier = site.do(alice.posts.publish, "Rehearsal is on Tuesday", circle="Choir")
        site.until(lambda: alice.delivery.site.url)
        link = site.do(alice.circles.invite, "Choir")
        yield SimpleNamespace(
            do=site.do,
            until=site.until,
            alice=alice,
            earlier=earlier,
            link=link,
            ann=phones("ann"),
            ben=phones("ben"),
        )


def join(phone, name, link):
    page = phone.join(name, link)
    press(page, "Continue")
    press(page.get_by_role("dialog"), "Join")
    expect(page.get_by_role("dialog")).to_be_hidden()
    phone.go("")
    return page


def conversation(phone, other):
    phone.go(f"messages/{other.id}")
    return phone.page.get_by_role("main")


def send(phone, other, text, picture=None):
    conversation(phone, other).get_by_label("Your message").fill(text)
    if picture:
        file = {"name": "map.jpg", "mimeType": "image/jpeg", "buffer": picture}
        phone.page.locator("main input[accept]").set_input_files(file)
    press(phone.page, "Send")
    eventually(lambda: text in str(phone.get(f"/messages?who={other.id}")))
    eventually(lambda: not phone.get("/status")["outbox"])


def check_photo(phone):
    card = phone.card("Our new hall")

    def is_decoded():
        card.evaluate("(card) => card.scrollIntoView()")  # a picture is fetched as it nears the screen
        return card.evaluate("(card) => card.querySelector('.gallery img')?.naturalWidth")

    eventually(is_decoded)


def shown_by_alice(choir, text):
    return next((each for each in choir.alice.timeline.page(order="newest").items if each.text == text), None)


def test_a_phone_joins_by_a_link_reads_posts_likes_and_replies(choir, server):
    ann, alice = choir.ann, choir.alice
    assert choir.link.startswith(server.url + "#")
    page = join(ann, "Ann", choir.link)
    earlier = ann.card("Rehearsal is on Tuesday")
    press(earlier, "Like")
    press(earlier, "Reply")
    earlier.get_by_label("Write a reply").fill("I will be there")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Reply added.")).to_be_visible()

    picture = {"name": "hall.jpg", "mimeType": "image/jpeg", "buffer": photo((2400, 1500))}
    page.locator(".composer input[accept*=image]").set_input_files(picture)
    expect(page.get_by_alt_text("Your picture")).to_have_count(1)
    page.get_by_label("Your post").fill("Our new hall")
    press(page.locator(".composer"), "Post")
    expect(ann.card("Our new hall").locator(".gallery img")).to_be_visible()
    ann.look("home")

    seen = choir.until(lambda: shown_by_alice(choir, "Our new hall"))
    assert seen.author == ann.id
    (sent,) = seen.pictures
    with PIL.Image.open(io.BytesIO(choir.do(alice.reading.picture, seen.id, sent.id))) as image:
        assert (image.format, image.size) == ("WEBP", (sent.width, sent.height))
        assert abs(image.width / image.height - 1.6) < 0.01
    choir.until(lambda: shown_by_alice(choir, "Rehearsal is on Tuesday").replies)
    (reply,) = choir.do(shown_by_alice, choir, "Rehearsal is on Tuesday").replies
    assert (reply.writer, reply.writer_name, reply.text) == (ann.id, "Ann", "I will be there")
    choir.until(lambda: shown_by_alice(choir, "Rehearsal is on Tuesday").received.get("like"))
    assert ann.get("/status")["servers"] == 1


def test_it_answers_an_event_that_came_while_it_slept(choir):
    ann, alice, page = choir.ann, choir.alice, choir.ann.page
    with ann.asleep():
        evening = Question(starts=time.time() + 86400, place="The hall")
        event = choir.do(alice.posts.publish, "Extra rehearsal", circle="Choir", poll=evening)
    eventually(lambda: event in str(ann.get("/timeline?order=newest")))
    ann.go(f"post/{event}")
    page.get_by_role("button", name="Maybe").click()
    with page.expect_download() as saving:
        press(page, "Add to calendar")
    assert "LOCATION:The hall" in saving.value.path().read_text()
    choir.until(lambda: alice.items.of(alice.archive.get(event)).choices[1].voters)
    ann.go("")
    press(page, "save your words")
    expect(page.locator(".words li")).to_have_count(12)
    choir.words = page.locator(".words li").all_inner_texts()


def test_it_is_killed_and_reopens_offline_with_all_of_it(choir, server):
    ann = choir.ann
    ann.kill()
    server.kill()
    page = ann.open()
    expect(page.locator(".still").get_by_text("Our new hall")).to_be_visible()  # before Python has started
    ann.wait_for_peer()
    press(page, "Newest")
    check_photo(ann)
    expect(ann.card("Rehearsal is on Tuesday")).to_contain_text("I will be there")
    expect(
        ann.card("Rehearsal is on Tuesday").get_by_role("button", name="Like", pressed=True)
    ).to_be_visible()
    assert ann.get("/status")["servers"] == 0


def test_what_is_written_offline_outlasts_a_kill_and_leaves_when_the_server_is_back(choir, server):
    ann, page = choir.ann, choir.ann.page
    page.get_by_label("Your post").fill("Written on the train")
    press(page.locator(".composer"), "Post")
    page.get_by_text("Posted to").wait_for()
    ann.kill()
    ann.reopen()
    assert ann.get("/status")["outbox"] > 0
    server.start("--files", server.files).wait_ready()
    assert choir.until(lambda: shown_by_alice(choir, "Written on the train")).author == ann.id


def test_two_phones_that_are_never_open_together_exchange_a_message(choir):
    ann, ben = choir.ann, choir.ben
    ann.kill()
    ben.use_database()  # and ann has private files
    join(ben, "Ben", choir.link)
    check_photo(ben)
    send(ben, ann, "Can you give me a lift?", photo())
    assert ben.page.evaluate("navigator.storage.getDirectory().then((root) => root.keys().next())")["done"]
    ben.kill()
    ann.reopen()
    expect(conversation(ann, ben)).to_contain_text("Can you give me a lift?")
    expect(ann.page.locator(".message img")).not_to_have_js_property("naturalWidth", 0)
    send(ann, ben, "Yes, at seven")
    ann.kill()
    ben.reopen()
    expect(conversation(ben, ann)).to_contain_text("Yes, at seven")


def test_a_post_that_indexeddb_cannot_keep_is_neither_confirmed_nor_sent(choir):
    ben, page = choir.ben, choir.ben.page
    page.workers[-1].evaluate(_REFUSE_THE_POST)
    page.evaluate(_POST_AND_NOTE_THE_REPLY, {"text": "No room for this", "circle": "Choir"})
    expect(page.get_by_role("heading", name="There is not enough room")).to_be_visible()
    assert not page.evaluate("window.confirmed")
    eventually(lambda: page.title() and ben.faults)  # the worker logs it, and Playwright hears only in a call
    assert "QuotaExceededError" in ben.faults.pop()
    ben.kill()
    assert not choir.do(shown_by_alice, choir, "No room for this")


def test_a_wiped_phone_recovers_from_its_words(choir):
    ann, ben, words = choir.ann, choir.ben, choir.words
    ann.wipe()

    page = ann.open()
    press(page, "Use my recovery words")
    page.get_by_label("Recovery words").fill(" ".join(words[1:]))
    press(page, "Recover")
    expect(page.get_by_role("alert")).to_contain_text("12")
    ann.look("recover")
    page.get_by_label("Recovery words").fill(" ".join(words))
    press(page, "Recover")
    ann.wait_for_peer()
    eventually(lambda: ann.get("/status")["caught_up"])
    assert [ann.get("/status")[key] for key in ("peer_id", "name")] == [ann.id, "Ann"]
    press(page, "Newest")
    check_photo(ann)
    expect(conversation(ann, ben)).to_contain_text("Yes, at seven")
    ann.call("POST", "/posts", {"text": "Back again", "circle": "Choir"})
    assert choir.until(lambda: shown_by_alice(choir, "Back again")).author == ann.id
    ann.kill()


def test_a_phone_links_to_a_computer_by_its_code_and_comes_back_after_it_is_revoked(choir):
    phone, alice = choir.ben, choir.alice
    phone.erase_home()
    page = phone.open(choir.do(alice.devices.add).code)
    page.get_by_label("Your name").fill("alice")
    press(page, "Join")
    expect(page.get_by_role("alert")).to_contain_text("a code for adding a device")
    press(page, "Link to my other device")
    press(page, "Link")
    phone.wait_for_peer()
    eventually(lambda: phone.get("/status")["caught_up"])
    assert phone.get("/status")["peer_id"] == alice.peer_id
    press(page, "Newest")
    expect(phone.card("Rehearsal is on Tuesday")).to_be_visible()
    phone.call("POST", "/posts", {"text": "From my phone", "circle": "Choir"})
    assert choir.until(lambda: shown_by_alice(choir, "From my phone")).author == alice.peer_id

    choir.do(alice.devices.revoke, "Browser on Linux")
    press(page, "Come back")
    press(page, "Link to my other device")
    page.get_by_label("Code").fill(choir.do(alice.devices.add).code)
    page.get_by_label("Send what is waiting").check()
    press(page, "Link")
    phone.wait_for_peer()
    assert not phone.get("/status")["revoked"] and len(choir.do(alice.devices.all)) == 2


def test_a_phone_finds_a_server_that_has_replaced_the_old_one_at_the_same_address(choir, server):
    phone, lost = choir.ben, server.id
    server.kill()
    for path in server.home.iterdir():  # the browser trusts only this Caddy's authority
        if path.is_file():
            path.unlink()
    server.start("--files", server.files).wait_ready()
    assert server.id != lost
    eventually(lambda: server.id in str(phone.get("/status")["addrs"]))
