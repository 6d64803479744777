"""The one inner loop: the best entries in each row of a product of two sparse matrices.

Items × users times users × items gives neighbours; users × items times items × items gives picks.
numba compiles this for a large job. A small one runs it as it stands, and spares numba's start-up.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[Any]
# Waiting for memory was over half of the time, so each row of `right` is asked for a few steps early.
_STEPS_AHEAD = 3
_CELLS_AHEAD = 512
_CELLS_PER_CACHE_LINE = 16


def prefetch(array: _Array, index: Any) -> None:
    """Hint that `array[index]` is needed soon. It takes effect only when compiled."""


def best_products(
    rows: _Array,
    left: tuple[_Array, _Array, _Array],
    right: tuple[_Array, _Array, _Array],
    skipped: tuple[_Array, _Array],
    row_scale: _Array,
    column_scale: _Array,
    prior: _Array,
    by_prior: _Array,
    mirrors: _Array,
    scores: _Array,
    columns: _Array,
) -> None:
    """Keep each row's best `product * row_scale * column_scale + prior`, but for `skipped` cells.

    `left`, `right` and `skipped` are CSR arrays. `by_prior` lists, best first, the columns that compete
    even where the product has no entry. Row n of `scores` and `columns` is a heap for `rows[n]`, worst
    first, and comes filled with the score to beat. Of equal scores the lower column wins.

    For a symmetric product, `mirrors` says where each entry of `left` lies in `right`. Then only the
    upper triangle is computed, each result is offered to both its row and its column, and there is a
    heap for every row of the product.
    """
    left_ends, left_columns, left_values = left
    right_ends, right_columns, right_values = right
    skipped_ends, skipped_columns = skipped
    width, keep = len(column_scale), scores.shape[1]
    mirrored = len(mirrors) > 0
    sums = np.zeros(width)
    seen_in = np.full(width, -1)
    found = np.empty(width, dtype=np.int64)
    # A copy of each heap's worst score, side by side, so that most offers touch no heap.
    floors = scores[:, 0].copy()

    def worse(score: Any, column: Any, other_score: Any, other_column: Any) -> Any:
        return score < other_score or (score == other_score and column > other_column)

    def offer(heap: Any, score: Any, column: Any) -> None:
        if worse(scores[heap, 0], columns[heap, 0], score, column):
            hole = 0
            while 2 * hole + 1 < keep:
                child = 2 * hole + 1
                last = min(child + 1, keep - 1)
                child += worse(
                    scores[heap, last], columns[heap, last], scores[heap, child], columns[heap, child]
                )
                if worse(score, column, scores[heap, child], columns[heap, child]):
                    break
                scores[heap, hole], columns[heap, hole] = scores[heap, child], columns[heap, child]
                hole = child
            scores[heap, hole], columns[heap, hole] = score, column
            floors[heap] = scores[heap, 0]

    def span(entry: Any) -> Any:
        # Unsigned, so that numba adds no test for a negative index to the innermost loop.
        via = left_columns[entry]
        return np.uint64(mirrors[entry] + 1 if mirrored else right_ends[via]), np.uint64(right_ends[via + 1])

    def settle(heap: Any, row: Any, column: Any) -> None:
        score = np.float32(sums[column] * (row_scale[row] * column_scale[column]) + prior[column])
        sums[column] = 0
        if score >= floors[heap]:
            offer(heap, score, column)
        if mirrored and score > 0 and score >= floors[column]:
            offer(column, score, row)

    for position, row in enumerate(rows):
        heap = row if mirrored else position
        work = np.int64(0)
        for entry in range(left_ends[row], left_ends[row + 1]):
            start, end = span(min(entry + _STEPS_AHEAD, len(left_columns) - 1))
            first = np.int64(start)
            for soon in range(first, min(np.int64(end), first + _CELLS_AHEAD), _CELLS_PER_CACHE_LINE):
                prefetch(right_columns, soon)
                prefetch(right_values, soon)
            start, end = span(entry)
            weight = np.float64(right_values[mirrors[entry]] if mirrored else left_values[entry])
            work += np.int64(end - start)
            for cell in range(start, end):
                sums[right_columns[cell]] += weight * right_values[cell]
        unwanted = skipped_columns[skipped_ends[row] : skipped_ends[row + 1]]
        for column in unwanted:
            sums[column], seen_in[column] = np.nan, row

        if 4 * work >= width:
            for index in range(np.uint64(row if mirrored else 0), np.uint64(width)):
                settle(heap, row, index)
            continue
        # In a wide, sparse row it is quicker to retrace the steps than to look at every column.
        count = 0
        for entry in range(left_ends[row], left_ends[row + 1]):
            start, end = span(entry)
            for column in right_columns[start:end]:
                if seen_in[column] != row:
                    seen_in[column], found[count] = row, column
                    count += 1
        enough = count + keep
        for column in by_prior:
            if count == enough:
                break
            if seen_in[column] != row:
                found[count] = column
                count += 1
        for index in found[:count]:
            settle(heap, row, index)
        for column in unwanted:
            sums[column] = 0
