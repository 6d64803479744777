"""One holder as we see it: what it last said of each space, and whether a space is worth an exchange."""

from collections.abc import Callable
from dataclasses import dataclass, field

import trio

from overlay.history.exchange import Outcome, Reconciliation, Tools
from overlay.history.store import EMPTY, Held
from overlay.wire import limits
from overlay.wire.allowance import Allowance
from overlay.wire.errors import Unreachable
from overlay.wire.kinds import Sort
from overlay.wire.schema.history_pb2 import SpaceState, Watch, Watched

_FRESH = 256  # the most unsent records that we give without comparing first
_GATHERING = 3  # turns of the scheduler, in which other spaces that are about to sync can join a request
_CHANGES_PER_SECOND = 50
_THREADS = 256  # of one public space, the most recently wanted


@dataclass(slots=True)
class _Standing:
    """One space at one holder."""

    state: SpaceState | None = None
    # The state and our own root when an exchange last ended. While both stay, another would change nothing.
    settled: tuple[SpaceState, bytes] | None = None
    unsettlings: int = 0  # counts calls of `unsettle`, so that one made during an exchange is not lost
    outcome: Outcome = field(default_factory=Outcome)
    turn: trio.Lock = field(default_factory=trio.Lock)


class Visits:
    def __init__(self, tools: Tools, peer: str, on_change: Callable[[bytes], None]) -> None:
        """`on_change` is told of each space that the holder says has changed."""
        self._tools, self._peer, self._on_change = tools, peer, on_change
        self.via = ""
        self.down = False
        self._token = b""  # by which the holder remembers what we watch
        self._standings: dict[bytes, _Standing] = {}
        self._listed: set[bytes] = set()  # the spaces that we watch under that token
        self._watching = trio.Lock()
        self._change_allowance = Allowance(_CHANGES_PER_SECOND, limits.MAX_WATCHED // 8)
        self._watches = 0  # how many Watch requests have begun
        self._failed = False  # whether the last of those failed

    def knows(self, space: bytes) -> bool:
        return space in self._standings

    def refused(self) -> list[bytes]:
        return [
            space for space, each in self._standings.items() if each.settled and not each.outcome.admitted
        ]

    def unsettle(self, space: bytes) -> None:
        """Exchange next time though no root has changed, as we have a pass to show or a thread to fetch."""
        if standing := self._standings.get(space):
            standing.settled, standing.unsettlings = None, standing.unsettlings + 1

    async def watch(self) -> None:
        """Learn how every space stands now. Calls that come together share one request."""
        before = self._watches
        async with self._watching:
            if self._watches > before and not self._failed and self._listed >= self._standings.keys():
                return
            if self._watches > before and self._failed:
                raise Unreachable("That holder cannot be reached now.")
            for _ in range(_GATHERING):
                await trio.lowlevel.checkpoint()
            self._watches, self._failed = self._watches + 1, True
            # Unless a reply comes, we cannot know which changes the holder thinks that it has told us of.
            token, self._token = self._token, b""
            if not (token and await self._ask(token)):
                self._listed = set()
                if not await self._ask(b""):
                    raise Unreachable("The reply was not valid: it has no token.")
            self._failed = False

    async def sync(self, held: Held, server: bool, look: bool = True) -> Outcome:
        """Without `look`, go by what the holder said a moment ago. Raises `Unreachable` or `Refused`."""
        standing = self._standings.setdefault(held.space.id, _Standing())
        async with standing.turn:
            if self._tools.uploads.was_interrupted(held, self._peer):
                standing.settled, standing.outcome.needs = None, 0
            unsettlings = standing.unsettlings
            if look := look or standing.state is None or not self._token:
                await self.watch()
            # Only now that the holder has answered, or a long list would be read for each one who is away.
            unsent = self._unsent(held)
            state = standing.state = standing.state or SpaceState()
            if not self._is_settled(held, standing, state):
                behind = look and state.root != held.root
                # If we agreed before we wrote these, they are all that the holder lacks.
                fresh = (
                    [(at, record) for _, at, record in unsent[:_FRESH]] if standing.outcome.admitted else []
                )
                full = False
                for thread in self._threads(held):
                    exchange = Reconciliation(
                        self._tools, held, thread, self._peer, self.via, server, standing.outcome.needs
                    )
                    standing.outcome = await exchange.run(fresh if state.root != held.root else [], behind)
                    full = standing.outcome.full = full or standing.outcome.full
                standing.settled = (state, held.root) if standing.unsettlings == unsettlings else None
                if unsent and not standing.outcome.full:
                    self._mark_sent(unsent, standing.outcome.admitted or standing.outcome.dismissed)
            elif state.root == held.root and unsent:
                self._mark_sent(unsent, True)
            if server and standing.outcome.admitted and not held.stale:
                self._tools.uploads.resume(held, self._peer, self.via)
            return standing.outcome

    def _is_settled(self, held: Held, standing: _Standing, state: SpaceState) -> bool:
        """Whether an exchange would change nothing at either end."""
        if standing.settled and standing.settled[0] is state and standing.settled[1] == held.root:
            return not standing.outcome.full
        nothing = held.root == EMPTY and not state.root and held.space.sort in (Sort.OWN, Sort.PUBLIC)
        lacking = held.readable and self._tools.keys.wanted(held)
        if nothing or (state.root == held.root and state.needs <= standing.outcome.needs and not lacking):
            standing.outcome = Outcome(True, held.root != EMPTY, needs=standing.outcome.needs)
            return True
        return False

    def _threads(self, held: Held) -> list[bytes]:
        """The threads to sync. An empty one stands for the whole space."""
        if held in self._tools.whole or self._tools.needs_whole(held):
            return [b""]
        sql = "SELECT mark FROM threads WHERE space = ? ORDER BY wanted DESC LIMIT ?"
        if not (wanted := self._tools.store.db.column(sql, held.n, _THREADS)):
            return [b""]
        # We may have written in others, while we still followed the whole space.
        unsent = self._tools.store.select("n IN (SELECT record FROM unsent WHERE space = ?)", held.n)
        return list(dict.fromkeys([*(mark for _, _, each in unsent for mark in each.marks[:1]), *wanted]))

    def _unsent(self, held: Held) -> list[tuple[int, int, bytes]]:
        return self._tools.store.db.rows(
            """SELECT n, position, id FROM unsent JOIN records ON n = record
               WHERE unsent.space = ? ORDER BY position""",
            held.n,
        )

    def _mark_sent(self, unsent: list[tuple[int, int, bytes]], taken: bool) -> None:
        if taken:
            with self._tools.store.db.transaction(durable=False):
                self._tools.store.db.write_many(
                    "DELETE FROM unsent WHERE record = ?", [row[:1] for row in unsent]
                )

    async def _ask(self, token: bytes) -> bool:
        spaces = [space for space in self._standings if space not in self._listed]
        spaces = spaces[: limits.MAX_WATCHED - len(self._listed)]
        reply = await self._tools.delivery.request(
            self._peer, Watch(token=token, spaces=spaces), Watched, via=self.via
        )
        if not reply.token:
            return False
        self._token = reply.token[:32]
        self._listed.update(spaces)
        for state in reply.states:
            if standing := self._standings.get(state.space):
                standing.state = SpaceState(root=state.root[:32], needs=state.needs)
                if not token:  # the holder may have been restored, and then numbers its needs afresh
                    standing.outcome.needs = 0
                # Each sync asks the holder again, so one that always had news could keep us going for ever.
                if not standing.turn.locked() and self._change_allowance.take():
                    self._on_change(state.space)
        return True
