"""An in-memory network that stands in for libp2p."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from itertools import count

import trio
from trio.testing import MemoryReceiveStream, MemorySendStream, memory_stream_pair

from overlay.wire.cards import latest, names_of, open_card, split_address, supersedes
from overlay.wire.errors import Unreachable
from overlay.wire.identity import Identity
from overlay.wire.transport import OpenTransport, Stream, Transport


class MemoryStream(Stream):
    def __init__(self, stream: trio.StapledStream, peer: str, owner: "MemoryTransport") -> None:
        self._stream, self.peer, self._owner = stream, peer, owner
        owner.streams.add(self)

    async def send(self, data: bytes) -> None:
        network = self._owner.network
        network.activity += 1
        if self.peer in network.silent:
            return
        try:
            await self._stream.send_all(data)
        except (trio.BrokenResourceError, trio.ClosedResourceError):
            raise Unreachable("The stream is broken.") from None

    async def receive(self) -> bytes:
        try:
            return bytes(await self._stream.receive_some(65536))
        except (trio.BrokenResourceError, trio.ClosedResourceError):
            return b""

    def cut(self) -> None:
        sending, receiving = self._stream.send_stream, self._stream.receive_stream
        assert isinstance(sending, MemorySendStream) and isinstance(receiving, MemoryReceiveStream)
        sending.close()
        receiving.close()
        self._owner.streams.discard(self)

    async def close(self) -> None:
        self.cut()


class MemoryTransport:
    def __init__(self, network: "MemoryNetwork", peer: str, server: bool, nursery: trio.Nursery) -> None:
        self.network, self.peer, self.server, self.nursery = network, peer, server, nursery
        # A client comes back on a new port, and a server on its old one.
        port = network.ports.setdefault(peer, next(network.numbers)) if server else next(network.numbers)
        self.addrs = [f"/memory/{port}"]
        self.handlers: dict[str, Callable[[Stream], Awaitable[None]]] = {}
        self.streams: set[MemoryStream] = set()
        self.cards: dict[str, bytes] = {}
        self.hear: Callable[[bytes], None] | None = None
        self.joined = server

    async def addrs_changed(self) -> None:
        await trio.sleep_forever()

    def serve(self, protocol: str, handler: Callable[[Stream], Awaitable[None]]) -> None:
        self.handlers[protocol] = handler

    def allow(self, addrs: Sequence[str]) -> None:
        pass

    def health(self) -> dict[str, int | str]:
        return {"reachability": "local", "connections": len({stream.peer for stream in self.streams})}

    async def open(self, peer: str, addrs: Sequence[str], protocol: str) -> Stream:
        await trio.lowlevel.checkpoint()
        other = self.network.hosts.get(peer)
        connected = any(stream.peer == peer for stream in self.streams)
        if not other or not (connected or other.addrs[0] in addrs) or protocol not in other.handlers:
            raise Unreachable("Nobody answers there.")
        ours, theirs = memory_stream_pair()
        other.nursery.start_soon(other._accept, protocol, MemoryStream(theirs, self.peer, other))
        return MemoryStream(ours, peer, self)

    async def _accept(self, protocol: str, stream: MemoryStream) -> None:
        try:
            await self.handlers[protocol](stream)
        finally:
            stream.cut()

    async def disconnect(self, peer: str) -> None:
        for stream in [stream for stream in self.streams if stream.peer == peer]:
            stream.cut()

    def _servers(self) -> list["MemoryTransport"]:
        return [host for host in self.network.hosts.values() if host.server and self.joined]

    async def join(self, servers: Sequence[str]) -> list[str]:
        await trio.lowlevel.checkpoint()
        if not any(split_address(server)[0] in self.network.hosts for server in servers):
            raise Unreachable("No server answers.")
        self.joined = True
        return [f"{host.addrs[0]}/p2p/{host.peer}" for host in self._servers() if host is not self]

    async def publish(self, card: bytes) -> None:
        if not self._servers():
            raise Unreachable("No server took the card.")
        for host in self._servers():
            for name in names_of(open_card(card)):
                if name not in host.cards or supersedes(open_card(card), open_card(host.cards[name])):
                    host.cards[name] = card

    async def lookup(self, peer: str) -> bytes | None:
        await trio.lowlevel.checkpoint()
        found = {host.cards[peer] for host in self._servers() if peer in host.cards}
        return latest({card: open_card(card) for card in found})

    async def announce(self, card: bytes) -> None:
        for host in list(self.network.hosts.values()):
            if host.joined and host.hear and host is not self:
                host.hear(card)

    def on_announcement(self, handler: Callable[[bytes], None]) -> None:
        self.hear = handler


class MemoryNetwork:
    def __init__(self) -> None:
        self.hosts: dict[str, MemoryTransport] = {}
        self.ports: dict[str, int] = {}
        self.numbers = count(1)
        self.silent: set[str] = set()  # peers to whom all bytes vanish
        self.activity = 0

    def transport(self, server: bool = False) -> OpenTransport:
        @asynccontextmanager
        async def open_transport(identity: Identity) -> AsyncIterator[Transport]:
            async with trio.open_nursery() as nursery:
                host = self.hosts[identity.peer_id] = MemoryTransport(self, identity.peer_id, server, nursery)
                try:
                    yield host
                finally:
                    del self.hosts[identity.peer_id]
                    for stream in list(host.streams):
                        stream.cut()
                    nursery.cancel_scope.cancel()

        return open_transport
