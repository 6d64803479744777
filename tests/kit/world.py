"""Many peers on the in-memory network and a virtual clock."""

import trio

from overlay import open_peer
from tests.kit.memory import MemoryNetwork

EPOCH = 1_800_000_000


class World:
    def __init__(self, folder, nursery):
        self.folder, self.network, self._nursery = folder, MemoryNetwork(), nursery
        self.servers = []
        self.skew = {}  # seconds by which a named peer's clock is off
        self._running = {}

    def now(self):
        return EPOCH + trio.current_time()

    async def start(self, name, server=False, **options):
        """Start a peer, or restart the one that had this name. It joins through the first server."""
        options.setdefault("bootstrap", [address for other, address in self.servers[:1] if other != name])
        options.setdefault("clock", lambda: self.now() + self.skew.get(name, 0))
        options.update(server=server, transport=self.network.transport(server), strict=True)
        peer = await self._nursery.start(self._run, name, options)
        if server and (name, peer.addrs[0]) not in self.servers:
            self.servers.append((name, peer.addrs[0]))
        return peer

    async def _run(self, name, options, task_status):
        stop, stopped = trio.Event(), trio.Event()
        async with open_peer(self.folder / name, name=name, **options) as peer:
            self._running[peer.peer_id] = stop, stopped
            task_status.started(peer)
            await stop.wait()
        stopped.set()

    async def stop(self, *peers):
        for peer in peers:
            stop, stopped = self._running.pop(peer.peer_id)
            stop.set()
            await stopped.wait()

    async def settle(self, seconds=0.5):
        """Let everything that can happen within `seconds` of virtual time happen."""
        await trio.sleep(seconds)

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


def stored_bytes(peer):
    return b"".join(path.read_bytes() for path in peer.home.iterdir() if path.is_file())
