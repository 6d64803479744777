"""Syncing one space with several holders at once, and how long to wait for the slow ones."""

from collections import Counter
from collections.abc import Callable

import trio

from overlay.delivery.context import Context
from overlay.history.exchange import Outcome, Tools
from overlay.history.holders import Addresses
from overlay.history.store import Held
from overlay.history.visits import Visits
from overlay.wire.errors import Refused, Unreachable, Withheld

_GRACE_SECONDS = 2  # how long we wait for the other holders, once one has answered
_PATIENCE_SECONDS = 45  # how long we wait for the first. A longer sync goes on in the background
_AT_ONCE = 32  # syncs with members, when a circle has no server

Outcomes = dict[str, Outcome | None]  # None for a holder that could not be reached


class Meetings:
    def __init__(self, context: Context, tools: Tools, on_change: Callable[[bytes], None]) -> None:
        """`on_change` is told of each space that a holder says has changed."""
        self._context, self._tools, self._on_change = context, tools, on_change
        self.visits: dict[str, Visits] = {}
        self.servers: set[str] = set()  # those of the holders that are servers
        self._members = trio.CapacityLimiter(_AT_ONCE)
        self._under_way: Counter[tuple[Held, str]] = Counter()

    @property
    def busy(self) -> bool:
        return bool(self._under_way)

    def is_fetching(self, held: Held) -> bool:
        return held in self._tools.downloads

    def is_down(self, peer: str) -> bool:
        return peer in self.visits and self.visits[peer].down

    def unsettle(self, held: Held) -> None:
        """Have the next sync exchange with every holder, even one whose root has not changed."""
        for visits in self.visits.values():
            visits.unsettle(held.space.id)

    async def meet(
        self, held: Held, peer: str, via: str = "", server: bool = False, look: bool = True
    ) -> Outcome | None:
        """Sync one space with one holder. None if it could not be reached."""
        if (visits := self.visits.get(peer)) is None:
            visits = self.visits[peer] = Visits(self._tools, peer, self._on_change)
        visits.via = via or visits.via
        if server:
            self.servers.add(peer)
        try:
            outcome = await visits.sync(held, server, look)
        except Unreachable:
            visits.down = True
            return None
        except (Refused, Withheld):
            return None
        visits.down = False
        return outcome

    async def meet_all(self, held: Held, peers: Addresses, servers: Addresses, look: bool = True) -> Outcomes:
        """Sync with all of `peers`. Each sync has its own task, and goes on after we stop waiting for it."""
        outcomes: Outcomes = dict.fromkeys(peers)
        send, ended = trio.open_memory_channel[str](len(peers))
        mailboxes = self._tools.delivery.mail.server_ids()

        async def meet(peer: str) -> None:
            try:
                if peer in servers or peer in mailboxes:
                    outcomes[peer] = await self.meet(held, peer, peers[peer], True, look)
                else:
                    async with self._members:
                        outcomes[peer] = await self.meet(held, peer, peers[peer], False, look)
            finally:
                self._under_way[held, peer] -= 1
                if not self._under_way[held, peer]:
                    del self._under_way[held, peer]
                send.send_nowait(peer)

        # At most one sync waits behind a running one, and takes along whatever is new by then. With a longer
        # queue, a holder that dragged out a sync would come to fill all `_AT_ONCE` places.
        due = [peer for peer in peers if self._under_way[held, peer] < 2]
        awaited, answered = set(due), False
        for peer in due:
            self._under_way[held, peer] += 1
            self._context.spawn(meet, peer)
        with trio.move_on_after(_PATIENCE_SECONDS) as waiting:
            while awaited and not (answered and all(map(self.is_down, awaited))):
                awaited.remove(peer := await ended.receive())
                if not answered and (outcome := outcomes[peer]) and outcome.stocked:
                    answered, waiting.deadline = True, trio.current_time() + _GRACE_SECONDS
        return dict(outcomes)
