"""Encrypted files: pictures, and the pieces of attachments.

Our own are kept. Others' are a cache, or are held for a space.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import IntEnum

from overlay.delivery.context import Context
from overlay.history.store import Held
from overlay.wire import limits
from overlay.wire.spaces import short_hash

CACHE_BYTES = 256 * limits.MIB  # unless the user sets another limit
UNPLACED = 0  # the space of a file from format 1, until a record shows it
# The space of a staged piece. SQLite stores -1 in one byte, like most spaces' numbers, and 0 in none. So
# giving the piece its space does not change the row's size, and its data is not written again.
_NO_SPACE = -1
_LIMIT = "file_cache"
_HOSTED = "FROM spaces CROSS JOIN files WHERE kept = 1 AND files.space = spaces.n AND account != ''"
_BESIDE = """SELECT file FROM file_threads WHERE space = ?1
             AND mark = (SELECT mark FROM file_threads WHERE file = ?2 AND +space = ?1)"""


class Kept(IntEnum):
    STAGED = -1  # ours, and in no record yet
    CACHED = 0  # another's, which we may drop and fetch again
    HOSTED = 1  # another's, which we hold as their server
    OWN = 2


class Files:
    def __init__(self, context: Context) -> None:
        self._context, self._db = context, context.db
        self.dropped: Counter[int] = Counter()  # how often each space's hosted files were evicted

    @property
    def limit(self) -> int:
        return int(self._db.setting(_LIMIT, CACHE_BYTES))

    def set_limit(self, size: int) -> None:
        with self._db.transaction():
            self._db.set_setting(_LIMIT, size)
            self._trim_cache()

    def size(self, kept: Kept) -> int:
        return int(self._db.value("SELECT total(size) FROM files WHERE kept = ?", kept))

    def hosted(self, account: str) -> int:
        """The bytes that a server holds on one account."""
        return int(self._db.value(f"SELECT total(size) {_HOSTED} AND account = ?", account))

    def hosted_by_account(self) -> dict[str, int]:
        return dict(self._db.rows(f"SELECT account, sum(size) {_HOSTED} GROUP BY account"))

    def drop_hosted(self, account: str) -> tuple[bytes, list[bytes]] | None:
        """Drop an account's oldest file, if it has one. Returns the ids of its space and of the files.

        The others of its thread go too, since part of a recording is of no use.
        """
        sql = f"""SELECT files.id, spaces.n, spaces.id {_HOSTED} AND account = ?
                  ORDER BY used, files.rowid LIMIT 1"""
        if (oldest := self._db.row(sql, account)) is None:
            return None
        file, n, space = oldest
        self.dropped[n] += 1
        with self._db.transaction():
            sql = f"DELETE FROM files WHERE +kept = 1 AND +space = ?1 AND id IN (SELECT ?2 UNION {_BESIDE})"
            return space, self._db.column(f"{sql} RETURNING id", n, file)

    def lacking_beside(self, held: Held, file: bytes) -> list[bytes]:
        """Those that we lack, among the files of the thread that shows this one."""
        sql = f"{_BESIDE} AND NOT EXISTS (SELECT 1 FROM files WHERE id = file)"
        return self._db.column(sql, held.n, file)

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
        """A file for a reader of one space.

        Anyone can name any id in a record. So the file must also have come through that space, or be hosted.
        """
        sql = "SELECT data FROM files WHERE id = ? AND (space = ? OR kept = 1)"
        data: bytes | None = self._db.value(sql, file, held.n) if self.is_linked(held, file) else None
        return data

    def thread_showing(self, held: Held, file: bytes) -> bytes | None:
        """The thread that a file belongs to. None unless `get_for` would give the file."""
        thread: bytes | None = self._db.value(
            """SELECT mark FROM file_threads JOIN files ON id = file
               WHERE file = ?1 AND +file_threads.space = ?2 AND (files.space = ?2 OR kept = 1)""",
            file, held.n,
        )  # fmt: skip
        return thread

    def count(self, files: Sequence[bytes]) -> int:
        """How many of them we hold."""
        sql = f"SELECT count(*) FROM files WHERE id IN ({', '.join('?' * len(files))})"
        return int(self._db.value(sql, *files))

    def is_kept(self, file: bytes) -> bool:
        """Whether we hold it, and not merely in the cache."""
        return bool(self._db.value("SELECT kept > 0 FROM files WHERE id = ?", file))

    def has(self, file: bytes) -> bool:
        return bool(self._db.value("SELECT 1 FROM files WHERE id = ?", file))

    def touch(self, file: bytes) -> None:
        with self._db.transaction(durable=False):
            self._db.write("UPDATE files SET used = ? WHERE id = ? AND kept = 0", self._context.clock(), file)

    def keep(self, held: Held, data: bytes, kept: Kept) -> None:
        """Store a file. If the cache is then too large, its least recently used files are evicted."""
        self._db.write(
            """INSERT INTO files VALUES (?, ?, ?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET kept = excluded.kept, space = excluded.space
               WHERE excluded.kept > kept""",
            short_hash(data), held.n, kept, self._context.clock(), len(data), data,
        )  # fmt: skip
        if kept is Kept.CACHED:
            self._trim_cache()

    def stage(self, data: bytes) -> bytes:
        """Keep a piece until a record shows it, which is also what makes it durable. Returns its id."""
        row = (file := short_hash(data)), _NO_SPACE, Kept.STAGED, self._context.clock(), len(data), data
        with self._db.transaction(durable=False):
            self._db.write("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?)", *row)
        return file

    def staged(self) -> set[bytes]:
        return set(self._db.column("SELECT id FROM files WHERE kept = ?", Kept.STAGED))

    def drop_staged(self, files: Iterable[bytes]) -> None:
        rows = [(file, Kept.STAGED) for file in files]
        self._db.write_many("DELETE FROM files WHERE id = ? AND +kept = ?", rows)

    def adopt(self, held: Held, thread: bytes, files: Sequence[bytes]) -> None:
        """A record of ours shows these staged pieces."""
        self.link(held, thread, files)
        rows = [(held.n, Kept.OWN, file) for file in files]
        self._db.write_many("UPDATE files SET space = ?, kept = ? WHERE id = ?", rows)

    def await_server(self, held: Held, thread: bytes, record: int, files: Iterable[bytes]) -> None:
        rows = [(held.n, file, record, thread) for file in files]
        self._db.write_many("INSERT OR IGNORE INTO unsent_files VALUES (?, ?, ?, ?)", rows)

    def unsent(self, held: Held) -> list[bytes]:
        """Those of ours that no server has confirmed, though a holder has their record."""
        return self._db.column(
            """SELECT file FROM unsent_files JOIN records ON n = record WHERE unsent_files.space = ?
               AND state > 1 AND record NOT IN (SELECT record FROM unsent) ORDER BY unsent_files.rowid""",
            held.n,
        )

    def unsent_in(self, held: Held, thread: bytes) -> set[bytes]:
        return set(
            self._db.column("SELECT file FROM unsent_files WHERE mark = ? AND +space = ?", thread, held.n)
        )

    def has_unsent(self, held: Held, thread: bytes) -> bool:
        return bool(
            self._db.value("SELECT 1 FROM unsent_files WHERE mark = ? AND +space = ?", thread, held.n)
        )

    def mark_sent(self, held: Held, file: bytes) -> bool:
        """A server has confirmed a file. Says whether it was one of ours that was waiting for that."""
        with self._db.transaction(durable=False):
            return bool(self._db.write("DELETE FROM unsent_files WHERE space = ? AND file = ?", held.n, file))

    def erase(self, held: Held, thread: bytes | None = None) -> list[bytes]:
        """Delete the files of one thread, or of the whole space. Returns their ids."""
        where = "WHERE space = ?" + ("" if thread is None else " AND mark = ?")
        values = held.n, *filter(None, [thread])
        self._db.write(f"DELETE FROM unsent_files {where}", *values)
        files: list[bytes] = self._db.column(f"DELETE FROM file_threads {where} RETURNING file", *values)
        # Another space's link does not save it, or anyone who knew its id could keep it from being erased.
        self._db.write_many(
            """DELETE FROM files WHERE id = ?1 AND space = ?2
               AND NOT EXISTS (SELECT 1 FROM file_threads WHERE file = ?1 AND +space = ?2)""",
            [(file, held.n) for file in files],
        )
        return files

    def _trim_cache(self) -> None:
        if (excess := self.size(Kept.CACHED) - self.limit) > 0:
            self._db.write(
                """DELETE FROM files WHERE rowid IN (SELECT n FROM (
                       SELECT rowid AS n, sum(size) OVER (ORDER BY used, rowid) - size AS older
                       FROM files WHERE kept = 0
                   ) WHERE older < ?)""",
                excess,
            )
