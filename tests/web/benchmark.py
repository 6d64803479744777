"""The first page of posts from a small home and a large one, in turns: python -m tests.web.benchmark"""

import json
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx
import structlog
from playwright.sync_api import sync_playwright

from overlay.wire.schema.core_pb2 import Answer
from testnet.bench.large_home import Rewindable, fill
from tests.kit.memory import MemoryNetwork
from tests.web import looks
from tests.web.site import open_site

SIZES = {"small": (5, 100), "large": (200, 10_000)}  # friends, cached posts
_NOTE_FIRST_POST = """new MutationObserver(() => {
  if (document.querySelector("article")) window.firstPost ??= performance.now();
}).observe(document, {childList: true, subtree: true})"""


class Home:
    def __init__(self, site, name, friends, posts):
        self.site, self.name, self.client = site, name, httpx.Client(trust_env=False)
        clock = Rewindable(time.time())
        self.served = site.start(name, transport=MemoryNetwork().transport(False), clock=clock)
        self.friends = site.do(fill, self.served.peer, clock, friends, 0, 0, posts // friends)
        self.restart()

    def restart(self):
        self.site.stop(self.served)
        self.served = self.site.start(self.name, transport=MemoryNetwork().transport(False))
        self.get("/api/status")

    def get(self, path):
        return self.client.get(self.served.origin + path, headers=self.served.headers)

    def api(self):
        start = time.perf_counter()
        response = self.get("/api/timeline")
        milliseconds = 1000 * (time.perf_counter() - start)
        assert len(response.json()["items"]) == 20
        return milliseconds

    def api_after_an_answer(self):
        shelves, answer = self.served.peer.shelves, Answer()
        answer.CopyFrom(shelves.answer(self.friends[0])[0])
        answer.entries[0].popularity += 1
        self.site.do(shelves.put, self.friends[0], answer)
        return self.api()

    def api_after_a_restart(self):
        self.restart()
        return self.api()

    def page(self, browser):
        with browser.new_context(viewport=looks.DESKTOP) as context:
            context.add_init_script(_NOTE_FIRST_POST)
            page = context.new_page()
            page.goto(self.served.url)
            page.get_by_role("article").first.wait_for()
            return page.evaluate("window.firstPost")


def compare(homes, measure, rounds):
    small, large = map(median, zip(*([measure(home) for home in homes] for _ in range(rounds)), strict=True))
    return {"small_ms": round(small, 1), "large_ms": round(large, 1), "ratio": round(large / small, 2)}


def main():
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("error"))
    with (
        tempfile.TemporaryDirectory() as folder,
        open_site(Path(folder)) as site,
        sync_playwright() as driver,
    ):
        homes = [Home(site, name, *size) for name, size in SIZES.items()]
        browser = looks.launch(driver)
        measures = {
            "api": (Home.api, 60),
            "api_after_an_answer": (Home.api_after_an_answer, 60),
            "page": (lambda home: home.page(browser), 7),
            "api_after_a_restart": (Home.api_after_a_restart, 5),
            "page_after_a_restart": (lambda home: home.restart() or home.page(browser), 5),
        }
        for name, (measure, rounds) in measures.items():
            print(name, json.dumps(compare(homes, measure, rounds)), flush=True)


if __name__ == "__main__":
    main()
