"""A rate limit: a token bucket that can go into debt, and needs no timer."""

import math

import trio


class Allowance:
    __slots__ = ("_burst_seconds", "_per_second", "paid_at")

    def __init__(self, per_second: float, burst: float) -> None:
        self._per_second = per_second
        self._burst_seconds = burst / per_second
        self.paid_at = -math.inf  # when, on trio's clock, all that has been used is within the rate

    def charge(self, amount: float, now: float) -> None:
        """Use `amount`, on credit if need be."""
        self.paid_at = max(self.paid_at, now - self._burst_seconds) + amount / self._per_second

    def take(self) -> bool:
        """Use one unit, if there is one."""
        before, now = self.paid_at, trio.current_time()
        self.charge(1, now)
        if overdrawn := self.paid_at > now:
            self.paid_at = before
        return not overdrawn

    async def spend(self, amount: float = 1) -> None:
        """Use `amount`, and wait until that is within the rate. It yields only if it must wait."""
        self.charge(amount, now := trio.current_time())
        if self.paid_at > now:
            await trio.sleep_until(self.paid_at)
