"""The author's side: scoring our own posts for a friend who asks."""

import hashlib
import math
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.people import PUBLIC, People
from overlay.social.posts import OwnPost, Posts
from overlay.social.ratings import Ratings
from overlay.social.reposts import Reposts
from overlay.social.tallies import Tallies
from overlay.wire import limits
from overlay.wire.schema.core_pb2 import Answer, Ask, Browse, Entry
from recsys import p2pcf

_RATED_POSTS = 10  # that the asker reacted to, sent along so that they see new replies
_CACHED_BYTES = 8 * limits.MIB
_REFRESH_SECONDS = limits.DAY


@dataclass(slots=True)
class _Window:
    """The newest posts that one set of audiences may read, oldest first, and the ratings that may count."""

    posts: list[OwnPost]
    index: dict[int, int]
    created: NDArray[np.float64]
    tally: NDArray[np.int64]
    views: NDArray[np.int64]
    raters: dict[str, int]
    rater: NDArray[np.int64]
    post: NDArray[np.int64]
    rating: NDArray[np.float64]
    pinned: list[OwnPost]
    reposts: list[Entry]
    entries: dict[int, tuple[Entry, int]]  # with their sizes, built on first use


class Answers:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        people: People,
        posts: Posts,
        ratings: Ratings,
        tallies: Tallies,
        reposts: Reposts,
        ranker: p2pcf.Ranker,
        rng: np.random.Generator,
    ) -> None:
        self._context, self._db, self._people, self._posts = context, context.db, people, posts
        self._ratings, self._tallies, self._reposts, self._ranker, self._rng = (
            ratings,
            tallies,
            reposts,
            ranker,
            rng,
        )
        self._windows: dict[tuple[str, ...], _Window] = {}
        self._cached: OrderedDict[str, tuple[int, Answer, int]] = OrderedDict()
        self._cached_bytes = 0
        delivery.handle(Ask, self._answer_ask)
        delivery.handle(Browse, self._answer_browse)
        delivery.outbox.composes(Answer, self.compose)
        context.events.on("answers tallied friendship", lambda event: self.forget())
        # One friend's private reaction leaves the others' answers cached, so that their timing cannot tell.
        context.events.on("rating", lambda event: self.forget(None if ranker.sees_private else event.peer))
        context.every(3600, self._refresh_on_schedule, first=60)

    def compose(self, peer: str, limit: int = p2pcf.ANSWER_POSTS, viewed: bool = False) -> Answer:
        self._tallies.close_due()
        cached = self._cached.get(peer)
        if cached and cached[0] == limit:
            return cached[1]
        answer = self._score(peer, limit, viewed)
        body = answer.SerializeToString()
        answer.digest = hashlib.sha256(body).digest()[:16]
        if not self._ranker.sees_private:
            self.forget(peer)
            self._cached[peer] = limit, answer, len(body) + 1024
            self._cached_bytes += len(body) + 1024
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

    def _answer_ask(self, peer: str, ask: Ask) -> Answer:
        answer = self.compose(peer, min(ask.limit or p2pcf.ANSWER_POSTS, p2pcf.ANSWER_POSTS), viewed=True)
        if ask.have == answer.digest:
            return Answer(digest=answer.digest, unchanged=True)
        answer.version = self._context.next_version()
        return answer

    def _answer_browse(self, peer: str, browse: Browse) -> Answer:
        audiences, answer = self._people.audiences(peer), Answer()
        if browse.post:
            post = self._posts.get(browse.post)
            if post and post.audience in audiences:
                answer.entries.append(self._posts.entry(post, replies=limits.MAX_REPLIES))
            return answer
        room = limits.MAX_ANSWER
        for post in self._posts.newest(audiences, p2pcf.ANSWER_POSTS, browse.before):
            entry = self._posts.entry(post)
            if (room := room - entry.ByteSize() - 8) < 0:
                break
            answer.entries.append(entry)
        return answer

    def _score(self, peer: str, limit: int, viewed: bool) -> Answer:
        window = self._window(self._people.audiences(peer))
        matrix = self._matrix(peer, window)
        offer = self._ranker.answer(matrix, limit, self._context.clock(), self._rng)
        columns = (offer.post, offer.score, offer.popularity, offer.basis)
        scored = sorted(zip(*(column[:limit].tolist() for column in columns), strict=True), reverse=True)
        rated = matrix.own.nonzero()[0][::-1][:_RATED_POSTS].tolist()
        wanted = {post.seq: (post, 0.0, 0.0, 0) for post in window.pinned}
        wanted |= {window.posts[row].seq: (window.posts[row], *numbers) for row, *numbers in scored}
        wanted |= {window.posts[row].seq: (window.posts[row], 0.0, 0.0, 0) for row in rated}
        if viewed and self._ranker.sees_private:
            self._count_views(window, offer.post.tolist())
        return self._assemble(window, wanted.values(), offer.posts_since_first)

    def _assemble(
        self, window: _Window, wanted: Iterable[tuple[OwnPost, float, float, int]], posts_since_first: int
    ) -> Answer:
        answer, room = Answer(posts_since_first=posts_since_first), limits.MAX_ANSWER
        add = answer.entries.add
        for post, score, popularity, basis in wanted:
            if post.seq not in window.entries:
                entry = self._posts.entry(post)
                window.entries[post.seq] = entry, entry.ByteSize() + 24
            entry, size = window.entries[post.seq]
            if size <= room:
                room -= size
                add(score=score, popularity=popularity, basis=basis).MergeFrom(entry)
        for entry in window.reposts:
            if (room := room - entry.ByteSize() - 24) >= 0:
                add(score=0.5 * self._ranker.sees_private, popularity=0, basis=0).MergeFrom(entry)
        return answer

    def _matrix(self, peer: str, window: _Window) -> p2pcf.Matrix:
        own = np.zeros(len(window.posts))
        for seq, rating in self._ratings.row_of(peer, window.posts[0].seq) if window.posts else ():
            if seq in window.index:
                own[window.index[seq]] = rating
        rater, post, ratings = window.rater, window.post, window.rating
        if peer in window.raters:
            others = rater != window.raters[peer]
            rater, post, ratings = rater[others], post[others], ratings[others]
        friends = len(self._people.members()) if self._ranker.sees_private else 0
        return p2pcf.Matrix(window.created, own, rater, post, ratings, window.tally, window.views, friends)

    def _window(self, audiences: tuple[str, ...]) -> _Window:
        if audiences not in self._windows:
            self._windows[audiences] = self._read_window(audiences)
        return self._windows[audiences]

    def _read_window(self, audiences: tuple[str, ...]) -> _Window:
        sees_private = self._ranker.sees_private
        posts = self._posts.newest(audiences, p2pcf.WINDOW)[::-1]
        index = {post.seq: row for row, post in enumerate(posts)}
        triples = (
            [row for row in self._ratings.matrix(posts[0].seq, sees_private) if row[1] in index]
            if posts
            else []
        )
        raters = {peer: number for number, peer in enumerate(dict.fromkeys(row[0] for row in triples))}
        return _Window(
            posts=posts,
            index=index,
            created=np.array([post.created for post in posts]),
            tally=np.array([post.tally for post in posts], dtype=np.int64),
            views=np.array([post.views * sees_private for post in posts], dtype=np.int64),
            raters=raters,
            rater=np.array([raters[row[0]] for row in triples], dtype=np.int64),
            post=np.array([index[row[1]] for row in triples], dtype=np.int64),
            rating=np.array([row[2] for row in triples]),
            pinned=[post for post in self._posts.pinned() if post.audience in audiences][: limits.MAX_PINS],
            reposts=self._reposts.entries(),
            entries={},
        )

    def _count_views(self, window: _Window, rows: list[int]) -> None:
        with self._db.transaction(durable=False):
            seqs = [(window.posts[row].seq,) for row in rows]
            self._db.write_many("UPDATE posts SET views = views + 1 WHERE seq = ?", seqs)
        window.views[rows] += 1
        self._windows = {audiences: other for audiences, other in self._windows.items() if other is window}

    def _refresh_on_schedule(self) -> None:
        """Brings new tallies to friends who are never online with us, at times that no reaction can move."""
        day = math.floor(self._context.clock() / _REFRESH_SECONDS)
        last = self._db.setting("answers_day")
        if day != last and self._db.value("SELECT 1 FROM posts UNION ALL SELECT 1 FROM reposts LIMIT 1"):
            with self._db.transaction():
                self._db.set_setting("answers_day", day)
                if last is not None:
                    self._posts.refresh_answers(PUBLIC)
