"""Every stand-in that the peer needs under Pyodide. It must be imported before anything else of ours."""

import hashlib
import importlib
import os
import socket
import sys
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any


def stand_in(name: str, **contents: object) -> None:
    sys.modules[name] = module = ModuleType(name)
    vars(module).update(contents)


class _NoSockets:
    """trio's I/O manager. All that it can wait for here is a timer, which `loop.py` sets."""

    def get_events(self, timeout: float) -> list[float]:
        return [timeout] if timeout else []

    def process_events(self, events: object) -> None:
        pass

    def close(self) -> None:
        pass

    force_wakeup: Callable[[], None]


class _Wakeup:
    """In place of the socket pair through which trio hears of `run_sync_soon`."""

    def __init__(self) -> None:
        self._woken = trio.Event()

    def wakeup_thread_and_signal_safe(self) -> None:
        self._woken.set()

    async def wait_woken(self) -> None:
        await self._woken.wait()
        self._woken = trio.Event()

    def close(self) -> None:
        pass


async def _in_this_thread(work: Callable[..., Any], *args: object, **options: object) -> Any:
    await trio.lowlevel.checkpoint()
    return work(*args)


class _Lock(nullcontext[None]):
    """One worker at a time can open the browser's files, so they need no lock of ours."""

    def __init__(self, *args: object, **options: object) -> None:
        super().__init__()

    def acquire(self) -> None:
        pass

    release = acquire


class _LeftOut:
    """A service that needs compiled packages. The gate refuses its messages, since nothing handles them."""

    def __init__(self, *services: object) -> None:
        pass

    def start(self) -> None:
        pass


stand_in("trio._core._io_epoll", EpollIOManager=_NoSockets, EventResult=list, _EpollStatistics=object)
stand_in("trio._core._wakeup_socketpair", WakeupSocketpair=_Wakeup)
# trio looks for these as it is imported, and the peer never makes it call them.
for module, name in ((socket, "fromfd"), (os, "waitid"), (os, "pidfd_open")):
    vars(module).setdefault(name, None)
sys.platform, _platform = "linux", sys.platform  # it refuses a platform that it does not know
trio: Any = importlib.import_module("trio")
sys.platform = _platform
trio.to_thread.run_sync = _in_this_thread

# protobuf's plain Python allows one level of unknown groups fewer than the protocol's MAX_NESTING.
importlib.import_module("google.protobuf.internal.decoder").SetRecursionLimit(101)

stand_in("filelock", FileLock=_Lock, Timeout=TimeoutError)
# js-libp2p reads and writes the binary form of an address, and checks host names as it dials.
stand_in("multiaddr", Multiaddr=lambda text: SimpleNamespace(to_bytes=text.encode))
stand_in("multiaddr.exceptions", Error=ValueError)
# Its `__init__` imports py-libp2p, and the modules that we use do not.
stand_in("overlay.net", __path__=[str(Path(__file__).parents[2] / "net")])
stand_in("overlay.discover.service", Discover=_LeftOut)
stand_in("overlay.pools.service", Pools=_LeftOut)
stand_in("overlay.pools.holdings", spend_all_ratings=lambda db: None)  # a browser holds no pool's ratings
primitives = sys.modules["overlay.wire.primitives"] = importlib.import_module(
    "overlay.browser.peer.primitives"
)
hashlib.pbkdf2_hmac = primitives.pbkdf2_hmac
