"""When each space is synced, with whom, and when that is enough to seal what waits."""

import random
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

import trio

from overlay.delivery.context import Context
from overlay.delivery.events import Event, Happened
from overlay.history.admission import well_formed
from overlay.history.audience import Audience
from overlay.history.exchange import Outcome, Tools
from overlay.history.holders import Addresses, Holders
from overlay.history.store import Held
from overlay.history.visits import Visits
from overlay.history.writing import Writing
from overlay.wire import limits
from overlay.wire.errors import Refused, Unreachable, Violation, Withheld
from overlay.wire.kinds import Kind, Sort
from overlay.wire.rules.history import WATCHED
from overlay.wire.schema.history_pb2 import Changed
from overlay.wire.spaces import space_of

POLL_SECONDS = 300
_GATHER_SECONDS = 0.2
_GRACE_SECONDS = 2  # for the other holders, once one has answered
_PATIENCE_SECONDS = 45  # for the first. A longer sync goes on in the background
_AT_ONCE = 32  # syncs with members, when a circle has no server
_SAMPLE = 6  # members who are asked for news in a routine sync of such a circle
_THREAD_SECONDS = (
    7 * limits.DAY
)  # for which a thread is kept current after it was last wanted. Then it is synced daily

Outcomes = dict[str, Outcome | None]  # None for a holder that could not be reached


@dataclass
class _Run:
    """The task that syncs one space."""

    again: bool = True
    look: bool = False  # whether the next round asks the holders for news, or only gives
    done: trio.Event = field(default_factory=trio.Event)  # the round that is under way, or about to begin
    next: trio.Event = field(default_factory=trio.Event)


