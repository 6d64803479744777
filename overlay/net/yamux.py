"""Yamux, as a py-libp2p muxer (github.com/hashicorp/yamux, spec.md).

py-libp2p's own lets a stranger ignore the window and open any number of streams, corrupts the connection
when a write is cancelled, wakes every connection on timers, and takes about 25 task steps per message.
"""

import math
from collections import deque

import trio
from libp2p.abc import IMuxedConn
from libp2p.connection_types import ConnectionType
from libp2p.peer.id import ID
from libp2p.stream_muxer.exceptions import MuxedConnUnavailable
from multiaddr import Multiaddr

from overlay.net.addresses import Address
from overlay.net.buffers import Buffers, Unfinished
from overlay.net.limits import BURST, IDLE_SECONDS, PER_SECOND
from overlay.net.pipes import Pipe
from overlay.net.yamux_stream import (
    ACK,
    DATA,
    GO_AWAY,
    HEADER,
    NORMAL,
    PING,
    PROTOCOL_ERROR,
    RST,
    SYN,
    WINDOW,
    WINDOW_UPDATE,
    Stream,
)
from overlay.wire.allowance import Allowance
from overlay.wire.errors import Unreachable
from overlay.wire.limits import MAX_STREAMS

__all__ = ["PROTOCOL", "Connection", "Stream"]

PROTOCOL = "/yamux/1.0.0"


