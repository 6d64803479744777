"""Digests over ranges of positions, by which two holders find where they differ.

A leaf is a range of 256 steps, whose digest is saved. A range of whole leaves is hashed from those digests,
so that comparing costs little however many records there are. Plain hashes are used, and not sums of ids,
since a member could craft two sets with one sum.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise

from overlay.history.store import LEAF_BITS, Held, Store, thread_number
from overlay.wire import limits
from overlay.wire.errors import Code, Violation
from overlay.wire.schema.history_pb2 import Range
from overlay.wire.spaces import END, FIRST_POSITION, ID_BYTES, position, short_hash

LEAF = 1 << LEAF_BITS
_PARTS = 16  # into which a range that differs is split
_LISTED = 32  # a range with no more records is listed instead


def refresh(store: Store, held: Held, positions: Iterable[int]) -> None:
    """Bring the saved digests into line, after the records at `positions` began or ceased to count."""
    if not (leaves := {each >> LEAF_BITS for each in positions}):
        return
    db, view = store.db, View(store, held)
    if held.leaves is None:
        held.leaves = {leaf: digest for leaf, _, digest in view.leaves(0, END)}
    digests, count = held.leaves, held.count
    for leaf in leaves:
        count -= db.value("SELECT count FROM leaves WHERE space = ? AND leaf = ?", held.n, leaf) or 0
        if ids := view.ids(leaf * LEAF, (leaf + 1) * LEAF):
            digests[leaf] = digest = short_hash(b"".join(ids))
            count += len(ids)
            db.write("INSERT OR REPLACE INTO leaves VALUES (?, ?, ?, ?)", held.n, leaf, len(ids), digest)
        else:
            digests.pop(leaf, None)
            db.write("DELETE FROM leaves WHERE space = ? AND leaf = ?", held.n, leaf)
    store.update(held, root=short_hash(b"".join(map(digests.__getitem__, sorted(digests)))), count=count)


def item(at: int, record: bytes) -> bytes:
    return (at >> 32).to_bytes(4) + record


def read_item(data: bytes) -> tuple[int, bytes]:
    """A record's position and id."""
    if len(data) != 4 + ID_BYTES or (at := position(int.from_bytes(data[:4]), data[4:])) >= END:
        raise Violation(Code.MALFORMED, "an item is a step and an id")
    return at, data[4:]


def check_apart(spans: Sequence[Range]) -> None:
    """Ranges that overlapped would have us hash, or send, the same records again and again."""
    bounds = sorted((span.start, span.end) for span in spans)
    if not all(start < end <= following for (start, end), (following, _) in pairwise([*bounds, (END, END)])):
        raise Violation(Code.MALFORMED, "ranges hold positions, and do not overlap")


