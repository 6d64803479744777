"""The author's side: scoring our own posts for a friend who asks."""

import hashlib
from collections import OrderedDict
from collections.abc import Awaitable
from itertools import islice
from typing import NamedTuple

import numpy as np
import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Event, Happened
from overlay.delivery.gate import Encoded, Reply
from overlay.history.service import History
from overlay.social.archive import Archive
from overlay.social.people import People
from overlay.social.ratings import Ratings
from overlay.social.tallies import Tallies
from overlay.timeline.entries import blank_entries
from overlay.timeline.window import Window
from overlay.wire import limits
from overlay.wire.schema.core_pb2 import Answer, Ask
from recsys import p2pcf

_SENDING_SECONDS = 1  # for which an ask waits, so that it finds at the holders what we wrote a moment ago
_CACHED_BYTES = 8 * limits.MIB
_ENTRY_BYTES = 400  # what the cache spends on an answer, beside its encoding


class _Scored(NamedTuple):
    limit: int
    digest: bytes
    answer: bytes  # encoded


class Answers:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        history: History,
        people: People,
        archive: Archive,
        ratings: Ratings,
        tallies: Tallies,
        ranker: p2pcf.Ranker,
        rng: np.random.Generator,
        cover: bool,
    ) -> None:
        """With `cover`, no private reaction decides an answer's size, or whether it is "unchanged"."""
        self._cover = cover and not ranker.sees_private
        self._context, self._history, self._people, self._archive = context, history, people, archive
        self._ratings, self._tallies, self._ranker, self._rng = ratings, tallies, ranker, rng
        self._windows: dict[tuple[str, ...], Window] = {}
        self._cached: OrderedDict[str, _Scored] = OrderedDict()
        self._cached_bytes = 0
        self._revisions = -1, -1
        delivery.handle(Ask, self._take_ask)
        context.events.on(self._post_changed, Happened.POSTED, Happened.POST, Happened.DELETED)
        # One friend's private reaction leaves the others' answers cached, so that their timing cannot tell.
        ratings.changed.listen(self._rating_changed)

    def compose(self, peer: str, limit: int = p2pcf.ANSWER_POSTS) -> Answer:
        """What that friend would be answered now."""
        return Answer.FromString(self._current(peer, limit, viewed=False).answer)

    def forget(self, peer: str | None = None) -> None:
        """Drop one friend's cached answer, or all that is cached."""
        if peer is None:
            self._windows.clear()
            self._cached.clear()
            self._cached_bytes = 0
        elif cached := self._cached.pop(peer, None):
            self._cached_bytes -= len(cached.answer) + _ENTRY_BYTES

    def _rating_changed(self, peer: str | None) -> None:
        if peer is None or self._ranker.sees_private:
            self.forget()
        elif not self._cover:
            self.forget(peer)

    def _post_changed(self, event: Event) -> None:
        if event.peer == self._context.me:
            self.forget()

    def _take_ask(self, peer: str, ask: Ask) -> Reply | Awaitable[Reply]:
        return self._answer_once_sent(peer, ask) if self._history.syncing else self._answer(peer, ask)

    async def _answer_once_sent(self, peer: str, ask: Ask) -> Reply:
        with trio.move_on_after(_SENDING_SECONDS):
            await self._history.sealed()
        return self._answer(peer, ask)

    def _answer(self, peer: str, ask: Ask) -> Reply:
        limit = min(ask.limit or p2pcf.ANSWER_POSTS, p2pcf.ANSWER_POSTS)
        _, digest, answer = self._current(peer, limit, viewed=True)
        return Answer(digest=digest, unchanged=True) if ask.have == digest else Encoded(Answer, answer)

    def _current(self, peer: str, limit: int, viewed: bool) -> _Scored:
        now = self._context.clock()
        self._tallies.close_due()
        if (revisions := (self._people.known.revision, self._tallies.revision)) != self._revisions:
            self._revisions = revisions
            self.forget()
        audiences = self._people.audiences(peer)
        window = self._windows.get(audiences) or self._read_window(audiences)
        edition = window.edition(limit, now) if self._cover else b""
        if cached := self._cached.get(peer):
            if cached.limit == limit and edition in (b"", cached.digest):
                return cached
            self.forget(peer)
        scored = self._score(peer, window, limit, now, viewed, edition)
        if not self._ranker.sees_private:
            self._cached[peer] = scored
            self._cached_bytes += len(scored.answer) + _ENTRY_BYTES
            while self._cached_bytes > _CACHED_BYTES:
                self.forget(next(iter(self._cached)))
        return scored

    def _score(
        self, peer: str, window: Window, limit: int, now: float, viewed: bool, edition: bytes
    ) -> _Scored:
        sees_private = self._ranker.sees_private
        row = self._ratings.row_of(peer, window.first) if window.posts else None
        matrix = window.matrix(peer, row, len(self._people.members()) if sees_private else 0)
        offer = self._ranker.answer(matrix, limit, now, self._rng)
        if viewed and sees_private:
            self._count_views(window, offer.post.tolist())
        entries = window.entries.encode(offer, limit)
        digest = edition or hashlib.sha256(b"%d %b" % (offer.posts_since_first, entries)).digest()[:16]
        if self._cover and (room := limit - len(offer.post)) > 0:
            # A ranker leaves out the posts that the asker has reacted to. They go back in, with no score.
            left_out = np.setdiff1d(matrix.own.nonzero()[0], offer.post)
            entries += blank_entries(sorted(window.posts[each] for each in left_out)[:room])
        # Protobuf reads two encodings, one after the other, as one message.
        rest = Answer(digest=digest, posts_since_first=offer.posts_since_first).SerializeToString()
        return _Scored(limit, digest, entries + rest)

    def _read_window(self, audiences: tuple[str, ...]) -> Window:
        sees_private = self._ranker.sees_private
        newest = self._archive.newest(author=self._context.me, audiences=audiences)
        posts = list(islice(newest, p2pcf.WINDOW))[::-1]
        ratings = self._ratings.matrix(min(post.seq for post in posts), sees_private) if posts else []
        counts = np.array(self._tallies.of([post.id for post in posts]), dtype=np.float64).reshape(-1, 5)
        window = self._windows[audiences] = Window(posts, ratings, counts, self._text_of, sees_private)
        return window

    def _text_of(self, post: str) -> str:
        return held.text if (held := self._archive.get(post)) else ""

    def _count_views(self, window: Window, rows: list[int]) -> None:
        self._tallies.count_views([window.posts[row].hex() for row in rows])
        window.views[rows] += 1
        self._windows = {audiences: other for audiences, other in self._windows.items() if other is window}
