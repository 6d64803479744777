"""Sparse products, cut into blocks for the kernel. The result does not depend on how they are cut."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

from recsys.items import kernel
from recsys.items.best import Best, best_of, row_blocks, stacked
from recsys.items.workers import Workers

# Python does this many steps in about the time that numba takes to start.
_INTERPRETED_STEPS = 400_000


def as_ratings(matrix: Any) -> "csr_array[np.float32]":
    """Any scipy sparse matrix of users × items in the form used here. The original is not changed."""
    if np.ndim(matrix) != 2 or not hasattr(matrix, "tocsr"):
        raise TypeError("ratings must be a scipy sparse matrix of users × items")
    ratings: csr_array[np.float32] = csr_array(matrix, dtype=np.float32)
    if not ratings.has_canonical_format:
        ratings = ratings.copy()
        ratings.sum_duplicates()
    if not np.isfinite(ratings.data).all():
        raise ValueError("ratings must be finite: leave a missing one out of the matrix")
    # The kernel does not check its indices.
    ratings.check_format()
    return ratings


def with_values(matrix: "csr_array[Any]", values: NDArray[Any]) -> "csr_array[Any]":
    """`matrix` with other values in the same cells."""
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def no_links(width: int) -> "csr_array[np.float32]":
    """Items × items, with no item like any other."""
    return as_ratings(coo_array((width, width)))


def row_of_each(matrix: "csr_array[Any]") -> NDArray[np.int32]:
    """The row of each stored cell."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


@dataclass(frozen=True)
class Product:
    """The arguments of `kernel.best_products`. If `mirrored`, `left` holds positions in `right`."""

    left: "csr_array[Any]"
    right: "csr_array[np.float32]"
    skipped: "csr_array[Any]"
    row_scale: NDArray[np.float64]
    column_scale: NDArray[np.float64]
    prior: NDArray[np.float64]
    keep: int
    steps: float
    floor: float = -np.inf
    mirrored: bool = False
    by_prior: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, dtype=np.intp))

    def best(self, workers: Workers) -> Best:
        height = self.left.shape[0]
        count = 1 if self.steps < _INTERPRETED_STEPS else workers.count * (1 if self.mirrored else 4)
        # Every count-th row, so that blocks cost about the same however the rows are ordered.
        blocks = [range(first, height, count) for first in range(count)]
        parts = workers.map(_run_block, self, blocks)
        if self.mirrored:
            best = next(parts)
            for part in parts:
                best = _merged(best, part, self.keep)
            return best
        best = Best(np.empty((height, self.keep), np.int32), np.empty((height, self.keep), np.float32))
        for first, part in enumerate(parts):
            best.columns[first::count], best.scores[first::count] = part
        return best


def _merged(one: Best, other: Best, keep: int) -> Best:
    for rows in row_blocks(len(one.scores), 8 * keep):
        scores = np.hstack([one.scores[rows], other.scores[rows]])
        columns = np.hstack([one.columns[rows], other.columns[rows]])
        one.columns[rows], one.scores[rows] = best_of(scores, keep, columns)
    return one


def _run_block(product: Product, rows: range) -> Best:
    run: Any = kernel.best_products
    if product.steps >= _INTERPRETED_STEPS:
        from recsys.items.compiled import best_products as run
    left, right, mirrored = product.left, product.right, product.mirrored
    shape = (left.shape[0] if mirrored else len(rows), product.keep)
    scores, columns = np.full(shape, product.floor, np.float32), np.full(shape, -1, np.int32)
    run(
        _fixed(np.arange(rows.start, rows.stop, rows.step), np.int64),
        (*_pattern(left), _fixed(left.data[:0] if mirrored else left.data, np.float32)),
        (*_pattern(right), _fixed(right.data, np.float32)),
        _pattern(product.skipped),
        *(_fixed(array, np.float64) for array in (product.row_scale, product.column_scale, product.prior)),
        _fixed(product.by_prior, np.int64),
        _fixed(left.data if mirrored else left.data[:0], np.uint32),
        scores,
        columns,
    )
    keep = product.keep
    return stacked([best_of(scores[some], keep, columns[some]) for some in row_blocks(shape[0], 4 * keep)])


def _pattern(matrix: "csr_array[Any]") -> tuple[NDArray[Any], NDArray[Any]]:
    return _fixed(matrix.indptr, np.int64), _fixed(matrix.indices, np.int32).view(np.uint32)


def _fixed(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    """A read-only view of one exact type. numba would compile the kernel anew for any other."""
    view: NDArray[Any] = np.require(array, dtype, ["C", "A"]).view()
    view.flags.writeable = False
    return view
