"""Organisers' orders in a circle: which of them stand, and hiding and erasing what they take down.

Only headers decide this, so a server obeys an order just as a member does.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from overlay.delivery.context import Context
from overlay.delivery.events import Signal
from overlay.history.chains import ends, walk_back
from overlay.history.intake import Intake, Taken
from overlay.history.roster import Change, Roster
from overlay.history.statements import Statement, Statements
from overlay.history.store import WRITER, Held, State, Store
from overlay.wire.circles import MAX_ORDERS, TAKEDOWN_SECONDS
from overlay.wire.kinds import ORDERS, Kind, Sort
from overlay.wire.spaces import Parsed, Space

_BY_WRITER = f"writer = {WRITER} AND kind BETWEEN {min(ORDERS):d} AND {max(ORDERS):d}"
_COLUMNS = "record, kind, writer, ticket, thread, mark, since"


class Order(NamedTuple):
    """A row of `orders`."""

    record: int
    kind: int
    writer: str
    ticket: bytes  # by which a RESTORE names a takedown
    thread: bytes
    mark: bytes
    since: float


class Hidden(NamedTuple):
    """Records that a takedown has just hidden, each with its number."""

    space: Space
    order: Order
    records: Sequence[tuple[int, Parsed]]


class Within(NamedTuple):
    records: set[int]  # by number
    lacking: set[bytes]  # the ids at which the way back ends early, as that person has no such record here


class Arrived(NamedTuple):
    space: Space
    records: Sequence[Parsed]


def ever_organisers(space: Space, roster: Roster) -> set[str]:
    return {space.owner, *(each.person for each in roster.valid if each.kind == Kind.PROMOTE)}


class Orders:
    def __init__(self, context: Context, store: Store, intake: Intake, statements: Statements) -> None:
        self._context, self._db, self._store = context, context.db, store
        self._intake, self._statements = intake, statements
        self.judged: Signal[Space] = Signal()  # the set of orders that stand has changed
        self.hidden: Signal[Hidden] = Signal()  # a takedown hides our own records too, which a cut does not
        self.arrived: Signal[Arrived] = Signal()  # with each batch of new records in a circle that we read
        intake.finishing.append(self._judge)
        for kind in (Kind.TAKEDOWN, Kind.RESTORE):
            statements.reads(kind, lambda space, statements: None)  # their bodies say nothing
        # Not at once, since the first sync after a start may bring a RESTORE.
        context.every(3600, self._erase_due, first=60)

    def standing(self, space: Space, kind: Kind) -> list[Order]:
        return self._select("space = ? AND kind = ?", self._store.open(space).n, kind)

    def has_room(self, space: Space) -> bool:
        """Whether one more order of ours would count."""
        sql = f"SELECT count(*) FROM records WHERE {_BY_WRITER}"
        return bool(self._db.value(sql, self._store.open(space).n, self._context.me) < MAX_ORDERS)

    def covered(self, space: Space, order: Order, kind: Kind) -> list[Statement]:
        """The records of one kind that a takedown hides, and that have not been erased."""
        held = self._store.open(space)
        rows = [(n, each) for n, state, each in self._marked(held, order) if each.kind == kind and state > 1]
        bodies = self._statements.open(held, [each for _, each in rows])
        return [
            Statement(n, each.writer, body, each.header, each.id, False)
            for (n, each), body in zip(rows, bodies, strict=True)
            if body
        ]

    def read_again(self, space: Space, kind: Kind, writer: str | None = None) -> None:
        """Hand over once more the records of one kind, some of which a ruling had kept out."""
        held = self._store.open(space)
        whose, values = (f"writer = {WRITER}", [held.n, writer]) if writer else ("space = ?", [held.n])
        self._db.write(
            f"UPDATE records SET state = 2 WHERE {whose} AND kind = ? AND state = 3", *values, kind
        )
        self._statements.read_again(held)

    def last_records(self, space: Space, person: str) -> list[bytes]:
        """The ids that a cut must name, in order to take in all that counts of a person's now."""
        rows = self._store.by_writer(self._store.open(space), person)
        return ends([record for _, state, record in rows if state is not State.HIDDEN])

    def within(self, space: Space, person: str, cut: Iterable[bytes]) -> Within:
        """Those of a person's records that a cut names, or that such a record leads back to."""
        rows = self._store.by_writer(self._store.open(space), person)
        found, lacking = walk_back(cut, [each for _, _, each in rows])
        return Within({n for n, _, each in rows if each.id in found}, lacking)

    def _select(self, condition: str, *values: object) -> list[Order]:
        sql = f"SELECT {_COLUMNS} FROM orders WHERE {condition} ORDER BY record"
        return list(map(Order._make, self._db.rows(sql, *values)))

    def _judge(self, held: Held, taken: Taken) -> None:
        """After each batch, work out which orders stand, and hide or show what they name."""
        if held.space.sort is not Sort.CIRCLE or not (taken.new or taken.regrouped):
            return
        if held.readable:
            self.arrived(Arrived(held.space, taken.new))
        roster = self._store.roster(held)
        organisers = ever_organisers(held.space, roster)
        # A former organiser's order stands if their cut leads back to it, and any record of theirs may be the
        # missing link.
        if not taken.regrouped and not any(
            each.writer in organisers and (each.kind in ORDERS or each.writer not in roster.organisers)
            for each in taken.new
        ):
            return
        before = {each.record: each for each in self._select("space = ?", held.n)}
        valid = [order for person in organisers for order in self._valid(held, roster, person)]
        undone = {each.ticket for each in valid if each.kind == Kind.RESTORE}
        after = {each.record: each for each in valid if each.kind == Kind.RULING or each.ticket not in undone}
        fallen = [before[n] for n in before.keys() - after.keys()]
        risen = [after[n] for n in sorted(after.keys() - before.keys())]
        self._db.write_many("DELETE FROM orders WHERE record = ?", [(each.record,) for each in fallen])
        sql = f"INSERT INTO orders (space, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        self._db.write_many(sql, [(held.n, *each) for each in risen])
        # A record with no body counts only while something explains that.
        hollow: set[str] = set()
        for order in (*fallen, *risen):
            if order.kind == Kind.TAKEDOWN:
                rows = self._marked(held, order)
                hollow.update(each.writer for _, _, each in rows if each.hollow)
                if held.readable:
                    (self._hide if order.record in after else self._show)(held, order, rows, taken)
        for person in hollow:
            self._intake.review(held, person, taken)
        if held.readable and (fallen or risen):
            self.judged(held.space)

    def _valid(self, held: Held, roster: Roster, person: str) -> list[Order]:
        condition = f"{_BY_WRITER} AND state != 1 ORDER BY position LIMIT ?"
        rows = self._store.select(condition, held.n, person, MAX_ORDERS)
        if rows and person not in roster.organisers:
            endings = _ends_of_terms(held.space, roster, person)
            if not any(each.draft for each in endings):
                within = self.within(held.space, person, (last for each in endings for last in each.body.cut))
                rows = [row for row in rows if row[0] in within.records]
        now = self._context.clock()
        return [
            Order(n, each.kind, person, each.header.topic, thread, mark, now)
            for n, _, each in rows
            for thread, mark in [each.marks if len(each.marks) == 2 else (b"", b"")]
        ]

    def _marked(self, held: Held, order: Order) -> list[tuple[int, State, Parsed]]:
        rows = self._store.marked(held, order.thread, {order.mark})
        return [(n, state, each) for n, state, each in rows if each.kind not in ORDERS]

    def _hide(self, held: Held, order: Order, rows: list[tuple[int, State, Parsed]], taken: Taken) -> None:
        if records := [(n, each) for n, state, each in rows if state is not State.HIDDEN and each.body]:
            self.hidden(Hidden(held.space, order, records))
            self._statements.withdraw(held, records)

    def _show(self, held: Held, order: Order, rows: list[tuple[int, State, Parsed]], taken: Taken) -> None:
        self._store.set_state([n for n, state, _ in rows if state is State.READ], State.UNREAD)
        taken.readable = True
        for number, state, draft in rows:
            if state is State.DRAFT:
                self._statements.hand_over_draft(held, number, draft)

    def _erase_due(self) -> None:
        due = f"kind = {Kind.TAKEDOWN:d} AND NOT erased AND since < ?"
        latest = self._context.clock() - TAKEDOWN_SECONDS
        for held in self._store.where(f"NOT stale AND n IN (SELECT space FROM orders WHERE {due})", latest):
            with self._db.transaction():
                sql = f"UPDATE orders SET erased = 1 WHERE {due} AND space = ? RETURNING thread, mark"
                by_thread: dict[bytes, set[bytes]] = {}
                for thread, mark in self._db.rows(sql, latest, held.n):
                    by_thread.setdefault(thread, set()).add(mark)
                self._intake.erase(held, by_thread, taken := Taken(), sparing=ORDERS)
                self._intake.finish(held, taken, self._context.me)


def _ends_of_terms(space: Space, roster: Roster, person: str) -> list[Change]:
    """The first record to end each of a former organiser's terms.

    A later one, such as a removal after a demotion, has a cut that takes in orders given out of office.
    """
    graph = roster.graph
    assert graph
    about = [each for each in roster.valid if each.person == person or each.kind == Kind.CLOSE]
    endings = [each for each in about if each.kind in (Kind.REMOVE, Kind.DEMOTE, Kind.CLOSE)]
    found = graph.earliest(endings) if person == space.owner else []
    for grant in (each for each in about if each.kind == Kind.PROMOTE):
        found += graph.earliest([each for each in endings if not graph.before(each, grant)])
    return found
