"""What a server keeps beside records: sealed copies of keys, and its *needs*.

A need is a file or a copy of a key that the server lacks. Whoever syncs is shown the list and supplies what
they can, so any holder repairs a server.
"""

from collections.abc import Iterable

from overlay.history.keys import BOX_BYTES, boxes, reader_tag
from overlay.history.store import ROW_BYTES, Held, Store
from overlay.wire import limits
from overlay.wire.schema.history_pb2 import KeyCopies, Need

_COPIES_SHOWN = 4  # of one key for one reader, since a member may give a false one


class Needs:
    def __init__(self, store: Store) -> None:
        self._store, self._db = store, store.db

    def latest(self, held: Held) -> int:
        return int(self._db.value("SELECT max(n) FROM needs WHERE space = ?", held.n) or 0)

    def after(self, held: Held, number: int) -> list[Need]:
        sql = "SELECT n, id, reader FROM needs WHERE space = ? AND n > ? ORDER BY n LIMIT ?"
        return [
            Need(number=n, key=wanted, reader=reader) if reader else Need(number=n, file=wanted)
            for n, wanted, reader in self._db.rows(
                sql, held.n, min(number, limits.MAX_VERSION), limits.MAX_KEYS
            )
        ]

    def add(self, held: Held, wanted: bytes, reader: bytes = b"") -> bool:
        sql = "INSERT OR IGNORE INTO needs (space, id, reader) VALUES (?, ?, ?)"
        return bool(self._db.write(sql, held.n, wanted, reader))

    def remove(self, held: Held, wanted: bytes, reader: bytes = b"") -> bool:
        sql = "DELETE FROM needs WHERE space = ? AND id = ? AND reader = ?"
        return bool(self._db.write(sql, held.n, wanted, reader))

    def renew_files(self, held: Held) -> None:
        """Give each file that we lack a new number, so that holders who have seen the list offer it again."""
        with self._db.transaction():
            sql = "DELETE FROM needs WHERE space = ? AND reader = x'' RETURNING id"
            for file in self._db.column(sql, held.n):
                self.add(held, file)

    def keep_copies(self, held: Held, giver: str, given: Iterable[KeyCopies]) -> set[bytes]:
        """Store copies, and charge their giver. Returns the tags of the readers who were waiting for one."""
        awaited, writer = set[bytes](), self._store.writer(held, giver)
        for copies in given:
            if not self._is_key(held, copies.key):
                continue
            before = self._db.connection.total_changes
            rows = [(held.n, reader, copies.key, writer, box) for reader, box in boxes(copies)]
            self._db.write_many("INSERT OR IGNORE INTO key_copies VALUES (?, ?, ?, ?, ?)", rows)
            self._store.charge(
                held, giver, (self._db.connection.total_changes - before) * (BOX_BYTES + ROW_BYTES)
            )
            wanting = set(
                self._db.column("SELECT reader FROM needs WHERE space = ? AND id = ?", held.n, copies.key)
            )
            awaited |= {row[1] for row in rows if row[1] in wanting and self.remove(held, copies.key, row[1])}
        return awaited

    def copies_for(self, held: Held, person: str, key: bytes) -> list[KeyCopies]:
        reader = reader_tag(person)
        sql = (
            "SELECT box FROM key_copies WHERE space = ? AND reader = ? AND key = ? ORDER BY random() LIMIT ?"
        )
        sealed = self._db.column(sql, held.n, reader, key, _COPIES_SHOWN)
        return [KeyCopies(key=key, readers=reader, boxes=box) for box in sealed]

    def want_copy(self, held: Held, person: str, key: bytes) -> bool:
        return self._is_key(held, key) and self.add(held, key, reader_tag(person))

    def drop(self, held: Held) -> None:
        for table in ("needs", "key_copies", "keys"):
            self._db.write(f"DELETE FROM {table} WHERE space = ?", held.n)

    def _is_key(self, held: Held, key: bytes) -> bool:
        sql = "SELECT 1 FROM keys WHERE space = ? AND id = ? AND record IS NOT NULL"
        return bool(self._db.value(sql, held.n, key))
