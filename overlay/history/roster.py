"""Who is in a space, worked out from its roster records alone, whatever their order. No I/O."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from overlay.wire import limits
from overlay.wire.cards import split_address
from overlay.wire.errors import Code, Violation
from overlay.wire.identity import peer_id_of
from overlay.wire.kinds import RECORDS, Kind, Sort
from overlay.wire.records import check_count, check_size, parse
from overlay.wire.schema.history_pb2 import RosterChange
from overlay.wire.spaces import Parsed, Space

FOUNDING = b""  # names the founder's term as organiser. Any other is named by its PROMOTE's id
_ENDINGS = Kind.REMOVE, Kind.DEMOTE
_ADMISSIONS = Kind.ADD, Kind.PROMOTE  # an organiser is always a member


@dataclass(frozen=True, slots=True)
class Change:
    """One roster record."""

    id: bytes
    step: int
    kind: int
    writer: str
    person: str
    body: RosterChange
    draft: bool = False  # ours, and not yet signed: its parents and its cut are still open
    device: str = ""
    void: bool = False  # its device may not act for its writer, so it is at most an ancestor of others

    @property
    def is_departure(self) -> bool:
        return self.kind in _ENDINGS and self.person == self.writer


def read_change(record: Parsed, draft: bool = False, void: bool = False) -> Change:
    body, kind = parse(RosterChange, record.body), record.kind
    check_count("parents", len(body.parents), limits.MAX_PARENTS)
    check_count("servers", len(body.servers), limits.CIRCLE_SERVERS)
    for server in body.servers:
        check_size("address", server, limits.MAX_NAME * 2)
        split_address(server)
    if body.epoch > limits.MAX_VERSION:
        raise Violation(Code.MALFORMED, "the epoch is out of range")
    if kind in _ADMISSIONS and not body.person:
        raise Violation(Code.MALFORMED, "an admission names a person")
    person = peer_id_of(body.person) if body.person else ""
    return Change(
        record.id, record.header.step, kind, record.writer, person, body, draft, record.device, void
    )


@dataclass(slots=True)
class Roster:
    members: dict[str, None] = field(default_factory=dict)  # in the order in which they joined
    organisers: dict[str, bytes] = field(default_factory=dict)  # with their terms, the most senior first
    # Those who are out, with their last records that count. None stands for all, while a removal is a draft.
    cuts: dict[str, frozenset[bytes] | None] = field(default_factory=dict)
    ended_by: dict[str, Change] = field(default_factory=dict)  # the record that put each of those out
    known: set[str] = field(default_factory=set)  # all whom any record ever added, rightly or not
    valid: list[Change] = field(default_factory=list)
    counted: set[bytes] = field(default_factory=set)  # the valid and their ancestors, which are synced
    heads: list[Change] = field(default_factory=list)  # the valid records that no other builds on
    servers: Sequence[str] = ()
    revocations: int = 0  # how often the circle's invites have been ended
    closed: bool = False
    understood: bool = True  # false if a record of an unknown kind counts, which may have removed somebody
    revoked: dict[bytes, int] = field(default_factory=dict)  # friends: the last epoch that has ended, by tag
    outsiders: list[bytes] = field(default_factory=list)  # changes when anyone who may hold a key is out
    graph: "Graph | None" = None

    def may_read(self, person: str) -> bool:
        """Those who were in a circle when it closed can still fetch what they had missed."""
        ending = self.ended_by.get(person)
        return person in self.members or (ending is not None and ending.kind == Kind.CLOSE)

    def has_ended(self, pass_: bytes) -> bool:
        """Whether the owner of this friends space has taken back that pass."""
        grant = read_change(Parsed(pass_)).body
        return grant.epoch <= self.revoked.get(grant.tag, -1)

    def following(self, heads: Sequence[Change], draft: Change) -> tuple[RosterChange, int]:
        """The body and the step that `draft` gets if it is written after `heads`."""
        heads = heads[-limits.MAX_PARENTS :]
        body = RosterChange(parents=[head.id for head in heads])
        body.MergeFrom(draft.body)
        body.term = self.organisers.get(draft.writer, FOUNDING)
        return body, 1 + max((head.step for head in heads), default=0)

    def standing(self, person: str) -> frozenset[bytes] | None:
        """The last of a person's records that count, or None if all do."""
        return None if person in self.members else self.cuts.get(person, frozenset())

    def farewell(self, person: str) -> set[bytes]:
        """The records that show someone that they are out, and nothing of who came later."""
        if self.graph is None or person not in self.known or person in self.members:
            return set()
        if own := self.ended_by.get(person):
            return self.graph.with_ancestors([own]) & self.counted
        # Without an ending of their own, they fell with the organiser who added them. Only that ending is
        # shown, since someone who was removed can still make up an admission for a new identity.
        fallen, valid = {person}, {change.id for change in self.valid}
        for change in reversed(self.graph.changes.values()):
            if change.kind in _ADMISSIONS and change.person in fallen and change.id not in valid:
                fallen.add(change.writer)
        closing = any(map(self.may_read, fallen))
        endings = [
            each
            for each in self.valid
            if (each.kind in _ENDINGS and each.person in fallen) or (each.kind == Kind.CLOSE and closing)
        ]
        return self.graph.with_ancestors(endings) & self.counted


