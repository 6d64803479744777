"""One cap on all the bytes that a host holds because a reader, here or elsewhere, is slow."""

from collections.abc import Callable
from typing import Protocol

from overlay.net.limits import MAX_BUFFERED_BYTES


class Holder(Protocol):
    def discard(self) -> None:
        """Hang up, and give back every byte."""


class Buffers:
    def __init__(self) -> None:
        self.total = 0
        self._held: dict[Holder, int] = {}

    def add(self, holder: Holder, change: int) -> None:
        self.total += change
        if held := self._held.pop(holder, 0) + change:
            self._held[holder] = held

    def shed(self) -> None:
        """Past the cap, whoever holds most loses its connection."""
        while self.total > MAX_BUFFERED_BYTES:
            max(self._held, key=self._held.__getitem__).discard()


class Unfinished:
    """The start of a record or frame, which counts against the cap until the rest arrives."""

    def __init__(self, buffers: Buffers, hang_up: Callable[[], None]) -> None:
        self._buffers = buffers
        self._hang_up = hang_up
        self.data = b""

    def keep(self, data: bytes) -> None:
        if data or self.data:
            self._buffers.add(self, len(data) - len(self.data))
            self.data = data

    def discard(self) -> None:
        self.keep(b"")
        self._hang_up()
