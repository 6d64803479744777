"""Reading ratings of shared items."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from recsys.datasets.codes import Column
from recsys.datasets.columns import Wanted, check_renames
from recsys.datasets.table import Table, open_table, read_header
from recsys.errors import UserError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ROLES = ("user", "item", "rating")
# Sums of products of ratings must fit a float32.
MAX_RATING = 1e9


@dataclass(frozen=True)
class Ratings:
    """A users × items matrix, in which a rating of 0 is a stored zero.

    `rerated` counts the pairs that the file rates in more than one way.
    """

    users: list[str]
    items: list[str]
    matrix: "csr_array[np.float32]"
    rerated: int = 0


def is_rating_file(path: Path, columns: Mapping[str, str] | None = None) -> bool:
    """Whether the header is nearer to that of ratings than that of reactions. A pipe is left unread."""
    path = Path(path)
    if not path.is_file():
        return False
    either = Wanted((*_ROLES, "post", "author"), (), columns or {})
    found = set(either.find(read_header(path, either)))
    return len(found & {"item", "rating"}) > len(found & {"post", "author"})


def read_ratings(path: Path, columns: Mapping[str, str] | None = None) -> Ratings:
    """Read `user,item,rating[,time]`. Of two ratings of an item the later holds, or else their mean."""
    return _read(path, Wanted(_ROLES, ("time",), columns or {}))


def _read(path: Path, wanted: Wanted) -> Ratings:
    from scipy.sparse import csr_array

    with open_table(path, wanted) as table:
        check_renames(wanted.renamed, ("user", "rating", "time"), table.header)
        user, item, values = _cells(table)
        shape = (len(user.texts), len(item.texts))
        matrix = csr_array((values, (user.codes, item.codes)), shape=shape)
        rerated = 0
        if matrix.nnz < len(values):
            # scipy has added up the repeats. Its cells are in the order of `pair`.
            pair = user.codes.astype(np.int64) * shape[1] + item.codes
            matrix.data, rerated = _settle(table, pair, values)
    return Ratings(user.texts, item.texts, matrix, rerated)


def _cells(table: Table) -> tuple[Column, Column, NDArray[np.float32]]:
    if (plain := table.plain(("user", "item"), "rating")) and np.abs(plain[1]).max() <= MAX_RATING:
        (user, item), values = plain
        return user, item, values
    item, rating = table.load(_ROLES).ids("item"), table.text("rating")
    user = table.ids("user")
    if not item.texts:
        raise UserError(f"{table.path} has a header but no ratings. Check the export.")
    numbers = table.numbers(rating)
    table.refuse_texts(rating, np.isnan(numbers), "is not a number. Correct it or remove the row.")
    table.refuse_texts(rating, np.abs(numbers) > MAX_RATING, "is over a billion. Rescale the column.")
    return user, item, numbers.astype(np.float32)[rating.codes]


def _settle(
    table: Table, pair: NDArray[np.int64], values: NDArray[np.float32]
) -> tuple[NDArray[np.float32], int]:
    """One rating for each distinct pair, in order, and how many pairs had several."""
    order = np.argsort(pair)
    pair, values = pair[order], values[order]
    first = np.r_[True, pair[1:] != pair[:-1]]
    cell = np.cumsum(first, dtype=np.int32) - 1
    settled = values[first]
    disputed = np.zeros(len(settled), dtype=bool)
    disputed[cell[settled[cell] != values]] = True
    rows = np.flatnonzero(disputed[cell])
    if len(rows) and table.has("time"):
        time = table.times(from_zero=True)[order[rows]]
        latest = np.full(len(settled), -np.inf)
        np.maximum.at(latest, cell[rows], time)
        rows = rows[time == latest[cell[rows]]]
    cells, distinct = np.unique(np.array([cell[rows], values[rows]], dtype=np.float64), axis=1)
    _, group = np.unique(cells, return_inverse=True)
    settled[disputed] = np.bincount(group, distinct) / np.bincount(group)
    return settled, int(disputed.sum())
