"""Running a testnet as a program: its logs, its collector and its signals."""

import gc
import logging
import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
import trio

T = TypeVar("T")
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def log_warnings_only() -> None:
    structlog.configure(
        wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING),
        logger_factory=lambda *names: structlog.PrintLogger(sys.stderr),
    )


def run(main: Callable[..., Awaitable[T]], *args: object, clock: trio.abc.Clock | None = None) -> T:
    """`trio.run`. Ctrl-C or SIGTERM cancels `main`, and after its clean-up raises `KeyboardInterrupt`."""
    log_warnings_only()
    # At the default thresholds, full collections make each peer dearer to start than the last.
    gc.set_threshold(50_000, 20, 100)
    result: T = trio.run(_until_signalled, main, args, clock=clock)
    return result


async def _until_signalled(main: Callable[..., Awaitable[T]], args: tuple[object, ...]) -> T:
    results: list[T] = []

    async def work() -> None:
        results.append(await main(*args))
        nursery.cancel_scope.cancel()

    # The receiver outlives the clean-up, so that a second Ctrl-C cannot cut it short.
    with trio.open_signal_receiver(*_STOP_SIGNALS) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(work)
            await anext(signals)
            nursery.cancel_scope.cancel()
    if not results:
        raise KeyboardInterrupt
    return results[0]
