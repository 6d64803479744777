"""Our end of a long-lived stream that we opened: requests go out pipelined, and replies match by id."""

from collections.abc import Awaitable

import trio

from overlay.delivery.deadlines import Deadlines
from overlay.delivery.envelopes import Opener
from overlay.wire.errors import Unreachable, Violation
from overlay.wire.frames import Splitter, encode
from overlay.wire.records import parse
from overlay.wire.schema.core_pb2 import Frame
from overlay.wire.transport import Stream


class _Waiter:
    """One task's wait for one reply. A `trio.Event` would do, at twice the cost."""

    __slots__ = ("_task", "deadline", "reply")

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline
        self.reply: Frame | None = None
        self._task: trio.lowlevel.Task | None = None

    def wait(self) -> Awaitable[None]:
        self._task = trio.lowlevel.current_task()
        return trio.lowlevel.wait_task_rescheduled(self._cancelled)

    def wake(self) -> None:
        if self._task:
            trio.lowlevel.reschedule(self._task)
            self._task = None

    def _cancelled(self, _: object) -> trio.lowlevel.Abort:
        self._task = None
        return trio.lowlevel.Abort.SUCCEEDED


class Link:
    def __init__(self, stream: Stream, end: Opener, deadlines: Deadlines) -> None:
        self._stream, self.end, self._deadlines = stream, end, deadlines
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
        waiter = waiting[number] = _Waiter(self._deadlines.now() + seconds)
        self._set_deadline()
        try:
            if self._writing.locked() or not self._stream.try_send(data):
                await self._write(data, waiter.deadline)
            if waiter.reply is None and not self.closed:
                await waiter.wait()
        finally:
            del waiting[number]
            self._set_deadline()
        if waiter.reply is None:
            late = trio.current_time() >= waiter.deadline
            raise Unreachable("No reply came in time." if late else "The connection ended before the reply.")
        return waiter.reply

    def _set_deadline(self) -> None:
        if self._waiting:
            self._deadlines.set(self._reading, min([each.deadline for each in self._waiting.values()]))
        else:
            self._deadlines.clear(self._reading)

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
            while self._splitter.held and (body := self._splitter.next()) is not None:
                frame = parse(Frame, body)
                self._replied += 1
                if self._replied > self._sent:
                    return self.close()
                if waiter := self._waiting.get(frame.id):
                    waiter.reply = frame
                    waiter.wake()
        except Violation:
            self.close()

    def close(self) -> None:
        self.closed = True
        self._reading.cancel()
        for waiter in self._waiting.values():
            waiter.wake()
