"""Noticing that the computer has been asleep. Timers stand still meanwhile, and connections die unseen."""

from collections.abc import Callable
from time import time

import trio

from overlay.net.host import Host
from overlay.net.limits import REPLY_SECONDS

_TICK_SECONDS = 2.0
_GAP_SECONDS = 20.0  # a busy machine can be a few seconds late without having slept


async def watch_for_suspend(host: Host, on_wake: Callable[[], None]) -> None:
    """A clock that is set forward looks the same, which costs one ping on each connection."""
    while True:
        before = time()
        await trio.sleep(_TICK_SECONDS)
        if time() - before > _GAP_SECONDS:
            # Drop dead connections first, or each request would wait on one until its own deadline.
            async with trio.open_nursery() as nursery:
                for connection in host.every_connection():
                    nursery.start_soon(connection.ping, REPLY_SECONDS)
            on_wake()
