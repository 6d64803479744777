"""Which of the records that a peer is handed are worth keeping at all."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from overlay.history.roster import Change, Graph, Roster
from overlay.history.store import ROW_BYTES, Held, State, Store, change_of
from overlay.wire import limits
from overlay.wire.errors import Violation
from overlay.wire.kinds import Kind, Merge, Sort, may_write, merge_of
from overlay.wire.spaces import Parsed, read_record

_SMALLEST = 120  # bytes; a signature, a space and a device take more. Junk is thus passed over unparsed


def well_formed(held: Held, given: Iterable[bytes]) -> list[Parsed]:
    """A bad record is passed over and not refused, since an honest holder may have handed it on."""
    space, records = held.space, {}
    allowed: dict[tuple[int, str], bool] = {}
    for data in given:
        if len(data) < _SMALLEST:
            continue
        try:
            record = read_record(data, space.id)
        except Violation:
            continue
        if (who := (record.kind, record.writer)) not in allowed:
            allowed[who] = may_write(record.kind, space.sort, record.writer == space.owner)
        if allowed[who]:
            records[record.id] = record
    return list(records.values())


def unheld(store: Store, held: Held, records: Sequence[Parsed]) -> list[Parsed]:
    """Those that we lack. One that was handed to us without its body makes way for a whole copy."""
    rows = store.db.rows(
        """SELECT records.id, n, state FROM json_each(?) CROSS JOIN records
           WHERE space = ? AND position = value AND state > 0""",
        json.dumps([record.position for record in records]), held.n,
    )  # fmt: skip
    have = {record: (number, state) for record, number, state in rows}
    for record in records if have else ():
        number, state = have.get(record.id, (0, None))
        if state == State.HIDDEN and record.body and (kept := store.select("n = ?", number)[0][2]).hollow:
            store.delete(held, number, kept)
            del have[record.id]
    return [record for record in records if record.id not in have]


def authentic(records: Sequence[Parsed]) -> list[Parsed]:
    """A chained record names its predecessor's id, so one signature vouches for a whole run of them."""
    vouched: dict[bytes, str] = {}
    good = []
    for record in reversed(records):
        chained = record.kind >= Kind.POST
        if (chained and vouched.get(record.id) == record.writer) or record.is_signed():
            good.append(record)
            if chained:
                vouched[record.header.previous] = record.writer
    return good[::-1]


def quota(held: Held, person: str) -> int:
    space = held.space
    if space.sort is Sort.OWN:
        return limits.GUEST_QUOTA
    if space.sort is Sort.CIRCLE or person == space.owner:
        return limits.WRITER_QUOTA
    return limits.GUEST_QUOTA if space.sort is Sort.FRIENDS else limits.STRANGER_QUOTA


def within_quotas(store: Store, held: Held, records: Sequence[Parsed], spare: float = 1.0) -> list[Parsed]:
    """A writer stops short of the quota by `spare`, so that no holder refuses what they were told
    was saved.
    """
    used, owner = Counter(store.used(held)), held.space.owner
    open_to_all = held.space.sort is Sort.PUBLIC
    strangers = used.total() - used[owner]
    fitting, limit = [], {person: quota(held, person) * spare for person in {each.writer for each in records}}
    for record in records:
        size, person = len(record.data) + ROW_BYTES, record.writer
        # Deleting is how one gets back under a quota, and a full organiser must still be able to remove.
        grace = 1.25 if record.kind < Kind.SETTING else 1
        crowded = (
            open_to_all and person != owner and strangers + size > limits.ALL_STRANGERS_QUOTA * spare * grace
        )
        if used[person] + size <= limit[person] * grace and not crowded:
            used[person] += size
            strangers += size * (person != owner)
            fitting.append(record)
    return fitting


def roster_records(store: Store, held: Held, records: Sequence[Parsed]) -> list[tuple[Parsed, Change]]:
    """Those that are signed, whose ancestors we hold, and whose writers some record has added."""
    read = []
    for record in sorted(records, key=lambda record: record.position):
        with suppress(Violation):
            if merge_of(record.kind) is Merge.ROSTER and record.is_signed():
                read.append((record, change_of(record)))
    if held.space.sort is not Sort.CIRCLE or not read:
        return read
    roster = store.roster(held)
    before = [change for change in store.changes(held).values() if not change.draft]
    graph = Graph([*before, *(change for _, change in read)])
    linked = [change for _, change in read if change.id in graph.changes]
    vouched = graph.with_ancestors(change for change in linked if change.writer in roster.organisers)
    departures = [change for change in before if _is_departure(change) and change.id in roster.counted]
    promoted = {held.space.owner, *(change.person for change in before if change.kind == Kind.PROMOTE)}
    known, kept, room = set(roster.known), {change.id for change in before}, RosterRoom(roster, before)
    for change in linked:
        person = change.writer
        # No rule on the set of records can tell a resignation from a second one made up later, to regain a
        # past term or to undo it. So the first that we saw stands, unless an organiser builds on another.
        rival = _is_departure(change) and any(
            other.writer == person and not graph.before(other, change) for other in departures
        )
        allowed = (person in promoted or _is_departure(change)) and not rival
        fits = person in known and kept.issuperset(change.body.parents)
        if fits and (allowed or change.id in vouched) and room.take(change):
            kept.add(change.id)
            if person in promoted and change.kind in (Kind.ADD, Kind.PROMOTE):
                known.add(change.person)
                promoted |= {change.person} if change.kind == Kind.PROMOTE else set()
    return [(record, change) for record, change in read if change.id in kept]


class RosterRoom:
    """The limits that keep a circle's roster quick to resolve. They never keep anyone from being removed."""

    def __init__(self, roster: Roster, changes: Sequence[Change]) -> None:
        self._roster, self._total = roster, len(changes)
        self._counts = Counter(map(_subject, changes))
        self._spared: set[tuple[str, str]] = set()

    def take(self, change: Change) -> bool:
        subject, roster = _subject(change), self._roster
        if self._total >= limits.MAX_CHANGES or (
            change.person and self._counts[subject] >= limits.PERSON_CHANGES
        ):
            entitled = change.writer in roster.organisers or _is_departure(change)
            ending = change.kind == Kind.CLOSE or (
                change.kind == Kind.REMOVE and change.person in roster.members
            )
            senior = change.person in list(roster.organisers)[: _rank(roster, change.writer)]
            if not (entitled and ending) or senior or (change.writer, change.person) in self._spared:
                return False
            self._spared.add((change.writer, change.person))
        self._total += 1
        self._counts[subject] += 1
        return True


def _rank(roster: Roster, person: str) -> int:
    return list(roster.organisers).index(person) if person in roster.organisers else 0


def _subject(change: Change) -> tuple[str, bool, bool]:
    return change.person, change.kind in (Kind.ADD, Kind.PROMOTE), _is_departure(change)


def _is_departure(change: Change) -> bool:
    return change.kind in (Kind.REMOVE, Kind.DEMOTE) and change.person == change.writer
