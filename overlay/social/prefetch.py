"""Fetching the newest pictures in the order of their posts' dates, before anyone looks.

Likes decide what a ranked feed shows first, so fetching what is shown would tell a server about them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import trio

from overlay.delivery.context import Context
from overlay.history.service import History
from overlay.social.archive import Archive, HeldPost
from overlay.social.notes.service import Notes
from overlay.social.people import People
from overlay.social.pictures import Pictures, decrypt_picture
from overlay.wire import limits
from overlay.wire.schema.social_pb2 import Picture
from recsys.errors import UserError

PICTURES = 120  # the newest, or fewer if they could fill half of the cache
_POSTS = 2000  # among which they are looked for
_AT_ONCE = 4
_TRIES = 3  # in one visit
_RETRY_SECONDS = 20
_PATIENCE = 10  # for which someone who looks at a picture waits for its turn


class Prefetch:
    def __init__(
        self,
        context: Context,
        history: History,
        people: People,
        archive: Archive,
        pictures: Pictures,
        notes: Notes,
    ) -> None:
        self._context, self._files, self._people, self._archive = context, history.files, people, archive
        self._pictures, self._visits, self._cover = pictures, notes.visits, notes.cover
        self._wake = trio.Event()
        self._coming: set[str] = set()
        self._tries = Counter[str]()
        if notes.cover:
            notes.visits.began.listen(self._begin)
            archive.arrived.listen(self._arrived)
            context.spawn(self._run)

    async def read(self, post: HeldPost, picture: Picture) -> bytes:
        """A picture that someone has chosen to see. It is fetched now, unless it is already on its way."""
        await self._wait_for(picture)
        return await self._pictures.read(post, picture)

    async def peek(self, post: HeldPost, picture: Picture) -> bytes | None:
        """A picture in a ranked list, or None if it has not come.

        Nothing is fetched for it and the cache's order stays as it is, since either would show the ranking.
        """
        if not self._cover:
            return await self.read(post, picture)
        await self._wait_for(picture)
        data = self._files.get(bytes.fromhex(picture.id))
        return decrypt_picture(picture, data) if data else None

    async def _wait_for(self, picture: Picture) -> None:
        with trio.move_on_after(_PATIENCE):
            while (self._wake.is_set() or picture.id in self._coming) and not self._holds(picture):
                await trio.sleep(0.02)

    def _holds(self, picture: Picture) -> bool:
        return self._files.has(bytes.fromhex(picture.id))

    def _begin(self, _: None) -> None:
        self._tries.clear()
        self._wake.set()

    def _arrived(self, posts: Sequence[HeldPost]) -> None:
        if self._visits.reading and any(post.post.pictures for post in posts):
            self._wake.set()

    async def _run(self) -> None:
        retry = False
        while True:
            with trio.move_on_after(_RETRY_SECONDS if retry else float("inf")):
                await self._wake.wait()
            self._wake, retry = trio.Event(), False
            with self._context.contained("fetching pictures"):
                wanted = self._wanted()
                self._coming = {picture.id for _, picture in wanted}
                async with trio.open_nursery() as nursery:
                    for queue in [iter(wanted)] * _AT_ONCE:
                        nursery.start_soon(self._fetch, queue)
                retry = self._visits.reading and not all(self._holds(picture) for _, picture in wanted)

    def _wanted(self) -> list[tuple[HeldPost, Picture]]:
        posts = islice(self._archive.newest(hidden=self._people.known.blocked()), _POSTS)
        count = min(PICTURES, self._files.limit // (2 * limits.MAX_PICTURE))
        newest = list(islice(((post, picture) for post in posts for picture in post.post.pictures), count))
        # Older ones are forgotten, since a visit lasts for as long as a page stays open.
        self._tries = Counter({picture.id: self._tries[picture.id] for _, picture in newest})
        wanted = []
        with self._context.db.transaction(durable=False):
            for post, picture in newest:
                if self._holds(picture):
                    self._files.touch(bytes.fromhex(picture.id))  # so that older ones make room first
                elif self._tries[picture.id] < _TRIES:
                    wanted.append((post, picture))
        return wanted

    async def _fetch(self, queue: Iterator[tuple[HeldPost, Picture]]) -> None:
        for post, picture in queue:
            if not self._wake.is_set():  # else newer ones have come, and the next pass begins with those
                self._tries[picture.id] += 1
                with suppress(UserError):
                    await self._pictures.read(post, picture)
            self._coming.discard(picture.id)
