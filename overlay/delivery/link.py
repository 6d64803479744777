"""Our end of a long-lived stream that we opened: requests go out pipelined, and replies match by id."""

import math

import trio

from overlay.delivery.envelopes import Opener
from overlay.wire.errors import Unreachable, Violation
from overlay.wire.frames import Splitter, encode
from overlay.wire.records import parse
from overlay.wire.schema.core_pb2 import Frame
from overlay.wire.transport import Stream


class _Waiter:
    __slots__ = ("deadline", "done", "reply")

    def __init__(self, deadline: float) -> None:
        self.deadline, self.done = deadline, trio.Event()
        self.reply: Frame | None = None


class Link:
    def __init__(self, stream: Stream, end: Opener) -> None:
        self._stream, self.end = stream, end
        self._sent = self._replied = 0
        self._waiting: dict[int, _Waiter] = {}
        self._writing = trio.Lock()
        self._reading = trio.CancelScope()
        self._splitter = Splitter()
        self.closed = False
        self.shown = b""  # our roster of devices, as the other peer has seen it

    async def exchange(self, frame: Frame, seconds: float) -> Frame:
        """With no reply in `seconds` the stream ends. Opening another shows whether the peer is gone."""
        if self.closed:
            raise Unreachable("The connection has ended.")
        number = frame.id = self._sent + 1
        data = encode(frame)
        self._sent, waiting = number, self._waiting
        waiter = waiting[number] = _Waiter(trio.current_time() + seconds)
        if waiter.deadline < self._reading.deadline:
            self._reading.deadline = waiter.deadline
        try:
            if self._writing.locked() or not self._stream.try_send(data):
                await self._write(data, waiter.deadline)
            await waiter.done.wait()
        finally:
            del waiting[number]
            self._reading.deadline = min([each.deadline for each in waiting.values()], default=math.inf)
        if waiter.reply is None:
            late = trio.current_time() >= waiter.deadline
            raise Unreachable("No reply came in time." if late else "The connection ended before the reply.")
        return waiter.reply

    async def _write(self, data: bytes, deadline: float) -> None:
        with trio.move_on_at(deadline):
            async with self._writing:
                try:
                    if not self.closed:
                        await self._stream.send(data)
                except BaseException:
                    self.close()  # half a frame may have gone out
                    raise

    async def read_replies(self) -> None:
        """Runs until the stream ends, a reply is overdue, or more replies come than we asked for."""
        try:
            with self._reading:
                await self._stream.pump(self._take)
        finally:
            self.close()
            await self._stream.close()

    def _take(self, data: bytes) -> None:
        if self.closed:
            return
        self._splitter.feed(data)
        try:
            while (body := self._splitter.next()) is not None:
                frame = parse(Frame, body)
                self._replied += 1
                if self._replied > self._sent:
                    return self.close()
                if waiter := self._waiting.get(frame.id):
                    waiter.reply = frame
                    waiter.done.set()
        except Violation:
            self.close()

    def close(self) -> None:
        self.closed = True
        self._reading.cancel()
        for waiter in self._waiting.values():
            waiter.done.set()
