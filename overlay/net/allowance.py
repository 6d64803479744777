"""A rate with a burst, which needs no timer."""

import trio


class Allowance:
    __slots__ = ("_burst_seconds", "_full_at", "_per_second")

    def __init__(self, per_second: float, burst: float) -> None:
        self._per_second = per_second
        self._burst_seconds = burst / per_second
        self._full_at = 0.0

    def take(self) -> bool:
        """Use one unit, if there is one."""
        full_at, overdrawn = self._after(1)
        if overdrawn <= 0:
            self._full_at = full_at
        return overdrawn <= 0

    async def spend(self, amount: float = 1) -> None:
        """Use `amount`, and wait until that is within the rate. It yields only if it must wait."""
        self._full_at, overdrawn = self._after(amount)
        if overdrawn > 0:
            await trio.sleep(overdrawn)

    def _after(self, amount: float) -> tuple[float, float]:
        now = trio.current_time()
        full_at = max(self._full_at, now) + amount / self._per_second
        return full_at, full_at - now - self._burst_seconds
