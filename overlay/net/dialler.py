"""Reaching a peer: over the connection that is there, else directly, else through a relay."""

import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import cached_property
from weakref import WeakSet, WeakValueDictionary

import trio
from libp2p.relay.circuit_v2.pb.circuit_pb2 import OK, RESOURCE_LIMIT_EXCEEDED, HopMessage, Limit, PeerId
from libp2p.relay.circuit_v2.protocol import PROTOCOL_ID as HOP

from overlay.net import tcp
from overlay.net.addresses import Address, AddressFilter
from overlay.net.host import Host, libp2p_id
from overlay.net.limits import DIAL_SECONDS, MAX_ADDRESSES, REPLY_SECONDS
from overlay.net.messages import confirm, propose, receive_message, send_message
from overlay.net.pipes import Pipe, SocketPipe
from overlay.net.tasks import log, within
from overlay.net.websocket import TlsPipe, WebSocketPipe
from overlay.net.yamux import Connection, Stream
from overlay.wire.errors import Unreachable, Violation
from overlay.wire.identity import public_key

# How long one address has to itself before the next is tried beside it (RFC 8305).
_HEAD_START_SECONDS = 0.3
# A router may still hold an old connection between the same two ports, and drop the new one's packets.
_OWN_PORT_SECONDS = 3.0


async def open_on(connection: Connection, protocol: str) -> Stream:
    """A stream of `protocol`. A connection that stays wholly silent meanwhile is dead, and is dropped."""
    async with connection.opening:
        stream, began = connection.new_stream(), trio.current_time()
        try:
            with within(REPLY_SECONDS):
                propose(stream, protocol)
                await confirm(stream, protocol)
        except BaseException:
            stream.abort()
            if connection.last_heard <= began <= trio.current_time() - REPLY_SECONDS:
                connection.abort()
            raise
    return stream


@asynccontextmanager
async def exchange(
    connection: Connection, protocol: str, seconds: float = REPLY_SECONDS
) -> AsyncIterator[Stream]:
    """A stream for one short exchange, with a deadline."""
    stream = await open_on(connection, protocol)
    try:
        with within(seconds):
            yield stream
    finally:
        stream.release()


