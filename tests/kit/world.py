"""Many peers on the in-memory network and a virtual clock."""

import shutil
import sqlite3
from contextlib import closing

import trio

from overlay import open_peer
from overlay.restoring import mark_restored
from overlay.store.database import Database
from overlay.store.home import DATABASE, KEY, WORDS
from testnet.drivers.memory import MemoryNetwork

EPOCH = 1_800_000_000


class World:
    def __init__(self, folder, nursery):
        self.folder, self.network, self._nursery = folder, MemoryNetwork(), nursery
        self.servers = []
        self.skew = {}  # seconds by which a named peer's clock is off
        self.cover = False  # with it, as in the product, a like waits for the next round of notes
        self._running = {}
        self._further = set()  # homes that are not named after their person

    def now(self):
        return EPOCH + trio.current_time()

    async def start(self, name, /, server=False, **options):
        """Start a peer, or restart the one that had this name. It joins through the first server."""
        options.setdefault("bootstrap", [address for other, address in self.servers[:1] if other != name])
        options.setdefault("clock", lambda: self.now() + self.skew.get(name, 0))
        options.setdefault("cover", self.cover)
        options.update(server=server, transport=self.network.transport(server), strict=True)
        if name in self._further:
            options.setdefault("name", None)
        peer = await self._nursery.start(self._run, name, options)
        if server and (name, peer.addrs[0]) not in self.servers:
            self.servers.append((name, peer.addrs[0]))
        return peer

    async def _run(self, name, options, task_status):
        stop, stopped = trio.Event(), trio.Event()
        with trio.CancelScope() as abruptly:
            async with open_peer(
                self.folder / name, **{"name": name, "device_name": name, **options}
            ) as peer:
                self._running[peer.context.device] = stop, stopped, peer
                task_status.started(peer)
                await stop.wait()
                abruptly.cancel()  # with no time to finish sending
                await trio.lowlevel.checkpoint()
        stopped.set()

    def peers(self):
        return [peer for _, _, peer in self._running.values()]

    async def stop(self, *peers):
        for peer in peers:
            stop, stopped, _ = self._running.pop(peer.context.device)
            stop.set()
            await stopped.wait()

    async def link(self, peer, name, **options):
        """Start another device of the same person's, in the home `name`."""
        self._further.add(name)
        linked = await self.start(name, link=peer.devices.add().code, **options)
        await self.settle()
        return linked

    async def recover(self, words, name, **options):
        self._further.add(name)
        recovered = await self.start(name, words=words, **options)
        await self.settle()
        return recovered

    async def settle(self, seconds=0.5):
        """Let everything that can happen within `seconds` of virtual time happen."""
        await trio.sleep(seconds)

    def copy_home(self, peer, name):
        """The home as it is now, under another name, whether or not its peer runs."""
        (copy := self.folder / name).mkdir()
        shutil.copy(peer.home / KEY, copy)
        with (
            closing(sqlite3.connect(peer.home / DATABASE)) as source,
            closing(sqlite3.connect(copy / DATABASE)) as target,
        ):
            source.backup(target)
        return copy

    def restore(self, copy, name):
        """Put a copy in the place of a stopped peer's home, as `restore` does but without a passphrase."""
        shutil.rmtree(home := self.folder / name, ignore_errors=True)
        shutil.copytree(copy, home)
        with closing(Database(home / DATABASE)) as db:
            mark_restored(db)

    async def club(self, organiser, *members, circle="Choir"):
        """Peers in one circle, with the organiser first."""
        peers = [await self.start(name) for name in (organiser, *members)]
        peers[0].circles.create(circle)
        for peer in peers[1:]:
            await peer.friends.accept(peers[0].circles.invite(circle))
        await self.settle()
        return peers

    async def befriend(self, peer, *others):
        for other in others:
            await other.friends.accept(peer.friends.invite())
        await self.settle()

    async def star(self, name, *friends, **options):
        """A peer and its friends, who do not know each other."""
        peers = [await self.start(each, **options) for each in (name, *friends)]
        await self.befriend(*peers)
        return peers


async def texts(peer, **options):
    return [item.text for item in await peer.timeline.fetch(**{"limit": 1000, **options})]


def stored_bytes(peer, words=False):
    """The recovery words are left out unless asked for: a random one may be the word that a test seeks."""
    files = (path for path in peer.home.iterdir() if path.is_file() and (words or path.name != WORDS))
    return b"".join(path.read_bytes() for path in files)
