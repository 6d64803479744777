"""Frames on a stream: a four-byte big-endian length, then a `Frame`."""

from overlay.wire import limits
from overlay.wire.errors import Code, Violation, WireError
from overlay.wire.schema.core_pb2 import Error, Frame

_HEADER = 4
_TOO_LARGE = f"a frame holds at most {limits.MAX_FRAME:,} bytes"


def encode(frame: Frame) -> bytes:
    body = frame.SerializeToString()
    if len(body) > limits.MAX_FRAME:
        raise Violation(Code.TOO_LARGE, _TOO_LARGE)
    return len(body).to_bytes(_HEADER) + body


def describe(error: WireError) -> Error:
    return Error(code=error.code, reason=str(error)[: limits.MAX_REASON])


class Splitter:
    """Cuts a stream into frame bodies, however its bytes were split or joined on the way."""

    def __init__(self) -> None:
        self._buffer: bytes | bytearray = b""
        self.held = 0  # how many bytes at its end have yet to be returned

    def feed(self, data: bytes) -> None:
        if self.held:
            self._compact().extend(data)
        else:  # most reads begin with a frame, and need no copy
            self._buffer = data
        self.held += len(data)

    def next(self) -> bytes | None:
        """The next whole body, if any. After a `Violation` the stream is of no more use."""
        buffer, held = self._buffer, self.held
        start = len(buffer) - held + _HEADER
        size = int.from_bytes(buffer[start - _HEADER : start]) if held >= _HEADER else 0
        if size > limits.MAX_FRAME:
            raise Violation(Code.TOO_LARGE, _TOO_LARGE)
        if held < _HEADER + size:
            if held:  # or one stray byte would keep a large frame in memory
                self._compact()
            return None
        self.held = held - _HEADER - size
        if not self.held:
            self._buffer = b""
        return bytes(buffer[start : start + size])

    def _compact(self) -> bytearray:
        if isinstance(self._buffer, bytes):
            self._buffer = bytearray(self._buffer[-self.held :])
        del self._buffer[: -self.held]
        return self._buffer