class Graph:
    """A circle's roster records whose ancestors are all present, oldest first."""

    def __init__(self, changes: Iterable[Change]) -> None:
        self.changes: dict[bytes, Change] = {}
        self._bit: dict[bytes, int] = {}
        self._past: dict[bytes, int] = {}  # a record's ancestors, with one bit for each
        for change in sorted(changes, key=lambda change: (change.step, change.id)):
            parents = change.body.parents
            if all(parent in self.changes for parent in parents):
                # The step orders organisers by seniority, so nobody may choose theirs.
                if change.step != 1 + max((self.changes[parent].step for parent in parents), default=0):
                    continue
                past = 0
                for parent in parents:
                    past |= self._past[parent] | self._bit[parent]
                self._bit[change.id], self._past[change.id] = 1 << len(self.changes), past
                self.changes[change.id] = change

    def before(self, earlier: Change | None, later: Change) -> bool:
        """Whether the writer of `later` knew of `earlier`. None stands for the founding."""
        return earlier is None or bool(self._past[later.id] & self._bit[earlier.id])

    def after_all(self, earlier: Iterable[Change]) -> Callable[[Change | None], bool]:
        """A quick test of whether a record's writer knew of all those. None stands for the founding."""
        bits = self._bits(earlier)
        return lambda later: (self._past[later.id] if later else 0) & bits == bits

    def earliest(self, changes: Sequence[Change]) -> list[Change]:
        """Those that knew of none of the others."""
        bits = self._bits(changes)
        return [change for change in changes if not self._past[change.id] & bits]

    def _bits(self, changes: Iterable[Change]) -> int:
        bits = 0
        for change in changes:
            bits |= self._bit[change.id]
        return bits

    def with_ancestors(self, changes: Iterable[Change]) -> set[bytes]:
        bits = 0
        for change in changes:
            bits |= self._past[change.id] | self._bit[change.id]
        return {record for record, bit in self._bit.items() if bits & bit}

    def latest(self, changes: Sequence[Change]) -> list[Change]:
        """Those that none of the others knew of."""
        known = 0
        for change in changes:
            known |= self._past[change.id]
        return [change for change in changes if not known & self._bit[change.id]]


def resolve(space: Space, changes: Sequence[Change]) -> Roster:
    if space.sort is Sort.CIRCLE:
        return _Circle(space.owner, Graph(changes)).roster()
    return _friends(space.owner, [change for change in changes if not change.void])


