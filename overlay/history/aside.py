"""What a revoked device wrote, and a cut left out.

The device that made the cut may never have seen these records, as when its server was behind. No holder can
tell them from a thief's, so each sets them aside for their person to judge.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from overlay.delivery.context import Context
from overlay.delivery.events import Signal
from overlay.delivery.rosters import Rosters
from overlay.history import admission
from overlay.history.erasing import erased_mark
from overlay.history.intake import Intake, Taken
from overlay.history.signers import read_news
from overlay.history.store import ROW_BYTES, WRITER, Held, Store, thread_of
from overlay.wire import limits
from overlay.wire.errors import Violation
from overlay.wire.kinds import Kind, Merge, merge_of
from overlay.wire.spaces import Parsed

# Of the kinds that replace an earlier record, only these are set aside. Any device writes the rest afresh.
_CHOICES = Kind.SETTING, Kind.SHARE
_PAGE_RECORDS = 4096
_NEWS = 2 * limits.MAX_DEVICES  # one person's DEVICES records in a space, at most: each is slow to check
_SPARE = 0.75  # of a person's quota. What others hand in must leave them room to write


class Aside:
    def __init__(self, context: Context, store: Store, intake: Intake, rosters: Rosters) -> None:
        self._clock, self._db, self._store, self._intake = context.clock, context.db, store, intake
        self._me, self._rosters = context.me, rosters
        self.added: Signal[str] = Signal()  # with the person, after the commit
        intake.uncut.listen(lambda uncut: self._add(*uncut))
        # These are set aside without waiting for a cut, since a person who knows of no record of theirs in a
        # space writes none there.
        intake.early.listen(lambda early: self.take(early[0], (each.data for each in early[1])))
        intake.finishing.append(self._follow)

    def take(self, held: Held, given: Iterable[bytes]) -> bool:
        """Keep what another holder had set aside. False if we know of no revocation that explains some."""
        by_person: defaultdict[str, list[Parsed]] = defaultdict(list)
        for record in admission.authentic(admission.well_formed(held, given)):
            by_person[record.writer].append(record)
        explained = True
        with self._db.transaction():
            for person, theirs in by_person.items():
                out = self._once_linked(held, person, theirs)
                counting = self.counting(held, (each.position for each in theirs))
                new = [each for each in theirs if each.device in out and each.id not in counting]
                self._add(held, admission.within_quotas(self._store, held, new, _SPARE))
                explained &= bool(out)
        return explained

    def of(self, held: Held, person: str) -> list[Parsed]:
        return sorted(self._select(held, "person = ?", person), key=lambda record: record.position)

    def holds(self, record: bytes) -> bool:
        return bool(self._db.value("SELECT 1 FROM aside WHERE person = ? AND id = ?", self._me, record))

    def is_full(self, held: Held, person: str) -> bool:
        """Whether some of the person's records may have been turned away for lack of room."""
        return self._room(held, person) < limits.MAX_RECORD + ROW_BYTES

    def spaces(self, person: str) -> list[Held]:
        return self._store.where("n IN (SELECT space FROM aside WHERE person = ?)", person)

    def page(self, person: str, after: int) -> tuple[list[bytes], int]:
        """Some of a person's, in the order in which they came, and the number of the last."""
        return self._page("person = ? AND n > ?", person, after)

    def unpassed(self) -> list[tuple[Held, str]]:
        """The spaces and people for which we hold something that may be nowhere else."""
        pairs = self._db.rows("SELECT DISTINCT space, person FROM aside WHERE NOT passed")
        return [(held, person) for space, person in pairs for held in self._store.where("n = ?", space)]

    def unpassed_page(self, held: Held, person: str) -> tuple[list[bytes], int]:
        return self._page("space = ? AND person = ? AND NOT passed", held.n, person)

    def mark_passed(self, held: Held, person: str, last: int) -> None:
        sql = "UPDATE aside SET passed = 1 WHERE space = ? AND person = ? AND n <= ?"
        self._db.write(sql, held.n, person, last)

    def tidy(self) -> None:
        """Forget what has waited too long for someone else, and erase what a takedown has erased since."""
        oldest = int((self._clock() - limits.ASIDE_SECONDS) * 1000)
        for held in self._store.where("n IN (SELECT space FROM aside)"):
            with self._db.transaction(durable=False):
                self._remove(held, self._select(held, "n < ? AND person != ?", oldest, self._me))
                self._erase(held, self._select(held, "thread IS NOT NULL"))

    def _select(self, held: Held, condition: str, *values: object) -> list[Parsed]:
        sql = f"SELECT data FROM aside WHERE space = ? AND {condition}"
        return list(map(Parsed, self._db.column(sql, held.n, *values)))

    def _page(self, condition: str, *values: object) -> tuple[list[bytes], int]:
        rows = self._db.rows(
            f"""SELECT n, data FROM aside WHERE n IN (
                    SELECT n FROM (
                        SELECT n, sum(size) OVER (ORDER BY n) AS bytes FROM (
                            SELECT n, length(data) + 4 AS size FROM aside WHERE {condition} ORDER BY n LIMIT ?
                        )
                    ) WHERE bytes <= ?
                ) ORDER BY n""",
            *values, _PAGE_RECORDS, limits.MAX_PAGE,
        )  # fmt: skip
        return [data for _, data in rows], rows[-1][0] if rows else 0

    def counting(self, held: Held, positions: Iterable[int]) -> set[bytes]:
        """The ids of the records that count at these positions."""
        sql = """SELECT records.id FROM json_each(?) CROSS JOIN records
                 WHERE space = ? AND position = value AND state > 1"""
        return set(self._db.column(sql, json.dumps(list(positions)), held.n))

    def counting_by(self, held: Held, person: str) -> set[bytes]:
        sql = f"SELECT id FROM records WHERE writer = {WRITER} AND state > 1"
        return set(self._db.column(sql, held.n, person))

    def _once_linked(self, held: Held, person: str, given: Sequence[Parsed]) -> set[str]:
        """The devices that were once the person's, and are now out.

        Anyone can name a person in a record, so a device counts only if a roster of theirs has had it in.
        """
        now = max(self._store.signers(held, person).devices, self._rosters.of(person), key=lambda e: e.rank)
        if not now.endings:
            return set()
        linked, aside = {person}, self._select(held, "person = ? AND kind = ?", person, Kind.DEVICES)
        for record in (*self._store.news_of(held, [person]), *aside, *given):
            with suppress(Violation):
                then = read_news(record).devices if record.kind == Kind.DEVICES else now
                if then.words in ("", now.words):
                    linked.update(then.active)
        return linked.difference(now.active)

    def _room(self, held: Held, person: str) -> int:
        sql = "SELECT total(length(data) + ?) FROM aside WHERE space = ? AND person = ?"
        used = int(self._db.value(sql, ROW_BYTES, held.n, person))
        return admission.quota(held, person) // limits.ASIDE_SHARE - used

    def _add(self, held: Held, records: Sequence[Parsed]) -> None:
        number = max(int(self._clock() * 1000), self._db.value("SELECT max(n) + 1 FROM aside") or 0)
        self._make_way(held, records)
        room = {person: self._room(held, person) for person in {record.writer for record in records}}
        sql = "SELECT person FROM aside WHERE space = ? AND kind = ?"
        news, added = Counter(self._db.column(sql, held.n, Kind.DEVICES)), []
        # In the order of a sync, so that DEVICES records come ahead of those whose devices they explain.
        for record in sorted(records, key=lambda record: record.position):
            if merge_of(record.kind) is Merge.REPLACES and record.kind not in _CHOICES:
                continue
            person, size, is_news = record.writer, len(record.data) + ROW_BYTES, record.kind == Kind.DEVICES
            if size > room[person] or (is_news and news[person] >= _NEWS):
                continue
            sql = "INSERT OR IGNORE INTO aside VALUES (?, ?, ?, ?, ?, ?, 0, ?)"
            if self._db.write(
                sql, number, held.n, person, record.id, record.kind, thread_of(record), record.data
            ):
                self._store.charge(held, person, size)
                number, room[person] = number + 1, room[person] - size
                news[person] += is_news
                added.append(record)
        self._erase(held, added)
        for person in {record.writer for record in added}:
            self._db.after_commit(partial(self.added, person))

    def _make_way(self, held: Held, records: Sequence[Parsed]) -> None:
        """Any holder can strip a record of its body, so such a copy gives way to a whole one."""
        whole = [record for record in records if record.body and record.kind >= Kind.POST]
        erased = self._intake.erasing.erased(held, whole) if whole else set()
        for record in (each for each in whole if each.id not in erased):
            self._remove(held, [each for each in self._select(held, "id = ?", record.id) if each.hollow])

    def _follow(self, held: Held, taken: Taken) -> None:
        """A record stops being aside when it counts again, and a deletion erases it here too."""
        if not taken.moved or not self._db.value("SELECT 1 FROM aside WHERE space = ?", held.n):
            return
        for deletion in (each for each in taken.new if each.kind == Kind.DELETE):
            erased = thread_of(deletion), erased_mark(deletion)
            self._erase(held, self._select(held, "thread = ? AND instr(data, ?)", *erased))
        for counting in self.counting(held, taken.moved):
            self._remove(held, self._select(held, "id = ?", counting))
        for person in {each.writer for each in taken.new if each.kind == Kind.DEVICES}:
            changes = self._select(held, "person = ? AND kind < ?", person, Kind.KEY)
            self._remove(held, filter(self._store.signers(held, person).accepts, changes))

    def _erase(self, held: Held, records: Sequence[Parsed]) -> None:
        whole = [record for record in records if record.body]
        erased = self._intake.erasing.erased(held, whole) if whole else set()
        for record in (each for each in whole if each.id in erased):
            header = record.without_body()
            self._db.write("UPDATE aside SET data = ? WHERE space = ? AND id = ?", header, held.n, record.id)
            self._store.charge(held, record.writer, len(header) - len(record.data))
        if erased:
            self._db.after_commit(self._db.scrub)

    def _remove(self, held: Held, records: Iterable[Parsed]) -> None:
        for record in records:
            self._db.write("DELETE FROM aside WHERE space = ? AND id = ?", held.n, record.id)
            self._store.charge(held, record.writer, -len(record.data) - ROW_BYTES)
