"""Photographs every screen, with made-up peers and posts: python -m tests.web.screenshots FOLDER"""

import io
import math
import sys
import tempfile
import time
from pathlib import Path

import PIL.Image
from PIL import ImageDraw
from playwright.sync_api import sync_playwright

from overlay.social.images import prepare_picture
from tests.web import looks
from tests.web.site import open_site

HOUR = 3600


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


def populate(site):
    behind = [30 * HOUR]
    alice, *friends = (
        site.start(name, clock=lambda: time.time() - behind[0], server=name == "alice")
        for name in ("alice", "bob", "carol", "dave", "erin")
    )
    bob, carol, dave, erin = (friend.peer for friend in friends)
    site.befriend(alice, *friends)
    site.befriend(friends[0], friends[1])

    def post(hours, peer, text, **options):
        behind[0] = hours * HOUR
        made = site.do(peer.posts.publish, text, **options)
        time.sleep(0.5)
        return made

    liked = post(26, bob, "New tyres, and no excuse left.")
    site.do(alice.peer.reactions.add, liked)
    mine = post(
        9, alice.peer, "The sourdough finally rose. The trick was a colder kitchen and more patience."
    )
    site.do(bob.reactions.add, mine)
    site.do(carol.reactions.add, mine, "comment", "Could I have some of the starter?")
    site.do(dave.replies.add, mine, "How long did you leave it?")
    post(
        7,
        erin,
        "Two sketches from the train.",
        pictures=[landscape("#7fb4e0", (20, 50, 80)), landscape("#d98aa6", (60, 30, 70))],
    )
    post(
        5,
        dave,
        "Notes from the repair evening: https://example.org/repairs\nEleven lamps and a radio. 📻",
        public=True,
    )
    post(3, carol, "Seed swap on Saturday at ten, behind the library. Bring envelopes. 🌱")
    ride = post(
        2,
        bob,
        "Up before dawn for the ridge road. Worth every cold finger.",
        pictures=[landscape("#f0a078", (16, 62, 66))],
    )
    behind[0] = HOUR
    site.do(carol.replies.add, ride, "That light! Take me along next time.")
    behind[0] = 0
    site.stop(friends[3])
    return alice, bob, mine


def main(folder):
    with (
        tempfile.TemporaryDirectory() as homes,
        open_site(Path(homes)) as site,
        sync_playwright() as playwright,
    ):
        alice, bob, mine = populate(site)
        newcomer = site.start("frank")
        browser = looks.launch(playwright)
        for width, viewport, scheme in (("desktop", looks.DESKTOP, "light"), ("phone", looks.PHONE, "dark")):
            page = browser.new_page(viewport=viewport, color_scheme=scheme)
            page.on("pageerror", lambda error: print(error.stack))
            for name in tour(page, site, alice, bob, mine, newcomer):
                page.wait_for_timeout(900)
                page.screenshot(path=folder / f"{name}-{width}.png")


def tour(page, site, alice, bob, mine, newcomer):
    page.goto(alice.url)
    page.get_by_text("answered").wait_for()
    yield "timeline"
    page.get_by_role("button", name="Comment").first.click()
    page.get_by_role("button", name="More about this post").first.click()
    yield "menu"
    page.keyboard.press("Escape")
    for path in (
        "notifications",
        f"post/{mine}",
        f"person/{bob.peer_id}",
        "search",
        "privacy",
        "settings",
        "more",
        "discover",
        "pools",
        "circles",
        "people",
    ):
        page.goto(f"{alice.origin}/#/{path}")
        yield path.partition("/")[0]
    page.get_by_role("button", name="Invite a friend").first.click()
    yield "invite"
    pinned = site.do(
        bob.posts.publish, "Saturday's ride starts at nine.", pinned_until=time.time() + 72 * HOUR
    )
    page.goto(f"{alice.origin}/#/")
    page.wait_for_timeout(900)
    page.reload()
    page.get_by_label("Your post", exact=True).fill("The view from the kitchen")
    drawing = {"name": "a.webp", "mimeType": "image/webp", "buffer": landscape("#7fb4e0", (20, 70, 50)).data}
    page.locator("input[type=file]").set_input_files(drawing)
    page.get_by_alt_text("Your picture").wait_for()
    yield "writing"
    site.do(bob.posts.delete, pinned)
    page.route("**/api/*", lambda route: route.abort())
    page.get_by_role("navigation").get_by_role("link", name="People").click()
    yield "error"
    page.unroute_all()
    page.goto(newcomer.origin)
    yield "signed-out"
    page.goto(newcomer.url)
    page.get_by_text("Welcome").wait_for()
    yield "welcome"
    page.goto(f"{newcomer.origin}/#/accept/{site.do(alice.peer.friends.invite)}")
    yield "accept"


if __name__ == "__main__":
    main(Path(sys.argv[1]))
