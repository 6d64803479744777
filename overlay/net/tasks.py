"""Background work that another peer can make fail, but must not be able to make fatal."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import structlog
import trio
from libp2p.exceptions import BaseLibp2pError

from overlay.wire.errors import Unreachable

log = structlog.get_logger()


async def contained(job: Callable[..., Awaitable[object]], *args: Any) -> None:
    try:
        await job(*args)
    except* (Unreachable, BaseLibp2pError):
        pass
    except* Exception as errors:
        # Only the kinds: an exception's text could quote what a peer sent.
        kinds = [type(error).__name__ for error in errors.exceptions]
        log.warning("network task failed", task=getattr(job, "__qualname__", "?"), errors=kinds)


class Tasks:
    """A host's tasks. It also stands in for the manager of py-libp2p's services (see `patches`)."""

    is_running = True

    def __init__(self, nursery: trio.Nursery) -> None:
        self.nursery = nursery

    def run_task(self, job: Callable[..., Awaitable[object]], *args: Any) -> None:
        self.nursery.start_soon(contained, job, *args)

    run_daemon_task = run_task

    async def wait_finished(self) -> None:
        await trio.sleep_forever()


@contextmanager
def within(seconds: float) -> Iterator[None]:
    """A deadline for another peer."""
    with trio.move_on_after(seconds):
        yield
        return
    raise Unreachable(f"no answer in {seconds:g} s")
