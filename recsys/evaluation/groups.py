"""Rows grouped by a key, as a sparse matrix groups them by row."""

import numpy as np

from recsys.p2pcf.arrays import Ints


class Groups:
    """The row numbers that have each key in `range(size)`. Within a group, rows keep their order."""

    def __init__(self, keys: Ints, size: int) -> None:
        self.rows: Ints = np.argsort(keys, kind="stable")
        self.sizes: Ints = np.bincount(keys, minlength=size)
        self.starts: Ints = np.concatenate([[0], np.cumsum(self.sizes)])

    def __getitem__(self, key: int) -> Ints:
        return self.rows[self.starts[key] : self.starts[key + 1]]

    def gather(self, keys: Ints) -> Ints:
        """The groups of all these keys, end to end."""
        sizes = self.sizes[keys]
        shifts = self.starts[keys] - (np.cumsum(sizes) - sizes)
        places: Ints = np.repeat(shifts, sizes) + np.arange(sizes.sum())
        return self.rows[places]


def first_rows(keys: Ints) -> Ints:
    """The row at which each distinct key first appears, in row order."""
    return np.sort(np.unique(keys, return_index=True)[1])
