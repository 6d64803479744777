"""Where our revoked devices' records end in each space: making that cut, and moving it."""

from collections.abc import Callable, Collection, Container
from itertools import chain
from typing import NamedTuple

from overlay.delivery.context import Context
from overlay.delivery.events import Happened
from overlay.history.aside import Aside
from overlay.history.chains import ancestors, ends
from overlay.history.erasing import erased_mark
from overlay.history.exchange import Tools
from overlay.history.holders import Holders
from overlay.history.introducing import Introducing
from overlay.history.runs import Runs
from overlay.history.statements import Statements
from overlay.history.store import Held, thread_number, thread_of
from overlay.history.syncing import Syncing
from overlay.history.writing import Writing
from overlay.wire.kinds import Kind, Merge, Sort, is_chained, merge_of
from overlay.wire.spaces import Parsed, Space, space_of
from recsys.errors import UserError

_RECENT_SECONDS = 3600  # since a space's last sync, within which we cut without waiting for another
_ON_A_POST = Kind.TAKEDOWN, Kind.VOTE, Kind.CLOSING, Kind.PIN


class Uncut(NamedTuple):
    """A record of ours that was set aside."""

    space: Space
    record: Parsed
    about: Parsed  # itself, or the post or reply that it deletes, takes down, pins or votes on
    body: bytes | None  # of `about`, or None if we cannot read it
    blind: bool  # it follows a record that we cannot show, which would count along with it
    crowded: bool  # there was no room for more in this space