class Dialler:
    # The addresses of a server, by its id. The DHT supplies this.
    locate: Callable[[str], Awaitable[Sequence[Address]]]

    def __init__(self, host: Host, address_filter: AddressFilter, sources: Sequence[Address] = ()) -> None:
        """Servers are dialled from the listening ports in `sources`, so that they can tell us which outside
        port the router maps each to. Hole punching needs that.
        """
        self._host = host
        self._sources = sources
        self.from_listener: WeakSet[Connection] = WeakSet()
        # Where mDNS has seen a peer. Those addresses pass a check of their own, in place of the filter.
        self.nearby: Callable[[str], Sequence[Address]] = lambda peer: ()
        self.filter = address_filter
        self._turns: WeakValueDictionary[tuple[str, bool], trio.Lock] = WeakValueDictionary()

    async def open(
        self, peer: str, addresses: Sequence[Address], protocol: str, *, server: bool = False
    ) -> Stream:
        if held := self._held(peer, False):
            try:
                return await open_on(held, protocol)
            except Unreachable:
                # The peer may have restarted, or the network changed, since this connection was made.
                if not (held.is_closed or held.leaving):
                    raise
        return await open_on(await self.connect(peer, addresses, server=server), protocol)

    async def connect(
        self, peer: str, addresses: Sequence[Address], *, direct: bool = False, server: bool = False
    ) -> Connection:
        """With `direct`, a circuit will not do. `server` says that `peer` is a server or a relay."""
        if held := self._held(peer, direct):
            return held
        usable = [
            address.of(peer)
            for address in addresses
            if address.peer in (None, peer)
            and address.relay != peer
            and not (direct and address.relay)
            and (self.filter.allows(address) or (address.relay and address.web))
        ]
        usable = list(dict.fromkeys([*self.nearby(peer), *usable]))
        if not usable or peer == self._host.peer:
            raise Unreachable("it has no address that this peer may dial")
        usable.sort(key=lambda address: (bool(address.relay), bool(address.web)))
        # A peer names each relay twice, once for browsers. One circuit through each is enough.
        by_tcp = {address.relay for address in usable if address.relay and not address.web}
        usable = [address for address in usable if not (address.web and address.relay in by_tcp)]
        with within(DIAL_SECONDS):
            async with self._turns.setdefault((peer, direct), trio.Lock()):
                return self._held(peer, direct) or await self._race(usable[:MAX_ADDRESSES], server)

    def _held(self, peer: str, direct: bool) -> Connection | None:
        try:
            public_key(peer)
        except Violation as error:
            raise Unreachable(str(error)) from None
        return next((c for c in self._host.connections(peer) if not (direct and c.remote.relay)), None)

    async def _race(self, addresses: list[Address], server: bool) -> Connection:
        won: list[Connection] = []
        errors: list[Unreachable] = []

        async def attempt(address: Address, failed: trio.Event) -> None:
            try:
                won.append(await self._dial(address, server))
                nursery.cancel_scope.cancel()
            except Unreachable as error:
                errors.append(error)
                failed.set()

        async with trio.open_nursery() as nursery:
            for address in addresses:
                nursery.start_soon(attempt, address, failed := trio.Event())
                with trio.move_on_after(_HEAD_START_SECONDS):
                    await failed.wait()
        if not won:
            raise errors[0]
        return won[0]

    async def _dial(self, address: Address, server: bool) -> Connection:
        if address.relay:
            return await self._circuit(address)
        pipe, reached = await (self._websocket(address) if address.web else self._socket(address, server))
        from_listener = isinstance(pipe, SocketPipe) and pipe.own_port in (
            each.port for each in self._sources
        )
        connection = await self._host.upgrade(pipe, reached, True)
        if from_listener:
            self.from_listener.add(connection)
        return connection

    async def _socket(self, address: Address, server: bool = False) -> tuple[Pipe, Address]:
        if address.ip:
            if server and self._sources and not address.ip.is_loopback:
                with suppress(Unreachable), within(_OWN_PORT_SECONDS):
                    return self._host.pipe(await tcp.connect(address, self._sources)), address
            return self._host.pipe(await tcp.connect(address)), address
        # Only a name that the user typed gets this far, so its network counts as named too.
        ips = await tcp.resolve(address)
        self.filter = self.filter.resolved_to(ips)
        failure = Unreachable(f"{address.host} has no address that this peer may dial")
        for resolved in filter(
            self.filter.allows, (Address.at(ip, address.port).of(address.peer) for ip in ips)
        ):
            try:
                with within(DIAL_SECONDS / len(ips)):
                    return await self._socket(resolved, server)
            except Unreachable as error:
                failure = error
        raise failure

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    async def _websocket(self, address: Address) -> tuple[Pipe, Address]:
        below, _ = await self._socket(address)
        try:
            if address.web == "wss":
                below = TlsPipe(below, self._tls, address.host)
                await below.shake_hands()
            pipe = WebSocketPipe(below, self._host.buffers, dialled=True)
            await pipe.request(address)
        except BaseException:
            below.abort()
            raise
        return pipe, address

    async def _circuit(self, address: Address) -> Connection:
        assert address.relay and address.peer
        if address.relay == self._host.peer:
            raise Unreachable("it is not connected to this server")
        known = [replace(address, relay=None, peer=None)]
        if address.web and not self._held(address.relay, True):
            # A browser knows its relay by a host name, which this peer may not be allowed to resolve.
            known += await self.locate(address.relay)
        relay = await self.connect(address.relay, known, direct=True, server=True)
        stream = await open_on(relay, HOP)
        try:
            target = PeerId(id=libp2p_id(address.peer).to_bytes())
            send_message(stream, HopMessage(type=HopMessage.CONNECT, peer=target))
            if (reply := await receive_message(stream, HopMessage)).status != OK:
                busy = reply.status == RESOURCE_LIMIT_EXCEEDED
                raise Unreachable("its relay is busy" if busy else "it is not connected to its relay")
        except BaseException:
            stream.abort()
            raise
        return await upgrade_circuit(self._host, stream, address, reply.limit, dialled=True)


async def upgrade_circuit(
    host: Host, stream: Stream, remote: Address, limit: Limit, *, dialled: bool
) -> Connection:
    """A stock relay ends a circuit without a word once it passes `limit`, so the connection remembers it."""
    connection = await host.upgrade(stream, remote, dialled)
    bounds = [f"{limit.data:,} bytes each way"] * bool(limit.data) + [f"{limit.duration} s"] * bool(
        limit.duration
    )
    connection.limit = " and ".join(bounds)
    if connection.limit:
        host.tasks.run_task(_explain_loss, connection)
    return connection


async def _explain_loss(circuit: Connection) -> None:
    await circuit.closed.wait()
    if circuit.lost_streams and not circuit.leaving:
        log.info("a circuit ended while in use; its relay carries only so much", limit=circuit.limit)
