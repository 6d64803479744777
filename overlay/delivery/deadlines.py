"""Deadlines that are moved at every request, and seldom reached.

Setting a cancel scope's own deadline costs about as much as encrypting a request. Here it is one entry in a
dictionary, and one timer looks after them all.
"""

import math
from functools import partial

import trio

from overlay.delivery.timers import Timers

_APART_SECONDS = 0.25  # between two looks through all the deadlines, so one may act this much late


class Deadlines:
    def __init__(self, timers: Timers) -> None:
        self._timers = timers
        self.now = trio.lowlevel.current_clock().current_time  # as `trio.current_time`, but quicker
        self._due: dict[trio.CancelScope, float] = {}
        self._next_look = math.inf

    def set(self, scope: trio.CancelScope, at: float) -> None:
        """Cancel `scope` at that time on trio's clock, and at no other that was set before."""
        self._due[scope] = at
        if at < self._next_look:
            self._look_at(at)

    def clear(self, scope: trio.CancelScope) -> None:
        self._due.pop(scope, None)

    def _look_at(self, at: float) -> None:
        self._next_look = at
        self._timers.after(at - self.now(), partial(self._look, at))

    def _look(self, planned: float) -> None:
        if planned != self._next_look:  # an earlier deadline has replaced this timer
            return
        self._next_look, now = math.inf, max(planned, self.now())
        for scope in [scope for scope, at in self._due.items() if at <= now]:
            del self._due[scope]
            scope.cancel()
        if self._due:
            self._look_at(max(min(self._due.values()), now + _APART_SECONDS))