def _friends(owner: str, changes: Sequence[Change]) -> Roster:
    """Only the owner writes these. A friend's ADD enters the space with their first reply, and not before."""
    roster = Roster(members={owner: None}, organisers={owner: FOUNDING}, known={owner})
    roster.valid = sorted(changes, key=lambda change: (change.body.epoch, change.id))
    roster.counted = {change.id for change in changes if not change.draft}
    roster.understood = all(change.kind in RECORDS for change in changes)
    removals = [change for change in roster.valid if change.kind == Kind.REMOVE]
    roster.revoked = {change.body.tag: change.body.epoch for change in removals}
    roster.outsiders = [change.id for change in removals]
    passes = {each.person: each.body for each in roster.valid if each.kind == Kind.ADD and each.person}
    endings: defaultdict[tuple[bytes, int], list[Change]] = defaultdict(list)
    for removal in removals:
        endings[removal.body.tag, removal.body.epoch].append(removal)
    cuts = {ending: _cut(each) for ending, each in endings.items()}
    for person, newest in passes.items():
        roster.known.add(person)
        ended = roster.revoked.get(newest.tag, -1)
        if newest.epoch > ended:
            roster.members[person] = None
        elif person != owner:
            roster.cuts[person] = cuts[newest.tag, ended]
    return roster


def _cut(endings: Sequence[Change]) -> frozenset[bytes] | None:
    if any(ending.draft for ending in endings):
        return None
    return frozenset(record for ending in endings for record in ending.body.cut)


