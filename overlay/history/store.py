"""The spaces that this peer holds, and the rows of their records."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from overlay.history.roster import Change, Roster, read_change, resolve
from overlay.history.signers import News, Signers, read_news, signers_of
from overlay.store.database import Database
from overlay.wire.kinds import Kind, Merge, Sort, merge_of
from overlay.wire.spaces import FIRST_POSITION, Parsed, Space, mark, short_hash, space_of

EMPTY = short_hash(b"")  # the root of a space with no records
ROW_BYTES = 128  # charged for each record, so that a quota also bounds their number
LEAF_BITS = 32 + 8  # a position is a step and 32 bits of an id, and one saved digest spans 256 steps
_SIGNERS = 1024  # the most people in one space whose `Signers` are cached
WRITER = "(SELECT n FROM writers WHERE space = ? AND person = ?)"  # SQL for a writer's number


class State(IntEnum):
    DRAFT = 0  # ours, and waiting for a sync before it is sealed
    HIDDEN = 1  # outside a cut, or short of its body with no deletion to explain that
    UNREAD = 2  # it counts, but we lack its key or do not know its kind
    READ = 3


@dataclass(eq=False)
class Held:
    """One space as this peer holds it: a row of `spaces` (see history.sql), and what is cached of it."""

    n: int
    space: Space
    root: bytes
    count: int
    followed: bool
    readable: bool
    stale: bool
    account: str
    last: bytes
    pass_: bytes
    hints: list[str]
    writers: dict[str, int] = field(default_factory=dict)
    changes: dict[int, Change] | None = None  # by record number
    roster: Roster | None = None
    signers: dict[str, Signers] = field(default_factory=dict)  # of those who have written lately
    unproven: bool | None = None  # what `Store.has_unproven` last found
    leaves: dict[int, bytes] | None = None  # their digests, once a change has needed them


def thread_of(record: Parsed) -> int | None:
    """Its `thread` column, by which a deletion or a later version looks this record up."""
    if record.marks:
        return thread_number(record.marks[0])
    if merge_of(record.kind) is Merge.REPLACES:
        return thread_number(mark(record.writer, record.header.space + record.header.topic))
    return None


def thread_number(thread: bytes) -> int:
    return int.from_bytes(thread[:8], signed=True)


class Store:
    """Each `Held` is changed along with the open transaction, and is read again after a rollback."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self._held: dict[bytes, Held] = {}
        db.on_rollback(self._reload)

    def find(self, space: bytes) -> Held | None:
        if space not in self._held:
            if (row := self.db.row("SELECT * FROM spaces WHERE id = ?", space)) is None:
                return None
            self._held[space] = _held(row)
        return self._held[space]

    def among(self, spaces: Collection[bytes]) -> set[bytes]:
        """Those of these space ids that we hold."""
        sql = f"SELECT id FROM spaces WHERE id IN ({', '.join('?' * len(spaces))})"
        return set(self.db.column(sql, *spaces)) if spaces else set()

    def open(self, space: Space) -> Held:
        if (held := self.find(space.id)) is None:
            self.db.write(
                "INSERT INTO spaces (id, sort, owner, nonce, root) VALUES (?, ?, ?, ?, ?)",
                space.id, space.sort, space.owner, space.nonce, EMPTY,
            )  # fmt: skip
            return self.open(space)
        return held

    def where(self, condition: str, *values: object) -> list[Held]:
        spaces = self.db.column(f"SELECT id FROM spaces WHERE {condition} ORDER BY sort, n", *values)
        return [held for space in spaces if (held := self.find(space))]

    def update(self, held: Held, **columns: Any) -> None:
        for name, value in columns.items():
            if getattr(held, name) != value:
                saved = json.dumps(value) if name == "hints" else value
                self.db.write(f"UPDATE spaces SET {name.rstrip('_')} = ? WHERE n = ?", saved, held.n)
                setattr(held, name, value)

    def drop(self, held: Held) -> None:
        """Forget a space that we only held for others."""
        for table in ("records", "writers", "leaves", "threads", "unsent", "orders", "aside"):
            self.db.write(f"DELETE FROM {table} WHERE space = ?", held.n)
        self.db.write("DELETE FROM spaces WHERE n = ?", held.n)
        del self._held[held.space.id]

    def writer(self, held: Held, person: str) -> int:
        """The person's number in `writers`, which gains a row if need be."""
        if person not in held.writers:
            self.db.write("INSERT OR IGNORE INTO writers (space, person) VALUES (?, ?)", held.n, person)
            sql = "SELECT n FROM writers WHERE space = ? AND person = ?"
            held.writers[person] = self.db.value(sql, held.n, person)
        return held.writers[person]

    def used(self, held: Held) -> dict[str, int]:
        """The bytes that each writer's records take."""
        return dict(self.db.rows("SELECT person, bytes FROM writers WHERE space = ?", held.n))

    def charge(self, held: Held, person: str, size: int) -> None:
        self.db.write("UPDATE writers SET bytes = bytes + ? WHERE n = ?", size, self.writer(held, person))

    def last_number(self) -> int:
        return int(self.db.value("SELECT seq FROM sqlite_sequence WHERE name = 'records'") or 0)

    def insert(self, held: Held, records: Sequence[tuple[Parsed, State]]) -> range:
        """Store records, and charge their writers' quotas. Returns the records' numbers."""
        first = self.last_number() + 1
        sizes: dict[str, int] = {}
        for record, _ in records:
            sizes[record.writer] = sizes.get(record.writer, 0) + len(record.data) + ROW_BYTES
        for person, size in sizes.items():
            self.charge(held, person, size)
        space, writers = held.n, held.writers
        # Python's sqlite3 binds a bytearray in a third of the time that it takes for bytes.
        rows = [
            (
                n,
                space,
                writers[each.writer],
                each.kind,
                each.position,
                bytearray(each.id),
                thread_of(each),
                +state,
                bytearray(each.data),
            )
            for n, (each, state) in enumerate(records, first)
        ]
        self.db.write_many("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        return range(first, first + len(rows))

    def rewrite(self, held: Held, number: int, old: Parsed, new: Parsed, state: State) -> None:
        sql = "UPDATE records SET position = ?, id = ?, state = ?, data = ? WHERE n = ?"
        self.db.write(sql, new.position, new.id, state, new.data, number)
        self.charge(held, old.writer, len(new.data) - len(old.data))

    def delete(self, held: Held, number: int, record: Parsed) -> None:
        self.db.write("DELETE FROM records WHERE n = ?", number)
        self.db.write("DELETE FROM unsent WHERE record = ?", number)
        self.charge(held, record.writer, -len(record.data) - ROW_BYTES)

    def set_state(self, numbers: Iterable[int], state: State) -> None:
        self.db.write_many("UPDATE records SET state = ? WHERE n = ?", [(+state, n) for n in numbers])

    def select(self, condition: str, *values: object) -> list[tuple[int, State, Parsed]]:
        rows = self.db.rows(f"SELECT n, state, data FROM records WHERE {condition}", *values)
        return [(number, State(state), Parsed(data)) for number, state, data in rows]

    def in_state(
        self, held: Held, state: State, after: int = 0, limit: int = -1
    ) -> list[tuple[int, State, Parsed]]:
        # SQLite uses the partial index `records_waiting` only if the query repeats its `state < 3`.
        condition = "space = ? AND state = ? AND state < 3 AND n > ? ORDER BY n LIMIT ?"
        return self.select(condition, held.n, state, after, limit)

    def in_thread(self, held: Held, thread: int, kind: int | None = None) -> list[tuple[int, State, Parsed]]:
        if kind is None:
            return self.select("thread = ? AND +space = ?", thread, held.n)
        return self.select("thread = ? AND kind = ? AND +space = ?", thread, kind, held.n)

    def marked(self, held: Held, thread: bytes, marks: set[bytes]) -> list[tuple[int, State, Parsed]]:
        """The posts, replies and other chained records in a thread that carry any of these marks."""
        # A mark's bytes appear as they are in the record, so SQLite can skip most of a long thread unparsed.
        holding = "AND instr(data, ?)" if len(marks) == 1 else "AND ? IS NOT NULL"
        condition = f"thread = ? AND kind >= ? AND +space = ? {holding}"
        rows = self.select(condition, thread_number(thread), Kind.POST, held.n, min(marks))
        return [row for row in rows if row[2].marks[0] == thread and not marks.isdisjoint(row[2].marks)]

    def by_writer(self, held: Held, person: str) -> list[tuple[int, State, Parsed]]:
        """A person's signed records, hidden ones too, apart from roster and DEVICES records."""
        return self.select(f"writer = {WRITER} AND kind >= ? AND state > 0", held.n, person, Kind.KEY)

    def counting_by(self, held: Held, person: str) -> list[Parsed]:
        return [record for _, _, record in self.select(f"writer = {WRITER} AND state > 1", held.n, person)]

    def ids_by(self, held: Held, person: str) -> set[bytes]:
        return set(self.db.column(f"SELECT id FROM records WHERE writer = {WRITER}", held.n, person))

    def counts(self, held: Held, kind: int) -> Counter[str]:
        """How many records of one kind each writer has."""
        sql = """SELECT person, count(*) FROM writers JOIN records ON writer = writers.n
                 WHERE writers.space = ? AND kind = ? GROUP BY person"""
        return Counter(dict(self.db.rows(sql, held.n, kind)))

    def changes(self, held: Held) -> dict[int, Change]:
        """The roster records that we hold, valid or not, and our drafts."""
        if held.changes is None:
            held.changes = {
                number: read_change(record, draft=True) if state is State.DRAFT else self.change(held, record)
                for number, state, record in self.select(
                    "space = ? AND position < ? AND kind < ? AND kind != ?",
                    held.n,
                    FIRST_POSITION,
                    Kind.KEY,
                    Kind.DEVICES,
                )
            }
        return held.changes

    def change(self, held: Held, record: Parsed) -> Change:
        return read_change(record, void=not self.signers(held, record.writer).accepts(record))

    def news(self, held: Held, person: str) -> list[News]:
        return [read_news(record) for record in self.news_of(held, [person])]

    def signers(self, held: Held, person: str) -> Signers:
        if person not in held.signers:
            if len(held.signers) >= _SIGNERS:
                del held.signers[next(iter(held.signers))]
            held.signers[person] = signers_of(person, self.news(held, person))
        return held.signers[person]

    def news_of(self, held: Held, people: Iterable[str]) -> list[Parsed]:
        """Their DEVICES records, which show that their other records are theirs."""
        condition = f"writer = {WRITER} AND kind = {Kind.DEVICES:d}"  # spelt out, for the index
        return [row[2] for person in set(people) for row in self.select(condition, held.n, person)]

    def farewell(self, held: Held, changes: set[bytes]) -> set[bytes]:
        """The ids of all that someone who is out is shown, given the roster records that put them out.

        With those go the DEVICES records of their writers, which prove who signed, and the cuts of the people
        whom they name. Without the cuts, a former member would keep a thief's posts for good.
        """
        shown = [each for each in self.changes(held).values() if each.id in changes]
        named = {each.person for each in shown if each.person}
        people = {each.writer for each in shown} | {e for e in named if self.signers(held, e).devices.endings}
        return changes | {record.id for record in self.news_of(held, people)}

    def has_unproven(self, held: Held) -> bool:
        """Whether we hold records of a revoked device, but not all that links them to its cut."""
        if held.unproven is None:
            sql = f"""SELECT DISTINCT person FROM writers CROSS JOIN records ON writer = writers.n
                      WHERE writers.space = ? AND kind = {Kind.DEVICES:d}"""
            held.unproven = any(
                signers.unproven([record for _, _, record in self.by_writer(held, person)])
                for person in self.db.column(sql, held.n)
                if (signers := self.signers(held, person)).former
            )
        return held.unproven

    def thread_news(self, held: Held, thread: bytes) -> list[Parsed]:
        """The DEVICES records of all who wrote in a thread."""
        writers = "SELECT writer FROM records WHERE thread = ? AND +space = ?"
        condition = f"writer IN ({writers}) AND kind = {Kind.DEVICES:d}"
        return [record for _, _, record in self.select(condition, thread_number(thread), held.n)]

    def roster(self, held: Held) -> Roster:
        if held.roster is None:
            held.roster = resolve(held.space, _with_drafts(held.space, list(self.changes(held).values())))
        return held.roster

    def _reload(self) -> None:
        """After a rollback. Tasks keep a `Held` across an await, so it is updated and not replaced."""
        for space, held in list(self._held.items()):
            if row := self.db.row("SELECT * FROM spaces WHERE id = ?", space):
                vars(held).update(vars(_held(row)))
            else:
                del self._held[space]


def _with_drafts(space: Space, changes: list[Change]) -> list[Change]:
    """Our drafts act at home at once, as if each were written after all that we hold."""
    placed = [change for change in changes if not change.draft]
    if len(placed) == len(changes):
        return placed
    roster = resolve(space, placed)
    heads = roster.heads
    for draft in (change for change in changes if change.draft):
        body, step = roster.following(heads, draft)
        heads = [Change(draft.id, step, draft.kind, draft.writer, draft.person, body, draft=True)]
        placed += heads
    return placed


def _held(row: Any) -> Held:
    n, _, sort, owner, nonce, root, count, followed, readable, stale, account, last, pass_, hints = row
    flags = bool(followed), bool(readable), bool(stale)
    return Held(
        n, space_of(Sort(sort), owner, nonce), root, count, *flags, account, last, pass_, json.loads(hints)
    )
