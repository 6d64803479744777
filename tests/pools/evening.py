"""Twelve peers on loopback use a circle's pool on the page alone, while four of them are always offline.

Run `python -m tests.pools.evening [FOLDER]`, which leaves screenshots in FOLDER. It takes minutes, and needs
Chromium as the page's tests do.
"""

import logging
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog
from playwright.sync_api import expect, sync_playwright

from testnet.drivers.chromium import DESKTOP, launch
from testnet.drivers.served import open_site
from tests.datasets.workbook import workbook
from tests.pools.test_page import upload
from tests.web.stage import agree, press, visiting

FILMS = [(f"Reel {number}", 1990 + number) for number in range(1, 21)]
LOVED, HATED = FILMS[::2], FILMS[1::2]
SHIFT_SECONDS = 75
EXPORTS = [
    ("Date,Name,Year,Letterboxd URI,Rating", "2024-01-02,{title},{year},https://example.org/{year},{stars}"),
    ("Const,Your Rating,Title,Year", "tt000{year},{tenths},{title},{year}"),
    ("Book Id,Title,My Rating,Year Published", "{year},{title},{stars},{year}"),
    ("objectname,objectid,rating,yearpublished", "{title},{year},{tenths},{year}"),
]


def unseen(member):
    """Two loved and two hated films, which only the others' ratings can tell apart."""
    return [some[(member + step) % len(some)] for some in (LOVED, HATED) for step in (0, 5)]


def export(member):
    header, row = EXPORTS[member % len(EXPORTS)]
    rated = [(film, 5 if film in LOVED else 1) for film in FILMS if film not in unseen(member)]
    lines = [row.format(title=title, year=year, stars=n, tenths=2 * n) for (title, year), n in rated]
    return upload("export.csv", "\n".join([header, *lines]))


def evening(site, visit, shots):
    servers = site.start("server", server=True).peer.addrs[:1]
    peers, imported, right = [site.start(f"m{number}", bootstrap=servers) for number in range(12)], set(), {}
    circle = site.do(peers[0].peer.circles.create, "Club").id
    for member in peers[1:]:
        site.do(member.peer.friends.accept, site.do(peers[0].peer.circles.invite, circle))
    site.until(lambda: all(len(member.peer.people.members()) == 11 for member in peers))
    start = time.monotonic()

    def open_pool(member):
        page = visit(peers[member], f"circles/{circle}/pools")
        page.get_by_role("link", name="Films").click()
        page.get_by_text("Picks for you").wait_for()
        return page

    def shoot(page, name):
        if shots:
            page.screenshot(path=Path(shots, f"{name}.png"), full_page=True)

    for shift in range(15):
        away = [(4 * shift + 8 + each) % 12 for each in range(4)]
        for member in away:
            site.stop(peers[member])
        if not shift:
            page = visit(peers[0], f"circles/{circle}/pools")
            press(page, "Create a pool")
            page.get_by_label("Name", exact=True).fill("Films")
            sheet = workbook({"Films": [["Title", "Year"], *FILMS]})
            page.get_by_label("Catalogue").set_input_files(upload("films.xlsx", sheet))
            page.get_by_text("Found 20 items").wait_for()
            shoot(page, "create")
            press(page, "Create")
            page.get_by_text("Picks for you").wait_for()
            page.close()
        for member in sorted(set(range(12)) - set(away) - imported):
            page = open_pool(member)
            page.get_by_label("A file of your ratings").set_input_files(export(member))
            page.get_by_text("It has 16 ratings").wait_for()
            shoot(page, "import")
            agree(page, "Import")
            page.get_by_text("of your 16 ratings").wait_for()
            page.close()
            imported.add(member)
        time.sleep(SHIFT_SECONDS)
        for member in sorted(set(range(12)) - set(away) - set(right)):
            if site.do(peers[member].peer.pools["Films"].status, refresh=False).model:
                page = open_pool(member)
                expect(page.get_by_text("Picks are learnt from")).to_be_visible()
                best = page.locator(".pool-picks .title").all_inner_texts()[:2]
                right[member] = sum(f"{title} ({year})" in best for title, year in LOVED)
                shoot(page, "picks")
                page.close()
        print(f"{time.monotonic() - start:4.0f} s, away {away}: {len(right)} have picks", flush=True)
        if len(right) == 12:
            print(
                f"Of each member's top two picks, {sum(right.values())} of 24 are films that the others love."
            )
            return sum(right.values()) >= 20  # chance gives 12, and the noise may cost a few
        for member in away:
            peers[member] = site.start(f"m{member}")
    return False


if __name__ == "__main__":
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    expect.set_options(timeout=60_000)
    with (
        TemporaryDirectory() as folder,
        sync_playwright() as playwright,
        launch(playwright) as browser,
        open_site(Path(folder)) as site,
        visiting(browser, DESKTOP) as visit,
    ):
        succeeded = evening(site, visit, (*sys.argv[1:], None)[0])
    sys.exit(not succeeded)