class Cutting:
    def __init__(
        self,
        context: Context,
        tools: Tools,
        introducing: Introducing,
        statements: Statements,
        holders: Holders,
        writing: Writing,
        syncing: Syncing,
        aside: Aside,
        poke: Callable[[Held], None],
    ) -> None:
        self._clock, self._me, self._store, self._tools = context.clock, context.me, tools.store, tools
        self._introducing, self._statements, self._holders = introducing, statements, holders
        self._writing, self._syncing, self._aside, self._poke = writing, syncing, aside, poke
        self._own = tools.store.open(space_of(Sort.OWN, self._me))
        self._current_at: dict[Held, float] = {}
        self.set_aside = aside.added
        aside.added.listen(self._cut_for_aside)
        context.events.on(lambda event: self._devices_changed(), Happened.ROSTER)

    def note_current(self, held: Held) -> None:
        """A sync has just brought all that some holder has, so a cut made from our copy would be whole."""
        self._current_at[held] = self._clock()

    def cut_revoked(self) -> None:
        """Say in each space, from what we hold now, where a revoked device's records end.

        Where we may be far behind, that would leave out what it wrote before it was stolen. The cut then
        waits for the next sync.
        """
        for held in self._store.where("followed"):
            recent = 0 <= self._clock() - self._current_at.get(held, 0) < _RECENT_SECONDS
            if recent and self._writing.may_write(held) and not self._syncing.meetings.is_fetching(held):
                self._introducing.introduce(held, current=True, writing=False)

    def has_told(self) -> bool:
        """Whether another holder has our latest roster of devices."""
        sent = self._holders.hosts(self._own) or not self._syncing.rounds.is_unsent(self._own)
        return sent and not self._introducing.owes_cut(self._own)

    def uncut(self) -> list[Uncut]:
        """Our records that are set aside and would change something, in the order of their writing."""
        found = []
        for held in self._aside.spaces(self._me):
            runs, full = self._runs(held), self._aside.is_full(held, self._me)
            for key in (each for each in runs.records if each.kind == Kind.KEY):
                self._tools.keys.derive_ours(held, key)
            pairs = [(each, about) for each in runs.records if (about := self._about(held, runs, each))]
            bodies, blind = self._statements.open(held, [about for _, about in pairs]), runs.blind()
            for (record, about), body in zip(pairs, bodies, strict=True):
                said = about.body if about.kind < Kind.KEY else body
                found.append(Uncut(held.space, record, about, said, record.id in blind, full))
        return found

    def is_aside(self, record: bytes) -> bool:
        return self._aside.holds(record)

    def brought(self, ids: Collection[bytes]) -> set[bytes]:
        """All that keeping these would bring along, now or once a gap in their run has been filled."""
        return {id for held in self._aside.spaces(self._me) for id in self._runs(held).behind(ids)}

    def keep(self, ids: Collection[bytes], passes: bool) -> set[bytes]:
        """Move the cut to take in these records, and with each chained one all that came before it.

        `passes` says that they make a friend, whose pass must then count too. Returns the ids of those that
        now count. Another rule may still stand in the way, such as our removal from a circle.
        """
        counting = set()
        with self._store.db.transaction():
            for held in self._aside.spaces(self._me):
                runs = self._runs(held)
                earlier = ancestors(ids, runs.records)
                if kept := [each for each in runs.records if each.id in ids or each.id in earlier]:
                    counting |= self._keep(held, runs, kept)
            if passes:
                friends = self._store.open(space_of(Sort.FRIENDS, self._me))
                self._widen(friends, (), self._introducing.passes())
        return counting

    def _keep(self, held: Held, runs: Runs, kept: list[Parsed]) -> set[bytes]:
        # A hollow record counts only with the deletion that erased it, so that deletion is kept too. But if
        # it would erase anything further, its person has to choose it for themselves.
        kept = [*kept, *(each for each in runs.explaining(kept) if not self._about(held, runs, each))]
        plain = [each.id for each in kept if not is_chained(each.kind)]
        former = {each.device for each in kept if is_chained(each.kind)}
        self._widen(held, former, [*ends(kept), *plain])
        # A roster record is taken only with its ancestors, so all are given. Those outside the cut stay void.
        changes = [each for each in runs.records if each.kind < Kind.KEY and each.kind != Kind.DEVICES]
        self._tools.intake.take(held, [each.data for each in (*changes, *kept)], "")
        counting = self._aside.counting(held, (each.position for each in kept))
        void = {each.id for each in changes} - {each.id for each in self._store.roster(held).valid}
        return counting - void

    def _runs(self, held: Held) -> Runs:
        records = self._aside.of(held, self._me)
        erased = self._tools.intake.erasing.erased(held, [each for each in records if each.hollow])
        return Runs(records, self._aside.counting_by(held, self._me), erased)

    def _widen(self, held: Held, former: Collection[str], cut: Collection[bytes]) -> None:
        if not self._introducing.may_widen(held):
            raise UserError("Nothing was changed: things have been kept there as many times as can be.")
        if not self._introducing.widen(held, former, cut):
            raise UserError("Nothing was changed: this device cannot write there now. Let it catch up first.")
        self._poke(held)

    def _about(self, held: Held, runs: Runs, record: Parsed) -> Parsed | None:
        """The record whose text shows what this one does. None if keeping it would change nothing."""
        if record.kind == Kind.DELETE:
            return self._marked(held, runs, record, erased_mark(record))
        if record.kind in _ON_A_POST and record.marks and not record.hollow:
            named = record.marks[-1 if record.kind == Kind.TAKEDOWN else 0]
            return self._marked(held, runs, record, named, (Kind.POST, Kind.REPLY)) or record
        if merge_of(record.kind) is Merge.REPLACES:
            rivals = self._store.in_thread(held, thread_of(record) or 0, record.kind)
            outranked = any(each.header.version >= record.header.version for _, _, each in rivals)
            return None if outranked or self._introducing.is_inflated(record) else record
        return None if record.hollow or record.kind in (Kind.KEY, Kind.DEVICES) else record

    def _marked(
        self, held: Held, runs: Runs, record: Parsed, named: bytes, kinds: Container[int] = ()
    ) -> Parsed | None:
        """The first whole record in its thread with that mark, whether it counts or is aside."""
        if not record.marks:
            return None
        condition = "thread = ? AND +space = ? AND +state > 1 AND instr(data, ?)"
        rows = self._store.select(condition, thread_number(record.marks[0]), held.n, named)
        marked = chain((each for _, _, each in rows), runs.whole.get((record.marks[0], named), ()))
        whole = (each for each in marked if each.body and named in each.marks)
        return next((each for each in whole if not kinds or each.kind in kinds), None)

    def _cut_for_aside(self, person: str) -> None:
        """A record that was set aside may be our only one in its space, which then needs a cut after all."""
        ours = self._aside.spaces(person) if person == self._me else []
        for held in filter(self._introducing.owes_cut, ours):
            self._syncing.meetings.unsettle(held)
            self._poke(held)

    def _devices_changed(self) -> None:
        """Our roster of devices has changed. Its new secret may open records, and every holder must hear."""
        for held in self._store.where("readable"):
            if self._tools.keys.open_ours(held) or held is self._own:
                self._statements.read_again(held)
            self._syncing.meetings.unsettle(held)
            # We may long have stopped syncing a stranger's space in which a revoked device replied.
            if held.space.sort is Sort.PUBLIC and self._introducing.owes_cut(held):
                self._poke(held)
        self._syncing.poke_all()
