"""P2PCF as published. Its scores tell each friend what the others liked."""

import numpy as np

from recsys.p2pcf.arrays import Floats
from recsys.p2pcf.asker import ALPHA, Inbox, interest
from recsys.p2pcf.author import Basis, Matrix, Offer, best_offer, popular_scores, rater_counts, similar_scores
from recsys.p2pcf.ranker import Ranker


class Paper(Ranker):
    """Formulas 1–5 and both cold starts, on the author's whole matrix."""

    name = "paper"
    sees_private = True

    min_sim = 0.2
    min_similar = 1  # the paper's x: with fewer similar friends, formula 5 stands in for formula 3
    new_views = 5
    alpha = ALPHA

    def answer(self, matrix: Matrix, limit: int, now: float, rng: np.random.Generator) -> Offer:
        score, source = similar_scores(matrix, self.min_sim, self.min_similar), Basis.SIMILAR
        if score is None:
            score, source = popular_scores(matrix), Basis.POPULAR
        basis = (score > 0) * int(source)
        new = (matrix.views < self.new_views).nonzero()[0]
        score[new], basis[new] = rng.random(len(new)), Basis.NEW
        return best_offer(matrix, limit, score, rater_counts(matrix), basis)

    def merge(self, inbox: Inbox, now: float, state: Floats) -> Floats:
        """Formula 4."""
        return inbox.bounded_scores() * interest(inbox.ties, now, self.alpha)[inbox.author]