class _Circle:
    """A term is one spell as an organiser. Only a more senior term, or its holder, can end one.

    So the terms can be judged one by one, the most senior first, and no later verdict changes an earlier one.
    """

    def __init__(self, founder: str, graph: Graph) -> None:
        self._founder, self._graph = founder, graph
        self._valid: list[Change] = []
        # The valid removals and demotions, by the person whom they concern.
        self._endings: defaultdict[str, list[Change]] = defaultdict(list)
        self._closings: list[Change] = []
        # Each person's terms that have been judged: the grant, and the records that end it.
        self._terms: defaultdict[str, list[tuple[Change | None, list[Change]]]] = defaultdict(list)
        self._order: list[tuple[str, bytes, list[Change]]] = []  # holder, term and endings, by seniority
        self._by_term: defaultdict[tuple[str, bytes], list[Change]] = defaultdict(list)
        self._own_endings: defaultdict[str, list[Change]] = defaultdict(list)
        for change in graph.changes.values():
            if change.void:
                continue
            if change.is_departure:
                self._own_endings[change.writer].append(change)
            else:
                self._by_term[change.writer, change.body.term].append(change)

    def roster(self) -> Roster:
        waiting: list[tuple[int, bytes]] = [(0, FOUNDING)]
        while waiting:
            for change in self._judge(heapq.heappop(waiting)[1]):
                self._accept(change)
                if change.kind == Kind.PROMOTE and change.person:
                    heapq.heappush(waiting, (change.step, change.id))
        return self._summary()

    def _judge(self, term: bytes) -> Iterator[Change]:
        """The records of one term that hold."""
        graph, grant = self._graph, self._graph.changes.get(term)
        holder = grant.person if grant else self._founder
        # An ending wins over a promotion that did not know of it.
        imposed = [
            ending
            for ending in (*self._endings[holder], *self._closings)
            if not (grant and graph.before(ending, grant))
        ]
        own = [each for each in self._own_endings[holder] if not (grant and graph.before(each, grant))]
        if imposed:
            # A resignation counts only if the removal knew of it. Otherwise whoever was removed could make up
            # an earlier one, and so undo all that they had done since.
            own = [each for each in own if all(graph.before(each, ending) for ending in imposed)]
        own = graph.earliest(own)
        changes = [
            change
            for change in self._by_term[holder, term]
            if graph.before(grant, change)
            and all(graph.before(change, ending) for ending in imposed)
            and (not own or any(graph.before(change, ending) for ending in own))
            and not self._touches_a_senior(change, holder)
        ]
        closings = [change for change in changes if change.kind == Kind.CLOSE]
        self._terms[holder].append((grant, [*imposed, *own, *closings]))
        self._order.append((holder, term, [*imposed, *own, *closings]))
        return (
            change
            for change in changes
            if change.kind == Kind.CLOSE or all(graph.before(change, closing) for closing in closings)
        )

    def _touches_a_senior(self, change: Change, holder: str) -> bool:
        """Whether it would end the term of a more senior organiser, which no junior may do."""
        if change.kind not in (*_ENDINGS, Kind.CLOSE):
            return False
        touched = self._terms.keys() - {holder} if change.kind == Kind.CLOSE else [change.person]
        return any(
            not any(self._graph.before(ending, change) for ending in endings)
            for person in touched
            for _, endings in self._terms.get(person, ())
        )

    def _accept(self, change: Change) -> None:
        self._valid.append(change)
        if change.kind in _ENDINGS:
            self._endings[change.person].append(change)
        elif change.kind == Kind.CLOSE:
            self._closings.append(change)

    def _summary(self) -> Roster:
        graph, roster = self._graph, Roster(graph=self._graph, closed=bool(self._closings))
        admissions: dict[str, list[Change | None]] = {self._founder: [None]}
        for change in sorted(self._valid, key=lambda change: (change.step, change.id)):
            if change.kind in _ADMISSIONS and change.person:
                admissions.setdefault(change.person, []).append(change)
        for person, added in admissions.items():
            self._place(roster, person, added)
        roster.valid = sorted(self._valid, key=lambda change: (change.step, change.id))
        for holder, term, endings in self._order:
            if not endings and holder in roster.members:
                roster.organisers.setdefault(holder, term)
        added_ever = [each for each in graph.changes.values() if each.kind in _ADMISSIONS and each.person]
        roster.known = {self._founder, *(change.person for change in added_ever)}
        roster.counted = graph.with_ancestors(change for change in roster.valid if not change.draft)
        roster.outsiders = sorted(
            [change.id for change in added_ever if change.person not in roster.members]
            + [ending.id for ending in roster.ended_by.values()]
            # A demotion may void an admission that we will never see, of someone who was handed keys.
            + [each.id for each in roster.valid if each.kind == Kind.DEMOTE]
        )
        roster.heads = graph.latest(roster.valid)
        named = [change for change in roster.valid if change.kind == Kind.SERVERS]
        roster.servers = list(named[-1].body.servers) if named else ()
        roster.revocations = sum(change.kind == Kind.REVOKE for change in roster.valid)
        # Removing or demoting the writer of an unknown kind lets the circle go on.
        roster.understood = all(
            change.kind in RECORDS or change.writer not in roster.organisers for change in roster.valid
        )
        return roster

    def _place(self, roster: Roster, person: str, admissions: list[Change | None]) -> None:
        """Decide whether one person is in, and if not, which of their records count."""
        graph = self._graph
        imposed = [each for each in self._endings[person] if each.kind == Kind.REMOVE]

        def was_in(at: Change, removals: list[Change]) -> bool:
            undoes = graph.after_all(removal for removal in removals if not graph.before(at, removal))
            return any(graph.before(added, at) and undoes(added) for added in admissions)

        # Only a member can leave or resign, so nobody moves their own cut once they are out.
        own: list[Change] = []
        for each in self._own_endings[person]:
            left = [other for other in own if other.kind == Kind.REMOVE and graph.before(other, each)]
            if was_in(each, [*imposed, *left, *self._closings]):
                own.append(each)
        self._valid += own
        removals = [*imposed, *(each for each in own if each.kind == Kind.REMOVE)]
        if any(map(graph.after_all(removals), admissions)):
            if not self._closings:
                roster.members[person] = None
                return
            removals = self._closings
        latest = graph.latest(removals)
        roster.cuts[person], roster.ended_by[person] = _cut(latest), latest[-1]
