"""Many real peers in one process, each with its own home, key and TCP port on loopback."""

import gc
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import trio
from trio.testing import wait_all_tasks_blocked

from overlay.net.tcp import raise_descriptor_limit
from overlay.opening import open_peer
from overlay.peer import Peer
from recsys.errors import UserError
from testnet.progress import progress

T = TypeVar("T")

LOOPBACK = "/ip4/127.0.0.1/tcp/0"
_AT_ONCE = 8  # more would only queue for the one thread, and run into the peers' deadlines
_BATCH = 32
_FILES_PER_PEER = 5  # a listener, a lock and SQLite's three
_SPARE_FILES = 100
_FRIEND_SOCKETS = 2000
_CLOSING_SECONDS = 30
_CROWD = 250  # peers, above which memory matters more than speed


@dataclass
class _Seat:
    """What a name keeps from one run of its peer to the next."""

    home: Path
    options: dict[str, Any]
    stop: trio.Event = field(default_factory=trio.Event)
    stopped: trio.Event = field(default_factory=trio.Event)


class Testnet:
    __test__ = False  # its name would make pytest collect it

    def __init__(self, folder: Path, nursery: trio.Nursery, options: dict[str, Any]) -> None:
        self.folder, self.nursery, self._options = folder, nursery, options
        self.peers: dict[str, Peer] = {}  # the running clients, by name
        self.servers: dict[str, Peer] = {}
        self.names: dict[str, str] = {}  # by peer id, stopped peers included
        self.on_start: list[Callable[[str, Peer], object]] = []
        self._seats: dict[str, _Seat] = {}
        self._up: set[Peer] = set()
        self._turn = count()
        self._file_limit = _raise_file_limit()

    @property
    def bootstrap(self) -> list[str]:
        """The running servers' addresses."""
        return [server.addrs[0] for server in self.servers.values()]

    async def start(self, name: str, **options: Any) -> Peer:
        """Start a peer, or restart the one that had this name. `options` are those of `open_peer`.

        It is told of one server. A client comes back on a new port, and a server on its old one.
        """
        if name in self.peers or name in self.servers:
            raise UserError(f"{name} is already running. Stop it first.")
        seat = self._seats.setdefault(name, _Seat(self.folder / str(len(self._seats)), {"name": name[:60]}))
        seat.options |= options
        seat.stop, seat.stopped = trio.Event(), trio.Event()
        known = self.bootstrap
        defaults = {"listen": [LOOPBACK], "bootstrap": known and [known[next(self._turn) % len(known)]]}
        peer = await self.nursery.start(self._run, name, seat, defaults | self._options | seat.options)
        assert isinstance(peer, Peer)
        return peer

    async def link(self, peer: Peer, name: str) -> Peer:
        """Start another device of `peer`'s person, under a name of its own. `start` restarts it."""
        seat = self._seats[name] = _Seat(self.folder / str(len(self._seats)), {})
        linked = await self.start(name, link=peer.devices.add().code, device_name=name)
        del seat.options["link"]
        return linked

    async def start_all(self, names: Sequence[str], label: str = "", **options: Any) -> list[Peer]:
        self._check_room(len(self.peers) + len(names))
        if crowd := len(self.peers) + len(names) > _CROWD:
            options.setdefault("frugal", True)
        await self.each(names, lambda name: self.start(name, **options), label)
        if crowd:
            # Peers take a long pause for a suspend, and would all reconnect at once. So later collections
            # skip the millions of objects that a start makes, which live as long as their peers do.
            gc.collect(1)
            gc.freeze()
        return [self.peers[name] for name in names]

    async def stop(self, name: str) -> None:
        """Stop a peer or a server. Its home stays, for `start`."""
        self._seats[name].stop.set()
        await self._seats[name].stopped.wait()

    async def befriend(self, pairs: Iterable[tuple[Peer, Peer]], label: str = "") -> None:
        """The first of each pair invites, and the second accepts."""
        await self.each(list(pairs), lambda pair: pair[1].friends.accept(pair[0].friends.invite()), label)
        await self.settle()

    async def each(
        self,
        items: Sequence[T],
        work: Callable[[T], Awaitable[object]],
        label: str = "",
        at_once: int = _AT_ONCE,
    ) -> None:
        """Do `work` for every item, a few at a time, with progress under `label`."""

        async def worker(queue: Iterable[T]) -> None:
            for item in queue:
                await work(item)
                advance(1)

        with progress(label, len(items)) as advance:
            for first in range(0, len(items), _BATCH):
                queue = iter(items[first : first + _BATCH])
                async with trio.open_nursery() as workers:
                    for _ in range(min(at_once, len(items))):
                        workers.start_soon(worker, queue)
                await self._spare_files()

    async def settle(self, peers: Sequence[Peer] | None = None, patience: float = 120) -> None:
        """Wait until every message and record, or every one from `peers`, has been taken and no sync runs.

        Gives up once `patience` seconds pass in which the number of those that wait does not change.
        """

        def busy_among(some: Iterable[Peer]) -> dict[Peer, int]:
            return {peer: waiting for peer in some if peer in self._up and (waiting := _waiting(peer))}

        last, since, busy = 0, trio.current_time(), dict[Peer, int]()
        # Checking a thousand peers is slow, so only the busy ones are polled until they have finished.
        while busy := busy_among(busy) or busy_among(self._up if peers is None else peers):
            if (waiting := sum(busy.values())) != last:
                last, since = waiting, trio.current_time()
            elif trio.current_time() - since > patience:
                raise UserError(f"{waiting:,} messages and records could not be delivered. Try fewer peers.")
            await trio.sleep(0.002 + len(busy) / 1000)

    async def _run(self, name: str, seat: _Seat, options: dict[str, Any], task_status: Any) -> None:
        async with open_peer(seat.home, **options) as peer:
            running = self.servers if peer.server else self.peers
            running[name], self.names[peer.peer_id] = peer, name
            self._up.add(peer)
            if peer.server:
                seat.options["listen"] = [each for each in peer.transport.addrs if "/p2p" not in each]
            try:
                for callback in self.on_start:
                    callback(name, peer)
                task_status.started(peer)
                await seat.stop.wait()
            finally:
                del running[name]
                self._up.remove(peer)
        seat.stopped.set()

    def _check_room(self, peers: int) -> None:
        # Both ends of each connection to a server are ours, and friends need some room too.
        needed = peers * (_FILES_PER_PEER + 2 * min(len(self.servers), 2) + 4) + _SPARE_FILES
        if needed > self._file_limit:
            raise UserError(
                f"{peers:,} peers need about {needed:,} open files, and the limit is {self._file_limit:,}. "
                "Raise it with 'ulimit -n', or start fewer peers."
            )

    async def _spare_files(self) -> None:
        """In a crowd, friends hang up now and then to save files and memory, and dial again at need."""
        clients, servers = (
            sum(int(peer.transport.health()["connections"]) for peer in running.values())
            for running in (self.peers, self.servers)
        )
        files = clients + servers + len(self._up) * _FILES_PER_PEER + _SPARE_FILES
        if clients - servers < _FRIEND_SOCKETS and files < 0.75 * self._file_limit:
            return
        await self.settle()
        for peer in list(self.peers.values()):
            for friend in peer.people.members():
                await peer.delivery.live.hang_up(friend)
        with trio.move_on_after(_CLOSING_SECONDS):
            await wait_all_tasks_blocked()  # the other ends have noticed
            await trio.sleep(0.2)  # py-libp2p holds a closed connection for a tenth of a second
            await wait_all_tasks_blocked()
        gc.collect()  # a closed connection is a cycle of references, and full collections are rare here


