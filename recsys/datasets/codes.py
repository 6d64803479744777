"""Columns of text as integer codes."""

import itertools
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recsys.datasets.output import unguard


@dataclass(frozen=True)
class Column:
    """Row n holds `texts[codes[n]]`. The texts are distinct and sorted, so row order leaves no trace."""

    name: str
    codes: NDArray[np.int32]
    texts: list[str]

    def rows_with(self, text: str) -> NDArray[np.bool_]:
        rows: NDArray[np.bool_] = self.codes == (self.texts.index(text) if text in self.texts else -1)
        return rows


def share_codes(columns: Sequence[Column]) -> tuple[list[str], list[NDArray[np.int32]]]:
    """One sorted table of ids for several columns, and each column's rows as codes in it."""
    ids, codes = _sorted_codes([text for column in columns for text in column.texts])
    parts = np.split(codes, np.cumsum([len(column.texts) for column in columns]))
    return ids, [part[column.codes] for part, column in zip(parts, columns, strict=False)]


def _sorted_codes(texts: list[str]) -> tuple[list[str], NDArray[np.int32]]:
    # The texts come in long sorted runs, which a stable sort merges in about linear time.
    array = np.array(texts, dtype=object)
    order = np.argsort(array, kind="stable")
    array = array[order]
    new = np.ones(len(array), dtype=bool)
    new[1:] = array[1:] != array[:-1]
    codes = np.empty(len(array), dtype=np.int32)
    codes[order] = np.cumsum(new) - 1
    return array[new].tolist(), codes


def coded_column(name: str, codes: NDArray[Any], texts: list[str]) -> Column:
    """A column from raw texts, of which those that differ only in outer spaces or Unicode form are one."""
    used = np.zeros(len(texts), dtype=bool)
    used[codes] = True
    kept = [unguard(unicodedata.normalize("NFC", text.strip())) for text in itertools.compress(texts, used)]
    recode = np.zeros(len(texts), dtype=np.int32)
    distinct, recode[used] = _sorted_codes(kept)
    return Column(name, recode[codes], distinct)


def without_rows(column: Column, rows: NDArray[np.bool_]) -> Column:
    codes = column.codes[~rows]
    used = np.bincount(codes, minlength=len(column.texts)) > 0
    recode = np.cumsum(used, dtype=np.int32) - 1
    return Column(column.name, recode[codes], list(itertools.compress(column.texts, used)))


def whole_number_column(name: str, numbers: NDArray[np.uint32]) -> Column:
    """The column that these numbers give when written as text."""
    if numbers.max() > 2 * len(numbers):
        distinct, codes = np.unique(numbers, return_inverse=True)
        texts, recode = _sorted_codes(list(map(str, distinct.tolist())))
        return Column(name, recode[codes], texts)
    used = np.zeros(int(numbers.max()) + 1, dtype=bool)
    used[numbers] = True
    recode = np.zeros(len(used), dtype=np.int32)
    texts, recode[used] = _sorted_codes(list(map(str, np.flatnonzero(used).tolist())))
    return Column(name, recode[numbers], texts)
