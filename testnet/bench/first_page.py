"""The first page of posts from a small home and a large one, through the API and in Chromium."""

import tempfile
import time
from functools import partial
from pathlib import Path

import httpx
from playwright.sync_api import Browser, sync_playwright

from overlay.wire.schema.core_pb2 import Answer
from testnet.bench.large_home import Rewindable, fill
from testnet.bench.turns import small_and_large
from testnet.drivers.chromium import DESKTOP, NOTE_FIRST_POST, launch
from testnet.drivers.memory import MemoryNetwork
from testnet.drivers.served import Site, open_site

_SIZES = {"small": (5, 100), "large": (200, 10_000)}  # friends, and posts from them


def first_page_times() -> dict[str, dict[str, float]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        open_site(Path(folder)) as site,
        sync_playwright() as playwright,
        launch(playwright) as browser,
    ):
        compare = partial(small_and_large, [_Home(site, name, *size) for name, size in _SIZES.items()])
        return {
            "first_page_api": compare(_Home.api, 60),
            "first_page_api_after_an_answer": compare(_Home.api_after_an_answer, 60),
            "first_page_drawn": compare(lambda home: home.page(browser), 7),
            "first_page_api_after_a_restart": compare(lambda home: home.restart().api(), 5),
            "first_page_drawn_after_a_restart": compare(lambda home: home.restart().page(browser), 5),
        }


class _Home:
    """Each way to get the page returns its milliseconds."""

    def __init__(self, site: Site, name: str, friends: int, posts: int) -> None:
        self.site, self.name, self.client = site, name, httpx.Client(trust_env=False)
        clock = Rewindable(time.time())
        self.served = site.start(name, transport=MemoryNetwork().transport(), clock=clock)
        self.friends = site.do(fill, self.served.peer, clock, friends, 0, 0, posts // friends)
        self.restart()

    def restart(self) -> "_Home":
        self.site.stop(self.served)
        self.served = self.site.start(self.name, transport=MemoryNetwork().transport())
        self.get("/api/status")
        return self

    def get(self, path: str) -> httpx.Response:
        return self.client.get(self.served.origin + path, headers=self.served.headers)

    def api(self) -> float:
        start = time.perf_counter()
        response = self.get("/api/timeline")
        milliseconds = 1000 * (time.perf_counter() - start)
        assert len(response.json()["items"]) == 20
        return milliseconds

    def api_after_an_answer(self) -> float:
        candidate_sets, answer = self.served.peer.candidate_sets, Answer()
        last = candidate_sets.answer(self.friends[0])
        assert last
        answer.CopyFrom(last[0])
        answer.entries[0].popularity += 1
        self.site.do(candidate_sets.put, self.friends[0], answer)
        return self.api()

    def page(self, browser: Browser) -> float:
        with browser.new_context(viewport=DESKTOP) as context:
            context.add_init_script(NOTE_FIRST_POST)
            page = context.new_page()
            page.goto(self.served.url)
            page.get_by_role("article").first.wait_for()
            return float(page.evaluate("window.firstPost"))
