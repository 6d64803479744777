"""The two plain orders: by date and by popularity."""

import numpy as np

from recsys.p2pcf.arrays import Floats
from recsys.p2pcf.asker import Inbox
from recsys.p2pcf.author import Basis, Matrix, Offer, best_offer, rater_counts
from recsys.p2pcf.ranker import Ranker


class Newest(Ranker):
    """Newest first."""

    name = "newest"

    def merge(self, inbox: Inbox, now: float, state: Floats) -> Floats:
        return -inbox.ages(now)


class Popular(Ranker):
    """Most reactions first, counted exactly, and so not private."""

    name = "popular"
    sees_private = True

    def answer(self, matrix: Matrix, limit: int, now: float, rng: np.random.Generator) -> Offer:
        counts = np.maximum(rater_counts(matrix), 0)
        # The score keeps counts apart where the popularity field would clip them.
        score = counts / (counts + 100.0)
        return best_offer(matrix, limit, score, counts, np.where(counts > 0, Basis.POPULAR, Basis.NONE))
