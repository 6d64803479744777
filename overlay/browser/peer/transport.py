"""`overlay.wire.transport.Transport`, on js-libp2p."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

import structlog
import trio

from overlay.browser.peer.bridge import JsException, Rejected, bridge, create_proxy, to_js
from overlay.browser.peer.dialling import Dialler
from overlay.browser.peer.links import Links
from overlay.net.addresses import Address, parse_all
from overlay.net.limits import REPLY_SECONDS
from overlay.net.records import card_key, validated
from overlay.wire.cards import latest, names_of, open_card
from overlay.wire.errors import Unreachable
from overlay.wire.identity import Identity
from overlay.wire.limits import MAX_STREAMS
from overlay.wire.transport import Stream

_NEIGHBOURS = 4  # servers that we meet at a join, besides those that we were given


class _Stream(Stream):
    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.peer: str = stream.peer

    async def receive(self) -> bytes:
        await trio.lowlevel.checkpoint()
        while (data := self._stream.take()) is None:
            await bridge.call(self._stream, "arrival")
        return bytes(data.to_bytes())

    async def send(self, data: bytes) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        try:
            await bridge.flush()
            if not self._stream.send(to_js(data)):
                await bridge.call(self._stream, "drained")
        except (JsException, Rejected):
            raise Unreachable("the connection was lost") from None

    async def close(self) -> None:
        self._stream.close()


class Network:
    """Give `open_peer` its method `running`. While `dialler.paused`, every dial fails at once."""

    def __init__(self, at_site: Address | None = None) -> None:
        """`at_site` is tried when no known server answers. Its owner supplied this code, so is trusted."""
        self.dialler, self._at_site = Dialler(), [at_site] if at_site else []
        self.dialler.allow(self._at_site)
        self.on_change: Callable[[], object] = lambda: None

    @asynccontextmanager
    async def running(self, identity: Identity) -> AsyncIterator[Self]:
        self._me = identity.peer_id
        rules = {"mayDial": create_proxy(self.dialler.may_dial), "best": create_proxy(_best)}
        self._node = self.dialler.node = await bridge.call(
            bridge.js, "startNetwork", identity.seed, MAX_STREAMS, rules
        )
        failure: BaseException | None = None
        async with trio.open_nursery() as self._nursery:
            self.links = Links(self.dialler, self._nursery, lambda: self.on_change())
            try:
                yield self
            except Exception as error:
                failure = error  # the caller's own error should reach it as it was, not in a group
            self._nursery.cancel_scope.cancel()
        await bridge.call(self._node, "stop")
        if failure:
            raise failure

    @property
    def addrs(self) -> list[str]:
        return [str(address) for address in self.links.circuits]

    async def addrs_changed(self) -> None:
        await self.links.changed.wait()

    def serve(self, protocol: str, handler: Callable[[Stream], Awaitable[None]]) -> None:
        async def run(stream: _Stream) -> None:
            try:
                await handler(stream)
            except* Unreachable:
                pass
            except* Exception as errors:  # only the kind: an exception's text could quote what a peer sent
                structlog.get_logger().warning(
                    "network task failed", error=type(errors.exceptions[0]).__name__
                )
            finally:
                await stream.close()

        self._node.serve(
            protocol, create_proxy(lambda stream: self._nursery.start_soon(run, _Stream(stream)))
        )

    async def open(self, peer: str, addrs: Sequence[str], protocol: str) -> Stream:
        connection = await self.dialler.connect(peer, parse_all(addrs))
        try:
            stream = await bridge.call(
                self._node, "open", connection, protocol, REPLY_SECONDS, unwanted="close"
            )
        except Rejected:
            raise Unreachable(f"it does not answer in {protocol}") from None
        return _Stream(stream)

    async def disconnect(self, peer: str) -> None:
        self._node.drop(peer)

    def allow(self, addrs: Sequence[str]) -> None:
        self.dialler.allow(parse_all(addrs))

    async def join(self, servers: Sequence[str]) -> list[str]:
        """An address may lack its peer id, if it is the site's own: then TLS vouches for the server."""
        if not (given := [each for each in parse_all(servers) if not each.relay and each.peer != self._me]):
            return []
        met = await self._meet_all(given) or await self._meet_all(self._at_site)
        if not met:
            raise Unreachable(f"Cannot reach the server at {given[0].host}. Check that you are online.")
        with suppress(Rejected):
            near = parse_all(json.loads(await bridge.call(self._node, "neighbours", card_key(self._me))))
            new = list(dict.fromkeys(each.peer for each in near if each.web and each.peer not in met))
            met |= await self._meet_all([each for each in near if each.peer in new[:_NEIGHBOURS]])
        for addresses in met.values():
            await self.links.keep(addresses)
        return [str(address) for addresses in met.values() for address in addresses]

    async def _meet_all(self, addresses: list[Address]) -> dict[str | None, list[Address]]:
        met = {}

        async def meet(peer: str | None) -> None:
            own = [address for address in addresses if address.peer == peer]
            with suppress(Unreachable):
                connection = await (self.dialler.connect(peer, own) if peer else self.dialler.first_of(own))
                if found := await self.links.meet(connection):
                    met[found[0].peer] = found

        async with trio.open_nursery() as nursery:
            for peer in dict.fromkeys(address.peer for address in addresses):
                nursery.start_soon(meet, peer)
        return met

    async def publish(self, card: bytes) -> None:
        *others, own = names_of(open_card(card))
        if not await self._put(own, card):
            raise Unreachable("No server took this peer's address. Check that you are online.")
        for name in others:
            await self._put(name, card)  # another of the person's devices may have a later card there

    async def _put(self, name: str, card: bytes) -> bool:
        with suppress(Rejected):
            await bridge.flush()
            return bool(self._node.count() and await bridge.call(self._node, "put", card_key(name), card))
        return False

    async def lookup(self, peer: str) -> bytes | None:
        with suppress(Rejected):
            if self._node.count() and (card := await bridge.call(self._node, "get", card_key(peer))):
                return bytes(card.to_bytes())
        return None

    def health(self) -> dict[str, int | str]:
        return {"reachability": "relayed" if self.addrs else "unreachable", "connections": self._node.count()}

    async def announce(self, card: bytes) -> None:
        """A browser is never a server."""

    def on_announcement(self, handler: Callable[[bytes], None]) -> None:
        """A browser learns of servers from the DHT at each join, and so spares its battery the gossip."""


def _best(key: Any, offered: Any) -> int:
    """The index of the card that counts under `key`, or -1 if none is valid."""
    signed = [each.to_bytes() for each in offered]
    best = latest({each: card for each in signed if (card := validated(key.to_bytes(), each))})
    return signed.index(best) if best else -1
