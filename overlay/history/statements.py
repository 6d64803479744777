"""Handing what records say to the services that know their kinds."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import trio

from overlay.delivery.context import Context
from overlay.delivery.events import Signal
from overlay.history.keys import Keys, decrypt
from overlay.history.roster import Roster
from overlay.history.store import Held, State, Store, thread_of
from overlay.history.takedowns import taken_down
from overlay.wire import limits
from overlay.wire.kinds import Kind, Merge, Sort, merge_of
from overlay.wire.primitives import Cipher
from overlay.wire.schema.history_pb2 import Header
from overlay.wire.spaces import Parsed, Space

_PAGE = 2000  # records read at a time, between which other tasks get their turn
_NO_ID = bytes(16)


class Statement(NamedTuple):
    """What one record says. Its body is whatever its writer chose, and still has to be checked."""

    record: int  # the record's number in this home
    writer: str
    body: bytes
    header: Header
    id: bytes
    local: bool  # written by this home just now, and not fetched

    @property
    def rank(self) -> bytes:
        """Orders one writer's statements on one topic, in the same way on every peer."""
        return self.header.version.to_bytes(8) + self.id


class Disowned(NamedTuple):
    """Records in our name that a revoked device wrote outside its cut. Their effects must be undone."""

    space: Space
    records: list[tuple[int, Parsed]]
    bodies: list[bytes | None]


# Called inside the transaction that stores the records. The same statement may come more than once.
Take = Callable[[Space, Sequence[Statement]], None]
# Called likewise with the numbers of records that have ceased to count.
Lose = Callable[[Space, Sequence[int]], None]
# Called likewise with a space's roster as it was and as it now is.
Regroup = Callable[[Space, Roster, Roster], None]


class Statements:
    def __init__(self, context: Context, store: Store, keys: Keys) -> None:
        self._context, self._db, self._store, self._keys = context, context.db, store, keys
        self._takers: defaultdict[int, list[Take]] = defaultdict(list)
        self._losers: dict[int, Lose] = {}
        # A `Lose` leaves a writer their own records, as after their removal. A thief's must go all the same.
        self.disowned: Signal[Disowned] = Signal()
        self._regroupers: list[Regroup] = []
        self._backlogs: dict[Held, int] = {}  # the last record tried, in each space that a task is reading

    def reads(self, kind: Kind, take: Take, lose: Lose | None = None) -> None:
        self._takers[kind].append(take)
        if lose:
            self._losers[kind] = lose

    def reads_rosters(self, regroup: Regroup) -> None:
        self._regroupers.append(regroup)

    @property
    def busy(self) -> bool:
        return bool(self._backlogs)

    def open(self, held: Held, records: Sequence[Parsed]) -> list[bytes | None]:
        """Each body as its writer gave it, or None where we cannot read it yet."""
        ciphers: dict[bytes, Cipher | None] = {}
        bodies: list[bytes | None] = []
        clear = held.space.sort is Sort.PUBLIC
        for record in records:
            if record.kind not in self._takers:
                bodies.append(None)
            elif clear or not record.body:
                bodies.append(record.body)
            else:
                if (key := record.header.key) not in ciphers:
                    ciphers[key] = self._keys.cipher(held, key)
                cipher = ciphers[key]
                bodies.append(None if cipher is None else decrypt(cipher, record))
        return bodies

    def hand_over(self, held: Held, opened: Sequence[tuple[int, Parsed, bytes]], local: bool = False) -> None:
        by_kind: defaultdict[int, list[Statement]] = defaultdict(list)
        me, hidden = self._context.me, taken_down(self._store, held, (each for _, each, _ in opened))
        for number, record, body in opened:
            if record.id in hidden:
                continue
            if (body or not record.hollow) and (
                local or record.writer != me or not self._redrafted(held, record)
            ):
                statement = Statement(number, record.writer, body, record.header, record.id, local)
                by_kind[record.kind].append(statement)
        for kind in sorted(by_kind):
            for take in self._takers.get(kind, ()):
                take(held.space, by_kind[kind])

    def hand_over_draft(self, held: Held, number: int, draft: Parsed) -> None:
        """A draft outranks every record, since it will be given a version above theirs."""
        header = Header(version=limits.MAX_VERSION + number)
        header.MergeFrom(draft.header)
        for take in self._takers.get(draft.kind, ()):
            take(held.space, [Statement(number, draft.writer, draft.body, header, _NO_ID, True)])

    def withdraw(self, held: Held, lost: Sequence[tuple[int, Parsed]]) -> None:
        for kind, lose in self._losers.items():
            if numbers := [number for number, record in lost if record.kind == kind]:
                lose(held.space, numbers)

    def disown(self, held: Held, lost: Sequence[tuple[int, Parsed]]) -> None:
        me, here = self._context.me, self._context.device
        if held.readable and (
            ours := [each for each in lost if each[1].writer == me and each[1].device != here]
        ):
            self.disowned(Disowned(held.space, ours, self.open(held, [record for _, record in ours])))

    def regroup(self, held: Held, before: Roster, after: Roster) -> None:
        for regroup in self._regroupers:
            regroup(held.space, before, after)

    def read_again(self, held: Held) -> None:
        """Try every unread record: a key has come, or this release may know more kinds than the last."""
        if (after := self._read_page(held, 0)) is not None:
            self._db.after_commit(lambda: self._go_on(held, after))

    def _go_on(self, held: Held, after: int) -> None:
        if held not in self._backlogs:
            self._context.spawn(self._read_rest, held)
        self._backlogs[held] = after

    async def _read_rest(self, held: Held) -> None:
        try:
            while (after := self._read_page(held, self._backlogs[held])) is not None:
                self._backlogs[held] = after
                await trio.lowlevel.checkpoint()
        finally:
            del self._backlogs[held]

    def _read_page(self, held: Held, after: int) -> int | None:
        """Hand over the next unread records that now open. Returns where to go on, if there may be more."""
        rows = self._store.in_state(held, State.UNREAD, after, _PAGE)
        bodies = self.open(held, [record for _, _, record in rows])
        opened = [
            (n, record, body) for (n, _, record), body in zip(rows, bodies, strict=True) if body is not None
        ]
        if opened:
            with self._db.transaction(durable=False):
                self._store.set_state([number for number, _, _ in opened], State.READ)
                self.hand_over(held, opened)
        return rows[-1][0] if len(rows) == _PAGE else None

    def _redrafted(self, held: Held, record: Parsed) -> bool:
        """Whether a draft will replace this record of ours. Acting on the record would undo the draft."""
        if merge_of(record.kind) is not Merge.REPLACES:
            return False
        rivals = self._store.in_thread(held, thread_of(record) or 0, record.kind)
        return any(state is State.DRAFT for _, state, _ in rivals)
