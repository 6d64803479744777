"""When each space is synced: on a timer, after a write, and when a holder has news."""

import random
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import trio

from overlay.delivery.context import Context
from overlay.delivery.events import Event, Happened
from overlay.history.admission import in_threads
from overlay.history.audience import Audience
from overlay.history.exchange import Tools
from overlay.history.holders import Holders
from overlay.history.meetings import Meetings
from overlay.history.rounds import Rounds
from overlay.history.store import Held
from overlay.history.writing import Writing
from overlay.wire import limits
from overlay.wire.errors import Refused, Unreachable, Withheld
from overlay.wire.kinds import Kind, Sort
from overlay.wire.rules.history import WATCHED
from overlay.wire.schema.history_pb2 import Changed
from overlay.wire.spaces import space_of

POLL_SECONDS = 300
_GATHER_SECONDS = 0.2
_THREAD_SECONDS = 7 * limits.DAY  # how long a wanted thread is kept current. After that it is synced daily
_BRIEF_SECONDS = 0.02  # how long `look` waits for public spaces


@dataclass
class _Run:
    """The task that syncs one space."""

    again: bool = True  # another round is due
    look: bool = False  # whether the next round asks the holders for news, or only gives
    done: trio.Event = field(default_factory=trio.Event)  # set at the end of the round that is under way
    next: trio.Event = field(default_factory=trio.Event)  # the round after that
    began: float = field(default_factory=trio.current_time)


