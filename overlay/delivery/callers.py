"""Each peer that sends us requests gets a bounded share of our time and memory."""

from collections import Counter, OrderedDict

import trio

from overlay.wire import limits
from overlay.wire.allowance import Allowance


class Crowd:
    """All friends, or all other peers.

    Each group has its own memory limit. Peer ids cost nothing to make, so strangers could otherwise crowd
    friends out.
    """

    def __init__(self, share: float, at_once: int = 0) -> None:
        """With `at_once`, only so many of them are served in one pass of the scheduler."""
        self.share = share  # of our time, for each of them
        self.turn = trio.Semaphore(at_once) if at_once else None
        self._held: dict[trio.CancelScope, tuple[str, int]] = {}
        self._total = 0

    def hold(self, peer: str, stream: trio.CancelScope, size: int) -> None:
        """Note a stream's unanswered bytes. Past the cap, whoever holds most loses their fullest stream."""
        self._total += size - self._held.pop(stream, (peer, 0))[1]
        if size:
            self._held[stream] = peer, size
        while self._total > limits.MAX_UNFINISHED:
            by_peer = Counter[str]()
            for holder, held in self._held.values():
                by_peer[holder] += held
            weights = {each: (by_peer[holder], held) for each, (holder, held) in self._held.items()}
            fullest = max(weights, key=weights.__getitem__)
            self._total -= self._held.pop(fullest)[1]
            fullest.cancel()


class Caller:
    """One peer's rate limits: on its requests, their bytes, and the time that we spend on them."""

    def __init__(self, crowd: Crowd) -> None:
        self.requests = Allowance(limits.REQUESTS_PER_SECOND, limits.REQUEST_BURST)
        self.bytes = Allowance(limits.BYTES_PER_SECOND, limits.BYTE_BURST)
        self.join(crowd)
        self._turn = trio.Lock()
        self.streams = 0
        self.latest: trio.CancelScope | None = None  # the stream that was served last

    def join(self, crowd: Crowd) -> None:
        self.crowd, self.work = crowd, Allowance(crowd.share, limits.WORK_BURST)

    @property
    def paid_at(self) -> float:
        """Until then, the peer is over one of its rates, and so must wait."""
        return max(self.requests.paid_at, self.bytes.paid_at, self.work.paid_at)

    async def pay(self) -> None:
        """Wait until the peer is within all its rates. It yields only if it must wait."""
        if self.paid_at > trio.current_time():
            await trio.sleep_until(self.paid_at)

    async def take_turn(self) -> None:
        """Yield to other tasks, so that a pass of the scheduler serves at most one request from this peer."""
        async with self._turn:
            await self.pay()
            if self.crowd.turn:
                async with self.crowd.turn:
                    pass


class Callers:
    """A caller outlives its streams, so that a new stream does not reset its rates."""

    def __init__(self) -> None:
        self._known: OrderedDict[str, Caller] = OrderedDict()

    def get(self, peer: str, crowd: Crowd) -> Caller:
        caller = self._known.pop(peer, None) or Caller(crowd)
        if caller.crowd is not crowd:
            caller.join(crowd)
        if len(self._known) >= 2 * limits.MAX_CONNECTIONS:
            self._known.pop(next((other for other, it in self._known.items() if not it.streams), ""), None)
        self._known[peer] = caller
        return caller
