"""Photographs every screen at both widths, in light and dark, with made-up peers and posts.

python -m tests.web.screenshots FOLDER
"""

import io
import math
import sys
import tempfile
import time
import wave
from itertools import chain
from pathlib import Path

import PIL.Image
from PIL import ImageDraw
from playwright.sync_api import sync_playwright

from overlay.social.images import prepare_picture
from overlay.social.questions import Question
from recsys.datasets.attributes import read_catalogue
from testnet.drivers.chromium import DESKTOP, PHONE, launch
from testnet.drivers.served import open_site
from tests.web.stage import choose, press

HOUR = 3600
DAY = 24 * HOUR


def landscape(sky, ground):
    shade = PIL.Image.linear_gradient("L").resize((1600, 700))
    image = PIL.Image.composite(
        *(PIL.Image.new("RGB", shade.size, colour) for colour in ("#fff1d6", sky)), shade
    )
    draw = ImageDraw.Draw(image)
    draw.ellipse((1040, 190, 1220, 370), "#fff8e8")
    for ridge in range(4):
        heights = [
            (
                x,
                370
                + 75 * ridge
                + 55 * math.sin(x / (210 + 40 * ridge) + 2.2 * ridge)
                + 14 * math.sin(x / 67 + ridge),
            )
            for x in range(1601)
        ]
        draw.polygon([*heights, (1600, 700), (0, 700)], tuple(part + 42 * (3 - ridge) for part in ground))
    image.save(file := io.BytesIO(), "PNG")
    return prepare_picture(file.getvalue(), "A drawing of four ridges under a low sun")


def recording():
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(bytes([128]) * 8000 * 95)
    return file.getvalue()


