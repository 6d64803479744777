"""The folder that holds one peer: readable by its owner alone, and locked while the peer runs."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from overlay.wire.identity import Identity
from recsys.errors import UserError

KEY = "key"
DATABASE = "peer.sqlite"
LOCK = "lock"


@contextmanager
def locked(home: Path) -> Iterator[None]:
    """Create `home` if need be, and keep every other peer out of it."""
    lock = FileLock(home / LOCK, blocking=False, mode=0o600, thread_local=False)
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Closing a folder such as /tmp to everyone else would break other programs.
        if home.stat().st_mode & stat.S_ISVTX:
            raise UserError(f"{home} is shared with other users. Give --home a folder of its own.")
        home.chmod(0o700)
        lock.acquire()
    except Timeout:
        raise UserError(f"A peer already runs in {home}. Stop it, or choose another --home.") from None
    except OSError as error:
        raise UserError(f"Cannot use {home}: {error.strerror}. Fix that, or choose another --home.") from None
    try:
        yield
    finally:
        lock.release()


def load_identity(home: Path) -> Identity:
    path = home / KEY
    if not path.exists() and not (home / DATABASE).exists():
        write_private(path, Identity().seed)
    try:
        seed = path.read_bytes() if path.exists() else b""
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Run the peer as the home's owner.") from None
    if len(seed) != 32:
        raise UserError(f"The key {path} is missing or damaged. Restore a backup into a new --home.")
    return Identity(seed)


def write_private(path: Path, data: bytes) -> None:
    """Write a file that only its owner can read, whole or not at all."""
    draft = path.with_name(path.name + ".new")
    try:
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Check the disk's free space.") from None
