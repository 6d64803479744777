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
        self._buffer = bytearray()

    def __len__(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def next(self) -> bytes | None:
        """The next whole body, if any. After a `Violation` the stream is of no more use."""
        buffer = self._buffer
        if len(buffer) < _HEADER:
            return None
        end = _HEADER + _check(int.from_bytes(buffer[:_HEADER]))
        if len(buffer) < end:
            return None
        body = bytes(buffer[_HEADER:end])
        del buffer[:end]
        return body


def _check(size: int) -> int:
    if size > limits.MAX_FRAME:
        raise Violation(Code.TOO_LARGE, f"a frame holds at most {limits.MAX_FRAME:,} bytes")
    return size