class Syncing:
    def __init__(
        self,
        context: Context,
        tools: Tools,
        holders: Holders,
        writing: Writing,
        audience: Audience,
        ready: Callable[[Held, bool], None],
    ) -> None:
        """`ready` is as for `Rounds`."""
        self._context, self._me, self._tools, self._store = context, context.me, tools, tools.store
        self._writing, self._own = writing, tools.store.open(space_of(Sort.OWN, self._me))
        self.meetings = Meetings(context, tools, self._on_change)
        self.rounds = Rounds(context, tools, holders, writing, audience, self.meetings, self, ready)
        self._visits, self._servers = self.meetings.visits, self.meetings.servers
        self._runs: dict[Held, _Run] = {}
        self._retries: dict[Held, tuple[float, trio.CancelScope]] = {}
        self._started = self._gathering = False
        tools.delivery.handle(Changed, self._hear)
        tools.delivery.resolve(WATCHED, self._is_watched)
        context.events.on(lambda event: self.poke_all(), Happened.SERVERS, Happened.MAILBOXES)
        tools.delivery.mail.sync = self.look
        context.events.on(self._hung_up, Happened.HUNG_UP)

    @property
    def busy(self) -> bool:
        return bool(self._runs or self.meetings.busy or self._gathering)

    def is_idle(self, held: Held) -> bool:
        return held not in self._runs

    def start(self) -> None:
        self._started = True
        self._context.every(POLL_SECONDS, self.poke_all, first=POLL_SECONDS)
        self._context.every(POLL_SECONDS, self.try_refusers, first=5)
        self._context.every(limits.DAY, self._poke_threads, first=30)

    def wanted(self) -> list[Held]:
        """Our own space comes first, since it says which others we want."""
        wanted = self._store.where(
            """followed
               OR n IN (SELECT space FROM unsent) OR n IN (SELECT space FROM threads WHERE wanted > ?)""",
            self._context.clock() - _THREAD_SECONDS,
        )
        # A reply must still leave if we stop following its post's author before it is sealed.
        drafting = "NOT followed AND n IN (SELECT space FROM records WHERE state = 0 AND state < 3)"
        return list(dict.fromkeys([*wanted, *filter(self._writing.may_write, self._store.where(drafting))]))

    def poke_all(self) -> None:
        for held in self.wanted():
            self.poke(held)

    def try_refusers(self) -> None:
        """Try again where we were refused. A server that lost its data takes us once we have an account."""
        for visits in self._visits.values():
            for held in filter(None, map(self._store.find, visits.refused())):
                if self._me not in self._store.roster(held).ended_by and self._is_wanted(held):
                    visits.unsettle(held.space.id)
                    self.poke(held)

    def poke(self, held: Held, look: bool = True) -> trio.Event:
        """Sync soon. Returns an event that is set once a round that began after this call has ended."""
        if not self._started:
            (nothing := trio.Event()).set()
            return nothing
        if (run := self._runs.get(held)) is None:
            run = self._runs[held] = _Run()
            self._context.spawn(self._run, held, run)
        run.again, run.look = True, run.look or look
        return run.next

    def poke_after_commit(self, held: Held) -> None:
        self._context.db.after_commit(lambda: self.poke(held))

    def send(self, held: Held) -> None:
        """We have written something. If it is sealed already, it can go without asking for news first."""
        if held is not self._own:
            self.poke(held, look=False)
        elif self._started and not self._gathering:
            self._gathering = True
            self._context.spawn(self._send_own)

    async def _send_own(self) -> None:
        """One action, such as making a friend, changes several settings. One upload takes them all."""
        await trio.sleep(_GATHER_SECONDS)
        self._gathering = False
        self.poke(self._own, look=False)

    async def running(self, spaces: Iterable[Held] | None = None) -> None:
        """Wait for the rounds that are under way or due, of `spaces` or of all."""
        runs = self._runs.values() if spaces is None else filter(None, map(self._runs.get, spaces))
        for done in [run.next if run.again else run.done for run in runs]:
            await done.wait()

    async def look(self) -> None:
        """Ask each server what has changed, and fetch that. This is far less work than `poke_all`."""
        began = trio.current_time()
        for held in list(self._retries):
            if held.stale or self._writing.has_drafts(held):
                self.poke(held)
        async with trio.open_nursery() as nursery:
            for server in self._servers:
                if not self._visits[server].down:
                    nursery.start_soon(self._watch, server)
        await self.running([held for held in self._runs if held.space.sort is not Sort.PUBLIC])
        # Strangers can pour any amount into a public space, so one that is still being fetched goes on alone.
        with trio.move_on_after(_BRIEF_SECONDS):
            await self.running([held for held, run in self._runs.items() if run.began >= began])

    async def sync_whole(self, held: Held) -> bool:
        """For a public space of which we otherwise sync some threads at most."""
        self._tools.whole.add(held)
        try:
            self.meetings.unsettle(held)
            await self.poke(held).wait()
        finally:
            self._tools.whole.discard(held)
        return held in self.rounds.answered

    async def _watch(self, server: str) -> None:
        try:
            await self._visits[server].watch()
        except (Unreachable, Refused, Withheld):
            self._poke_known_to(server)

    async def _run(self, held: Held, run: _Run) -> None:
        try:
            while run.again:
                run.again, run.done, run.next = False, run.next, trio.Event()
                settled, look, run.look = False, run.look, False
                with self._context.contained("syncing"):
                    settled = await self.rounds.run(held, look)
                self._retry(held, settled)
                run.done.set()
        finally:
            del self._runs[held]
            run.done.set()
            run.next.set()

    def _retry(self, held: Held, settled: bool) -> None:
        """While something of ours still waits, sync again after a pause that doubles each time."""
        wait, timer = self._retries.pop(held, (0.5, trio.CancelScope()))
        timer.cancel()
        if not settled and (held.stale or self.rounds.is_unsent(held) or self._writing.has_drafts(held)):
            self._retries[held] = wait, timer = min(wait * 2, POLL_SECONDS), trio.CancelScope()
            self._context.spawn(self._poke_later, held, wait, timer)

    async def _poke_later(self, held: Held, wait: float, timer: trio.CancelScope) -> None:
        with timer:
            await trio.sleep(wait)
            self.poke(held)

    def _poke_threads(self) -> None:
        for held in self._store.where("n IN (SELECT space FROM threads)"):
            self.poke(held)

    def _on_change(self, space: bytes) -> None:
        if (held := self._store.find(space)) and self._is_wanted(held):
            self.poke(held)

    def _is_wanted(self, held: Held) -> bool:
        sql = "SELECT 1 FROM threads WHERE space = ? AND wanted > ?"
        return held.followed or bool(
            self._store.db.value(sql, held.n, self._context.clock() - _THREAD_SECONDS)
        )

    def _is_watched(self, peer: str, news: Changed) -> bool:
        return peer in self._visits and self._visits[peer].knows(news.state.space)

    def _hear(self, peer: str, news: Changed) -> None:
        held = self._store.find(news.state.space)
        if held is None or not self._is_wanted(held):
            return
        if not held.followed:
            return self._hear_threads(held, peer, news)
        if news.records and news.state.root == held.root and not news.copies:
            return  # our other server was first
        new = self._tools.intake.take(held, news.records, peer, news.copies[: limits.MAX_KEYS]).new
        locked = any(record.kind == Kind.KEY for record in new) and self._tools.keys.wanted(held)
        if held.root != news.state.root or not news.records or locked:
            self.poke(held)

    def _hear_threads(self, held: Held, peer: str, news: Changed) -> None:
        """Most of what changes in a stranger's public space is outside the threads that we keep."""
        if not news.records:
            self.poke(held)
        kept = set(self._store.db.column("SELECT mark FROM threads WHERE space = ?", held.n))
        self._tools.intake.take(held, in_threads(self._store, held, news.records, kept), peer)

    def _hung_up(self, event: Event) -> None:
        """A server that restarts has forgotten us, and tells us of nothing until we watch it again."""

        async def come_back() -> None:
            for wait in (2, 8, 30, 60):
                await trio.sleep(wait * random.uniform(1, 1.5))
                with suppress(Unreachable, Refused, Withheld):
                    return await self._visits[event.peer].watch()
            self._poke_known_to(event.peer)

        if event.peer in self._servers and not self._visits[event.peer].down:
            self._context.spawn(come_back)

    def _poke_known_to(self, peer: str) -> None:
        for held in self.wanted():
            if self._visits[peer].knows(held.space.id):
                self.poke(held)
