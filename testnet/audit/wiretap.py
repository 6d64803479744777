"""All that servers, relays and the network could see together: who sends whom how much, and when."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

import trio

from overlay.wire.identity import Identity
from overlay.wire.transport import OpenTransport, Stream, Transport


class Sighting(NamedTuple):
    at: float
    sender: str
    recipient: str
    what: str  # data, a dial, or a lookup in the DHT
    size: int = 0


class Wiretap:
    def __init__(self) -> None:
        self.seen: list[Sighting] = []

    def on(self, open_transport: OpenTransport) -> OpenTransport:
        """The same transport, with all that it sends noted."""

        @asynccontextmanager
        async def tapped(identity: Identity) -> AsyncIterator[Transport]:
            async with open_transport(identity) as transport:
                self._tap(transport, identity.peer_id)
                yield transport

        return tapped

    def _tap(self, transport: Any, me: str) -> None:
        plain_open, plain_serve, plain_lookup = transport.open, transport.serve, transport.lookup

        def note(recipient: str, what: str, size: int = 0) -> None:
            self.seen.append(Sighting(trio.current_time(), me, recipient, what, size))

        def tap(stream: Any) -> Any:
            plain_send = stream.send

            async def send(data: bytes) -> None:
                note(stream.peer, "data", len(data))
                await plain_send(data)

            stream.send, stream.try_send = send, lambda data: False
            return stream

        async def dial(peer: str, addrs: Sequence[str], protocol: str) -> Any:
            note(peer, "dial")
            return tap(await plain_open(peer, addrs, protocol))

        def serve(protocol: str, handler: Callable[[Stream], Awaitable[None]]) -> None:
            plain_serve(protocol, lambda stream: handler(tap(stream)))

        async def lookup(peer: str) -> Any:
            note(peer, "lookup")
            return await plain_lookup(peer)

        transport.open, transport.serve, transport.lookup = dial, serve, lookup
