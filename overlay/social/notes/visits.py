"""Whether somebody is using this peer. Cover flows only then, apart from the daily round.

A reaction must never begin or prolong a visit, since the traffic would then show it.
"""

import math

import trio

from overlay.delivery.context import Context
from overlay.delivery.events import Signal

VISIT_SECONDS = 600  # the least that a visit lasts, once the person has read anything
LINGER_SECONDS = 180  # after the last sign of them, and after the peer starts
_SAVE_SECONDS = 60


class Visits:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._began = self._reading_until = self.until = -math.inf  # on trio's clock
        self._last_read: float = context.db.setting("last_read", 0)
        self.began: Signal[None] = Signal()  # a reader has come
        self.renewed: Signal[None] = Signal()

    @property
    def active(self) -> bool:
        return trio.current_time() < self.until

    @property
    def reading(self) -> bool:
        """Whether the visit has a reader, and is not just the peer's start."""
        return trio.current_time() < self._reading_until

    @property
    def age(self) -> float:
        """Seconds since the present visit began."""
        return trio.current_time() - self._began

    @property
    def last_read(self) -> float:
        """When the person last read their feed, in Unix seconds. During a visit, that is now."""
        return self._context.clock() if self.reading else self._last_read

    def renew(self) -> None:
        """The person is reading."""
        now, clock = trio.current_time(), self._context.clock()
        if began := now >= self._reading_until:
            self._began = now
        self.until = self._reading_until = max(self._began + VISIT_SECONDS, now + LINGER_SECONDS)
        if abs(clock - self._last_read) > _SAVE_SECONDS:
            self._last_read = clock
            # A full disk must not stop anyone reading.
            with self._context.contained("saving a visit"), self._context.db.transaction(durable=False):
                self._context.db.set_setting("last_read", clock)
        if began:
            self.began(None)
        self.renewed(None)

    def start(self) -> None:
        """A start is a short visit with no reader, so that what was left waiting goes now."""
        if not self.active:
            self._began = trio.current_time()
            self.until = self._began + LINGER_SECONDS
