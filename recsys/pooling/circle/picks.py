"""One member's picks in a circle, from its model and their own ratings."""

import numpy as np
from scipy.special import expit

from recsys.items.model import NEIGHBOURS
from recsys.items.similarity import attribute_neighbours
from recsys.pooling.circle.model import CircleModel
from recsys.pooling.circle.opinions import liking
from recsys.pooling.pick import Pick
from recsys.pooling.picks import Taste
from recsys.pooling.predictions import Prediction, dense_ratings, neighbour_sums
from recsys.pooling.sums import Sums

# How fast the odds of liking an item rise with its expected liking.
_STEEPNESS = 4
_NOTABLE = 0.15


def circle_picks(taste: Taste, model: CircleModel, method: Prediction | str, top: int) -> list[Pick]:
    values, ratings, scale = taste.catalogue.values, taste.ratings, taste.scale
    if method == "content":
        means = model.predict({}, scale) / scale.step
        near = neighbour_sums(attribute_neighbours(values, NEIGHBOURS), means, ratings)
        return taste.from_neighbours("content", near, means, top)
    if not model.contributions:
        nothing = Sums.empty(len(values))
        return (
            taste.ranked(nothing, top)
            if method == "ranked"
            else taste.predicted("collaborative", nothing, top)
        )
    leanings, predicted = model.leanings(ratings, scale), None
    flags, steps = dense_ratings(len(values), ratings)
    liked = (flags > 0) & (liking(steps.astype(np.float64), scale) > 0)
    alike = attribute_neighbours(values, NEIGHBOURS, of=liked)
    resemblance = alike.sum(axis=0) / np.sqrt(max(liked.sum(), 1))
    if method == "ranked":
        chance = expit(_STEEPNESS * (model.means + leanings))
        # Raters count only as far as they liked the item, or one that everybody hated would seem popular.
        scores = chance * np.sqrt(1 + model.raters * chance) * (1 + resemblance / 2)
    else:
        scores = predicted = model.predict(ratings, scale)
    scores = scores * np.maximum(taste.closeness(), 1e-4)
    order = np.argsort(-scores, kind="stable")
    best = order[flags[order] == 0][:top]

    def reason(item: int) -> str:
        if leanings[item] > _NOTABLE:
            return "liked by members who rate as you do"
        if model.raters[item] >= 2 and model.means[item] > _NOTABLE:
            return "liked in your circle"
        if method == "ranked" and resemblance[item] > 0:
            return f"resembles {taste.title(int(alike[:, [item]].toarray().argmax()))}"
        return "rated by others in your circle" if model.raters[item] >= 2 else ""

    return taste.picks(best, scores[best], [reason(item) for item in best], predicted)