@asynccontextmanager
async def open_testnet(
    servers: int = 2,
    on_start: Iterable[Callable[[str, Peer], object]] = (),
    websocket: bool = False,
    **options: Any,
) -> AsyncIterator[Testnet]:
    """A testnet with its servers running.

    With `websocket`, browsers can join. `options` go to every `open_peer`.

    A history is acted out far faster than rounds of notes go, so `cover` is off unless it is asked for.
    Leaving the block stops every peer and deletes every home.
    """
    with tempfile.TemporaryDirectory(prefix="overlay-testnet-") as folder:
        async with trio.open_nursery() as nursery:
            net = Testnet(Path(folder), nursery, {"cover": False} | options)
            net.on_start += on_start
            listening = {"listen": [LOOPBACK, f"{LOOPBACK}/ws"]} if websocket else {}
            for number in range(1, servers + 1):
                await net.start(f"server {number}", server=True, **listening)
            try:
                yield net
            finally:
                gc.unfreeze()  # see `start_all`
            nursery.cancel_scope.cancel()


def _waiting(peer: Peer) -> int:
    return peer.delivery.outbox.untaken() + peer.history.waiting() + peer.history.busy + peer.notes.busy


def _raise_file_limit() -> int:
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    raise_descriptor_limit()
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if soft == resource.RLIM_INFINITY else soft
