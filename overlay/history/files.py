"""Encrypted files, such as pictures. Our own are kept; others' are a cache, or are held for a space."""

from collections.abc import Iterable
from enum import IntEnum

from overlay.delivery.context import Context
from overlay.history.store import Held
from overlay.wire import limits
from overlay.wire.spaces import short_hash

CACHE_BYTES = 256 * limits.MIB  # unless the user sets another limit
UNPLACED = 0  # the space of a file from format 1, until a record shows it
_LIMIT = "file_cache"
_HOSTED = "FROM spaces CROSS JOIN files WHERE kept = 1 AND files.space = spaces.n AND account != ''"


class Kept(IntEnum):
    CACHED = 0
    HOSTED = 1
    OWN = 2


class Files:
    def __init__(self, context: Context) -> None:
        self._context, self._db = context, context.db

    @property
    def limit(self) -> int:
        return int(self._db.setting(_LIMIT, CACHE_BYTES))

    def set_limit(self, size: int) -> None:
        with self._db.transaction():
            self._db.set_setting(_LIMIT, size)
            self._evict("kept = 0", size)

    def size(self, kept: Kept) -> int:
        return int(self._db.value("SELECT total(size) FROM files WHERE kept = ?", kept))

    def hosted(self, account: str) -> int:
        """The bytes that a server holds on one account."""
        return int(self._db.value(f"SELECT total(size) {_HOSTED} AND account = ?", account))

    def hosted_by_account(self) -> dict[str, int]:
        return dict(self._db.rows(f"SELECT account, sum(size) {_HOSTED} GROUP BY account"))

    def drop_hosted(self, account: str) -> tuple[bytes, bytes] | None:
        """Drop an account's oldest file, if it has one. Returns the ids of its space and of the file."""
        sql = f"SELECT files.rowid, spaces.id {_HOSTED} AND account = ? ORDER BY used, files.rowid LIMIT 1"
        if (oldest := self._db.row(sql, account)) is None:
            return None
        with self._db.transaction():
            return oldest[1], self._db.column("DELETE FROM files WHERE rowid = ? RETURNING id", oldest[0])[0]

    def link(self, held: Held, thread: bytes, files: Iterable[bytes]) -> None:
        rows = [(held.n, thread, file) for file in files]
        self._db.write_many("INSERT OR IGNORE INTO file_threads VALUES (?, ?, ?)", rows)
        sql = "UPDATE files SET space = ? WHERE id = ? AND space = ?"
        self._db.write_many(sql, [(held.n, file, UNPLACED) for _, _, file in rows])

    def unplaced(self, file: bytes) -> bytes | None:
        """One that this server took in format 1, and gave to anyone who knew its id."""
        sql = "SELECT data FROM files WHERE id = ? AND +kept = ? AND space = ?"
        data: bytes | None = self._db.value(sql, file, Kept.HOSTED, UNPLACED)
        return data

    def drop_unplaced(self) -> None:
        self._db.write("DELETE FROM files WHERE kept = ? AND space = ?", Kept.HOSTED, UNPLACED)

    def is_linked(self, held: Held, file: bytes) -> bool:
        return bool(self._db.value("SELECT 1 FROM file_threads WHERE file = ? AND +space = ?", file, held.n))

    def get(self, file: bytes) -> bytes | None:
        data: bytes | None = self._db.value("SELECT data FROM files WHERE id = ?", file)
        return data

    def get_for(self, held: Held, file: bytes) -> bytes | None:
        """For a reader of one space. Anyone can name a file's id in a record, so that alone does not do."""
        sql = "SELECT data FROM files WHERE id = ? AND (space = ? OR kept = 1)"
        data: bytes | None = self._db.value(sql, file, held.n) if self.is_linked(held, file) else None
        return data

    def has(self, file: bytes) -> bool:
        return bool(self._db.value("SELECT 1 FROM files WHERE id = ?", file))

    def touch(self, file: bytes) -> None:
        with self._db.transaction(durable=False):
            self._db.write("UPDATE files SET used = ? WHERE id = ? AND kept = 0", self._context.clock(), file)

    def keep(self, held: Held, data: bytes, kept: Kept) -> None:
        """The files looked at least recently make room."""
        self._db.write(
            """INSERT INTO files VALUES (?, ?, ?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET kept = excluded.kept, space = excluded.space
               WHERE excluded.kept > kept""",
            short_hash(data), held.n, kept, self._context.clock(), len(data), data,
        )  # fmt: skip
        if kept is Kept.CACHED:
            self._evict("kept = 0", self.limit)
        elif kept is Kept.HOSTED:
            self._evict(f"kept = 1 AND space = {held.n}", limits.FILE_QUOTA)

    def erase(self, held: Held, thread: bytes | None = None) -> list[bytes]:
        """Those of one thread, or of the whole space. Returns their ids."""
        sql = "DELETE FROM file_threads WHERE space = ?" + ("" if thread is None else " AND mark = ?")
        files: list[bytes] = self._db.column(f"{sql} RETURNING file", held.n, *filter(None, [thread]))
        # Another space's link does not save it, or anyone who knew its id could keep it from being erased.
        self._db.write_many(
            """DELETE FROM files WHERE id = ?1 AND space = ?2
               AND NOT EXISTS (SELECT 1 FROM file_threads WHERE file = ?1 AND +space = ?2)""",
            [(file, held.n) for file in files],
        )
        return files

    def _evict(self, condition: str, limit: int) -> None:
        self._db.write(
            f"""DELETE FROM files WHERE rowid IN (SELECT n FROM (
                    SELECT rowid AS n, sum(size) OVER (ORDER BY used DESC, rowid DESC) AS newer
                    FROM files WHERE {condition}
                ) WHERE newer > ?)""",
            limit,
        )
