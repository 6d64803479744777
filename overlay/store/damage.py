"""Finding damage in a database, and copying it without the caches that the damage is in."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from google.protobuf.message import DecodeError

from overlay.store.caches import CACHES
from overlay.store.scratch import scratch_file

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class DamageError(sqlite3.DatabaseError):
    """Something is unreadable that cannot be fetched again."""


def is_damage(error: BaseException) -> bool:
    """Whether the file's bytes are to blame, and not the disk, a lock or the query."""
    return (
        isinstance(error, DamageError | DecodeError)
        or getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE
        # Python's sqlite3 raises this one itself, with no code.
        or (
            isinstance(error, sqlite3.OperationalError) and str(error).startswith("Could not decode to UTF-8")
        )
    )


def table_names(source: sqlite3.Connection) -> list[str]:
    """The tables that have pages. A full-text index has none: its rows are in ordinary tables beside it."""
    sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage AND name NOT GLOB 'sqlite_*'"
    return [name for (name,) in source.execute(sql)]


def damaged_caches(source: sqlite3.Connection) -> list[str]:
    return [table for table in table_names(source) if table in CACHES and not _is_sound_cache(source, table)]


def check_irreplaceable(source: sqlite3.Connection) -> None:
    """Raises `DamageError` unless every row that is no cache can be read."""
    for table in table_names(source):
        if table not in CACHES and not _is_sound(source, table):
            raise DamageError(f"its table '{table}' is malformed")
        if table in CACHES and CACHES[table].irreplaceable:
            _irreplaceable_rows(source, table)


def empty_damaged_caches(connection: sqlite3.Connection, home: Path) -> list[str]:
    """Returns their tables."""
    if not damaged_caches(connection):
        return []
    # SQLite can neither empty nor drop a table whose pages it cannot read, so all else is copied out.
    with scratch_file(home) as path:
        try:
            emptied = salvage(connection, path)
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                return []  # more than a cache is damaged, which is reported when the peer needs it
            raise
        # This is one transaction, so a kill leaves either the old pages or the new.
        with closing(sqlite3.connect(path)) as copy:
            copy.backup(connection)
    return emptied


def salvage(source: sqlite3.Connection, path: Path) -> list[str]:
    """Copy one moment of `source`, row by row, into the empty file `path`. Returns the damaged caches.

    Those are left empty. Damage anywhere else raises, so that it cannot pass into a backup unnoticed.
    """
    with _one_moment(source), closing(sqlite3.connect(path, isolation_level=None)) as copy:
        check_irreplaceable(source)
        damaged = damaged_caches(source)
        for pragma in ("page_size", "user_version"):
            copy.execute(f"PRAGMA {pragma}={source.execute(f'PRAGMA {pragma}').fetchone()[0]}")
        copy.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; BEGIN")
        _create(source, copy, "table", "index", "view")
        for table in table_names(source):
            copy.execute(f'DELETE FROM "{table}"')  # a new full-text index has put rows in its tables
            if table not in damaged:
                _insert(copy, table, source.execute(f'SELECT * FROM "{table}" NOT INDEXED'))
            elif CACHES[table].irreplaceable:
                _insert(copy, table, source.execute(_irreplaceable_rows(source, table)))
        if copy.execute("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'").fetchone():
            copy.execute("DELETE FROM sqlite_sequence")  # so that no id is ever given out twice
            _insert(copy, "sqlite_sequence", source.execute("SELECT * FROM sqlite_sequence"))
        _create(source, copy, "trigger")  # last, or copying would fire them
        copy.commit()
    return damaged


def _is_sound(source: sqlite3.Connection, table: str) -> bool:
    """The pages of a table and of its indexes."""
    try:
        # Without "main", SQLite opens a temporary database to check too, and keeps its 90 kB for good.
        return source.execute(f'PRAGMA main.quick_check("{table}")').fetchall() == [("ok",)]
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            return False
        raise


def _is_sound_cache(source: sqlite3.Connection, table: str) -> bool:
    # SQLite has no checksums, so a page that holds only the middle of a long value always passes its check.
    parse = CACHES[table].parse
    if not _is_sound(source, table):
        return False
    if parse is None:
        return True
    try:
        with closing(source.execute(f'SELECT * FROM "{table}"')) as rows:
            for row in rows:
                parse(*row)
    except (sqlite3.DatabaseError, DecodeError) as error:
        if is_damage(error):
            return False
        raise
    return True


def _irreplaceable_rows(source: sqlite3.Connection, table: str) -> str:
    """A query that reaches them all. The damage may be in an index, or in a page that one avoids."""
    for way in ("", "NOT INDEXED"):
        sql = f'SELECT * FROM "{table}" {way} WHERE {CACHES[table].irreplaceable}'
        try:
            for _ in source.execute(sql):
                pass
            return sql
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
    raise DamageError(f"its table '{table}' is malformed")


def _create(source: sqlite3.Connection, copy: sqlite3.Connection, *kinds: str) -> None:
    # A full-text index, whose root page is 0, comes first, because it makes its own tables.
    sql = """SELECT name, sql FROM sqlite_master WHERE type = ? AND name NOT GLOB 'sqlite_*'
             ORDER BY rootpage > 0, rowid"""
    for kind in kinds:
        for name, statement in source.execute(sql, (kind,)):
            if not copy.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone():
                copy.execute(statement)


def _insert(copy: sqlite3.Connection, table: str, rows: sqlite3.Cursor) -> None:
    try:
        copy.executemany(f'INSERT INTO "{table}" VALUES ({", ".join("?" * len(rows.description))})', rows)
    except sqlite3.IntegrityError:
        raise DamageError(f"its table '{table}' is malformed") from None


@contextmanager
def _one_moment(source: sqlite3.Connection) -> Iterator[None]:
    source.execute("BEGIN")
    try:
        yield
    finally:
        source.rollback()
