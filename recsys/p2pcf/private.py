"""The default ranker: P2PCF on only what the asker may know."""

import numpy as np

from recsys.p2pcf.arrays import Floats
from recsys.p2pcf.asker import Inbox, bounded
from recsys.p2pcf.author import WINDOW, Basis, Matrix, Offer, best_offer, open_popularity, similar_scores
from recsys.p2pcf.feed import PER_PAGE
from recsys.p2pcf.ranker import Ranker


class Private(Ranker):
    """An answer is a function of the asker's own row, the open reactions and the noisy tallies."""

    name = "private"
    per_page = PER_PAGE

    min_sim = 0.2
    min_similar = 1
    newest = 15  # posts that an answer holds whatever their score: new posts rise by their age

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
        """Formula 4 in logarithms, with age added."""
        ties = inbox.ties
        friend = (
            0.34 * np.log(np.maximum(ties.reactions, 1))
            - 0.09 * np.log1p(bounded(now - ties.last_reaction, 1e6, unknown=1e6) / 60)
            - 0.16 * np.log1p(bounded(ties.posts_since_first, WINDOW))
        )
        scores: Floats = (
            friend[inbox.author]
            - 0.88 * np.log1p(inbox.ages(now) / 60)
            - 0.72 * (inbox.created < inbox.newest_reacted)
            + 0.38 * np.log1p(inbox.bounded_popularity())
        )
        return scores
