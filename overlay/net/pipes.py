"""Byte pipes whose writes never wait: a socket, and Noise's records over another pipe.

A write goes through every layer to the kernel in the caller's own step. So it costs no task switch, and
cancelling a writer cannot cut a Noise record in half.
"""

import socket
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress

import trio
from libp2p.security.noise.io import MAX_PLAINTEXT_LENGTH, NoiseTransportReadWriter
from libp2p.stream_muxer.exceptions import MuxedStreamEOF, MuxedStreamReset

from overlay.net.buffers import Buffers, Unfinished
from overlay.wire.primitives import Cipher

_READ_BYTES = 65536
_NONCE = struct.Struct("<4xQ")  # a record's number, as section 12.3 of the Noise specification has it
# Ordinary traffic has fewer records, or frames, than this in one read.
MANY_FRAMES = 256


async def pace(frames: int) -> None:
    """Make a sender of thousands of tiny records or frames wait, so that it cannot hog the process."""
    await trio.sleep(frames * 100e-6)


class Pipe(ABC):
    _unread = b""

    @abstractmethod
    def push(self, data: bytes) -> None:
        """Send `data` now or queue it. A broken pipe drops it."""

    @abstractmethod
    async def drain(self) -> bool:
        """Wait until nothing is queued. False if the pipe is broken."""

    @abstractmethod
    async def pull(self) -> bytes:
        """The next bytes from below, or none at the end."""

    @abstractmethod
    def abort(self) -> None:
        """Break the pipe at once, and wake its reader and writers."""

    def is_clear(self) -> bool:
        """True only if the pipe is whole, and nothing is queued."""
        return False

    async def receive(self) -> bytes:
        if self._unread:
            data, self._unread = self._unread, b""
            return data
        return await self.pull()

    async def read_into(self, take: Callable[[bytes], int]) -> None:
        """Give `take` all that arrives, until the end. It returns how many records or frames that held."""
        data = await self.receive()
        while data:
            frames = take(data)
            del data  # or each quiet connection would keep its last read
            if frames > MANY_FRAMES:
                await pace(frames)
            data = await self.pull()

    # `read` and `write` are what py-libp2p's own protocols call.

    async def read(self, n: int | None = None) -> bytes:
        if n == 0:
            return b""
        data = await self.receive()
        if not data:
            raise MuxedStreamEOF("the stream has ended")
        if n is not None and n > 0:
            data, self._unread = data[:n], data[n:]
        return data

    async def write(self, data: bytes) -> None:
        self.push(data)
        if not await self.drain():
            raise MuxedStreamReset("the stream is broken")


class SocketPipe(Pipe):
    def __init__(self, connected: socket.socket, nursery: trio.Nursery, buffers: Buffers) -> None:
        self._buffers = buffers
        self._socket = connected
        self._nursery = nursery
        self._queued = bytearray()
        self._flushed = trio.lowlevel.ParkingLot()
        self._open = True

    @property
    def own_port(self) -> int:
        with suppress(OSError):  # macOS has none for a connection that was reset
            return int(self._socket.getsockname()[1])
        return 0

    def push(self, data: bytes) -> None:
        if self._queued:
            self._queue(data)
        elif self._open and (sent := self._send(data)) < len(data) and self._open:
            self._queue(data[sent:])
            self._nursery.start_soon(self._flush)

    def is_clear(self) -> bool:
        return self._open and not self._queued

    async def drain(self) -> bool:
        while self._queued:
            await self._flushed.park()
        return self._open

    async def pull(self) -> bytes:
        while self._open:
            try:
                await trio.lowlevel.wait_readable(self._socket.fileno())
                return self._socket.recv(_READ_BYTES)
            except BlockingIOError:
                continue
            except (OSError, trio.ClosedResourceError):
                break
        return b""

    def abort(self) -> None:
        if self._open:
            self._open = False
            self._dequeue(len(self._queued))
            self._flushed.unpark_all()
            trio.lowlevel.notify_closing(self._socket.fileno())
            self._socket.close()

    discard = abort

    def _queue(self, data: bytes) -> None:
        self._queued += data
        self._buffers.add(self, len(data))

    def _dequeue(self, count: int) -> None:
        del self._queued[:count]
        self._buffers.add(self, -count)

    def _send(self, data: bytes | bytearray) -> int:
        try:
            return self._socket.send(data)
        except BlockingIOError:
            return 0
        except OSError:
            self.abort()
            return 0

    async def _flush(self) -> None:
        while self._queued:
            try:
                await trio.lowlevel.wait_writable(self._socket.fileno())
            except trio.ClosedResourceError:
                return
            self._dequeue(self._send(self._queued))
        self._flushed.unpark_all()


class NoisePipe(Pipe):
    """Length-prefixed records, under the ciphers that py-libp2p's handshake agreed."""

    def __init__(self, below: Pipe, ciphers: NoiseTransportReadWriter, buffers: Buffers) -> None:
        self._below = below
        # The Noise library spends as long on its own layers as on a short record, so we keep only its keys.
        agreed = ciphers.noise_state.noise_protocol
        sending, receiving = agreed.cipher_state_encrypt, agreed.cipher_state_decrypt
        self._encrypt, self._sent = Cipher(sending.k).encrypt, sending.n
        self._decrypt, self._received = Cipher(receiving.k).decrypt, receiving.n
        self._buffers = buffers
        self._partial = Unfinished(buffers, self.abort)
        self._broken = False

    def push(self, data: bytes) -> None:
        for start in range(0, len(data), MAX_PLAINTEXT_LENGTH):
            record = self._encrypt(_NONCE.pack(self._sent), data[start : start + MAX_PLAINTEXT_LENGTH], b"")
            self._sent += 1
            self._below.push(len(record).to_bytes(2) + record)

    def is_clear(self) -> bool:
        return self._below.is_clear()

    async def drain(self) -> bool:
        return await self._below.drain()

    async def pull(self) -> bytes:
        while (plain := self._open_records(await self._below.receive())) is not None:
            if len(plain) > MANY_FRAMES:
                await pace(len(plain))
            if joined := b"".join(plain):
                return joined
        return b""

    async def read_into(self, take: Callable[[bytes], int]) -> None:
        def take_records(more: bytes) -> int:
            plain = self._open_records(more)
            return len(plain) + take(b"".join(plain)) if plain else 0

        if self._unread:
            take(await self.receive())
        await self._below.read_into(take_records)

    def abort(self) -> None:
        self._broken = True
        self._partial.keep(b"")
        self._below.abort()

    def _open_records(self, more: bytes) -> list[bytes] | None:
        """The records that `more` completes, or None at the end."""
        if not more or self._broken:
            return None
        data, start, plain = self._partial.data + more, 0, []
        size = len(data)
        while size - start > 1 and (end := start + 2 + (data[start] << 8 | data[start + 1])) <= size:
            record = self._decrypt(_NONCE.pack(self._received), data[start + 2 : end], b"")
            if record is None:
                self.abort()
                return None
            plain.append(record)
            start = end
            self._received += 1
        if start < size or self._partial.data:
            self._partial.keep(data[start:])
            self._buffers.shed()
        return plain
