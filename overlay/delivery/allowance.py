"""How fast one other peer may send."""

from overlay.wire import limits


class Allowance:
    """Two token buckets, for requests and for bytes."""

    def __init__(self, now: float) -> None:
        self._requests: float = limits.REQUEST_BURST
        self._bytes: float = limits.BYTE_BURST
        self._at = now
        self.streams = 0

    def take(self, now: float, requests: int, size: int) -> bool:
        """Charge for some work, and say whether the peer is still within its rates."""
        elapsed, self._at = now - self._at, now
        self._requests = min(self._requests + elapsed * limits.REQUESTS_PER_SECOND, limits.REQUEST_BURST)
        self._bytes = min(self._bytes + elapsed * limits.BYTES_PER_SECOND, limits.BYTE_BURST)
        self._requests -= requests
        self._bytes -= size
        return self._requests >= 0 and self._bytes >= 0

    def debt_seconds(self) -> float:
        return max(0, -self._requests / limits.REQUESTS_PER_SECOND, -self._bytes / limits.BYTES_PER_SECOND)
