"""The author's side: scoring our own posts for a friend who asks."""

import hashlib
from collections import OrderedDict
from dataclasses import dataclass
from itertools import islice

import numpy as np
import trio
from numpy.typing import NDArray

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Event, Happened
from overlay.history.service import History
from overlay.social.archive import Archive
from overlay.social.people import People
from overlay.social.ratings import Ratings
from overlay.social.tallies import Tallies
from overlay.timeline.entries import BLANK, Entries
from overlay.wire import limits
from overlay.wire.schema.core_pb2 import Answer, Ask
from recsys import p2pcf
from recsys.p2pcf.arrays import Floats, Strings

_SENDING_SECONDS = 1  # for which an ask waits, so that it finds at the holders what we wrote a moment ago
_CACHED_BYTES = 8 * limits.MIB
# For each of its entries, how long an answer may go without taking in the asker's own likes. Sending it
# again just when they had liked something would show that, and a long one is too costly to send each time.
_STALE_SECONDS = 600


@dataclass(slots=True)
class _Window:
    """The newest posts that one set of audiences may read, oldest first, and the ratings that may count."""

    posts: list[bytes]  # their ids
    seqs: NDArray[np.int64]  # their numbers in the archive, in rising order, and then one that no post has
    rows: NDArray[np.intp]  # the row of each of `seqs`
    first: int  # the lowest `seq`
    ids: Strings
    text: Strings
    entries: Entries
    created: NDArray[np.float64]
    tally: NDArray[np.int64]
    views: NDArray[np.int64]
    recent: NDArray[np.float64]
    visitors: NDArray[np.float64]
    raters: dict[str, int]
    rater: NDArray[np.intp]
    post: NDArray[np.intp]
    rating: NDArray[np.float64]
    public: bytes  # a hash of all in it that no private reaction can change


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
        self._windows: dict[tuple[str, ...], _Window] = {}
        self._cached: OrderedDict[str, tuple[int, Answer, int]] = OrderedDict()
        self._cached_bytes = 0
        self._revisions = -1, -1
        delivery.handle(Ask, self._answer_ask)
        context.events.on(self._post_changed, Happened.POSTED, Happened.POST, Happened.DELETED)
        # One friend's private reaction leaves the others' answers cached, so that their timing cannot tell.
        ratings.changed.listen(self._rating_changed)

    def compose(self, peer: str, limit: int = p2pcf.ANSWER_POSTS, viewed: bool = False) -> Answer:
        self._tallies.close_due()
        if (revisions := (self._people.known.revision, self._tallies.revision)) != self._revisions:
            self._revisions = revisions
            self.forget()
        cached = self._cached.get(peer)
        edition = self._edition(peer, limit) if self._cover else b""
        if cached and cached[0] == limit and edition in (b"", cached[1].digest):
            return cached[1]
        answer, size = self._score(peer, limit, viewed, edition)
        if not self._ranker.sees_private:
            self.forget(peer)
            self._cached[peer] = limit, answer, size + 1024
            self._cached_bytes += size + 1024
            while self._cached_bytes > _CACHED_BYTES:
                self.forget(next(iter(self._cached)))
        return answer

    def forget(self, peer: str | None = None) -> None:
        """Drop one friend's cached answer, or all that is cached."""
        if peer is None:
            self._windows.clear()
            self._cached.clear()
            self._cached_bytes = 0
        elif cached := self._cached.pop(peer, None):
            self._cached_bytes -= cached[2]

    def _rating_changed(self, peer: str | None) -> None:
        if peer is None or self._ranker.sees_private:
            self.forget()
        elif not self._cover:
            self.forget(peer)

    def _edition(self, peer: str, limit: int) -> bytes:
        """A digest that changes with posts, open reactions, closed steps and the clock, and with no like."""
        window = self._window(self._people.audiences(peer))
        period = self._context.clock() // (_STALE_SECONDS * min(len(window.posts) or 1, limit))
        return hashlib.sha256(window.public + f"{limit} {period * bool(window.posts)}".encode()).digest()[:16]

    def _post_changed(self, event: Event) -> None:
        if event.peer == self._context.me:
            self.forget()

    async def _answer_ask(self, peer: str, ask: Ask) -> Answer:
        if self._history.busy:
            with trio.move_on_after(_SENDING_SECONDS):
                await self._history.sealed()
        answer = self.compose(peer, min(ask.limit or p2pcf.ANSWER_POSTS, p2pcf.ANSWER_POSTS), viewed=True)
        return Answer(digest=answer.digest, unchanged=True) if ask.have == answer.digest else answer

    def _score(self, peer: str, limit: int, viewed: bool, edition: bytes) -> tuple[Answer, int]:
        """The answer, and about how many bytes it has."""
        window = self._window(self._people.audiences(peer))
        matrix = self._matrix(peer, window)
        offer = self._ranker.answer(matrix, limit, self._context.clock(), self._rng)
        if viewed and self._ranker.sees_private:
            self._count_views(window, offer.post.tolist())
        body = window.entries.encode(offer, limit)
        answer = Answer.FromString(body)
        answer.posts_since_first = offer.posts_since_first
        answer.digest = edition or hashlib.sha256(b"%d %b" % (offer.posts_since_first, body)).digest()[:16]
        if self._cover and (room := limit - len(answer.entries)):
            # A ranker leaves out the posts that the asker has reacted to. They go back in, with no score.
            left_out = np.setdiff1d(matrix.own.nonzero()[0], offer.post)
            for post in sorted(window.posts[row] for row in left_out)[:room]:
                answer.entries.add(post=post, **BLANK)
        return answer, len(body)

    def _own(self, peer: str, window: _Window) -> Floats:
        """The asker's rating of each post in the window."""
        own = np.zeros(len(window.posts))
        if window.posts:
            seqs, ratings = self._ratings.row_of(peer, window.first)
            places = window.seqs.searchsorted(seqs)
            inside = (window.seqs[places] == seqs).nonzero()[0]
            own[window.rows[places[inside]]] = ratings[inside]
        return own

    def _matrix(self, peer: str, window: _Window) -> p2pcf.Matrix:
        rater, post, ratings = window.rater, window.post, window.rating
        if peer in window.raters:
            others = rater != window.raters[peer]
            rater, post, ratings = rater[others], post[others], ratings[others]
        friends = len(self._people.members()) if self._ranker.sees_private else 0
        rest = window.tally, window.views, friends, window.recent, window.visitors, window.ids, window.text
        return p2pcf.Matrix(window.created, self._own(peer, window), rater, post, ratings, *rest)

    def _window(self, audiences: tuple[str, ...]) -> _Window:
        if audiences not in self._windows:
            self._windows[audiences] = self._read_window(audiences)
        return self._windows[audiences]

    def _read_window(self, audiences: tuple[str, ...]) -> _Window:
        sees_private = self._ranker.sees_private
        newest = self._archive.newest(author=self._context.me, audiences=audiences)
        posts = list(islice(newest, p2pcf.WINDOW))[::-1]
        index = {post.seq: row for row, post in enumerate(posts)}
        first = min(index, default=0)
        triples = (
            [row for row in self._ratings.matrix(first, sees_private) if row[1] in index] if posts else []
        )
        counts = np.array(self._tallies.of([post.id for post in posts]), dtype=np.float64).reshape(-1, 5)
        raters = {peer: number for number, peer in enumerate(dict.fromkeys(row[0] for row in triples))}
        ids, seqs = [bytes.fromhex(post.id) for post in posts], sorted(index)
        hexed = Strings(len(ids), lambda row: ids[row].hex())
        counts.flags.writeable = False  # so that a ranker can keep what it works out from them
        return _Window(
            posts=ids,
            seqs=np.array([*seqs, np.iinfo(np.int64).max]),
            rows=np.array([index[seq] for seq in seqs], dtype=np.intp),
            first=first,
            ids=hexed,
            text=Strings(len(ids), lambda row: held.text if (held := self._archive.get(hexed[row])) else ""),
            entries=Entries(ids, counts[:, 3], counts[:, 4]),
            created=np.array([post.date for post in posts]),
            tally=counts[:, 0].astype(np.int64),
            views=counts[:, 1].astype(np.int64) * sees_private,
            recent=counts[:, 3],
            visitors=counts[:, 4],
            raters=raters,
            rater=np.array([raters[row[0]] for row in triples], dtype=np.intp),
            post=np.array([index[row[1]] for row in triples], dtype=np.intp),
            rating=np.array([row[2] for row in triples]),
            public=hashlib.sha256(
                repr(([post.id for post in posts], counts[:, 2].tolist(), sorted(triples))).encode()
            ).digest(),
        )

    def _count_views(self, window: _Window, rows: list[int]) -> None:
        self._tallies.count_views([window.posts[row].hex() for row in rows])
        window.views[rows] += 1
        self._windows = {audiences: other for audiences, other in self._windows.items() if other is window}
