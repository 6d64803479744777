"""The paper's two predictions (appendices B and C), summed over the asker's rated items only."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys.pooling.scale import Scale
from recsys.pooling.sums import Integers

NEIGHBOURS = 64
Prediction = Literal["content", "collaborative"]
Floats = NDArray[np.float64]
# How many average ratings a member is taken to have given already, so one rating is not a habit.
_HABIT_PRIOR = 3


@dataclass(frozen=True)
class NeighbourSums:
    """For each item, over its neighbours j that the asker rated: Σ s, Σ s·r_j and Σ s·mean_j."""

    weight: Floats
    rating: Floats
    mean: Floats


def item_means(raters: Integers, totals: Integers, scale: Scale) -> Floats:
    """In steps. An item with too few raters gets the mean of the rarer half of the others."""
    known = raters > 0
    if not known.any():
        return np.full(len(raters), scale.middle / scale.step)
    means = totals / np.maximum(raters, 1)
    rare = known & (raters <= np.median(raters[known]))
    return np.where(known, means, means[rare].mean())


def dense_ratings(items: int, ratings: Mapping[int, int]) -> tuple[Integers, Integers]:
    """Rated flags and ratings, for every item."""
    flags, steps = np.zeros((2, items), np.int64)
    flags[list(ratings)], steps[list(ratings)] = 1, list(ratings.values())
    return flags, steps


def neighbour_sums(neighbours: csr_array, means: Floats, ratings: Mapping[int, int]) -> NeighbourSums:
    flags, steps = dense_ratings(len(means), ratings)
    weights = neighbours.astype(np.float64)
    return NeighbourSums(weights @ flags, weights @ steps, weights @ (flags * means))


def predict(
    prediction: Prediction, sums: NeighbourSums, means: Floats, ratings: Mapping[int, int], scale: Scale
) -> Floats:
    """A rating for every item. With no rated neighbour: its mean, moved by the asker's own habit."""
    habit = sum(steps - means[item] for item, steps in ratings.items()) / (len(ratings) + _HABIT_PRIOR)
    reached = sums.weight > 0
    weight = np.where(reached, sums.weight, 1)
    steps = sums.rating / weight
    if prediction == "collaborative":
        steps += means - sums.mean / weight
    predicted: Floats = np.where(reached, steps, means + habit) * scale.step
    return predicted.clip(scale.low, scale.high)
