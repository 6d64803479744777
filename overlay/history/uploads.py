"""Giving files to servers, in the background, so that a long recording holds up no post or reply."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Signal
from overlay.history.files import Files
from overlay.history.holders import Holders
from overlay.history.store import Held
from overlay.wire.errors import Code, Refused, Unreachable, Withheld
from overlay.wire.schema.history_pb2 import FileKept, PutFile
from overlay.wire.spaces import Space

_RETRY_SECONDS = 10

# Why no server has a file of ours: it is on its way, each server has refused it, or the space has none.
Delay = Literal["sending", "no-room", "no-server"]


class Batch(NamedTuple):
    """Names the files of one thread. A server keeps or refuses those together."""

    held: Held
    thread: bytes


class Uploads:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        files: Files,
        holders: Holders,
        sync: Callable[[Held], None],
    ) -> None:
        """`sync` starts a sync of a space, at the end of which `resume` is called."""
        self._context, self._delivery, self._files = context, delivery, files
        self._holders, self._sync = holders, sync
        self._queues: dict[str, dict[Batch, dict[bytes, None]]] = {}  # by server, while a task serves it
        self._flying: dict[str, bytes] = {}  # the file that is on its way to each server
        self._first: set[bytes] = set()  # files of ours that no server has or is being given
        self._interrupted: set[tuple[Held, str]] = set()  # see `was_interrupted`
        self._full: defaultdict[Batch, set[str]] = defaultdict(set)  # the servers that had no room for it
        self._stuck: set[Batch] = set()  # those that every server in reach has refused
        self._crowded: set[Held] = set()  # the spaces for which `displaced` has been signalled
        self.refused: Signal[Space] = Signal()  # no server has room for files of ours there
        self.displaced: Signal[Space] = Signal()  # a server dropped older files there to keep ours

    @property
    def busy(self) -> bool:
        return bool(self._queues)

    def is_stuck(self, held: Held, thread: bytes) -> bool:
        return Batch(held, thread) in self._stuck

    def offer(self, held: Held, server: str, via: str, files: Iterable[bytes]) -> None:
        """Give a server those of the files that we hold."""
        for file in files:
            if self._flying.get(server) != file and (thread := self._files.thread_showing(held, file)):
                if server not in self._queues:
                    self._queues[server] = {}
                    self._context.spawn(self._serve, server, via)
                self._queues[server].setdefault(Batch(held, thread), {})[file] = None

    def resume(self, held: Held, server: str, via: str) -> None:
        """Give a server, with which we have just synced, the files of ours that none has confirmed."""
        unsent = self._files.unsent(held)
        self._first.update(set(unsent).difference(self._flying.values()))
        self.offer(held, server, via, unsent)

    def was_interrupted(self, held: Held, server: str) -> bool:
        """True once for each time that we gave up on a server's needs, which must then be read again."""
        interrupted = (held, server) in self._interrupted
        self._interrupted.discard((held, server))
        return interrupted

    async def _serve(self, server: str, via: str) -> None:
        queue = self._queues[server]
        try:
            while queue:
                # The smallest goes first, so that a picture does not wait for a video.
                batch = min(queue, key=lambda batch: len(queue[batch]))
                # Two servers get different pieces first, so that the whole file is out in half the time.
                file = next(filter(self._first.__contains__, queue[batch]), next(iter(queue[batch])))
                del queue[batch][file]
                if not (await self._put(batch, file, server, via) and queue[batch]):
                    self._first.difference_update(queue.pop(batch))
        except (Unreachable, Withheld):
            for held in {batch.held for batch in queue}:
                self._interrupted.add((held, server))
                self._context.spawn(self._sync_later, held)
        finally:
            del self._queues[server]

    async def _put(self, batch: Batch, file: bytes, server: str, via: str) -> bool:
        """Upload one file. Says whether to go on with its batch."""
        held = batch.held
        self._first.discard(file)
        if not (data := self._files.get_for(held, file)):  # it has been deleted, or has left the cache
            self._files.mark_sent(held, file)
            await trio.lowlevel.checkpoint()
            return True
        self._flying[server] = file
        try:
            put = PutFile(space=held.space.id, data=data)
            kept = await self._delivery.request(server, put, FileKept, via=via)
        except Refused as refusal:
            if refusal.code == Code.QUOTA:
                self._note_full(batch, server)
            elif refusal.code == Code.UNAVAILABLE:
                self._interrupted.add((held, server))
            return False
        finally:
            del self._flying[server]
        if self._files.mark_sent(held, file):
            if not self._files.has_unsent(held, batch.thread):
                self._stuck.discard(batch)
                self._full.pop(batch, None)
            if kept.displaced and held not in self._crowded:
                self._crowded.add(held)
                self.displaced(held.space)
        elif kept.known and not self._files.is_kept(file):
            # Another member is repairing the server too. The next sync shows what that has left undone.
            self._interrupted.add((held, server))
            return False
        return True

    def _note_full(self, batch: Batch, server: str) -> None:
        if not self._files.has_unsent(*batch):
            return
        self._full[batch].add(server)
        reachable = set(filter(self._delivery.directory.is_online, self._holders.servers(batch.held)))
        if batch not in self._stuck and self._full[batch] >= reachable:
            self._stuck.add(batch)
            self.refused(batch.held.space)

    async def _sync_later(self, held: Held) -> None:
        await trio.sleep(_RETRY_SECONDS)
        self._sync(held)
