"""Circuits through a server (github.com/libp2p/specs, relay/circuit-v2.md).

The two ends run Noise inside the circuit, so the server carries bytes that it cannot read.
"""

import time
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import trio
from libp2p.relay.circuit_v2.pb import circuit_pb2 as circuit
from libp2p.relay.circuit_v2.pb.circuit_pb2 import HopMessage, PeerId, StopMessage
from libp2p.relay.circuit_v2.protocol import PROTOCOL_ID as HOP
from libp2p.relay.circuit_v2.protocol import STOP_PROTOCOL_ID as STOP

from overlay.net.addresses import pack
from overlay.net.dialler import exchange, open_on, upgrade_circuit
from overlay.net.host import Host, peer_text
from overlay.net.limits import (
    CIRCUIT_BYTES_PER_SECOND,
    MAX_CIRCUITS,
    MAX_CIRCUITS_PER_PEER,
    MAX_CONNECTIONS_PER_PEER,
    REPLY_SECONDS,
)
from overlay.net.messages import receive_message, send_message
from overlay.net.origins import most_crowded, origin
from overlay.net.tasks import within
from overlay.net.yamux import Connection, Stream
from overlay.wire.allowance import Allowance
from overlay.wire.errors import Unreachable

RESERVATION_SECONDS = 3600
# An expiry that is nearer than this more likely shows that the two clocks differ.
_SHORTEST_RESERVATION = 40
_CHUNK_BYTES = 16 * 1024


class Relay:
    """The server's side. A reservation belongs to a connection, so the limit on connections bounds them."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._circuits: dict[str, list[str]] = {}
        self._reserved_until: WeakKeyDictionary[Connection, float] = WeakKeyDictionary()
        self._origins: dict[trio.CancelScope, object] = {}
        host.serve(HOP, self._serve)

    @property
    def circuit_count(self) -> int:
        return len(self._origins)

    async def _serve(self, stream: Stream) -> None:
        with within(REPLY_SECONDS):
            request = await receive_message(stream, HopMessage)
        if stream.connection.remote.relay:
            _reply(stream, circuit.PERMISSION_DENIED)
        elif request.type == HopMessage.RESERVE:
            self._reserve(stream)
        elif request.type == HopMessage.CONNECT and (target := peer_text(request.peer.id)):
            await self._connect(stream, target)
        else:
            _reply(stream, circuit.MALFORMED_MESSAGE)

    def _reserve(self, stream: Stream) -> None:
        self._reserved_until[stream.connection] = trio.current_time() + RESERVATION_SECONDS
        stream.connection.keep_for(RESERVATION_SECONDS)
        reservation = circuit.Reservation(
            expire=int(time.time()) + RESERVATION_SECONDS,
            addrs=[
                pack(address.of(self._host.peer)) for address in self._host.addresses if not address.relay
            ],
        )
        send_message(stream, HopMessage(type=HopMessage.STATUS, status=circuit.OK, reservation=reservation))

    async def _connect(self, source: Stream, target: str) -> None:
        now, caller = trio.current_time(), source.connection.peer
        reserved = next(
            (c for c in self._host.connections(target) if self._reserved_until.get(c, 0) > now), None
        )
        if not reserved:
            return _reply(source, circuit.NO_RESERVATION)
        from_caller = self._circuits.get(caller, [])
        if (
            len(from_caller) >= MAX_CIRCUITS_PER_PEER
            or from_caller.count(target) >= MAX_CONNECTIONS_PER_PEER
            or not self._host.arrivals.admit(source.connection.remote)
        ):
            return _reply(source, circuit.RESOURCE_LIMIT_EXCEEDED)
        source.connection.counted.discard(source)
        if self.circuit_count >= MAX_CIRCUITS:
            # Refusing newcomers would let one machine lock everyone out.
            oldest = most_crowded(self._origins)[0]
            del self._origins[oldest]
            oldest.cancel()
        scope = trio.CancelScope()
        self._origins[scope] = origin(source.connection.remote)
        self._circuits.setdefault(caller, from_caller).append(target)
        try:
            with scope:
                await _splice(source, reserved)
        finally:
            self._origins.pop(scope, None)
            from_caller.remove(target)
            if not from_caller:
                del self._circuits[caller]


def _reply(stream: Stream, status: "circuit.Status.ValueType") -> None:
    send_message(stream, HopMessage(type=HopMessage.STATUS, status=status))


async def _splice(source: Stream, reserved: Connection) -> None:
    try:
        target = await open_on(reserved, STOP)
    except Unreachable:
        return _reply(source, circuit.CONNECTION_FAILED)
    try:
        caller = PeerId(id=source.connection.peer_id.to_bytes())
        send_message(target, StopMessage(type=StopMessage.CONNECT, peer=caller))
        with within(REPLY_SECONDS):
            accepted = (await receive_message(target, StopMessage)).status == circuit.OK
        _reply(source, circuit.OK if accepted else circuit.CONNECTION_FAILED)
        if accepted:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_carry, source, target, nursery.cancel_scope)
                await _carry(target, source, nursery.cancel_scope)
    finally:
        target.release()


async def _carry(source: Stream, sink: Stream, circuit_scope: trio.CancelScope) -> None:
    allowance = Allowance(CIRCUIT_BYTES_PER_SECOND, CIRCUIT_BYTES_PER_SECOND)
    while data := await source.pull(_CHUNK_BYTES):
        sink.push(data)
        if not await sink.drain():
            break
        await allowance.spend(len(data))
    circuit_scope.cancel()


class Reserved(NamedTuple):
    renew_at: float
    limited: bool  # the relay cuts each circuit after so many bytes or seconds


async def reserve(server: Connection) -> Reserved:
    """Ask `server` to carry circuits to this peer."""
    async with exchange(server, HOP) as stream:
        send_message(stream, HopMessage(type=HopMessage.RESERVE))
        reply = await receive_message(stream, HopMessage)
    if reply.status != circuit.OK:
        raise Unreachable("it refused a reservation")
    left = reply.reservation.expire - time.time() if reply.reservation.expire else RESERVATION_SECONDS
    seconds = min(max(left, _SHORTEST_RESERVATION), RESERVATION_SECONDS)
    return Reserved(trio.current_time() + seconds / 2, bool(reply.limit.data or reply.limit.duration))


async def accept_circuit(host: Host, stream: Stream, *, reserved: bool) -> Connection:
    """The reserving peer's side of a new circuit."""
    server = stream.connection
    with within(REPLY_SECONDS):
        request = await receive_message(stream, StopMessage)
    caller = peer_text(request.peer.id)
    welcome = reserved and caller
    send_message(
        stream,
        StopMessage(type=StopMessage.STATUS, status=circuit.OK if welcome else circuit.PERMISSION_DENIED),
    )
    if not welcome:
        raise Unreachable("it holds no reservation of ours")
    server.counted.discard(stream)
    remote = replace(server.remote, relay=server.peer, peer=caller)
    return await upgrade_circuit(host, stream, remote, request.limit, dialled=False)
