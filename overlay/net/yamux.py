"""Yamux, as a py-libp2p muxer (github.com/hashicorp/yamux, spec.md).

py-libp2p's own lets a stranger ignore the window and open any number of streams, corrupts the connection
when a write is cancelled, wakes every connection on timers, and takes about 25 task steps per message.
"""

import math
import struct
from collections import deque
from typing import Self

import trio
from libp2p.abc import IMuxedConn, IMuxedStream
from libp2p.connection_types import ConnectionType
from libp2p.peer.id import ID
from libp2p.stream_muxer.exceptions import MuxedConnUnavailable, MuxedStreamEOF
from multiaddr import Multiaddr

from overlay.net.addresses import Address
from overlay.net.buffers import Buffers, Unfinished
from overlay.net.limits import BURST, IDLE_SECONDS, PER_SECOND
from overlay.net.pipes import CRUMBS, Pipe, pace
from overlay.wire.allowance import Allowance
from overlay.wire.errors import Unreachable
from overlay.wire.limits import MAX_STREAMS

PROTOCOL = "/yamux/1.0.0"
HEADER = struct.Struct("!BBHII")
DATA, WINDOW_UPDATE, PING, GO_AWAY = range(4)
SYN, ACK, FIN, RST = 1, 2, 4, 8
WINDOW = 256 * 1024
# One frame fills at most one Noise record.
_MAX_PAYLOAD = 65519 - HEADER.size


class Stream(Pipe, IMuxedStream):
    """One two-way stream. The other end may send `WINDOW` bytes more than have been read."""

    def __init__(self, connection: "Connection", number: int) -> None:
        self.muxed_conn = self.connection = connection
        self.number = number
        self._inbox = bytearray()
        self._queued = bytearray()
        self._accounted = 0
        self._credit = self._window = WINDOW
        self._sending = self._receiving = True
        self._readers = trio.lowlevel.ParkingLot()
        self._writers = trio.lowlevel.ParkingLot()

    def push(self, data: bytes) -> None:
        if self._sending:
            self._queued += data
            self._spend_credit()

    async def drain(self) -> bool:
        while self._queued:
            await self._writers.park()
        return self._sending and await self.connection.pipe.drain()

    async def pull(self, most: int = WINDOW) -> bytes:
        while not self._inbox:
            if not self._receiving:
                await trio.lowlevel.checkpoint()
                return b""
            await self._readers.park()
        data = bytes(self._inbox[:most])
        del self._inbox[:most]
        self._account()
        if (freed := WINDOW - self._window - len(self._inbox)) >= WINDOW // 2 and self._receiving:
            self._window += freed
            self.connection.send_frame(WINDOW_UPDATE, 0, self.number, freed)
        return data

    def finish(self) -> None:
        """Tell the other end that nothing more will be sent."""
        if self._queued:
            self.abort()
        elif self._sending:
            self._sending = False
            self.connection.send_frame(WINDOW_UPDATE, FIN, self.number, 0)
            if not self._receiving:
                self.connection.forget(self)

    def release(self) -> None:
        """Finish, and stop reading."""
        # A writer with no window left sends nothing, so it would never learn that nobody reads.
        (self.abort if self._receiving and not self._window else self.finish)()
        self.end()
        self.discard_unread()

    def abort(self) -> None:
        if self._sending or self._receiving:
            self.connection.send_frame(WINDOW_UPDATE, RST, self.number, 0)
        self.end()
        self.discard_unread()

    def end(self) -> None:
        """What has arrived can still be read."""
        self._sending = self._receiving = False
        self._queued.clear()
        self._account()
        self._readers.unpark_all()
        self._writers.unpark_all()
        self.connection.forget(self)

    def discard_unread(self) -> None:
        self._inbox.clear()
        self._account()

    def on_frame(self, kind: int, flags: int, length: int, payload: bytes) -> None:
        if kind == WINDOW_UPDATE:
            self._credit += length
            self._spend_credit()
        elif length > self._window:
            self.connection.abort()
        elif payload and self._receiving:
            self._window -= length
            self._inbox += payload
            self._account()
            self._readers.unpark_all()
        if flags & RST or (flags & FIN and not self._sending):
            self.end()
        elif flags & FIN:
            self._receiving = False
            self._readers.unpark_all()

    def _spend_credit(self) -> None:
        while size := min(len(self._queued), self._credit, _MAX_PAYLOAD):
            self._credit -= size
            self.connection.send_frame(DATA, 0, self.number, size, self._queued[:size])
            del self._queued[:size]
        self._account()
        if self._writers and not self._queued:
            self._writers.unpark_all()

    def _account(self) -> None:
        if (held := len(self._inbox) + len(self._queued)) != self._accounted:
            self.connection.account(self, held, held - self._accounted)
            self._accounted = held

    # The rest is py-libp2p's interface.

    async def read(self, n: int | None = None) -> bytes:
        if n == 0:
            return b""
        if data := await self.pull(n if n and n > 0 else WINDOW):
            return data
        raise MuxedStreamEOF("the stream has ended")

    async def close(self) -> None:
        self.finish()

    async def reset(self) -> None:
        self.abort()

    def set_deadline(self, ttl: int) -> None:
        raise NotImplementedError("use a trio cancel scope")

    def get_remote_address(self) -> tuple[str, int] | None:
        remote = self.connection.remote
        return None if remote.relay else (remote.host, remote.port)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.release()


