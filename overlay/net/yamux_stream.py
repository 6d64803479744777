"""Yamux's frames, and one stream with its flow control. `yamux` has the connection that carries them."""

import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

import trio
from libp2p.abc import IMuxedStream
from libp2p.stream_muxer.exceptions import MuxedStreamEOF, MuxedStreamReset

from overlay.net.pipes import Pipe

if TYPE_CHECKING:
    from overlay.net.yamux import Connection

HEADER = struct.Struct("!BBHII")
DATA, WINDOW_UPDATE, PING, GO_AWAY = range(4)
SYN, ACK, FIN, RST = 1, 2, 4, 8
NORMAL, PROTOCOL_ERROR = 0, 1  # the reasons in a Go Away
WINDOW = 256 * 1024
# One frame fills at most one Noise record.
_MAX_PAYLOAD = 65519 - HEADER.size
_RESET = "the stream was reset"


class Stream(Pipe, IMuxedStream):
    """One two-way stream. The other end may send `WINDOW` bytes more than have been read."""

    def __init__(self, connection: "Connection", number: int) -> None:
        self.muxed_conn = self.connection = connection
        self.number = number
        self._inbox = bytearray()
        self._queued = bytearray()
        self._accounted = 0
        self._credit = self._window = WINDOW  # the bytes that we may still send, and that the other end may
        self._sending = self._receiving = True
        self.cut = ""  # why the stream ended early. Empty while it is open, and after a clean end
        self._taker: Callable[[bytes], bool | None] | None = None
        self._readers = trio.lowlevel.ParkingLot()
        self._writers = trio.lowlevel.ParkingLot()

    def push(self, data: bytes) -> None:
        if self._sending:
            self._queued += data
            self._spend_credit()

    def try_send(self, data: bytes) -> bool:
        """Send `data` as one frame, if nothing would have to wait."""
        size = len(data)
        if size > self._credit or size > _MAX_PAYLOAD or not (self._sending and self.is_clear()):
            return False
        self._credit -= size
        self.connection.send_frame(DATA, 0, self.number, size, data)
        return True

    def is_clear(self) -> bool:
        return not self._queued and self.connection.pipe.is_clear()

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
        self._renew_window()
        return data

    async def hand_over(self, take: Callable[[bytes], bool | None]) -> bool:
        """Give bytes to `take` as they arrive, which saves waking a reader for each.

        Returns True once `take` does, and False when `pull` has something to say instead.
        """
        if self._inbox or not self._receiving:
            return False
        self._taker = take
        try:
            await self._readers.park()
            return self._taker is None
        finally:
            self._taker = None

    async def ended(self) -> bool:
        """Wait until there is more to read, or never will be."""
        while self._receiving and not (self._inbox or self._unread):
            await self._readers.park()
        return not (self._inbox or self._unread)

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
        # If the other end has used up its window, it is waiting for us to read. Only a reset wakes it.
        (self.abort if self._receiving and not self._window else self.finish)()
        self.end()
        self.discard_unread()

    def abort(self) -> None:
        if self._sending or self._receiving:
            self.connection.send_frame(WINDOW_UPDATE, RST, self.number, 0)
        self.end(_RESET)
        self.discard_unread()

    def end(self, cut: str = "") -> None:
        """What has arrived can still be read. `cut` says why, unless this is a clean end."""
        if self._receiving:
            self.cut = cut
        self._sending = self._receiving = False
        self._queued.clear()
        self._account()
        self._readers.unpark_all()
        self._writers.unpark_all()
        self.connection.forget(self)

    def discard_unread(self) -> None:
        if self._inbox:
            self.cut = self.cut or _RESET
        self._inbox.clear()
        self._account()

    def on_frame(self, kind: int, flags: int, length: int, payload: bytes, first: bool) -> None:
        """Only the `first` frame of a read is handed over, so that a burst cannot starve other tasks."""
        if kind == WINDOW_UPDATE:
            self._credit += length
            self._spend_credit()
        elif length > self._window:
            self.connection.abort(PROTOCOL_ERROR)
        elif payload and self._receiving:
            self._window -= length
            if self._taker and first and self._readers:  # its task is neither woken nor cancelled
                if self._taker(payload):
                    self._taker = None
                    self._readers.unpark_all()
                self._renew_window()
            else:
                self._inbox += payload
                self._account()
                self._readers.unpark_all()
        if flags & RST:
            self.end(_RESET)
        elif flags & FIN and not self._sending:
            self.end()
        elif flags & FIN:
            self._receiving = False
            self._readers.unpark_all()

    def _renew_window(self) -> None:
        if (freed := WINDOW - self._window - len(self._inbox)) >= WINDOW // 2 and self._receiving:
            self._window += freed
            self.connection.send_frame(WINDOW_UPDATE, 0, self.number, freed)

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
        raise MuxedStreamReset(self.cut) if self.cut else MuxedStreamEOF("the stream has ended")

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