class Syncing:
    def __init__(
        self,
        context: Context,
        tools: Tools,
        holders: Holders,
        writing: Writing,
        audience: Audience,
        ready: Callable[[Held], None],
        crowded: Callable[[Held], None],
    ) -> None:
        """`ready` is called when a space has caught up, and `crowded` when its holders have no room
        for it.
        """
        self._context, self._me, self._tools, self._store = context, context.me, tools, tools.store
        self._holders, self._writing, self._audience = holders, writing, audience
        self._ready, self._crowded = ready, crowded
        self._visits: dict[str, Visits] = {}
        self._servers: set[str] = set()  # those of them that are servers
        self._runs: dict[Held, _Run] = {}
        self._retries: dict[Held, tuple[float, trio.CancelScope]] = {}
        self._spread: dict[Held, bytes] = {}  # our root when we last went to all of a space's peers
        self._answered: set[Held] = set()  # the spaces whose last round reached a holder
        self._looked_up: dict[str, float] = {}
        self._members = trio.CapacityLimiter(_AT_ONCE)
        self._meetings = 0
        self._under_way: Counter[tuple[Held, str]] = Counter()
        self._started = self._gathering = False
        self._own = tools.store.open(space_of(Sort.OWN, self._me))
        self.own_tried = False  # whether we have looked for news of our own blocks and friends since starting
        tools.delivery.handle(Changed, self._hear)
        tools.delivery.resolve(WATCHED, self._is_watched)
        context.events.on(lambda event: self.poke_all(), Happened.SERVERS, Happened.MAILBOXES)
        context.events.on(self._hung_up, Happened.HUNG_UP)

    @property
    def busy(self) -> bool:
        return bool(self._runs or self._meetings or self._gathering)

    def is_down(self, peer: str) -> bool:
        return peer in self._visits and self._visits[peer].down

    def is_idle(self, held: Held) -> bool:
        return held not in self._runs

    def start(self) -> None:
        self._started = True
        self._context.every(POLL_SECONDS, self.poke_all, first=POLL_SECONDS)
        self._context.every(POLL_SECONDS, self.try_refusers, first=5)
        self._context.every(limits.DAY, self._poke_threads, first=30)

    def wanted(self) -> list[Held]:
        """Our own space comes first, since it says which others we want."""
        return self._store.where(
            """followed
               OR n IN (SELECT space FROM unsent) OR n IN (SELECT space FROM threads WHERE wanted > ?)""",
            self._context.clock() - _THREAD_SECONDS,
        )

    def poke_all(self) -> None:
        for held in self.wanted():
            self.poke(held)

    def try_refusers(self) -> None:
        """A server that was lost turns us away until we have a mailbox there again."""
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

    def send(self, held: Held) -> None:
        """We have written something. If it is sealed already, it can go without asking for news first."""
        if held is not self._own:
            self.poke(held, look=False)
        elif self._started and not self._gathering:
            self._gathering = True
            self._context.spawn(self._send_own)

    async def _send_own(self) -> None:
        """One deed, such as making a friend, changes several settings in turn. One upload takes them all."""
        await trio.sleep(_GATHER_SECONDS)
        self._gathering = False
        self.poke(self._own, look=False)

    def unsettle(self, held: Held) -> None:
        for visits in self._visits.values():
            visits.unsettle(held.space.id)

    async def running(self, spaces: Iterable[Held] | None = None) -> None:
        """Wait for the rounds that are under way or due, of `spaces` or of all."""
        runs = self._runs.values() if spaces is None else filter(None, map(self._runs.get, spaces))
        for done in [run.next if run.again else run.done for run in runs]:
            await done.wait()

    async def look(self) -> None:
        """Ask each server what has changed, and fetch that. This is far less work than `poke_all`."""
        for held in list(self._retries):
            if held.stale or self._writing.has_drafts(held):
                self.poke(held)
        async with trio.open_nursery() as nursery:
            for server in self._servers:
                if not self._visits[server].down:
                    nursery.start_soon(self._watch, server)
        await self.running()

    async def meet(
        self, held: Held, peer: str, via: str = "", server: bool = False, look: bool = True
    ) -> Outcome | None:
        """Sync one space with one holder. None if it could not be reached."""
        if (visits := self._visits.get(peer)) is None:
            visits = self._visits[peer] = Visits(self._tools, peer, self._stirred)
        visits.via = via or visits.via
        if server:
            self._servers.add(peer)
        try:
            outcome = await visits.sync(held, server, look)
        except Unreachable:
            visits.down = True
            return None
        except (Refused, Withheld):
            return None
        visits.down = False
        return outcome

    async def sync_whole(self, held: Held) -> bool:
        """For a public space of which we otherwise sync some threads at most."""
        self._tools.whole.add(held)
        try:
            self.unsettle(held)
            await self.poke(held).wait()
        finally:
            self._tools.whole.discard(held)
        return held in self._answered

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
                    settled = await self._round(held, look)
                self._retry(held, settled)
                run.done.set()
        finally:
            del self._runs[held]
            run.done.set()
            run.next.set()

    async def _round(self, held: Held, look: bool) -> bool:
        """Fetch, seal, and give. Says whether nothing is left waiting."""
        # A block that was set before a restore, or on a copy of this home, decides what we may seal.
        after_own = held is not self._own and (self._writing.has_drafts(held) or held.stale)
        if after_own and self.own_tried and held.space.sort is Sort.CIRCLE:
            self.poke(self._own)
        await self.look_up_owner(held)
        servers = self._holders.servers(held)
        look = look or held.stale or self._writing.has_drafts(held)
        outcomes = await self._meet_all(held, servers, servers, look)
        if not any(outcome and outcome.stocked for outcome in outcomes.values()) and self._needs_peers(
            held, outcomes
        ):
            outcomes |= await self._meet_all(held, self._peers(held, outcomes), servers, look)
        if self._holders.servers(held).keys() - outcomes.keys():  # we have just learnt of them
            self.poke(held)
        if after_own:
            await self.running([self._own])
        caught_up = self._is_caught_up(held, outcomes)
        if caught_up and look:
            before, leaving = held.root, self._being_removed(held)
            self._ready(held)
            if held.root != before:
                reached = {peer: "" for peer, outcome in outcomes.items() if outcome and outcome.admitted}
                outcomes |= await self._meet_all(held, reached, servers, look=False)
                # With no server to tell them, they would go on writing for nobody until they next asked.
                for person in () if reached.keys() & servers.keys() else leaving:
                    self._context.spawn(self.meet, held, person)
        self.own_tried |= held is self._own
        answers = [outcome for outcome in outcomes.values() if outcome and outcome.admitted]
        (self._answered.add if answers else self._answered.discard)(held)
        if answers and all(outcome.full for outcome in answers):
            self._crowded(held)
        return caught_up and (bool(answers) or not outcomes or not self._is_unsent(held))

    def _being_removed(self, held: Held) -> list[str]:
        """The members whom a draft of ours removes from a circle."""
        ended = self._store.roster(held).ended_by if held.space.sort is Sort.CIRCLE else {}
        return [person for person, change in ended.items() if change.draft and person != self._me]

    def _needs_peers(self, held: Held, outcomes: Outcomes) -> bool:
        """No server had anything. An empty one will do, unless it may have lost what we are waiting for."""
        if self._holders.hosts(held) and not held.stale:
            return held.space.sort is Sort.OWN or self._spread.get(held) is None
        if self._me in self._store.roster(held).ended_by and any(outcomes.values()):
            return False  # we are out, and the members would refuse us just as their server did
        answered = any(outcome and outcome.admitted for outcome in outcomes.values())
        return not answered or held.stale or held.space.sort is Sort.CIRCLE

    def _peers(self, held: Held, tried: Outcomes) -> Addresses:
        peers = {peer: via for peer, via in self._holders.peers(held).items() if peer not in tried}
        ours = held.space.owner == self._me and held.space.sort is not Sort.CIRCLE
        news = self._spread.get(held) != held.root if ours else held not in self._spread
        self._spread[held] = held.root
        if news or held.stale or self._writing.has_drafts(held) or self._is_unsent(held):
            return peers
        if ours:  # our readers come to us
            return {}
        rest = list(islice(peers, 1, None))
        return {
            peer: peers[peer] for peer in [*islice(peers, 1), *random.sample(rest, min(len(rest), _SAMPLE))]
        }

    def _is_caught_up(self, held: Held, outcomes: Outcomes) -> bool:
        if held is not self._own and self._own.stale:
            return False
        answers = [outcome for outcome in outcomes.values() if outcome]
        if any(outcome.stocked for outcome in answers):
            return True
        if held.stale and held.space.sort in (Sort.FRIENDS, Sort.PUBLIC):
            return bool(answers) or not outcomes
        if held.stale:  # we go on only if every holder that could have news has said that it has nothing
            return len(answers) == len(outcomes)
        if held.space.sort is not Sort.CIRCLE or self._holders.hosts(held):
            return True  # no removal can have been made without us
        if any(outcome.admitted for outcome in answers):
            return True
        # With no holder in reach there is nobody to write for, but a founder must be able to admit the first.
        roster = self._store.roster(held)
        admitting = len(roster.members) == 1 or any(
            each.draft and each.kind == Kind.ADD for each in roster.valid
        )
        return admitting and list(roster.organisers) in ([self._me], []) and held.space.owner == self._me

    async def _meet_all(
        self, held: Held, peers: Addresses, servers: Addresses, look: bool = True
    ) -> Outcomes:
        """Each meeting runs in the background, so that one that outlasts our patience still counts later."""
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
                self._meetings -= 1
                self._under_way[held, peer] -= 1
                if not self._under_way[held, peer]:
                    del self._under_way[held, peer]
                send.send_nowait(peer)

        # One meeting may wait behind another, and will take along whatever is new by then. With more, a
        # holder that dragged out a sync would come to take every turn that we have for members.
        due = [peer for peer in peers if self._under_way[held, peer] < 2]
        awaited, answered = set(due), False
        for peer in due:
            self._meetings += 1
            self._under_way[held, peer] += 1
            self._context.spawn(meet, peer)
        with trio.move_on_after(_PATIENCE_SECONDS) as waiting:
            while awaited and not (answered and all(map(self.is_down, awaited))):
                awaited.remove(peer := await ended.receive())
                if not answered and (outcome := outcomes[peer]) and outcome.stocked:
                    answered, waiting.deadline = True, trio.current_time() + _GRACE_SECONDS
        return dict(outcomes)

    async def look_up_owner(self, held: Held) -> None:
        """A friend's card comes in their space.

        Anyone else may have moved to other servers without a word.
        """
        owner, directory = held.space.owner, self._tools.delivery.directory
        if held.space.sort is Sort.CIRCLE or owner == self._me:
            return
        now = self._context.clock()
        due = not self._audience.is_friend(owner) and abs(now - self._looked_up.get(owner, 0)) > limits.DAY
        if due or directory.card(owner) is None:
            self._looked_up[owner] = now
            with suppress(Unreachable, Violation):
                await self._tools.delivery.live.look_up(owner)
                directory.keep(owner)

    def _is_unsent(self, held: Held) -> bool:
        return bool(self._store.db.value("SELECT 1 FROM unsent WHERE space = ?", held.n))

    def _retry(self, held: Held, settled: bool) -> None:
        wait, timer = self._retries.pop(held, (0.5, trio.CancelScope()))
        timer.cancel()
        if not settled and (held.stale or self._is_unsent(held) or self._writing.has_drafts(held)):
            self._retries[held] = wait, timer = min(wait * 2, POLL_SECONDS), trio.CancelScope()
            self._context.spawn(self._poke_later, held, wait, timer)

    async def _poke_later(self, held: Held, wait: float, timer: trio.CancelScope) -> None:
        with timer:
            await trio.sleep(wait)
            self.poke(held)

    def _poke_threads(self) -> None:
        for held in self._store.where("n IN (SELECT space FROM threads)"):
            self.poke(held)

    def _stirred(self, space: bytes) -> None:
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
        records = [
            each.data for each in well_formed(held, news.records) if kept.intersection(each.header.marks[:1])
        ]
        self._tools.intake.take(held, records, peer)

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
