"""The layout of a contribution: rated flags, ratings, then the upper triangle of r rᵀ, row by row."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from recsys.pooling.floors import Items, Refusal, Selection

Cells = NDArray[np.uint32]
"""Sums wrap around at 2³², which is what lets a mask hide a cell completely."""

CELL = np.dtype("<u4")
_CACHE_LINE = 64


def cell_count(items: int) -> int:
    return 2 * items + items * (items + 1) // 2


def zero_cells(count: int) -> Cells:
    """Zeros that start on a cache line, where wide vector instructions add them an eighth faster."""
    spare = np.zeros(count + _CACHE_LINE // CELL.itemsize, CELL)
    start = -spare.ctypes.data % _CACHE_LINE // CELL.itemsize
    return spare[start : start + count]


def plain_cells(items: int, ratings: Mapping[int, int]) -> Cells:
    """One member's vector, from their ratings in steps by item number."""
    rated = np.array(sorted(ratings), np.intp)
    steps = np.array([ratings[item] for item in rated], CELL)
    cells = zero_cells(cell_count(items))
    cells[rated] = 1
    cells[items + rated] = steps
    first, second = np.triu_indices(len(rated))
    cells[_product_cells(items, rated[first], rated[second])] = steps[first] * steps[second]
    return cells


def selected_cells(items: int, selection: Selection) -> Items:
    """Where the selection's ratings and then its products lie, in rising order."""
    first, second = np.triu_indices(len(selection.paired))
    products = _product_cells(items, selection.paired[first], selection.paired[second])
    return np.concatenate([items + selection.counted, products])


def read_cells(data: bytes, count: int) -> Cells:
    if len(data) != count * CELL.itemsize:
        raise Refusal(f"expected {count} cells of {CELL.itemsize} bytes, but got {len(data)} bytes")
    return np.frombuffer(data, CELL)


def _product_cells(items: int, first: Items, second: Items) -> Items:
    cells: Items = 2 * items + first * (2 * items - first - 1) // 2 + second
    return cells
