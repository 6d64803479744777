"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes how many more are done. An empty `label` shows nothing."""
    began = said = time.monotonic()
    done = 0

    def advance(more: int) -> None:
        nonlocal done, said
        done += more
        bar.update(task, completed=done)
        if label and bar.disable and time.monotonic() - said > _SECONDS_BETWEEN_LINES:
            print(f"{label}: {done:,} of {total:,}", file=sys.stderr, flush=True)
            said = time.monotonic()

    hidden = not (label and sys.stderr.isatty())
    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, disable=hidden)
    task = bar.add_task(label, total=total)
    if not hidden:
        bar.start()
    try:
        yield advance
    finally:
        if not hidden:
            bar.stop()
    if label:
        print(f"{label}: {total:,} in {time.monotonic() - began:.1f} s", file=sys.stderr, flush=True)
