"""Looks for members' ratings in a pool's traffic, in other peers' homes and in the logs."""

import re
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path

from overlay.delivery.gate import Passage
from overlay.store.home import DATABASE
from overlay.wire.schema.pools_pb2 import PoolChunk
from recsys.pooling.cells import CELL
from recsys.pooling.predictions import dense_ratings

ITEM_PREFIX = "synthetic-item-"
# Unmasked cells are small numbers. Masked ones have this shape with a chance of 2⁻¹⁹².
_SMALL_CELLS = re.compile(rb"\0\0\0(?:.\0\0\0){7}", re.DOTALL)


class RatingWatch:
    """`rows` holds each member's ratings by peer id. Item ids must start with `ITEM_PREFIX`.

    A rating could travel as a cell or beside an item's id, so both are looked for.
    """

    def __init__(self, rows: Mapping[str, Mapping[int, int]], items: int) -> None:
        self._rows = rows
        self._plain = {
            member: [part.astype(CELL).tobytes() for part in dense_ratings(items, row)]
            for member, row in rows.items()
            if row
        }
        self.messages = 0
        self.found = {"messages": 0, "homes": 0, "logs": 0}

    def tap(self, passage: Passage) -> None:
        if passage.outbound:
            data = passage.message.SerializeToString()
            # Only the catalogue, which the coordinator hands out in chunks, may name an item.
            named = ITEM_PREFIX.encode() in data and not isinstance(passage.message, PoolChunk)
            self.messages += 1
            self.found["messages"] += named + len(self._owners(data))

    def search_home(self, member: str, home: Path) -> None:
        with closing(sqlite3.connect(home / DATABASE)) as db:
            held = set(db.execute("SELECT item, steps FROM pool_ratings"))
            self.found["homes"] += len(held - set(self._rows.get(member, {}).items()))
            # A virtual table has no pages of its own, and keeps its rows in ordinary ones.
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage").fetchall()
            for (table,) in tables:
                for row in db.execute(f'SELECT * FROM "{table}"'):
                    blobs = (value for value in row if isinstance(value, bytes))
                    self.found["homes"] += sum(len(self._owners(blob) - {member}) for blob in blobs)

    def search_logs(self, entries: Iterable[Mapping[str, object]]) -> None:
        """A log entry may hold short text and single numbers, and may name no item."""
        for entry in entries:
            plain = all(isinstance(value, str | int | float | None) for value in entry.values())
            self.found["logs"] += not plain or ITEM_PREFIX in str(entry)

    def _owners(self, data: bytes) -> set[str]:
        if not _SMALL_CELLS.search(data):
            return set()
        # A short row is a pattern that other data can have, so both flags and ratings must be there.
        return {member for member, parts in self._plain.items() if all(part in data for part in parts)}
