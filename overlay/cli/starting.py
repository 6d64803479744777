"""A peer takes seconds to start. It holds a lock meanwhile, so that a command can wait for it."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_FILE = "starting"
_PATIENCE_SECONDS = 60
_HEAD_START_SECONDS = 0.5  # a peer that a script launched on the line before may not have the lock yet


@contextmanager
def starting(home: str) -> Iterator[ExitStack]:
    """Commands wait until the block ends, or what it yields is closed."""
    with ExitStack() as held:
        with suppress(OSError):  # opening the home reports what is wrong with it
            Path(home).mkdir(mode=0o700, parents=True, exist_ok=True)
            held.enter_context(_lock(home))
        yield held


def wait_for_start(home: str) -> None:
    time.sleep(_HEAD_START_SECONDS)
    with suppress(OSError):  # a timeout is one too
        if Path(home, _FILE).exists():
            with _lock(home):
                pass


def _lock(home: str) -> FileLock:
    return FileLock(Path(home, _FILE), timeout=_PATIENCE_SECONDS, mode=0o600)
