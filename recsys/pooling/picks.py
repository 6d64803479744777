"""One member's picks, from the pool's sums and their own ratings, by the engine in `recsys.items`."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys.items import model
from recsys.items.catalogue import Catalogue
from recsys.items.priorities import strengths, topsis
from recsys.items.ranking import recommend
from recsys.items.similarity import attribute_neighbours, gram_neighbours
from recsys.pooling.pick import Pick
from recsys.pooling.predictions import (
    NEIGHBOURS,
    Floats,
    NeighbourSums,
    Prediction,
    dense_ratings,
    item_means,
    neighbour_sums,
    predict,
)
from recsys.pooling.scale import Scale
from recsys.pooling.sums import Integers, Sums


def rating_neighbours(sums: Sums, k: int) -> "csr_array[np.float32]":
    """The paired items' nearest neighbours by cosine (appendix A), numbered as in the catalogue."""
    shape = len(sums.raters), len(sums.raters)
    found = gram_neighbours(sums.products, k).tocoo()
    return csr_array((found.data, (sums.paired[found.row], sums.paired[found.col])), shape=shape)


@dataclass(frozen=True)
class Taste:
    """What only the member knows: their ratings, in steps by item number, and their priorities."""

    catalogue: Catalogue
    scale: Scale
    ratings: Mapping[int, int]
    priorities: Floats
    strength: float = 1
    """From 0 to 1, how far the priorities count against taste. They themselves count only as ratios."""

    def ranked(self, sums: Sums, top: int) -> list[Pick]:
        """The default: what each rated item hands to its neighbours, times closeness to the priorities."""
        values, k = self.catalogue.values, model.NEIGHBOURS
        flags, steps = dense_ratings(len(values), self.ratings)
        rated, paired = flags > 0, np.isin(np.arange(len(values)), sums.paired)
        learnt, lookalikes = (rated & paired).any(), None
        if learnt:
            neighbours = rating_neighbours(sums, k)
            lookalikes = attribute_neighbours(values, k, of=~paired, among=paired).T.tocsr() / np.float32(k)
        else:
            neighbours = attribute_neighbours(values, k, of=rated)
            # Resembling an item that the member disliked is no reason to recommend another.
            steps[steps * self.scale.step < self.scale.middle] = 0
        row = csr_array(
            (steps[rated] * self.scale.step, np.flatnonzero(rated), [0, rated.sum()]), (1, len(values))
        )
        found = recommend(
            row,
            neighbours,
            top,
            popularity=sums.raters,
            people=sums.contributions,
            closeness=self.closeness(),
            lookalikes=lookalikes,
        )
        reasons = []
        for item, source in zip(found.item[0], found.because[0], strict=True):
            if source < 0:
                reasons.append(f"rated by {sums.raters[item]} members" if sums.raters[item] else "")
            elif learnt and paired[item]:
                reasons.append(f"members rate it like {self.title(source)}")
            else:
                reasons.append(f"resembles {self.title(source)}")
        return self.picks(found.item[0], found.score[0], reasons)

    def predicted(self, prediction: Prediction, sums: Sums, top: int) -> list[Pick]:
        """The paper's prediction, scored at home. With no model, attributes give the neighbours."""
        if len(sums.paired):
            neighbours = rating_neighbours(sums, NEIGHBOURS)
        else:
            neighbours = attribute_neighbours(self.catalogue.values, NEIGHBOURS)
        means = item_means(sums.raters, sums.totals, self.scale)
        return self.from_neighbours(prediction, neighbour_sums(neighbours, means, self.ratings), means, top)

    def from_neighbours(
        self, prediction: Prediction, near: NeighbourSums, means: Floats, top: int
    ) -> list[Pick]:
        predicted = predict(prediction, near, means, self.ratings, self.scale)
        scores = predicted * self.closeness()
        order = np.lexsort((-near.weight, -predicted, -scores))
        best = order[~np.isin(order, list(self.ratings))][:top]
        reasons = ["from your ratings of similar items" if near.weight[item] else "" for item in best]
        return self.picks(best, scores[best], reasons, predicted)

    def closeness(self) -> Floats:
        return 1 - self.strength + self.strength * topsis(self.catalogue.values, self.priorities)

    def title(self, item: int) -> str:
        return self.catalogue.titles[item] or self.catalogue.items[item]

    def picks(
        self,
        items: NDArray[np.int32] | Integers,
        scores: Floats,
        reasons: list[str],
        predicted: Floats | None = None,
    ) -> list[Pick]:
        strong = strengths(self.catalogue, self.priorities)
        return [
            Pick(
                self.catalogue.items[item],
                self.title(item),
                float(score),
                "; ".join(filter(None, (reason, strong[item]))) or "not rated by you yet",
                None if predicted is None else float(predicted[item]),
            )
            for item, score, reason in zip(items, scores, reasons, strict=True)
            if item >= 0
        ]
