"""How many bytes Discover may spend, on its own gossip and on answering others."""

from collections import OrderedDict
from math import ceil

import trio

from overlay.wire.errors import Code, Violation
from overlay.wire.limits import KIB, MIB

# Bytes a second on average, and bytes at once.
GOSSIP = (KIB, 8 * MIB)
ANSWERING = (32 * KIB, 64 * MIB)
ANSWERING_ONE = (8 * KIB, 16 * MIB)
_REMEMBERED = 1024


class Budget:
    """A token bucket that can go into debt, since a reply's size is known only afterwards."""

    def __init__(self, rate: float, burst: float) -> None:
        self._rate, self._burst = rate, burst
        self._left, self._at = burst, trio.current_time()
        self.spent = 0

    def spend(self, size: int) -> None:
        self._refill()
        self._left -= size
        self.spent += size

    def debt_seconds(self) -> int:
        self._refill()
        return max(ceil(-self._left / self._rate), 0)

    def _refill(self) -> None:
        now = trio.current_time()
        self._left, self._at = min(self._left + (now - self._at) * self._rate, self._burst), now


class Answering:
    """One budget for all askers, and a smaller one for each, so that no one asker can use it up."""

    def __init__(self) -> None:
        self.total = Budget(*ANSWERING)
        self._askers: OrderedDict[str, Budget] = OrderedDict()

    def check(self, peer: str) -> None:
        if self.total.debt_seconds() or self._of(peer).debt_seconds():
            raise Violation(Code.RATE_LIMITED, "this host's bandwidth for Discover is used up for now")

    def spend(self, peer: str, size: int) -> None:
        self.total.spend(size)
        self._of(peer).spend(size)

    def _of(self, peer: str) -> Budget:
        budget = self._askers[peer] = self._askers.get(peer) or Budget(*ANSWERING_ONE)
        self._askers.move_to_end(peer)
        if len(self._askers) > _REMEMBERED:
            self._askers.popitem(last=False)
        return budget
