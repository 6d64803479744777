"""One sleeping task for all of a peer's timers. A task for each would hold 3 kB, and there are dozens."""

import heapq
from collections.abc import Callable
from itertools import count

import trio


class Timers:
    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._due: list[tuple[float, int, Callable[[], None]]] = []  # a heap. The number breaks ties
        self._numbers = count()
        self._sleep: trio.CancelScope | None = None  # None while no task runs

    def after(self, seconds: float, callback: Callable[[], None]) -> None:
        """`callback` must neither block nor raise, since the other timers would wait or end with it."""
        heapq.heappush(self._due, (trio.current_time() + seconds, next(self._numbers), callback))
        if self._sleep is None:
            self._sleep = trio.CancelScope()
            self._nursery.start_soon(self._run)
        self._sleep.deadline = self._due[0][0]

    async def _run(self) -> None:
        while self._due:
            with trio.CancelScope(deadline=self._due[0][0]) as self._sleep:
                await trio.sleep_forever()
            while self._due and self._due[0][0] <= trio.current_time():
                heapq.heappop(self._due)[2]()
        self._sleep = None
