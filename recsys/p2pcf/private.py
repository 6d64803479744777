"""The default ranker: P2PCF on only what the asker may know."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from recsys.p2pcf.arrays import Floats, Ints
from recsys.p2pcf.asker import Inbox, bounded
from recsys.p2pcf.author import (
    MAX_POPULARITY,
    Basis,
    Matrix,
    Offer,
    best_offer,
    open_popularity,
    similar_scores,
)
from recsys.p2pcf.features import feature_matrix, log_rate
from recsys.p2pcf.feed import PER_PAGE
from recsys.p2pcf.ranker import Ranker
from recsys.p2pcf.reasons import reasons
from recsys.p2pcf.taste import Taste, scores
from recsys.p2pcf.weights import FITTED

_SIMILAR = int(Basis.SIMILAR)


class _Standing:
    """How each of an author's posts stands with their friends, whoever asks."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.popularity = matrix, open_popularity(matrix)
        self.basis = (self.popularity > 0) * int(Basis.POPULAR)

    @cached_property
    def appeal(self) -> Floats:
        rates = np.exp(log_rate(bounded(self.matrix.recent, MAX_POPULARITY), self.matrix.visitors))
        appeal: Floats = (1.0 + self.popularity) ** 0.25 * rates
        return appeal


class Private(Ranker):
    """An answer is a function of the asker's own row, the open reactions and the noisy tallies."""

    name = "private"
    per_page = PER_PAGE

    min_sim = 0.2
    min_similar = 1
    newest = 15  # posts that an answer holds whatever their score: new posts rise by their age
    adaptation = 0.0  # how far one asker's weights may stray, in score per feature's spread; 0 fixes them

    def __init__(self, fitted: Mapping[str, tuple[float, float]] = FITTED) -> None:
        self._weights, self._spreads = np.array([fitted[name] for name in FITTED]).T
        self._last: tuple[Inbox, float, Floats] | None = None
        self._standing: _Standing | None = None

    def answer(self, matrix: Matrix, limit: int, now: float, rng: np.random.Generator) -> Offer:
        standing = self._standing
        if standing is None or standing.matrix is not matrix.common:
            standing = self._standing = _Standing(matrix.common or matrix)
        if (score := similar_scores(matrix, self.min_sim, self.min_similar)) is None:
            score = np.zeros(len(matrix.own))
        priority = standing.appeal * (1.0 + score) if len(score) > limit else None
        newest = min(self.newest, (limit + 1) // 2)
        offer = best_offer(matrix, limit, score, standing.popularity, standing.basis, priority, newest)
        offer.basis[offer.score.nonzero()] = _SIMILAR
        return offer

    def merge(self, inbox: Inbox, now: float, state: Floats) -> Floats:
        """Formula 4 in logarithms, with age added, under weights that have adapted to this asker."""
        return scores(self._weights + Taste.unpack(state).shift, self._features(inbox, now))

    def initial_state(self) -> Floats:
        return Taste.unpack(np.zeros(0)).pack() if self.adaptation else np.zeros(0)

    def studies(self, state: Floats) -> bool:
        # Each reaction teaches less than the one before, so an old hand's peer studies only some.
        count = Taste.unpack(state).count
        return self.adaptation > 0 and (count < 100 or count % min(count // 25, 16) == 0)

    def learn(self, inbox: Inbox, chosen: int, now: float, state: Floats) -> Floats:
        taste = Taste.unpack(state)
        if self.studies(state):
            taste = taste.stepping(
                self._weights, self._features(inbox, now), chosen, self.adaptation / self._spreads
            )
        return replace(taste, count=taste.count + 1).pack()

    def explain(self, inbox: Inbox, rows: Sequence[int] | Ints, now: float, state: Floats) -> list[str]:
        if not len(rows):
            return []
        return reasons(
            inbox, rows, now, self._weights + Taste.unpack(state).shift, self._features(inbox, now)
        )

    def _features(self, inbox: Inbox, now: float) -> Floats:
        """A page is scored and then explained, from the same features."""
        last = self._last
        if not (last and last[0] is inbox and last[1] == now):
            last = self._last = inbox, now, feature_matrix(inbox, now)
        return last[2]
