"""The default ranker: P2PCF on only what the asker may know."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from recsys.p2pcf.arrays import Floats, Ints
from recsys.p2pcf.asker import Inbox
from recsys.p2pcf.author import Basis, Matrix, Offer, best_offer, open_popularity, similar_scores
from recsys.p2pcf.features import feature_matrix
from recsys.p2pcf.feed import PER_PAGE
from recsys.p2pcf.ranker import REASONS, Ranker
from recsys.p2pcf.tallies import NOISE_SPREAD, step_at
from recsys.p2pcf.taste import Taste
from recsys.p2pcf.weights import FITTED

_CLOSE = "You often react to posts by {author}"
# Which features speak for each reason.
_BEHIND = {
    reason: np.isin(list(FITTED), names)
    for reason, names in {
        REASONS[Basis.SIMILAR]: ["similar_friends"],
        REASONS[Basis.POPULAR]: [
            "popularity",
            "share_of_top_popularity",
            "share_of_top_growth",
            "unusual_popularity",
        ],
        REASONS[Basis.NEW]: ["age", "age_past_ten_days", "unusual_age", "since_last_visit", "visits_missed"],
        _CLOSE: ["reactions_to_author", "never_reacted", "idle"],
    }.items()
}


class Private(Ranker):
    """An answer is a function of the asker's own row, the open reactions and the noisy tallies."""

    name = "private"
    per_page = PER_PAGE

    min_sim = 0.2
    min_similar = 1
    newest = 15  # posts that an answer holds whatever their score: new posts rise by their age
    adaptation = 0.2  # how far one asker's weights may stray, in score per feature's spread; 0 fixes them

    def __init__(self, fitted: Mapping[str, tuple[float, float]] = FITTED) -> None:
        self._weights, self._spreads = np.array([fitted[name] for name in FITTED]).T
        self._last: tuple[Inbox, float, bytes, Floats] | None = None

    def answer(self, matrix: Matrix, limit: int, now: float, rng: np.random.Generator) -> Offer:
        popularity = open_popularity(matrix)
        score = similar_scores(matrix, self.min_sim, self.min_similar)
        basis = (popularity > 0) * int(Basis.POPULAR)
        if score is None:
            score = np.zeros(len(popularity))
        else:
            basis[score > 0] = Basis.SIMILAR
        priority = None
        if len(score) > limit:
            priority = (1 + popularity) * (1 + score)
            priority[(matrix.own == 0).nonzero()[0][::-1][: min(self.newest, (limit + 1) // 2)]] = np.inf
        return best_offer(matrix, limit, score, popularity, basis, priority)

    def merge(self, inbox: Inbox, now: float, state: Floats) -> Floats:
        """Formula 4 in logarithms, with age added, under weights that have adapted to this asker."""
        taste = Taste.unpack(state)
        scores: Floats = (self._weights + taste.shift) @ self._features(inbox, now, state)
        return scores

    def initial_state(self) -> Floats:
        return Taste.unpack(np.zeros(0)).pack()

    def studies(self, state: Floats) -> bool:
        # Each reaction teaches less than the one before, so an old hand's peer studies only some.
        count = Taste.unpack(state).habits.count
        return self.adaptation > 0 and (count < 100 or count % min(count // 25, 16) == 0)

    def learn(self, inbox: Inbox, chosen: int, now: float, state: Floats) -> Floats:
        taste = Taste.unpack(state)
        if self.studies(state):
            features = self._features(inbox, now, state)
            scores = (self._weights + taste.shift) @ features
            taste = taste.stepping(features, scores, chosen, self.adaptation / self._spreads)
        return taste.noting(inbox, chosen, now).pack()

    def explain(self, inbox: Inbox, rows: Sequence[int] | Ints, now: float, state: Floats) -> list[str]:
        """Of the reasons that are true of a post, the one that lifts it most above the others."""
        if not len(rows):
            return []
        taste = Taste.unpack(state)
        features = self._features(inbox, now, state)
        lifts = (features[:, rows].T - features.mean(axis=1)) * (self._weights + taste.shift)
        ages, popularity = inbox.ages(now), inbox.bounded_popularity()
        reasons = []
        for row, lift in zip(rows, lifts, strict=True):
            # Noise alone can make a post look popular.
            noise = NOISE_SPREAD * math.sqrt(step_at(0.0, ages[row]))
            true = {
                REASONS[Basis.SIMILAR]: inbox.basis[row] == Basis.SIMILAR,
                REASONS[Basis.POPULAR]: popularity[row] > max(2 * noise, 1),
                REASONS[Basis.NEW]: ages[row] < 86400,
                _CLOSE: inbox.ties.reactions[inbox.author[row]] > 1,
            }
            lifted = {reason: lift[_BEHIND[reason]].sum() for reason in true if true[reason]}
            reasons.append(max(lifted, key=lifted.__getitem__, default=REASONS[Basis.NONE]))
        return reasons

    def _features(self, inbox: Inbox, now: float, state: Floats) -> Floats:
        """A page is scored and then explained, from the same features."""
        last, taste = self._last, state.tobytes()
        if not (last and last[0] is inbox and last[1:3] == (now, taste)):
            last = self._last = inbox, now, taste, feature_matrix(inbox, now, Taste.unpack(state).habits)
        return last[3]
