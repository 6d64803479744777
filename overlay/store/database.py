"""The SQLite file: its format version, transactions and settings."""

import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, NoReturn

from overlay.store.damage import empty_damaged_caches, is_damage
from overlay.store.format1 import set_aside
from overlay.store.scratch import sweep
from recsys.errors import UserError

# `tables/NAME.sql` makes a service's tables as format 2 had them, and `tables/NAME.N.sql` is what format N
# changed. A new file runs them all, and an older one those that it lacks.
FORMAT = 4

# Few pages are cached, since the system caches the file anyway. But in a browser, each page that is read
# costs a call out of WebAssembly.
_PAGES = 2048 if sys.platform == "emscripten" else 32
_BULK_PAGES = 8192
# Compiled statements take about 3 kB each, and so are most of a connection's memory.
_STATEMENTS = 256
_FRUGAL_PAGES, _FRUGAL_STATEMENTS = 10, 16
_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",
    "fullfsync=ON",
    "secure_delete=ON",
    # A log of 1 MB and not 4, as a thousand peers may share a disk.
    "wal_autocheckpoint=256",
    "journal_size_limit=1100000",
)


class StorageError(UserError):
    """The file could not be read or written. Nothing was changed."""


class Database:
    """Never await inside `transaction`: all of a peer's tasks share this one connection."""

    def __init__(self, path: Path, frugal: bool = False) -> None:
        """A `frugal` one caches less, which saves most of a megabyte and costs some time."""
        if sqlite3.sqlite_version_info < (3, 35):  # for RETURNING
            raise UserError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and a peer needs 3.35. "
                "Install with uv, whose Python has it."
            )
        self.path = path
        self._pages, statements = (_FRUGAL_PAGES, _FRUGAL_STATEMENTS) if frugal else (_PAGES, _STATEMENTS)
        self._committed: list[Callable[[], object]] = []
        self._undone: list[Callable[[], object]] = []
        self.emptied: list[str] = []  # the damaged caches that opening it had to empty
        self._durable = True
        self._unsynced = True  # a process that crashed may have left commits that the disk does not have yet
        try:
            path.touch(mode=0o600)
        except OSError as error:
            raise UserError(
                f"Cannot use {path}: {error.strerror}. Fix that, or choose another --home."
            ) from None
        with self.explained():
            self.connection = sqlite3.connect(path, isolation_level=None, cached_statements=statements)
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    def _prepare(self) -> None:
        found = self.value("PRAGMA user_version")
        if found > FORMAT:
            raise UserError(f"{self.path} has format {found}, and this release reads {FORMAT}. Upgrade it.")
        for pragma in (*_PRAGMAS, f"cache_size={self._pages}"):
            self.connection.execute(f"PRAGMA {pragma}")
        if found < FORMAT:
            steps = "\n".join(self._steps_from(found))
            self.connection.executescript(f"BEGIN; {steps}\nPRAGMA user_version={FORMAT}; COMMIT;")
        # The first read reserved room for 20 pages, before `cache_size` could say that fewer will do.
        self.connection.execute("PRAGMA shrink_memory")

    def _steps_from(self, found: int) -> Iterable[str]:
        if found != 1:
            return _scripts(after=found)
        self.emptied = empty_damaged_caches(self.connection, self.path.parent)  # or they could not be dropped
        return set_aside(self.connection, _scripts(after=1))

    def close(self) -> None:
        self.connection.close()

    def rows(self, sql: str, *values: object) -> list[Any]:
        try:
            return self.connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            self._explain(error)

    def row(self, sql: str, *values: object) -> Any:
        """The first row, or None."""
        try:
            return self.connection.execute(sql, values).fetchone()
        except sqlite3.DatabaseError as error:
            self._explain(error)

    def value(self, sql: str, *values: object) -> Any:
        """The first row's first column, or None."""
        row = self.row(sql, *values)
        return row and row[0]

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def write(self, sql: str, *values: object) -> int:
        """Run one change, in the open transaction or in its own. Returns how many rows it changed."""
        with self.transaction():
            return self.connection.execute(sql, values).rowcount

    def write_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            with self.transaction():
                self.connection.executemany(sql, rows)

    @contextmanager
    def transaction(self, durable: bool = True) -> Iterator[None]:
        """All or nothing. One inside another joins it.

        Without `durable`, a power cut (not a crash) may undo it, which suits what can be fetched again.
        """
        if self.connection.in_transaction:
            yield
            return
        with self.explained():
            if durable != self._durable:
                self.connection.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                self._durable = durable
            self._unsynced |= not durable
            self.connection.execute("BEGIN IMMEDIATE")
            try:
                yield
                self.connection.commit()
            except BaseException:
                self._committed.clear()
                self.connection.rollback()
                for callback in self._undone:
                    callback()
                raise
        callbacks, self._committed = self._committed, []
        if callbacks:
            with ExitStack() as stack:  # runs them all, in order, even if one fails
                for callback in reversed(callbacks):
                    stack.callback(callback)

    def after_commit(self, callback: Callable[[], object]) -> None:
        """Keeps memory true to the file: `callback` runs only if the open transaction commits."""
        if self.connection.in_transaction:
            self._committed.append(callback)
        else:
            callback()

    def on_rollback(self, callback: Callable[[], object]) -> None:
        """For a cache that follows the open transaction, and must be dropped if that is undone."""
        self._undone.append(callback)

    @contextmanager
    def bulk(self, large: bool) -> Iterator[None]:
        """For a `large` change, keep the pages that it touches in memory until it is done."""
        if large:
            self.connection.execute(f"PRAGMA cache_size={_BULK_PAGES}")
        try:
            yield
        finally:
            if large:
                self.after_commit(lambda: self.connection.execute(f"PRAGMA cache_size={self._pages}"))

    def setting(self, name: str, default: Any = None) -> Any:
        value = self.value("SELECT value FROM settings WHERE name = ?", name)
        return default if value is None else value

    def set_setting(self, name: str, value: str | bytes | float | None) -> None:
        self.write("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value)

    def sync(self) -> None:
        """Make every transaction so far durable. Inside one, that happens as soon as it commits."""
        if self.connection.in_transaction:
            self.after_commit(self.sync)
        elif self._unsynced:
            # A durable commit syncs the whole log, if it writes a page, as this pragma always does.
            # A checkpoint would not do: it skips the sync when a reader keeps it from copying any page.
            with self.transaction():
                self.connection.execute(f"PRAGMA user_version={FORMAT}")
            self._unsynced = False

    def scrub(self) -> None:
        """Remove deleted text from where it would linger: the write-ahead log, and a killed backup's copy.

        A failure is not the caller's, whose deletion is saved: the next scrub, or closing, empties the log.
        """
        sweep(self.path.parent)
        with suppress(StorageError), self.explained():
            # It would wait for readers, such as a backup, and the whole peer would wait with it.
            patience = self.value("PRAGMA busy_timeout")
            self.connection.execute("PRAGMA busy_timeout=0")
            try:
                self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                self.connection.execute(f"PRAGMA busy_timeout={patience}")

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns a fault of the file or the disk into a `StorageError`."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            self._explain(error)

    def _explain(self, error: sqlite3.DatabaseError) -> NoReturn:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if is_damage(error):
            raise StorageError(
                f"{self.path} is damaged. If starting the peer again does not repair it, "
                "restore a backup into a new --home."
            ) from None
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN):
            raise StorageError(
                f"Nothing was saved: the disk that holds {self.path.parent} is full or failing. "
                "Free some space and try again."
            ) from None
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_READONLY):
            raise StorageError(f"Nothing was saved to {self.path}: {error}. Release the file.") from None
        raise error


def _scripts(after: int) -> list[str]:
    """The SQL of each format later than `after`, oldest first."""
    found = []
    for script in (files("overlay.store") / "tables").iterdir():
        service, _, number = script.name.removesuffix(".sql").partition(".")
        found.append((int(number or 2), service, script.read_text(encoding="utf-8")))
    return [text for number, _, text in sorted(found) if number > after]
