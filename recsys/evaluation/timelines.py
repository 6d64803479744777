"""Any user's timeline at any moment of a log, under any ranker."""

from functools import cached_property
from itertools import islice

import numpy as np

from recsys.errors import UserError
from recsys.evaluation.askers import Asker
from recsys.evaluation.authors import Authors
from recsys.evaluation.central import Central, Evidence, Server
from recsys.evaluation.conditions import Conditions
from recsys.evaluation.history import History
from recsys.p2pcf import ANSWER_POSTS, Ranker, feed_order
from recsys.p2pcf.arrays import Floats, Ints


class Timelines:
    """Fastest when queries come user by user, each user's in time order."""

    def __init__(self, history: History, seed: int, answer_posts: int = ANSWER_POSTS) -> None:
        self.history, self._seed, self._answer_posts = history, seed, answer_posts
        self._authors = {sees: Authors(history, sees, seed) for sees in (False, True)}
        self._user, self._now = -1, -np.inf
        self._askers: dict[int, tuple[Ranker, Asker]] = {}
        self._evidence: Evidence | None = None

    @cached_property
    def _server(self) -> Server:
        return Server(self.history)

    def top(
        self, ranker: Ranker, user: int, now: float, size: int, conditions: Conditions | None = None
    ) -> tuple[Ints, Floats]:
        """The first `size` posts and their scores, from events before `now` only."""
        if user != self._user or now < self._now:
            self._askers = {}
        if (user, now) != (self._user, self._now):
            self._user, self._now, self._evidence = user, now, None
        if isinstance(ranker, Central):
            self._evidence = self._evidence or self._server.evidence(user, now)
            posts, scores = self._evidence.post, ranker.score(self._evidence)
        else:
            asker = self._asker(ranker)
            inbox, posts = asker.inbox(now, conditions or Conditions())
            scores = np.asarray(ranker.merge(inbox, now, asker.state), float) if len(posts) else np.zeros(0)
        if scores.shape != posts.shape:
            raise UserError(f"{ranker.name} gave {scores.size} scores for {len(posts)} posts. Give one each.")
        if np.isnan(scores).any():
            raise UserError(f"{ranker.name} gave NaN as a score. Give a number, or -inf to put a post last.")
        sunk = np.zeros(len(posts), dtype=bool)
        rows = list(islice(feed_order(scores, self.history.post_author[posts], sunk, ranker.per_page), size))
        return posts[rows], scores[rows]

    def listing(self, ranker: Ranker, user: int, now: float, size: int) -> tuple[Ints, Floats]:
        """`top` with scores that never rise, and filled up with posts that are too old to be offered."""
        posts, scores = self.top(ranker, user, now, size)
        # A post that was held back to vary the page takes the score of the place where it lands.
        scores = np.fmin.accumulate(scores)
        if len(posts) == size or isinstance(ranker, Central):
            return posts, scores
        older = self.history.archived(user, now)[: size - len(posts)]
        last = scores[-1] if len(scores) else 0.0
        return np.append(posts, older), np.append(scores, np.full(len(older), last))

    def _asker(self, ranker: Ranker) -> Asker:
        # Keyed by identity, since a researcher's ranker need not be hashable. The entry keeps it alive.
        if id(ranker) not in self._askers:
            authors = self._authors[ranker.sees_private]
            self._askers[id(ranker)] = (
                ranker,
                Asker(authors, ranker, self._user, self._seed, self._answer_posts),
            )
        return self._askers[id(ranker)][1]
