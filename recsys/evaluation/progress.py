"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")
_SECONDS_BETWEEN_LINES = 10


def with_progress(items: Sequence[T], label: str) -> Iterator[T]:
    if sys.stderr.isatty():
        yield from track(items, label, console=Console(stderr=True), transient=True)
        return
    said = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - said > _SECONDS_BETWEEN_LINES:
            print(f"{label}: {done:,} of {len(items):,}", file=sys.stderr, flush=True)
            said = time.monotonic()
        yield item
