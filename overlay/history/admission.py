"""Which of the records that a peer is handed are worth keeping at all."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from overlay.history.erasing import erased_mark
from overlay.history.roster import Change, Graph, Roster, resolve
from overlay.history.store import ROW_BYTES, Held, State, Store
from overlay.wire import limits
from overlay.wire.errors import Violation
from overlay.wire.kinds import Kind, Merge, Sort, may_write, merge_of
from overlay.wire.spaces import Parsed, read_record

# Bad signatures after which a device is ignored for the rest of a batch, and devices after which all are.
_FORGED_BY_ONE, _FORGERS = 4, 32
_DELETION_BYTES = 512  # an honest one takes 170
_VOID_ABOUT_ONE = 16  # void roster records about one person, so that room is left for valid ones

_SMALLEST = 120  # bytes; a signature, a space and a device take more. Junk is thus passed over unparsed


def well_formed(held: Held, given: Iterable[bytes]) -> list[Parsed]:
    """Those that parse, and whose kind their writer may use in this space.

    A bad record is skipped, and does not fail the exchange, since an honest holder may have handed it on.
    """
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


def in_threads(store: Store, held: Held, given: Iterable[bytes], threads: set[bytes]) -> list[bytes]:
    """Those in some threads of a public space, with the DEVICES records of all who have written in ours."""
    records = well_formed(held, given)
    inside = [each for each in records if threads.intersection(each.marks[:1])]
    writers = {held.space.owner, *store.used(held), *(each.writer for each in inside)}
    news = [each for each in records if each.kind == Kind.DEVICES and each.writer in writers]
    return [each.data for each in (*news, *inside)]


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
    """Those whose signatures hold.

    A chained record names its predecessor's id, so checking the last of a run vouches for the others.
    """
    vouched: dict[bytes, str] = {}
    good, forged = [], Counter[str]()
    for record in reversed(records):
        chained = record.kind >= Kind.POST
        if not (chained and vouched.get(record.id) == record.device):
            # Checking is the costly part, so a batch of forgeries is soon given up.
            if forged[record.device] >= _FORGED_BY_ONE or len(forged) >= _FORGERS:
                continue
            if not record.is_signed():
                forged[record.device] += 1
                continue
        good.append(record)
        if chained:
            vouched[record.header.previous] = record.device
    return good[::-1]


def quota(held: Held, person: str) -> int:
    space = held.space
    if space.sort is Sort.OWN:
        return limits.GUEST_QUOTA
    if space.sort is Sort.CIRCLE or person == space.owner:
        return limits.WRITER_QUOTA
    return limits.GUEST_QUOTA if space.sort is Sort.FRIENDS else limits.STRANGER_QUOTA


def within_quotas(store: Store, held: Held, records: Sequence[Parsed], spare: float = 1.0) -> list[Parsed]:
    """Those that fit in their writers' quotas, of which only the share `spare` may be used.

    A writer gives a share below 1, so that no holder later refuses what its user was told was saved.
    """
    used, owner = Counter(store.used(held)), held.space.owner
    open_to_all = held.space.sort is Sort.PUBLIC
    strangers = used.total() - used[owner]
    fitting, limit = [], {person: quota(held, person) * spare for person in {each.writer for each in records}}
    deletions = []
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
        elif record.kind == Kind.DELETE:
            deletions.append(record)
    # Others may have used up a shared quota, and must not keep anyone from deleting.
    return fitting + erasing(store, held, deletions)


def erasing(store: Store, held: Held, records: Iterable[Parsed]) -> list[Parsed]:
    """The deletions that would erase a body here, one for each. They free room, so need no quota."""
    by_thread: defaultdict[bytes, dict[bytes, Parsed]] = defaultdict(dict)
    for each in records:
        if each.kind == Kind.DELETE and each.header.marks and len(each.data) <= _DELETION_BYTES:
            by_thread[each.header.marks[0]][erased_mark(each)] = each
    found = []
    for thread, deletions in by_thread.items():
        rows = store.marked(held, thread, set(deletions))
        marks = {one for _, _, each in rows if each.body for one in each.header.marks}
        found += [deletion for erased, deletion in deletions.items() if erased in marks]
    return found


def late_deletions(store: Store, held: Held, records: Sequence[Parsed]) -> list[Parsed]:
    """Deletions by people who are out: all that erase something here, and in a circle a few that do not.

    Neither a void admission nor a record outside a cut is passed on. So a deletion may have to pass through
    holders that have never heard of what it erases, or of its writer.
    """
    found = dict.fromkeys(erasing(store, held, records))
    rest = [e for e in records if e.kind == Kind.DELETE and len(e.data) <= _DELETION_BYTES and e not in found]
    if rest and held.space.sort is Sort.CIRCLE:
        roster, deleted = store.roster(held), store.counts(held, Kind.DELETE)
        spare = store.counts(held, Kind.POST) + store.counts(held, Kind.REPLY)
        # Anyone can make new identities, so all who were never validly admitted share one allowance.
        rightful = roster.members.keys() | roster.cuts.keys()
        deleted[""] = sum(count for person, count in deleted.items() if person not in rightful)
        for each in unheld(store, held, rest):
            payer = each.writer if each.writer in rightful else ""
            if deleted[payer] < spare[payer] + limits.LATE_DELETIONS:
                deleted[payer] += 1
                found[each] = None
    return list(found)


class RosterRoom:
    """The limits on a roster's size. They bind organisers too, as each change has every holder resolve it.

    A full roster still takes a removal, a demotion or a closing, or nobody could be put out of it.
    """

    def __init__(self, roster: Roster, changes: Sequence[Change]) -> None:
        self._roster, self._total = roster, len(changes)
        self._about = Counter(map(_subject, changes))
        self._endings: set[tuple[str, str]] = set()

    def take(self, change: Change) -> bool:
        """Says whether there is room for one more, and counts it if so."""
        subject = _subject(change)
        full = self._total >= limits.MAX_CHANGES or (
            subject and self._about[subject] >= limits.PERSON_CHANGES
        )
        if full:
            if not self._ends_something(change) or (change.writer, subject) in self._endings:
                return False
            self._endings.add((change.writer, subject))
        self._total += 1
        self._about[subject] += 1
        return True

    def _ends_something(self, change: Change) -> bool:
        roster, kind = self._roster, change.kind
        return (change.writer in roster.organisers or change.is_departure) and (
            kind == Kind.CLOSE
            or (kind == Kind.REMOVE and change.person in roster.members)
            or (kind == Kind.DEMOTE and change.person in roster.organisers)
        )


def roster_records(store: Store, held: Held, records: Sequence[Parsed]) -> list[tuple[Parsed, Change]]:
    """Those that are signed, whose ancestors we hold, and whose writers some record has added."""
    read = []
    for record in sorted(records, key=lambda record: record.position):
        with suppress(Violation):
            if merge_of(record.kind) is Merge.ROSTER and record.is_signed():
                read.append((record, store.change(held, record)))
    before = [change for change in store.changes(held).values() if not change.draft]
    if held.space.sort is not Sort.CIRCLE or not read:
        return [each for each in read if not each[1].void][: max(limits.MAX_CHANGES - len(before), 0)]
    new = _allowed(held, store.roster(held), before, [change for _, change in read])
    kept = _worth_keeping(held, before, new) if new else set()
    return [(record, change) for record, change in read if change.id in kept]


def _allowed(held: Held, roster: Roster, before: list[Change], given: list[Change]) -> list[Change]:
    """The given changes that their writers were entitled to make, or that an organiser has built on."""
    graph, room = Graph([*before, *given]), RosterRoom(roster, before)
    sound = [change for change in given if change.id in graph.changes and not change.void]
    # Anyone can name another as the writer of a record. Such a one is kept only as a sound one's ancestor.
    built_on = graph.with_ancestors(sound)
    linked = [change for change in given if change.id in built_on]
    vouched = graph.with_ancestors(change for change in sound if change.writer in roster.organisers)
    senior = next(iter(roster.organisers), None)
    vouched_by_senior = graph.with_ancestors(change for change in sound if change.writer == senior)
    departures: defaultdict[str, list[Change]] = defaultdict(list)
    for change in before:
        if change.is_departure and change.id in roster.counted and not change.void:
            departures[change.writer].append(change)
    written = Counter(change.writer for change in before)
    promoted = {held.space.owner, *(change.person for change in before if change.kind == Kind.PROMOTE)}
    known, kept, allowed = set(roster.known), {change.id for change in before}, []
    for change in linked:
        person = change.writer
        # Someone who has resigned can write a second resignation that ignores the first, to regain their term
        # or to undo it. The records alone cannot show which came first. So the one that we saw first stands,
        # unless an organiser builds on its rival.
        rivals = [
            each for each in departures[person] if change.is_departure and not graph.before(each, change)
        ]
        own_right = not rivals and (
            person in promoted or (change.is_departure and written[person] < limits.MEMBER_CHANGES)
        )
        # A rival that brings further acts of that term along could depose the senior organiser. So only the
        # senior can vouch for it.
        prolongs = (bool(rivals) and change.id in vouched) and any(
            each.writer == person and not each.is_departure
            for each in map(
                graph.changes.__getitem__, graph.with_ancestors([change]) - graph.with_ancestors(rivals)
            )
        )
        if (
            person in known
            and (own_right or change.id in (vouched_by_senior if prolongs else vouched))
            and kept.issuperset(change.body.parents)
            and room.take(change)
        ):
            kept.add(change.id)
            allowed.append(change)
            written[person] += 1
            if person in promoted and change.kind in (Kind.ADD, Kind.PROMOTE):
                known.add(change.person)
                promoted |= {change.person} if change.kind == Kind.PROMOTE else set()
    return allowed


def _worth_keeping(held: Held, before: list[Change], new: list[Change]) -> set[bytes]:
    """Anyone who was ever an organiser can write void records without end, so we keep only a few.

    One that we pass over and that comes to count after all is fetched again, from a holder where it does.
    """
    after = resolve(held.space, [*before, *new])
    assert after.graph
    needed = after.graph.with_ancestors(change for change in after.valid if not change.is_departure)
    needed |= {change.id for change in after.valid}
    kept, about = {change.id for change in before}, Counter(map(_subject, before))
    void = len(kept - needed)
    for change in new:
        subject = _subject(change)
        spare = void < limits.VOID_CHANGES and not (subject and about[subject] >= _VOID_ABOUT_ONE)
        if (change.id in needed or spare) and kept.issuperset(change.body.parents):
            kept.add(change.id)
            about[subject] += 1
            void += change.id not in needed
    return kept


def _subject(change: Change) -> str:
    return "closing" if change.kind == Kind.CLOSE else change.person
