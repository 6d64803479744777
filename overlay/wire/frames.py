"""Frames on a stream: a four-byte big-endian length, then a `Frame`."""

from overlay.wire import limits
from overlay.wire.errors import Code, Violation, WireError
from overlay.wire.schema.core_pb2 import Error, Frame

_HEADER = 4


def encode(frame: Frame) -> bytes:
    body = frame.SerializeToString()
    _check(len(body))
    return len(body).to_bytes(_HEADER) + body


def describe(error: WireError) -> Error:
    return Error(code=error.code, reason=str(error)[: limits.MAX_REASON])


class Splitter:
    """Cuts a stream into frame bodies, however its bytes were split or joined on the way."""

    def __init__(self) -> None:
        self._buffer: bytes | bytearray = b""
        self.held = 0  # bytes that have been fed, and not yet returned

    def feed(self, data: bytes) -> None:
        if self.held:
            self._growable().extend(data)
        else:  # most reads are one whole frame, and need no buffer of their own
            self._buffer = data
        self.held += len(data)

    def next(self) -> bytes | None:
        """The next whole body, if any. After a `Violation` the stream is of no more use."""
        if self.held < _HEADER:
            return None
        end = _HEADER + _check(int.from_bytes(self._buffer[:_HEADER]))
        if self.held < end:
            return None
        body = bytes(self._buffer[_HEADER:end])
        self.held -= end
        if self.held:
            del self._growable()[:end]
        else:
            self._buffer = b""
        return body

    def _growable(self) -> bytearray:
        if isinstance(self._buffer, bytes):
            self._buffer = bytearray(self._buffer)
        return self._buffer


def _check(size: int) -> int:
    if size > limits.MAX_FRAME:
        raise Violation(Code.TOO_LARGE, f"a frame holds at most {limits.MAX_FRAME:,} bytes")
    return size
