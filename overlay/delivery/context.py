"""What every part of one peer shares."""

import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import structlog
import trio

from overlay.delivery.deadlines import Deadlines
from overlay.delivery.events import Events, Happened
from overlay.delivery.timers import Timers
from overlay.store.database import Database, StorageError
from overlay.store.selfhood import join_saved
from overlay.wire.identity import Identity
from recsys.errors import UserError

# Versions that may be used before one is saved. A restart skips this many, so none is ever used twice.
_UNSAVED_VERSIONS = 1000


@dataclass
class Context:
    identity: Identity
    db: Database
    clock: Callable[[], float]  # Unix seconds; waiting goes by trio's clock
    nursery: trio.Nursery
    strict: bool = False  # let a bug end the peer, as tests want

    def __post_init__(self) -> None:
        join_saved(self.identity, self.db)
        self.me, self.device = self.identity.person, self.identity.peer_id
        self.events = Events(self.db)
        self._timers = Timers(self.nursery)
        self.deadlines = Deadlines(self._timers)
        # Logs name peers, kinds of message and errors. They never hold a post, a reaction or a key.
        self.log: structlog.typing.FilteringBoundLogger = _logger(peer=self.me[-6:])
        self._saved: int = self.db.setting("version", 0)
        self._version: int = self._saved + _UNSAVED_VERSIONS

    def next_version(self) -> int:
        """max(the clock, the last version + 1). It keeps rising across restarts, whatever the clock does."""
        self._version = max(int(self.clock() * 1000), self._version + 1)
        if self.db.connection.in_transaction:
            self.db.set_setting("version", self._version)
        elif self._version > self._saved + _UNSAVED_VERSIONS:
            # A full disk must not stop us answering.
            with suppress(StorageError), self.db.transaction(durable=False):
                self.db.set_setting("version", self._version)
                self._saved = self._version
        return self._version

    def emit(self, kind: Happened, peer: str = "", post: str = "") -> None:
        """Tell listeners, once the open transaction has committed."""
        self.events.emit(kind, [(peer, post)])

    def spawn(self, work: Callable[..., Awaitable[object]], *args: object) -> None:
        """Run `work` in the background until it ends or the peer closes."""

        async def task() -> None:
            with self.contained(getattr(work, "__qualname__", "task")):
                await work(*args)

        self.nursery.start_soon(task)

    def every(self, seconds: float, work: Callable[[], Awaitable[object] | None], first: float) -> None:
        """Run `work` after `first` seconds, and then again each `seconds` after it ends."""
        self._timers.after(first, partial(self.nursery.start_soon, self._repeat, seconds, work))

    async def _repeat(self, seconds: float, work: Callable[[], Awaitable[object] | None]) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()  # the peer may have closed since the timer fired
        with self.contained(work.__qualname__):
            if (waiting := work()) is not None:
                await waiting
        self.every(seconds, work, first=seconds)

    @contextmanager
    def contained(self, doing: str) -> Iterator[None]:
        """A failure inside ends this piece of work, and not the peer."""
        try:
            yield
        except* UserError as errors:
            self.log.debug("failed", doing=doing, error=type(errors.exceptions[0]).__name__)
        except* Exception as errors:
            if self.strict:
                raise
            # An exception's text may quote a message, so only its type is logged.
            self.log.error("bug", doing=doing, error=type(errors.exceptions[0]).__name__)


def _logger(**fields: str) -> Any:
    """An app that has not set structlog up would otherwise get every debug line on its standard output."""
    if structlog.is_configured():
        return structlog.get_logger(**fields)
    quiet = structlog.make_filtering_bound_logger("warning")
    return structlog.wrap_logger(structlog.PrintLogger(sys.stderr), wrapper_class=quiet).bind(**fields)