class Connection(IMuxedConn):
    def __init__(self, pipe: Pipe, peer_id: ID, remote: Address, *, dialled: bool, buffers: Buffers) -> None:
        self.pipe = pipe
        self.peer_id = peer_id
        self.peer = str(peer_id)
        self.remote = remote
        self.dialled = dialled
        self.limit = ""  # for a circuit, in words: how much its relay will carry
        self.leaving = False  # the other end has sent Go Away, and takes no new stream
        self.lost_streams = False  # the pipe ended while streams were open
        self.event_started = trio.Event()
        self.closed = trio.Event()
        self._open = True
        self._clock = trio.lowlevel.current_clock()
        self.last_heard = trio.current_time()
        self.streams: dict[int, Stream] = {}
        # Inbound streams whose handlers still run. A reset does not take one off, or a peer could start
        # any number of handlers by resetting each stream at once.
        self.counted: set[Stream] = set()
        # Held while a stream is being opened, so that a burst stays under the other end's limit.
        self.opening = trio.Semaphore(MAX_STREAMS // 4)
        self._holding: set[Stream] = set()  # streams with unread or unsent bytes
        self._buffers = buffers
        self._partial = Unfinished(buffers, self.abort)
        self._next_number = 1 if dialled else 2
        self._arrivals: deque[Stream] = deque()
        self._acceptors = trio.lowlevel.ParkingLot()
        self._reading = trio.CancelScope()  # its deadline closes an idle connection
        self._kept_until = 0.0
        self._control_replies = Allowance(PER_SECOND, BURST)
        # For new streams, and for DHT, gossip and ping requests.
        self.allowance = Allowance(PER_SECOND, BURST)
        self._set_idle_deadline()

    def keep_for(self, seconds: float) -> None:
        """Stay open that long even with no stream."""
        self._kept_until = trio.current_time() + seconds
        self._set_idle_deadline()

    async def ping(self, seconds: float) -> None:
        """Drop the connection unless something comes back in time."""
        sent = trio.current_time()
        self.send_frame(PING, SYN, 0, 0)
        with trio.move_on_after(seconds):
            await self.closed.wait()
        if self.last_heard < sent:
            self.abort()

    def new_stream(self) -> Stream:
        if self.is_closed or self.leaving:
            raise Unreachable("the connection has closed")
        stream = self._add_stream(self._next_number, SYN)
        self._next_number += 2
        return stream

    def send_frame(
        self, kind: int, flags: int, number: int, length: int, payload: bytes | bytearray = b""
    ) -> None:
        self.pipe.push(HEADER.pack(0, kind, flags, number, length) + payload)

    def forget(self, stream: Stream) -> None:
        if self.streams.get(stream.number) is stream:
            del self.streams[stream.number]
            self._set_idle_deadline()

    def account(self, stream: Stream, held: int, change: int) -> None:
        self._buffers.add(self, change)
        (self._holding.add if held else self._holding.discard)(stream)

    def discard(self) -> None:
        self.abort()
        for stream in list(self._holding):
            stream.discard_unread()

    @property
    def loss(self) -> str:
        """What to tell someone whose stream ended with this connection."""
        return "the connection was lost" + (self.limit and f", and its relay carries only {self.limit}")

    def abort(self, reason: int = NORMAL) -> None:
        if not self.is_closed:
            self.send_frame(GO_AWAY, 0, 0, reason)
        self._open = False
        self.closed.set()
        self._reading.cancel()
        self.pipe.abort()
        self._partial.keep(b"")
        for stream in list(self.streams.values()):
            stream.end(self.loss)
        while self._arrivals:
            self._arrivals.pop().discard_unread()
        self._acceptors.unpark_all()

    async def start(self) -> None:
        self.event_started.set()
        try:
            with self._reading:
                await self.pipe.read_into(self._on_bytes)
                self.lost_streams = bool(self.streams)
        finally:
            self.abort()

    def _on_bytes(self, more: bytes) -> int:
        """Act on each whole frame, and count them."""
        self.last_heard = self._clock.current_time()
        data, start, frames = self._partial.data + more, 0, 0
        while len(data) - start >= HEADER.size and self._open:
            version, kind, flags, number, length = HEADER.unpack_from(data, start)
            body = start + HEADER.size
            end = body + length if kind == DATA else body
            if version or kind > GO_AWAY or end - body > WINDOW:
                self.abort(PROTOCOL_ERROR)
            elif end > len(data):
                break
            elif kind == GO_AWAY:
                self._on_go_away(length)
            elif kind != PING:
                self._on_stream_frame(kind, flags, number, length, data[body:end], not frames)
            elif flags & SYN:
                self._send_control_reply(PING, ACK, 0, length)
            start, frames = end, frames + 1
        if start < len(data) or self._partial.data:
            self._partial.keep(data[start:] if self._open else b"")
        self._buffers.shed()
        return frames

    def _on_go_away(self, reason: int) -> None:
        """After a normal Go Away, the open streams may finish."""
        self.leaving = True
        self._set_idle_deadline()
        if reason != NORMAL:
            self.abort()

    def _on_stream_frame(
        self, kind: int, flags: int, number: int, length: int, payload: bytes, first: bool
    ) -> None:
        stream = self.streams.get(number)
        if flags & SYN:
            if stream or not number or number % 2 == self.dialled:
                return self.abort(PROTOCOL_ERROR)
            if len(self.counted) >= MAX_STREAMS:
                return self._send_control_reply(WINDOW_UPDATE, RST, number, 0)
            stream = self._add_stream(number, ACK)
            self.counted.add(stream)
            self._arrivals.append(stream)
            self._acceptors.unpark_all()
        if stream:
            stream.on_frame(kind, flags, length, payload, first)
        elif payload:
            self._send_control_reply(WINDOW_UPDATE, RST, number, 0)

    def _send_control_reply(self, kind: int, flags: int, number: int, length: int) -> None:
        """Answer a ping or refuse a stream. A peer that causes too many of these is disconnected."""
        if self._control_replies.take():
            self.send_frame(kind, flags, number, length)
        else:
            self.abort()

    def _add_stream(self, number: int, flag: int) -> Stream:
        stream = self.streams[number] = Stream(self, number)
        self._set_idle_deadline()
        self.send_frame(WINDOW_UPDATE, flag, number, 0)
        return stream

    def _set_idle_deadline(self) -> None:
        # The dialler hangs up first, so that it never opens a stream just as the other end closes.
        idle_until = trio.current_time() + (IDLE_SECONDS if self.dialled else 2 * IDLE_SECONDS)
        closes_at = -math.inf if self.leaving else max(idle_until, self._kept_until)
        self._reading.deadline = math.inf if self.streams else closes_at

    # The rest is py-libp2p's interface.

    @property
    def is_initiator(self) -> bool:
        return self.dialled

    @property
    def is_established(self) -> bool:
        return not self.is_closed

    @property
    def is_closed(self) -> bool:
        return not self._open

    async def close(self) -> None:
        self.abort()

    async def open_stream(self) -> Stream:
        # The gossip router opens another at once whenever the other end resets one.
        await self.allowance.spend()
        return self.new_stream()

    async def accept_stream(self) -> Stream:
        # One stream per turn of the scheduler, so that a connection with many cannot crowd out the others.
        await trio.lowlevel.checkpoint()
        await self.allowance.spend()
        while not self._arrivals:
            if self.is_closed:
                raise MuxedConnUnavailable("Connection closed")
            await self._acceptors.park()
        return self._arrivals.popleft()

    def get_transport_addresses(self) -> list[Multiaddr]:
        return []

    def get_connection_type(self) -> ConnectionType:
        return ConnectionType.RELAYED if self.remote.relay else ConnectionType.DIRECT
