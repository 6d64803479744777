"""The files that a space's records show: keeping them, and fetching them from whoever has them."""

from collections.abc import Iterable
from contextlib import suppress

from overlay.delivery.context import Context
from overlay.history.exchange import Tools
from overlay.history.files import Files, Kept
from overlay.history.holders import Holders
from overlay.history.store import Held
from overlay.history.syncing import Syncing
from overlay.history.uploads import Delay
from overlay.wire import limits
from overlay.wire.errors import Refused, Unreachable, Withheld
from overlay.wire.kinds import Sort
from overlay.wire.schema.history_pb2 import File, GetFile
from overlay.wire.spaces import Space, short_hash

_FILE_HOLDERS = 12  # members who are asked for a file that neither its author nor a server gave


class Enclosed:
    def __init__(
        self, context: Context, tools: Tools, files: Files, holders: Holders, syncing: Syncing
    ) -> None:
        self._db, self._me, self._files, self._holders = context.db, context.me, files, holders
        self._delivery, self._store, self._uploads = tools.delivery, tools.store, tools.uploads
        self._syncing = syncing
        self._sources: dict[Held, str] = {}  # who last gave us a file of each space

    def keep(self, space: Space, thread: bytes, data: bytes, own: bool) -> None:
        with self._db.transaction(durable=own):
            self._files.link(held := self._store.open(space), thread, [short_hash(data)])
            self._files.keep(held, data, Kept.OWN if own else Kept.CACHED)

    def link(self, space: Space, thread: bytes, files: Iterable[bytes]) -> None:
        """Say, by their ids, which files a thread shows, so that its deletion erases them."""
        self._files.link(self._store.open(space), thread, files)

    def is_shown(self, space: Space, file: bytes) -> bool:
        return self._files.is_linked(self._store.open(space), file)

    def unsent(self, space: Space, thread: bytes) -> tuple[set[bytes], Delay]:
        """Those of our files in a thread that no server has, and why."""
        unsent = self._files.unsent_in(held := self._store.open(space), thread)
        if unsent and not self._holders.servers(held):
            return unsent, "no-server"
        return unsent, "no-room" if self._uploads.is_stuck(held, thread) else "sending"

    async def fetch(self, space: Space, file: bytes, author: str) -> bytes | None:
        """Fetch an encrypted file from the space's servers, else from its author, else from other members."""
        held = self._store.open(space)
        await self._syncing.rounds.look_up_owner(held)
        sources = self._holders.servers(held)
        sources |= self._holders.siblings() if author == self._me else {author: sources.get(author, "")}
        others = (
            list(self._holders.peers(held)) if space.sort is Sort.CIRCLE or space.owner == self._me else []
        )
        others.sort(key=lambda peer: not self._delivery.directory.is_online(peer))
        order = dict.fromkeys([*sorted(sources, key=self._syncing.meetings.is_down), *others[:_FILE_HOLDERS]])
        # Otherwise each piece of a long file would first wait for everyone who is away.
        for peer in sorted(order, key=lambda peer: peer != self._sources.get(held)):
            with suppress(Unreachable, Refused, Withheld):
                if peer != self._me or sources.get(peer):
                    get = GetFile(space=space.id, id=file)
                    data = (await self._delivery.request(peer, get, File, via=sources.get(peer, ""))).data
                    if len(data) <= limits.MAX_PICTURE and short_hash(data) == file:
                        self._sources[held] = peer
                        return data
        return None
