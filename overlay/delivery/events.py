"""What has just happened on a peer, for its own services and for apps."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import trio

BACKLOG = 4096


@dataclass(frozen=True, slots=True)
class Event:
    kind: str
    peer: str = ""
    post: str = ""


class Events:
    def __init__(self) -> None:
        self._listeners: defaultdict[str, list[Callable[[Event], object]]] = defaultdict(list)
        self._readers: set[trio.MemorySendChannel[Event]] = set()

    def on(self, kinds: str, listener: Callable[[Event], object]) -> None:
        """Call `listener` at once for each event of the space-separated `kinds`."""
        for kind in kinds.split():
            self._listeners[kind].append(listener)

    def emit(self, event: Event) -> None:
        for listener in self._listeners.get(event.kind, ()):
            listener(event)
        for reader in self._readers:
            with suppress(trio.WouldBlock, trio.BrokenResourceError):
                reader.send_nowait(event)

    @contextmanager
    def __call__(self) -> Iterator[trio.MemoryReceiveChannel[Event]]:
        """Every event from now on. A reader that falls `BACKLOG` behind misses some, and stalls nobody."""
        send, receive = trio.open_memory_channel[Event](BACKLOG)
        self._readers.add(send)
        try:
            yield receive
        finally:
            self._readers.remove(send)