class Choir:
    """alice organises it, and the pictures are of her page. Its clocks run from two days ago until now."""

    def __init__(self, site):
        self.site, self.do, self._behind = site, site.do, 48 * HOUR
        self.served, *others = (
            site.start(name, clock=lambda: time.time() - self._behind, server=name == "alice")
            for name in ("alice", "bob", "carol", "dave", "erin")
        )
        self.alice, self.bob, self.carol, self.dave, self.erin = self.peers = [
            each.peer for each in (self.served, *others)
        ]
        site.befriend(self.served, others[0], others[3])
        self.circle = self.found("Tuesday Choir", self.alice, *self.peers[1:])
        self.found("Allotments", self.carol, self.alice)
        self.write()
        self.talk()
        self.rate()
        site.stop(others[3])

    def found(self, name, organiser, *members):
        circle = self.do(organiser.circles.create, name).id
        for member in members:
            self.do(member.friends.accept, self.do(organiser.circles.invite, circle))
        self.site.until(lambda: all(each.circles.get(circle).members > len(members) for each in members))
        return circle

    def post(self, hours, author, text, **options):
        self._behind = hours * HOUR
        options = options if "circle" in options else {"circle": self.circle, **options}
        made = self.do(author.posts.publish, text, **options)
        readers = self.peers if options["circle"] == self.circle else [self.alice]
        self.site.until(lambda: all(each.archive.get(made) for each in readers))
        return made

    def write(self):
        do, post, (alice, bob, carol, dave, erin) = self.do, self.post, self.peers
        self.mine = post(26, alice, "Thank you all. That was the best that the Bruckner has gone.")
        do(bob.reactions.add, self.mine)
        do(carol.reactions.add, self.mine, "comment", "Could I move to the second altos?")
        do(dave.replies.add, self.mine, "Even bar 21!")
        post(22, carol, "Spare tomato seedlings are by the gate.", circle="Allotments")
        do(alice.posts.delete, post(20, dave, "Selling my car. One careful owner."))
        files = {"Locus iste.pdf": b"%PDF-1.4" + bytes(180_000), "Alto line.wav": recording()}
        files = [do(carol.attachments.add, data, name) for name, data in files.items()]
        post(9, carol, "The score, and the alto line to practise with.", files=files)
        sketches = [landscape("#7fb4e0", (20, 50, 80)), landscape("#d98aa6", (60, 30, 70))]
        post(7, erin, "Two sketches from the train.", pictures=sketches, circle="")
        self.poll = post(6, dave, "Which piece shall we end on?", poll=Question(["Ave verum", "Abendlied"]))
        for peer, choice in ((bob, 1), (carol, 2), (erin, 2)):
            do(peer.polls.vote, self.poll, choice)
        evening = Question(starts=(time.time() // DAY + 5) * DAY + 19.5 * HOUR, place="The church hall")
        self.event = post(5, alice, "Extra rehearsal", poll=evening)
        for peer, choice in ((bob, "Yes"), (carol, "Yes"), (dave, "Maybe")):
            do(peer.polls.vote, self.event, choice)
        dawn = [landscape("#f0a078", (16, 62, 66))]
        self.ride = post(2, bob, "The view from where we sing in June.", pictures=dawn)
        do(carol.replies.add, self.ride, "That light! @alice, is there room in your car?")
        post(1, carol, "Concert dress is all black.", pinned_until=time.time() + 3 * DAY)

    def talk(self):
        self.do(self.carol.messages.send, "alice", "I can bring the urn.")
        for minutes, writer, reader, text in (
            (40, self.bob, "alice", "Do you have the key to the hall?"),
            (38, self.alice, "bob", "Yes, I will be there from seven."),
            (3, self.bob, "alice", "Good. I will put the chairs out."),
        ):
            self._behind = minutes * 60
            self.do(writer.messages.send, reader, text)
            time.sleep(1)
        self._behind = 0
        self.do(self.alice.muted_words.add, "raffle")

    def rate(self):
        titles = ["Ave verum", "Abendlied", "Locus iste", "If ye love me", "The silver swan"]
        (path := self.alice.home.parent / "pieces.csv").write_text(
            "item,title\n" + "".join(f"{number},{title}\n" for number, title in enumerate(titles))
        )
        self.do(self.alice.pools.create, "Pieces", read_catalogue(path), circle=self.circle)


def main(folder):
    with (
        tempfile.TemporaryDirectory() as homes,
        open_site(Path(homes)) as site,
        sync_playwright() as playwright,
    ):
        choir, newcomer = Choir(site), site.start("frank")
        browser = launch(playwright)
        for width, viewport in (("desktop", DESKTOP), ("phone", PHONE)):
            page = browser.new_page(viewport=viewport, reduced_motion="reduce")
            page.on("pageerror", lambda error: print(error.stack))
            for name in chain(tour(page, choir), first_steps(page, choir, newcomer)):
                page.wait_for_timeout(900)
                page.locator(".skeleton").first.wait_for(state="hidden")
                for scheme in ("dark", "light"):
                    page.emulate_media(color_scheme=scheme)
                    page.screenshot(path=folder / f"{name}-{width}-{scheme}.png")
            page.close()


def tour(page, choir):
    def go(path):
        page.goto(f"{choir.served.origin}/#/{path}")

    page.goto(choir.served.url)
    page.get_by_text("reached").first.wait_for()
    yield "reminder"
    press(page, "Remind me tomorrow")
    yield "timeline"
    press(page, "Comment")
    press(page, "More about this post")
    yield "menu"
    page.keyboard.press("Escape")
    tabs = ("posts", "pins", "files", "pools", "members", "settings")
    screens = {
        **{name: name for name in ("circles", "notifications", "messages", "search", "people", "privacy")},
        **{f"circle-{tab}": f"circles/{choir.circle}/{tab}" for tab in tabs},
        **{name: f"post/{getattr(choir, name)}" for name in ("mine", "ride", "poll", "event")},
        "conversation": f"messages/{choir.bob.peer_id}",
        "person": f"person/{choir.bob.peer_id}",
        **{name: name for name in ("more", "discover", "settings", "pools")},
    }
    for name, path in screens.items():
        go(path)
        yield name
    page.get_by_role("link", name="Pieces").click()
    yield "pool"
    for name in ("muting", "sharing", "storage", "connection"):
        go(f"settings/{name}")
        yield f"settings-{name}"
    go(f"post/{choir.event}")
    choose(page, "Change the time or place")
    yield "move-event"
    page.keyboard.press("Escape")
    go("devices")
    yield "devices"
    press(page, "Add a device")
    yield "add-device"
    page.keyboard.press("Escape")
    press(page, "Save them")
    yield "words"
    go(f"circles/{choir.circle}/members")
    press(page, "Invite people")
    yield "invite"
    go("")
    page.evaluate("scrollTo(0, 0)")
    press(page, "Add an event")
    (box := page.get_by_label("Your post", exact=True)).fill("Carols at the station, with @")
    yield "writing"
    press(page, "Remove the event")
    box.fill("")
    page.wait_for_timeout(1500)  # until the peer has dropped the draft
    page.route("**/api/*", lambda route: route.abort())
    go("people")
    yield "error"
    page.unroute_all()


def first_steps(page, choir, newcomer):
    page.goto(newcomer.origin)
    yield "signed-out"
    page.goto(newcomer.url)
    page.get_by_text("Welcome").wait_for()
    yield "welcome"
    page.goto(f"{newcomer.origin}/#/accept/{choir.do(choir.alice.circles.invite, choir.circle)}")
    yield "accept"
    press(page, "Continue")
    page.get_by_role("dialog").wait_for()
    yield "join"


if __name__ == "__main__":
    main(Path(sys.argv[1]))
