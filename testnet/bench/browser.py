"""A peer in Chromium, against a desktop peer and bare Pyodide.

Each pair is measured in turns, in the same run, with the same home and no network.
"""

import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from playwright.sync_api import Playwright, sync_playwright

from overlay.browser.packages import packages
from overlay.browser.site import write_site
from testnet.bench.large_home import Rewindable, fill
from testnet.drivers.chromium import NOTE_FIRST_POST
from testnet.drivers.memory import MemoryNetwork
from testnet.drivers.phone import Phone
from testnet.drivers.served import Served, Site, open_site
from testnet.drivers.static import serve_folder

_HOMES = {"club": (20, 1000), "large": (200, 20_000)}  # friends, records
_BARE = {
    "index.html": """<script>new Worker("worker.js", {type: "module"}).onmessage =
        () => (window.started = performance.now())</script>""",
    "worker.js": 'import {loadPyodide} from "./pyodide.mjs"; await loadPyodide(); postMessage(0)',
}
# The same lines run in both. A new answer means that the ranking cannot come from a cache.
_RANK = """
import time
from overlay.wire.schema.core_pb2 import Answer
def rank(peer, friend):
    (answer := Answer()).CopyFrom(peer.candidate_sets.answer(friend)[0])
    answer.entries[0].popularity += 1
    peer.candidate_sets.put(friend, answer)
    began = time.perf_counter()
    assert len(peer.timeline.page(20).items) == 20
    return 1000 * (time.perf_counter() - began)
"""


def browser_costs(rounds: int = 5) -> dict[str, dict[str, float]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        open_site(Path(folder)) as site,
        sync_playwright() as playwright,
    ):
        return _measure(Path(folder), site, playwright, rounds)


def _measure(work: Path, site: Site, playwright: Playwright, rounds: int) -> dict[str, dict[str, float]]:
    write_site(work / "site")
    with packages() as cache:
        shutil.copytree(cache / "node_modules/pyodide", work / "bare")
    for name, text in _BARE.items():
        (work / "bare" / name).write_text(text)

    with serve_folder(work / "site") as (url, sent), serve_folder(work / "bare") as (bare_url, _):
        phone, computer = (Phone(playwright, work / name, url) for name in ("phone", "computer"))
        bare = Phone(playwright, work / "bare-profile", bare_url)
        phone.join("Ann")
        figures = {"browser": {"first_visit_mb": sum(sent) / 1e6}}
        for name in _HOMES:
            shutil.rmtree(home := work / "site/home", ignore_errors=True)
            desktop, friend = _filled(site, name, home)
            phone.plant_home(home)
            starts = _compare_starts(phone, computer, bare, desktop, rounds)
            figures[f"browser_{name}"] = starts | _compare_ranking(phone, site, desktop, friend, 4 * rounds)
            site.stop(desktop)
        phone.close()
    return figures


def _filled(site: Site, name: str, folder: Path) -> tuple[Served, str]:
    """Gives a running desktop peer and one friend of its, and copies its home to `folder`."""
    clock, (friends, records) = Rewindable(time.time()), _HOMES[name]
    served = site.start(name, transport=MemoryNetwork().transport(), clock=clock)
    friend, *_ = site.do(fill, served.peer, clock, friends, 0, 0, records // friends)
    site.stop(served)
    shutil.copytree(served.peer.home, folder)
    return site.start(name, transport=MemoryNetwork().transport()), friend


def _compare_starts(
    phone: Phone, computer: Phone, bare: Phone, desktop: Served, rounds: int
) -> dict[str, float]:
    """Leaves the phone open."""
    samples, peer_started = [], "performance.getEntriesByName('peer')[0]?.startTime"
    for _ in range(rounds + 1):  # the first fills each browser's caches
        phone.close()
        (pyodide_ms,) = _reopened(bare, bare.site, "window.started")
        bare.close()
        (desktop_ms,) = _reopened(computer, desktop.url, "window.firstPost")
        without_worker = _page_megabytes(computer)
        computer.close()
        times = _reopened(phone, phone.site, "window.firstPost", peer_started, "window.livePost")
        samples.append((pyodide_ms, desktop_ms, *times, _page_megabytes(phone) - without_worker))
    pyodide, drawn, readable, working, live, megabytes = zip(*samples[1:], strict=True)
    return (
        _pair("readable", readable, "desktop", drawn)
        | _pair("working", working, "pyodide", pyodide)
        | _pair("live_posts", live, "pyodide", pyodide)
        | {"worker_mb": median(megabytes)}
    )


def _compare_ranking(phone: Phone, site: Site, desktop: Served, friend: str, rounds: int) -> dict[str, float]:
    native: dict[str, Any] = {}
    exec(_RANK, native)
    phone.python(_RANK + "from overlay.browser.peer.main import worker")
    browser, cpython = [], []
    for _ in range(rounds):
        browser.append(phone.python(f"rank(worker.peer, {friend!r})"))
        cpython.append(site.do(native["rank"], desktop.peer, friend))
    return _pair("ranked_page", browser, "cpython", cpython)


def _reopened(phone: Phone, url: str, *expressions: str) -> list[float]:
    """Starts the browser afresh, and gives these JavaScript expressions' values once all have one."""
    phone.close()
    page = phone.start()
    page.add_init_script(NOTE_FIRST_POST)
    page.wait_for_timeout(1000)  # Chromium's own start is no part of either figure
    page.goto(url)
    waiting = f"() => ((all) => all.every(Boolean) && all)([{', '.join(expressions)}])"
    return list(page.wait_for_function(waiting, polling=200).json_value())


def _page_megabytes(phone: Phone) -> float:
    """What the largest renderer has to itself, a few seconds after its work."""
    phone.page.wait_for_timeout(3000)
    renderers = [each for each in phone.processes() if "--type=renderer" in " ".join(each.cmdline())]
    return max(float(each.memory_full_info().uss) for each in renderers) / 1e6


def _pair(name: str, ours: Sequence[float], baseline: str, theirs: Sequence[float]) -> dict[str, float]:
    return {f"{name}_ms": median(ours), f"{name}_vs_{baseline}": median(ours) / median(theirs)}
