"""Room for a plain copy of the database, during a backup, an export or a repair.

It is in the home, since no other folder is known to be private. The names are fixed, so that whatever a
killed process leaves there can be found, and does not outlive the posts in it.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from recsys.errors import UserError

FOLDER = "snapshot.files"  # whoever holds `scratch_file` may make this too
_FILE = "snapshot.sqlite"
_LOCK = "snapshot.lock"
_WAIT_SECONDS = 60


@contextmanager
def scratch_file(home: Path) -> Iterator[Path]:
    """An empty file, which is deleted afterwards."""
    lock = FileLock(home / _LOCK, timeout=_WAIT_SECONDS, mode=0o600)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"Another backup or export of {home} is under way. Wait for it.") from None
    try:
        _clear(home)
        (home / _FILE).touch(mode=0o600)
        yield home / _FILE
    finally:
        _clear(home)
        lock.release()


def sweep(home: Path) -> None:
    """Remove a copy whose maker has died. One that is in use stays, and nobody waits for it."""
    with suppress(OSError):  # `Timeout` is one too
        if (home / _FILE).exists():
            with FileLock(home / _LOCK, blocking=False, mode=0o600):
                _clear(home)


def remove_database(path: Path) -> None:
    # The main file goes last, so that no log is left where nobody would look for it.
    for suffix in ("-wal", "-shm", "-journal", ""):
        path.with_name(path.name + suffix).unlink(missing_ok=True)


def _clear(home: Path) -> None:
    if (home / FOLDER).exists():
        shutil.rmtree(home / FOLDER)
    remove_database(home / _FILE)
