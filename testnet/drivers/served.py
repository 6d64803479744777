"""Real peers that serve their pages from a trio thread, for code that drives a browser from the main one."""

import inspect
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import structlog
import trio

from overlay.opening import open_peer
from overlay.peer import Peer
from overlay.restoring import mark_restored
from overlay.store.database import Database
from overlay.store.home import DATABASE
from overlay.web.server import serve
from testnet.network import LOOPBACK


@dataclass
class Served:
    peer: Peer
    url: str
    stop: trio.Event
    stopped: trio.Event

    @property
    def origin(self) -> str:
        return self.url.partition("/#")[0]

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": "Bearer " + self.url.partition("#token=")[2]}


class Site:
    def __init__(self, folder: Path, nursery: trio.Nursery, token: trio.lowlevel.TrioToken) -> None:
        self._folder, self._nursery, self._token = folder, nursery, token

    def do(self, work: Callable[..., Any], *args: Any, **options: Any) -> Any:
        """Call anything on the peers' thread."""
        return trio.from_thread.run(_call, partial(work, *args, **options), trio_token=self._token)

    def start(self, name: str, home: str | None = None, **options: Any) -> Served:
        """`options` are those of `open_peer`."""
        served: Served = self.do(self._nursery.start, self._run, home or name, {"name": name, **options})
        return served

    def stop(self, served: Served) -> None:
        self.do(served.stop.set)
        self.do(served.stopped.wait)

    def befriend(self, served: Served, *others: Served) -> None:
        for other in others:
            self.do(other.peer.friends.accept, self.do(served.peer.friends.invite))

    def club(self, organiser: str, *members: str, circle: str = "Choir") -> list[Served]:
        """Peers in one circle, with the organiser first."""
        first, *rest = everyone = [self.start(name) for name in (organiser, *members)]
        self.do(first.peer.circles.create, circle)
        for member in rest:
            self.do(member.peer.friends.accept, self.do(first.peer.circles.invite, circle))
        self.until(lambda: all(len(each.peer.people.members()) == len(rest) for each in everyone))
        return everyone

    def restore(self, served: Served) -> Served:
        """Start a peer again, as if its home had just come from a backup."""
        self.stop(served)
        with closing(Database(served.peer.home / DATABASE)) as db:
            mark_restored(db)
        return self.start(served.peer.home.name)

    def until(self, check: Callable[[], Any], seconds: float = 60) -> Any:
        """Wait until `check`, called on the peers' thread, gives something."""

        async def poll() -> Any:
            with trio.fail_after(seconds):
                while not (result := await _call(check)):
                    await trio.sleep(0.1)
            return result

        return self.do(poll)

    async def _run(self, home: str, options: dict[str, Any], task_status: Any) -> None:
        stop, stopped = trio.Event(), trio.Event()
        options = {"cover": False} | options  # so that a like arrives at once
        opening = open_peer(self._folder / home, listen=[LOOPBACK], strict=True, **options)
        async with opening as peer, serve(peer) as url:
            task_status.started(Served(peer, url, stop, stopped))
            await stop.wait()
        stopped.set()


async def _call(work: Callable[[], Any]) -> Any:
    result = work()
    return await result if inspect.isawaitable(result) else result


@contextmanager
def open_site(folder: Path) -> Iterator[Site]:
    # By default a peer logs to `sys.stdout`, and so into the output of whichever command is running.
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.__stderr__))
    opened: queue.Queue[tuple[Site, trio.Nursery]] = queue.Queue()

    async def run() -> None:
        async with trio.open_nursery() as nursery:
            opened.put((Site(folder, nursery, trio.lowlevel.current_trio_token()), nursery))
            await trio.sleep_forever()

    thread = threading.Thread(target=trio.run, args=(run,), daemon=True)
    thread.start()
    site, nursery = opened.get()
    try:
        yield site
    finally:
        site.do(nursery.cancel_scope.cancel)  # fails if a bug has ended a peer
        thread.join()