class Connection(IMuxedConn):
    def __init__(self, pipe: Pipe, peer_id: ID, remote: Address, *, dialled: bool, buffers: Buffers) -> None:
        self.pipe = pipe
        self.peer_id = peer_id
        self.peer = str(peer_id)
        self.remote = remote
        self.dialled = dialled
        self.event_started = trio.Event()
        self.closed = trio.Event()
        self.last_heard = trio.current_time()
        self.streams: dict[int, Stream] = {}
        # Inbound streams count until their handlers let go, so resetting one frees nothing early.
        self.counted: set[Stream] = set()
        # Held while a stream is being opened, so that a burst stays under the other end's limit.
        self.opening = trio.Semaphore(MAX_STREAMS // 4)
        self._holding: set[Stream] = set()
        self._buffers = buffers
        self._partial = Unfinished(buffers, self.abort)
        self._next_number = 1 if dialled else 2
        self._arrivals: deque[Stream] = deque()
        self._acceptors = trio.lowlevel.ParkingLot()
        self._life = trio.CancelScope()
        self._kept_until = 0.0
        self._chores = Allowance(PER_SECOND, BURST)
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
        if self.is_closed:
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

    def abort(self) -> None:
        self.closed.set()
        self._life.cancel()
        self.pipe.abort()
        self._partial.keep(b"")
        for stream in list(self.streams.values()):
            stream.end()
        while self._arrivals:
            self._arrivals.pop().discard_unread()
        self._acceptors.unpark_all()

    async def start(self) -> None:
        self.event_started.set()
        try:
            with self._life:
                while not self.is_closed and (data := await self.pipe.receive()):
                    self.last_heard = trio.current_time()
                    frames = self._on_bytes(self._partial.data + data)
                    del data  # or each quiet connection would keep its last read
                    self._buffers.shed()
                    if frames > CRUMBS:
                        await pace(frames)
        finally:
            self.abort()

    def _on_bytes(self, data: bytes) -> int:
        """Act on each whole frame, and count them."""
        start = frames = 0
        while len(data) - start >= HEADER.size and not self.is_closed:
            version, kind, flags, number, length = HEADER.unpack_from(data, start)
            body = start + HEADER.size
            end = body + length if kind == DATA else body
            if version or kind >= GO_AWAY or end - body > WINDOW:
                self.abort()
            elif end > len(data):
                break
            elif kind != PING:
                self._on_stream_frame(kind, flags, number, length, data[body:end])
            elif flags & SYN:
                self._chore(PING, ACK, 0, length)
            start, frames = end, frames + 1
        self._partial.keep(b"" if self.is_closed else data[start:])
        return frames

    def _on_stream_frame(self, kind: int, flags: int, number: int, length: int, payload: bytes) -> None:
        stream = self.streams.get(number)
        if flags & SYN:
            if stream or not number or number % 2 == self.dialled:
                return self.abort()
            if len(self.counted) >= MAX_STREAMS:
                return self._chore(WINDOW_UPDATE, RST, number, 0)
            stream = self._add_stream(number, ACK)
            self.counted.add(stream)
            self._arrivals.append(stream)
            self._acceptors.unpark_all()
        if stream:
            stream.on_frame(kind, flags, length, payload)
        elif payload:
            self._chore(WINDOW_UPDATE, RST, number, 0)

    def _chore(self, kind: int, flags: int, number: int, length: int) -> None:
        """Send a frame that the other end provoked, unless it provokes too many."""
        if self._chores.take():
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
        self._life.deadline = math.inf if self.streams else max(idle_until, self._kept_until)

    # The rest is py-libp2p's interface.

    @property
    def is_initiator(self) -> bool:
        return self.dialled

    @property
    def is_established(self) -> bool:
        return not self.is_closed

    @property
    def is_closed(self) -> bool:
        return self.closed.is_set()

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
