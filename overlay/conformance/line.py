"""One stream to the target, on which a case can send any bytes at all."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import trio

from overlay.conformance.case import Failure
from overlay.wire.errors import Code, Unreachable
from overlay.wire.frames import Splitter
from overlay.wire.records import parse
from overlay.wire.schema.core_pb2 import Error, Frame
from overlay.wire.transport import Stream

PATIENCE = 15.0
QUIET = 0.3  # how long a case listens for what must not come


@contextmanager
def awaiting(what: str, seconds: float = PATIENCE) -> Iterator[None]:
    with trio.move_on_after(seconds) as scope:
        yield
    if scope.cancelled_caught:
        raise Failure(what, f"nothing in {seconds:g} s")


def framed(body: Frame | bytes) -> bytes:
    """With its length in front, whatever that is."""
    data = body if isinstance(body, bytes) else body.SerializeToString()
    return len(data).to_bytes(4) + data


def show(reply: object) -> str:
    if reply is None:
        return "the stream ended"
    if isinstance(reply, Frame):
        return show(reply.error) if reply.HasField("error") else f"a frame with {reply.WhichOneof('content')}"
    if isinstance(reply, Error):
        name = next((code.name for code in Code if code == reply.code), reply.code)
        return f"error {name} ({reply.reason[:200]})"
    return type(reply).__name__


class Line:
    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._splitter = Splitter()

    async def send(self, data: bytes) -> None:
        """A stream that the target has ended shows in the next read."""
        with awaiting("that the target reads the stream"), suppress(Unreachable):
            await self.stream.send(data)

    async def read(self) -> Frame | None:
        """The next frame, or None at the stream's end. It waits for as long as that takes."""
        while (body := self._splitter.next()) is None:
            if not (data := await self.stream.receive()):
                return None
            self._splitter.feed(data)
        return parse(Frame, body)

    async def reply(self) -> Frame:
        with awaiting("a reply"):
            frame = await self.read()
        if frame is None:
            raise Failure("a reply", show(frame))
        return frame

    async def exchange(self, request: Frame | bytes) -> Frame:
        await self.send(framed(request))
        return await self.reply()

    async def ends(self, seconds: float = PATIENCE) -> None:
        """Expect the target to end the stream, after nothing but errors."""
        with awaiting("the end of the stream", seconds):
            while (frame := await self.read()) is not None:
                if not frame.HasField("error"):
                    raise Failure("the end of the stream", show(frame))
