"""The few best columns of each row, in order. Of equal scores the lower column comes first."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

# Cells in one dense block of scores.
_BLOCK = 1 << 20


class Best(NamedTuple):
    """Where a row has too few, the column is -1."""

    columns: NDArray[np.int32]
    scores: NDArray[np.float32]

    def as_matrix(self, width: int) -> "csr_array[np.float32]":
        found = (self.columns >= 0) & (self.scores > 0)
        ends = np.r_[0, np.cumsum(found.sum(axis=1))].astype(np.int32 if found.size < 2**31 else np.int64)
        matrix = csr_array((self.scores[found], self.columns[found], ends), shape=(len(found), width))
        matrix.sort_indices()
        return matrix


def best_of(scores: NDArray[Any], keep: int, columns: NDArray[np.int32] | None = None) -> Best:
    """The best of a dense table, in which -inf marks a cell to leave out. `columns` labels the cells."""
    if columns is None:
        columns = np.arange(scores.shape[1], dtype=np.int32)
    # A score and its column fit in one integer that sorts as the pair does, which numpy sorts fast.
    keys = ~_flip_negatives((scores.astype(np.float32) + np.float32(0)).view(np.int32)).astype(np.int64) << 32
    keys |= columns.view(np.uint32)
    if keep < keys.shape[1]:
        keys.partition(keep, axis=1)
    keys = np.sort(keys[:, :keep], axis=1)
    best = _flip_negatives((~keys >> 32).astype(np.int32)).view(np.float32)
    return Best(np.where(best > -np.inf, keys.astype(np.int32), np.int32(-1)), best)


def _flip_negatives(bits: NDArray[np.int32]) -> NDArray[np.int32]:
    """Between a float's bits and an integer of the same order, in either direction."""
    return bits ^ ((bits >> 31) & np.int32(0x7FFFFFFF))


def stacked(parts: Sequence[Best]) -> Best:
    return Best(np.vstack([part.columns for part in parts]), np.vstack([part.scores for part in parts]))


def row_blocks(rows: int, width: int) -> list[slice]:
    """At least one slice; together they cover `rows`, each with few enough to score densely."""
    step = max(1, _BLOCK // max(width, 1))
    return [slice(start, min(start + step, rows)) for start in range(0, max(rows, 1), step)]
