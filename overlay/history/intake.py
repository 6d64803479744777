"""Storing records, and keeping track of which of them count."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field

from overlay.delivery.context import Context
from overlay.delivery.events import Signal
from overlay.history import admission, ranges
from overlay.history.chains import ancestors
from overlay.history.erasing import Erasing, marks_by_thread
from overlay.history.files import Files
from overlay.history.keys import Keys
from overlay.history.needs import Needs
from overlay.history.roster import Roster
from overlay.history.statements import Statements
from overlay.history.store import WRITER, Held, State, Store, thread_of
from overlay.history.vetting import Vetted, Vetting
from overlay.wire.kinds import Kind, Merge, Sort, is_chained, merge_of
from overlay.wire.schema.history_pb2 import KeyCopies
from overlay.wire.spaces import Parsed

_BULK = 200  # with more records than this in a batch, SQLite is given a larger page cache


@dataclass
class Taken:
    """What one batch changed."""

    new: list[Parsed] = field(default_factory=list)
    full: bool = False  # some were past a quota
    moved: list[int] = field(default_factory=list)  # positions at which records began or ceased to count
    readable: bool = False  # some that were unread may now open
    regrouped: bool = False  # the roster may have changed


class Intake:
    def __init__(
        self,
        context: Context,
        store: Store,
        keys: Keys,
        files: Files,
        needs: Needs,
        statements: Statements,
        vetting: Vetting,
        hosts: Callable[[Held], bool],
        changed: Callable[[Held, Sequence[Parsed], str], None],
    ) -> None:
        """`changed` is told, after the commit, of a space's new records and of who brought them."""
        self._db, self._here, self._store, self._keys = context.db, context.device, store, keys
        self._me, self._vetting, self.erasing = context.me, vetting, Erasing(store, files, needs)
        self._files, self._needs, self._statements = files, needs, statements
        self._hosts, self._changed = hosts, changed
        self.finishing: list[Callable[[Held, Taken], None]] = []  # told of each batch, and may add to it
        self.uncut: Signal[tuple[Held, list[Parsed]]] = Signal()  # with what counted until a device's cut
        self.early: Signal[tuple[Held, list[Parsed]]] = Signal()  # with `Vetted.early`, signatures unchecked

    def take(
        self,
        held: Held,
        given: Sequence[bytes],
        source: str,
        copies: Sequence[KeyCopies] = (),
        durable: bool = False,
    ) -> Taken:
        """Keep what is new and sound among `given`.

        `source` is the peer who handed it over, which may be this device.
        """
        taken = Taken()
        if not (given or copies):
            return taken
        with self._db.transaction(durable), self._db.bulk(len(given) > _BULK):
            records = admission.unheld(self._store, held, admission.well_formed(held, given))
            self._take_rosters(held, [each for each in records if each.kind < Kind.KEY], source, taken)
            self._take_rest(held, [each for each in records if each.kind >= Kind.KEY], copies, source, taken)
            self.finish(held, taken, source)
        return taken

    def finish(self, held: Held, taken: Taken, source: str) -> None:
        """End a batch: bring the digests up to date, read what has opened, and announce the change."""
        for listener in self.finishing:
            listener(held, taken)
        ranges.refresh(self._store, held, taken.moved)
        if taken.readable and held.readable:
            self._statements.read_again(held)
        if taken.moved:
            self._db.after_commit(lambda: self._changed(held, taken.new, source))

    def regroup(self, held: Held, before: Roster, taken: Taken) -> None:
        """Act on a change to the roster's records, or to our drafts of them."""
        store, held.roster, taken.regrouped = self._store, None, True
        after = store.roster(held)
        stored = set(store.db.column(
            "SELECT n FROM records WHERE space = ? AND state = 1 AND state < 3 AND kind < ?", held.n, Kind.KEY
        ))  # fmt: skip
        for number, change in store.changes(held).items():
            if not change.draft and (counts := change.id in after.counted) == (number in stored):
                store.set_state([number], State.READ if counts else State.HIDDEN)
                taken.moved.append(change.step << 32)
        for person in before.known | after.known:
            if before.standing(person) != after.standing(person):
                self.review(held, person, taken)
        if held.readable:
            self._statements.regroup(held, before, after)

    def replace_older(self, held: Held, record: Parsed, taken: Taken) -> bool:
        """Drop the versions that `record` outranks. False if one outranks it."""
        rivals = [
            (number, rival)
            for number, state, rival in self._store.in_thread(held, thread_of(record) or 0, record.kind)
            if state and (rival.writer, rival.header.topic) == (record.writer, record.header.topic)
        ]
        if any((rival.header.version, rival.id) >= (record.header.version, record.id) for _, rival in rivals):
            return False
        for number, rival in rivals:
            self._store.delete(held, number, rival)
            taken.moved.append(rival.position)
        return True

    def _take_rosters(self, held: Held, records: list[Parsed], source: str, taken: Taken) -> None:
        """Store roster and DEVICES records, in turns, since each sort can make the other acceptable.

        A DEVICES record is taken only from someone whom the roster has had, and a roster record counts only
        if a DEVICES record admits the device that signed it.
        """
        recut: dict[str, list[Parsed]] = {}  # those whose cut has changed, with what counted before
        while records:
            count, roster = len(taken.new), self._store.roster(held)
            news = [each for each in records if each.kind == Kind.DEVICES]
            open_to_all = held.space.sort is Sort.PUBLIC
            due = [
                each
                for each in news
                if open_to_all or each.writer in roster.members or each.writer in roster.cuts
            ]
            recut = self._take_news(held, due, source, taken) | recut
            self._take_roster(held, [each for each in records if each.kind != Kind.DEVICES], taken)
            done = {*due, *taken.new}
            again = len(due) < len(news) and len(taken.new) > count
            records = [each for each in records if again and each not in done]
        # Cuts are applied last, since what one hides depends on whether this batch has also put us out.
        for person, counted in recut.items():
            self.review(held, person, taken)
            if left_out := self._left_out(held, person, counted, {each.id for each in counted}):
                self.uncut((held, left_out))

    def _take_news(
        self, held: Held, records: list[Parsed], source: str, taken: Taken
    ) -> dict[str, list[Parsed]]:
        """Store DEVICES records. Returns each person whose cut has changed, with what counted until then."""
        store, recut = self._store, dict[str, list[Parsed]]()
        fitting = admission.within_quotas(store, held, self._vetting.news(held, records)) if records else []
        if not fitting:
            return recut
        before = store.roster(held)
        states = {each.writer: store.signers(held, each.writer) for each in fitting}
        numbers = store.insert(held, [(record, State.READ) for record in fitting])
        if source == self._here:
            self._db.write_many("INSERT INTO unsent VALUES (?, ?)", [(number, held.n) for number in numbers])
        taken.new += fitting
        taken.moved += [record.position for record in fitting]
        for person, was in states.items():
            held.signers.pop(person, None)
            now = store.signers(held, person)
            if (now.cut, now.devices.state) != (was.cut, was.devices.state):
                recut[person] = store.counting_by(held, person)
                self._drop_uncut(held, person, taken)
        if any(change.writer in states for change in store.changes(held).values()):
            held.changes = None
            self.regroup(held, before, taken)
        return recut

    def _drop_uncut(self, held: Held, person: str, taken: Taken) -> None:
        """Delete a revoked device's records that are not chained, and that its cut leaves out.

        Hiding them is not enough: a hidden deletion still erases, and a hidden setting still outranks older
        ones. If a further cut names one, it is fetched again.
        """
        store, signers = self._store, self._store.signers(held, person)
        condition = f"writer = {WRITER} AND state > 0 AND kind < ? AND (kind = ? OR kind >= ?)"
        rows = store.select(condition, held.n, person, Kind.POST, Kind.DEVICES, Kind.DELETE)
        dropped = [(number, record) for number, _, record in rows if not signers.accepts(record)]
        for number, record in dropped:
            store.delete(held, number, record)
            taken.moved.append(record.position)
        held.signers.pop(person, None)
        self._statements.disown(held, dropped)

    def _take_roster(self, held: Held, records: list[Parsed], taken: Taken) -> None:
        if not records:
            return
        store, before = self._store, self._store.roster(held)
        changes = dict(admission.roster_records(store, held, records))
        fitting = admission.within_quotas(store, held, list(changes))
        if fitting:
            numbers = store.insert(held, [(record, State.HIDDEN) for record in fitting])
            store.changes(held).update(zip(numbers, map(changes.__getitem__, fitting), strict=True))
            taken.new += fitting
            self.regroup(held, before, taken)

    def _take_rest(
        self, held: Held, records: list[Parsed], copies: Sequence[KeyCopies], source: str, taken: Taken
    ) -> None:
        store, roster = self._store, self._store.roster(held)
        records, doubted, early = (
            Vetted(records, set(), []) if source == self._here else self._vetting.sort_out(held, records)
        )
        if early:
            self.early((held, early))
        # Our own deletion must act at home even where no roster names us yet, as after an upgrade.
        if held.space.sort is not Sort.PUBLIC and source != self._here:
            # Someone whose admission turned out to be void may write nothing, except to delete what they did.
            writers = roster.members.keys() | roster.cuts.keys()
            fallen = [each for each in records if each.writer not in writers]
            records = [record for record in records if record.writer in writers]
            records += admission.late_deletions(store, held, fallen)
        signed = admission.authentic(records)
        records = admission.within_quotas(store, held, signed) if signed else []
        taken.full |= len(records) < len(signed)
        by_merge: defaultdict[Merge, list[Parsed]] = defaultdict(list)
        for record in records:
            by_merge[Merge.CHAINED if record.kind >= Kind.POST else merge_of(record.kind)].append(record)
        gone = {
            person
            for person in {record.writer for record in records}
            if held.space.sort is not Sort.PUBLIC and roster.standing(person) is not None
        }
        out = doubted | {record.id for record in records if record.writer in gone} if gone else doubted
        for number, record in self._insert(held, by_merge[Merge.KEY], out, source, taken):
            taken.readable |= record.kind == Kind.KEY and self._keys.introduce(held, number, record)
        if held.readable:
            taken.readable |= self._keys.open_copies(held, copies)
        # Someone who is out can still delete what is theirs, since erasing gains them nothing.
        deletions = self._insert(held, by_merge[Merge.ERASES], set(), source, taken)
        self.erase(held, marks_by_thread(each for _, each in deletions), taken)
        for record in by_merge[Merge.REPLACES]:
            if record.id not in out and self.replace_older(held, record, taken):
                self._insert(held, [record], out, source, taken)
        self._insert(held, by_merge[Merge.CHAINED], out, source, taken)
        chained = (*by_merge[Merge.KEY], *by_merge[Merge.CHAINED]) if out else ()
        for person in {record.writer for record in chained if record.id in out}:
            self.review(held, person, taken)
        if held.readable and out:
            taken.readable |= self._keys.open_copies(held, copies)

    def _insert(
        self, held: Held, records: list[Parsed], out: set[bytes], source: str, taken: Taken
    ) -> list[tuple[int, Parsed]]:
        """Store records and hand them to their readers. Returns those that count.

        Those whose ids are in `out` are stored hidden, until `review` has held them against the cuts.
        """
        if not records:
            return []
        erased = self.erasing.erased(held, records)
        if erased:
            records = [Parsed(each.without_body()) if each.id in erased else each for each in records]
        bodies = self._statements.open(held, records) if held.readable else [b""] * len(records)
        states = [
            State.HIDDEN
            if record.id in out or (record.hollow and record.id not in erased)
            else State.UNREAD
            if body is None and record.kind != Kind.KEY
            else State.READ
            for record, body in zip(records, bodies, strict=True)
        ]
        numbers = self._store.insert(held, list(zip(records, states, strict=True)))
        counting = [
            (n, each, body)
            for n, each, body, state in zip(numbers, records, bodies, states, strict=True)
            if state > 1
        ]
        taken.new += records
        taken.moved += [record.position for _, record, _ in counting]
        for _, record, _ in counting:
            if record.header.files and record.body:
                self.link_files(held, record)
        if source == self._here:
            self._db.write_many("INSERT INTO unsent VALUES (?, ?)", [(number, held.n) for number in numbers])
        if held.readable:
            opened = [(number, record, body) for number, record, body in counting if body is not None]
            self._statements.hand_over(held, opened, local=source == self._here)
        return [(number, record) for number, record, _ in counting]

    def link_files(self, held: Held, record: Parsed) -> None:
        # Outside circles only the owner's records may name files. A reader could otherwise fill the owner's
        # room for files, or keep a deleted one from being erased.
        if held.space.sort is not Sort.CIRCLE and record.writer != held.space.owner:
            return
        files = record.header.files
        self._files.link(held, record.header.marks[0], files)
        for file in files if self._hosts(held) else ():
            if not self._files.has(file):
                self._needs.add(held, file)

    def erase(
        self, held: Held, by_thread: Mapping[bytes, set[bytes]], taken: Taken, sparing: Container[int] = ()
    ) -> None:
        """Erase the records that carry these marks, except those of the kinds in `sparing`."""
        for person in self.erasing.erase(held, by_thread, sparing):
            self.review(held, person, taken)

    def review(self, held: Held, person: str, taken: Taken) -> None:
        """Work out afresh which of one writer's records count."""
        rows = self._store.by_writer(held, person)
        cut = None if held.space.sort is Sort.PUBLIC else self._store.roster(held).standing(person)
        within = None if cut is None else ancestors(cut, [record for _, _, record in rows])
        counting = {record.id for _, state, record in rows if state is not State.HIDDEN}
        revoked = {each.id for each in self._left_out(held, person, [row[2] for row in rows], counting)}
        held.unproven = None
        erased = self.erasing.erased(held, [record for _, _, record in rows if record.hollow])
        gained, lost = list[tuple[int, Parsed]](), list[tuple[int, Parsed]]()
        for number, state, record in rows:
            counts = merge_of(record.kind) is Merge.ERASES or (
                (within is None or record.id in within)
                and record.id not in revoked
                and (not record.hollow or record.id in erased)
            )
            if counts == (state is State.HIDDEN):
                (gained if counts else lost).append((number, record))
                taken.moved.append(record.position)
        self._store.set_state([number for number, _ in lost], State.HIDDEN)
        self._db.write_many("DELETE FROM unsent WHERE record = ?", [(number,) for number, _ in lost])
        for number, record in lost:
            if record.kind == Kind.KEY:
                self._keys.withdraw(held, number)
        for number, record in gained:
            unread = held.readable and record.kind != Kind.KEY
            self._store.set_state([number], State.UNREAD if unread else State.READ)
            if record.kind == Kind.KEY:
                self._keys.introduce(held, number, record)
            elif record.header.files and record.body:
                self.link_files(held, record)
        taken.readable |= bool(gained)
        self._statements.disown(held, [(number, record) for number, record in lost if record.id in revoked])
        if lost and held.readable:
            self._statements.withdraw(
                held, [(number, record) for number, record in lost if not record.hollow]
            )

    def _left_out(self, held: Held, person: str, records: list[Parsed], counting: set[bytes]) -> list[Parsed]:
        """Those of a person's records that the cut for a revoked device of theirs leaves out.

        With only a part of the space, we may lack the records that lead from the cut back to older ones. We
        then cannot tell, so those that are `counting` stay, and no other begins to count.
        """
        signers = self._store.signers(held, person)
        left_out = signers.left_out(records)
        unproven = signers.unproven(records) if left_out and self._holds_a_part(held) else ()
        return [
            each
            for each in left_out
            if not (each.device in unproven and is_chained(each.kind) and each.id in counting)
        ]

    def _holds_a_part(self, held: Held) -> bool:
        """Whether we sync only some threads of the space, or are out of it and get nothing new."""
        if not held.readable or self._hosts(held):
            return False
        roster = self._store.roster(held)
        if held.space.sort is Sort.CIRCLE:
            return not roster.may_read(self._me)
        return not held.followed or (bool(held.pass_) and roster.has_ended(held.pass_))
