"""One consistent copy of a home's database, taken whether or not its peer runs."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from overlay.store.home import DATABASE
from recsys.errors import UserError

# In the home, since no other folder is known to be private. The fixed name lets the next copy remove one
# that a crash left.
_COPY = "snapshot.sqlite"
_WAIT_SECONDS = 60


def check_home(home: Path) -> None:
    if not (home / DATABASE).is_file():
        raise UserError(f"There is no peer in {home}. Check --home.")


def read_only(home: Path) -> closing[sqlite3.Connection]:
    """A connection of the caller's own, which changes nothing and holds up no writer."""
    return closing(sqlite3.connect((home / DATABASE).resolve().as_uri() + "?mode=ro", uri=True))


@contextmanager
def snapshot(home: Path) -> Iterator[Path]:
    """The copy lacks the cache of others' pictures, and is deleted afterwards."""
    check_home(home)
    path, lock = home / _COPY, FileLock(home / "snapshot.lock", timeout=_WAIT_SECONDS, mode=0o600)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"Another backup or export of {home} is under way. Wait for it.") from None
    try:
        remove_database(path)
        _copy(home, path)
        yield path
    finally:
        remove_database(path)
        lock.release()


def remove_database(path: Path) -> None:
    for suffix in ("", "-wal", "-shm", "-journal"):
        path.with_name(path.name + suffix).unlink(missing_ok=True)


def _copy(home: Path, path: Path) -> None:
    path.touch(mode=0o600)
    try:
        # Unlike a copy of the pages, this reads every row, so a damaged file cannot become a backup.
        with read_only(home) as source:
            source.execute("VACUUM INTO ?", (str(path),))
        with closing(sqlite3.connect(path, isolation_level=None)) as copy:
            copy.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
            if copy.execute("DELETE FROM pictures WHERE NOT own").rowcount:
                copy.execute("VACUUM")
    except sqlite3.DatabaseError as error:
        raise UserError(f"Cannot copy {home / DATABASE}: {error}. Run 'overlay-peer doctor'.") from None