class View:
    """The records that count in one space, or in one of its threads."""

    def __init__(self, store: Store, held: Held, thread: bytes = b"") -> None:
        self._db, self._held, self.thread = store.db, held, thread
        self._among = f"records WHERE space = {held.n} AND state > 1"
        self._within = f"FROM {self._among} AND position >= ? AND position < ? ORDER BY position, id"
        self._listed: tuple[bytes, list[tuple[int, bytes]]] = b"", []  # a thread's items, at one root

    def root(self) -> bytes:
        return short_hash(b"".join(self.ids(0, END))) if self.thread else self._held.root

    def check(self, span: Range) -> None:
        inside_a_leaf = span.start >> LEAF_BITS == (span.end - 1) >> LEAF_BITS
        if not (
            span.start < span.end <= END and (self.thread or not span.digest or inside_a_leaf or _whole(span))
        ):
            raise Violation(Code.MALFORMED, "a range with a digest is whole leaves, or lies inside one")

    def ids(self, start: int, end: int) -> list[bytes]:
        if self.thread:
            return [record for _, record in self.items(start, end)]
        return self._db.column(f"SELECT id {self._within}", start, end)

    def items(self, start: int, end: int, limit: int = -1) -> list[tuple[int, bytes]]:
        if not self.thread:
            return self._db.rows(f"SELECT position, id {self._within} LIMIT ?", start, end, limit)
        # No index orders a thread by position, so it is read once, and not for each range.
        if self._listed[0] != self._held.root:
            sql = """SELECT position, id FROM records INDEXED BY records_by_thread
                     WHERE thread = ? AND space = ? AND state > 1 ORDER BY position, id"""
            self._listed = self._held.root, self._db.rows(sql, thread_number(self.thread), self._held.n)
        items = self._listed[1]
        first, last = bisect_left(items, (start, b"")), bisect_left(items, (end, b""))
        return items[first : last if limit < 0 else min(last, first + limit)]

    def records(self, start: int, end: int) -> Iterator[tuple[int, bytes, int, bytes]]:
        """Each one's position, id, kind and bytes, read as they are asked for."""
        if self.thread:
            yield from ((*each, *found) for each in self.items(start, end) if (found := self.record(*each)))
            return
        with closing(self._db.connection.cursor()) as cursor:
            yield from cursor.execute(f"SELECT position, id, kind, data {self._within}", (start, end))

    def record(self, at: int, record: bytes) -> tuple[int, bytes] | None:
        """Its kind and its bytes."""
        sql = f"SELECT kind, data FROM {self._among} AND position = ? AND id = ?"
        if self.thread:
            sql += f" AND +thread = {thread_number(self.thread)}"
        row: tuple[int, bytes] | None = self._db.row(sql, at, record)
        return row

    def last_step(self, start: int, end: int) -> int | None:
        if self.thread:
            return next((at >> 32 for at, _ in reversed(self.items(start, end))), None)
        last = self._db.value(
            f"""SELECT position FROM {self._among} AND position >= ? AND position < ?
                ORDER BY position DESC LIMIT 1""",
            start, end,
        )  # fmt: skip
        return None if last is None else int(last >> 32)

    def leaves(self, start: int, end: int) -> list[tuple[int, int, bytes]]:
        sql = (
            "SELECT leaf, count, digest FROM leaves WHERE space = ? AND leaf >= ? AND leaf < ? ORDER BY leaf"
        )
        return self._db.rows(sql, self._held.n, start >> LEAF_BITS, end >> LEAF_BITS)

    def describe(self, start: int, end: int) -> Range:
        span = Range(start=start, end=end)
        if self.thread or not _whole(span):
            ids = self.ids(start, end)
            span.digest = short_hash(b"".join(ids)) if ids else b""
        elif leaves := self.leaves(start, end):
            span.digest = _joined(leaves)
        return span

    def tails(self) -> list[Range]:
        """The ranges past our last roster record and our last other one, where new records usually are."""
        tails = []
        for start, end in ((0, FIRST_POSITION), (FIRST_POSITION, END)):
            last = self.last_step(start, end)
            if (first := start if last is None else (last + 1) << 32) < end:
                tails.append(Range(start=first, end=end))
        return tails

    def split(self, span: Range) -> list[Range]:
        """Our side of a range that differs: its records, if they are few, or else digests of its parts."""
        start, end = span.start, span.end
        items = self.items(start, end, _LISTED + 1)
        if len(items) > _LISTED:
            if not self.thread and _whole(span) and end - start > LEAF:
                leaves = [leaf * LEAF for leaf, _, _ in self.leaves(start, end)]
                cuts = {*_spread(leaves), leaves[-1] + LEAF}
            else:
                cuts = set(_spread([at for at, _ in self.items(start, end)]))
            if len(bounds := sorted({start, end, *cuts})) > 2:
                return [self.describe(low, high) for low, high in pairwise(bounds)]
            items = self.items(start, end, limits.MAX_ITEMS)
        return [Range(start=start, end=end, listed=True, items=[item(*each) for each in items])]


def _whole(span: Range) -> bool:
    return not (span.start % LEAF or span.end % LEAF)


def _joined(leaves: Sequence[tuple[int, int, bytes]]) -> bytes:
    return short_hash(b"".join([digest for _, _, digest in leaves]))


def _spread(positions: list[int]) -> list[int]:
    return positions[:: -(-len(positions) // _PARTS)]
