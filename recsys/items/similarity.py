"""Each item's nearest neighbours. Row i of a result holds the k items most like item i, if above zero."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array

from recsys.items.best import best_of, row_blocks, stacked
from recsys.items.catalogue import with_means
from recsys.items.products import Product, as_ratings, with_values
from recsys.items.workers import Threads, Workers


def cosine_neighbours(ratings: Any, k: int, workers: Workers | None = None) -> "csr_array[np.float32]":
    """Formula 2, over whole columns of a users × items matrix: over co-raters alone, many come out as 1."""
    ratings, workers = as_ratings(ratings), workers or Threads()
    width = ratings.shape[1]
    keep = _keep(k, width)
    squares = np.zeros(width)
    for cells in row_blocks(ratings.nnz, 1):
        squares += np.bincount(ratings.indices[cells], np.square(ratings.data[cells], dtype=float), width)
    # One triangle is half the work, but each worker then keeps neighbours for every item.
    mirrored = workers.count * width * keep <= ratings.nnz < 2**32
    left = with_values(ratings, np.arange(ratings.nnz, dtype=np.uint32)) if mirrored else ratings
    left = left.T.tocsr()
    scale = _inverse_lengths(squares)
    steps = np.square(np.diff(ratings.indptr), dtype=float).sum() + 10.0 * width * keep
    itself = eye_array(width, format="csr")
    product = Product(left, ratings, itself, scale, scale, np.zeros(width), keep, steps, 0.0, mirrored)
    return product.best(workers).as_matrix(width)


def gram_neighbours(gram: NDArray[Any], k: int) -> "csr_array[np.float32]":
    """The same neighbours from the sum of every user's r rᵀ, diagonal included."""
    width = len(gram)
    scale = _inverse_lengths(np.diagonal(gram).astype(np.float64))
    parts = []
    for rows in row_blocks(width, width):
        cosines = gram[rows] * np.outer(scale[rows], scale)
        np.fill_diagonal(cosines[:, rows], 0)
        parts.append(best_of(cosines, _keep(k, width)))
    return stacked(parts).as_matrix(width)


def attribute_neighbours(
    values: NDArray[np.float64],
    k: int,
    *,
    of: NDArray[np.bool_] | None = None,
    among: NDArray[np.bool_] | None = None,
) -> "csr_array[np.float32]":
    """Neighbours by the cosine of how items' attributes differ from the average.

    Each attribute spans the same range, and a missing one counts for nothing. Only the items `of` get
    neighbours, and only from `among`.
    """
    width = len(values)
    table = with_means(values)
    if width:
        spread = np.ptp(table, axis=0)
        table = (table - table.mean(axis=0))[:, spread > 0] / spread[spread > 0]
    table[np.abs(table) < 1e-9] = 0
    table *= _inverse_lengths(np.square(table).sum(axis=1))[:, None]
    asking, offered = (np.arange(width) if some is None else np.flatnonzero(some) for some in (of, among))
    mine, others = table[asking].astype(np.float32), table[offered].astype(np.float32).T
    parts = []
    # Blocks of only a few rows would spend their time rereading `others`.
    for rows in row_blocks(len(asking), min(len(offered), 1 << 14)):
        cosines = mine[rows] @ others
        cosines[asking[rows, None] == offered] = 0
        parts.append(best_of(cosines, _keep(k, width), offered.astype(np.int32)))
    found = stacked(parts).as_matrix(width).tocoo()
    return csr_array((found.data, (asking[found.row], found.col)), shape=(width, width))


def _keep(k: int, width: int) -> int:
    if k < 1:
        raise ValueError("the number of neighbours must be at least 1")
    return max(1, min(k, width - 1))


def _inverse_lengths(squares: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.divide(1, np.sqrt(squares), out=np.zeros(len(squares)), where=squares > 0)
