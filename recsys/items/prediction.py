"""The rating that a user would give an item."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys.items.best import row_blocks
from recsys.items.products import as_ratings, row_of_each, with_values
from recsys.items.similarity import cosine_neighbours
from recsys.items.workers import Workers

NEIGHBOURS = 100
# Added to the denominators, so that an estimate from few ratings stays near the average.
_BIAS_DAMPING = 5.0
_NEIGHBOUR_DAMPING = 0.5


class RatingPredictor:
    """The mean, plus the user's and the item's bias, plus how the user rated the item's neighbours."""

    def __init__(self, ratings: Any, k: int = NEIGHBOURS, workers: Workers | None = None) -> None:
        ratings = as_ratings(ratings)
        if not ratings.nnz:
            raise ValueError("there are no ratings to learn from")
        users, items, values = row_of_each(ratings), ratings.indices, ratings.data.astype(np.float64)
        self._range = values.min(), values.max()
        self._mean = values.mean()
        values -= self._mean
        self._user_bias = np.zeros(ratings.shape[0])
        for _ in range(5):
            self._item_bias = _damped_means(items, values - self._user_bias[users], ratings.shape[1])
            self._user_bias = _damped_means(users, values - self._item_bias[items], ratings.shape[0])
        values -= self._user_bias[users] + self._item_bias[items]
        self._residuals = with_values(ratings, values.astype(np.float32))
        self._neighbours = cosine_neighbours(self._residuals, k, workers)

    def predict(self, users: NDArray[Any], items: NDArray[Any]) -> NDArray[np.float64]:
        """A rating for each pair, within the range seen."""
        users, items = np.asarray(users), np.asarray(items)
        total, weight = _neighbour_sums(self._residuals, self._neighbours, users, items)
        baseline = self._mean + self._user_bias[users] + self._item_bias[items]
        predicted: NDArray[np.float64] = np.clip(
            baseline + total / (weight + _NEIGHBOUR_DAMPING), *self._range
        )
        return predicted


def weighted_means(
    ratings: Any, neighbours: "csr_array[np.float32]", users: NDArray[Any], items: NDArray[Any]
) -> NDArray[np.float64]:
    """Formula 3 for each pair, or NaN where the user has rated none of the item's neighbours."""
    total, weight = _neighbour_sums(as_ratings(ratings), neighbours, users, items)
    return total / np.where(weight > 0, weight, np.nan)


def _neighbour_sums(
    values: "csr_array[np.float32]",
    neighbours: "csr_array[np.float32]",
    users: NDArray[Any],
    items: NDArray[Any],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Σ similarity × value and Σ similarity, over the neighbours of each item that its user has rated."""
    # The imaginary part marks a cell as rated, so one product gives both sums and keeps ratings of 0.
    marked = with_values(values, values.data + np.complex128(1j))
    sums = np.concatenate(
        [
            marked[users[some]].multiply(neighbours[items[some]]).sum(axis=1)
            for some in row_blocks(len(users), 256)
        ]
    )
    return sums.real, sums.imag


def _damped_means(groups: NDArray[Any], values: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    return np.bincount(groups, values, count) / (np.bincount(groups, minlength=count) + _BIAS_DAMPING)
