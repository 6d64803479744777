"""A file's columns as integer codes, numbers and times, with mistakes traced to their line."""

import itertools
import math
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from recsys.datasets.codes import Column, coded_column, whole_number_column, without_rows
from recsys.datasets.columns import Wanted, name_key
from recsys.datasets.dates import AmbiguousDate, parse_dates
from recsys.datasets.numbers import AmbiguousNumber, parse_numbers
from recsys.datasets.scan import Scan, open_scan, too_many_cells
from recsys.datasets.staging import Staged, layout_of, stage
from recsys.errors import UserError

MAX_COLUMNS = 2000
# A time above this is in a finer unit: as seconds it would be the year 5138, and as milliseconds it is 1973.
_MILLISECONDS_FROM = 1e11
_TIME_FORMS = "Unix seconds or milliseconds, or an ISO date such as 2024-03-01T12:00:00Z"
DAMAGED_ID = re.compile(r"\d[.,]\d+[eE]\+\d+|#(N/A|REF!|DIV/0!|VALUE!|NAME\?|NUM!)")


class Table:
    """The rows of one file, without those that are empty or repeat the header."""

    def __init__(self, path: Path, staged: Staged, scan: Scan, wanted: Wanted) -> None:
        self.path, self._staged, self._scan = path, staged, scan
        self.header, self.renamed = scan.header, wanted.renamed
        self._positions = wanted.find(self.header)
        self._kept: NDArray[np.bool_] | None = None
        self._columns: dict[int, Column] = {}
        self._check_header(wanted)

    def load(self, roles: Sequence[str] | None = None) -> "Table":
        """Read these roles' columns as text, or else all columns."""
        named = len(self.header)
        positions = range(named) if roles is None else [self._positions[r] for r in roles if self.has(r)]
        self._columns = self._read(sorted({*positions, *range(named, self._scan.width)}))
        if spare := self._columns.pop(named, None):
            self.refuse(~spare.rows_with(""), too_many_cells(self._staged.layout.separator))
        return self

    def plain(self, ids: Sequence[str], number: str) -> tuple[list[Column], NDArray[np.float32]] | None:
        """What `load`, `ids` and `numbers` would give, in half the time, if all cells are bare numbers."""
        if self._commas_likely or not all(map(self.has, ids)):
            return None
        found = self._scan.plain([self._positions[role] for role in ids], self._positions[number])
        if found is None or not len(found[-1]) or not np.isfinite(found[-1]).all():
            return None
        return [whole_number_column(role, found.pop(0)) for role in ids], found[0]

    @property
    def _commas_likely(self) -> bool:
        return self._staged.layout.separator == ";"

    @property
    def roles(self) -> dict[str, str]:
        """The name of the column that plays each role."""
        return {role: self.header[position] for role, position in self._positions.items()}

    def has(self, role: str) -> bool:
        return role in self._positions

    def text(self, role: str) -> Column:
        return self._columns[self._positions[role]]

    def cells(self, role: str) -> list[str]:
        column = self.text(role)
        return [column.texts[code] for code in column.codes]

    def named(self, names: Sequence[str]) -> list[Column]:
        """The loaded columns with these names, in their order, whether or not they play a role."""
        keys = {name_key(column.name): column for column in self._columns.values()}
        return [keys[key] for key in map(name_key, names) if key in keys]

    def others(self) -> list[Column]:
        """The loaded columns that play no role. A year is an attribute as well."""
        taken = [position for role, position in self._positions.items() if role != "year"]
        return [column for n, column in self._columns.items() if n not in taken]

    def ids(self, role: str) -> Column:
        column = self.text(role)
        self.refuse(column.rows_with(""), f"the {role} is empty. Fill it in or remove the row.")
        if damaged := next(filter(DAMAGED_ID.fullmatch, column.texts), None):
            cause = "looks like an id that a spreadsheet rounded or lost. Export the column as text."
            self.refuse(column.rows_with(damaged), f"the {role} {damaged!r} {cause}")
        return column

    def numbers(self, column: Column, texts: Sequence[str] | None = None) -> NDArray[np.float64]:
        """The number in each of a column's distinct texts, or in `texts` in their place; NaN if none."""
        try:
            return np.array(parse_numbers(texts or column.texts, commas_likely=self._commas_likely))
        except AmbiguousNumber as error:
            self.fail(int(np.argmax(column.codes == error.position)), f"the {column.name} {error}")

    def times(
        self, role: str = "time", *, from_zero: bool = False, needed: NDArray[np.bool_] | None = None
    ) -> NDArray[np.float64]:
        """The time of each row, in Unix seconds. `from_zero` says that small numbers are to be expected.

        With `needed`, only those rows must have a time, and an empty cell is the earliest.
        """
        position = self._positions[role]
        seconds = self._scan.seconds(position)
        if self._kept is not None:
            seconds = seconds[self._kept]
        for _ in ("milliseconds", "microseconds", "nanoseconds"):
            seconds = np.where(np.abs(seconds) >= _MILLISECONDS_FROM, seconds / 1000, seconds)
        if np.isnan(seconds).any():
            seconds = self._with_spelt_dates(seconds, empty=math.nan if needed is None else 0)
        if not from_zero and _are_compact_dates(seconds):
            days, inverse = np.unique(seconds.astype(np.int64), return_inverse=True)
            seconds = np.array(
                parse_dates([f"{day // 10000}-{day // 100 % 100}-{day % 100}" for day in days])
            )[inverse]
        bad = ~(np.abs(seconds) < _MILLISECONDS_FROM) | (not from_zero and _are_day_numbers(seconds))
        if needed is not None:
            bad &= needed
        if bad.any():
            row = int(np.argmax(bad))
            text = self._scan.cell(self._file_row(row), position)
            self.fail(row, f"cannot read the time {text[:60]!r}. Write {_TIME_FORMS}.")
        return seconds

    def _with_spelt_dates(self, seconds: NDArray[np.float64], empty: float) -> NDArray[np.float64]:
        """DuckDB has read the numbers and the ISO dates. Each other spelling is read once."""
        texts = self._scan.texts(self._positions["time"])
        rows = np.flatnonzero(np.isnan(seconds))
        distinct: dict[str, int] = {}
        unread = (texts if self._kept is None else texts[self._kept])[rows]
        codes = np.array([distinct.setdefault(text.strip(), len(distinct)) for text in unread])
        try:
            found = np.array(parse_dates(list(distinct)))
        except AmbiguousDate as error:
            text, row = list(distinct)[error.position], rows[np.argmax(codes == error.position)]
            self.fail(int(row), f"cannot read the time {text[:60]!r}: it {error}. Write {_TIME_FORMS}.")
        found[[not text for text in distinct]] = empty
        seconds[rows] = found[codes]
        return seconds

    def refuse(self, rows: NDArray[np.bool_], cause: str) -> None:
        """Fail at the first of `rows`, if there is one."""
        if rows.any():
            self.fail(int(np.argmax(rows)), cause)

    def refuse_texts(self, column: Column, bad: NDArray[np.bool_], cause: str) -> None:
        """Fail at the first row that holds one of the column's `bad` texts."""
        if bad.any():
            row = int(np.argmax(bad[column.codes]))
            self.fail(row, f"the {column.name} {column.texts[column.codes[row]][:60]!r} {cause}")

    def fail(self, row: int, cause: str) -> NoReturn:
        raise UserError(f"{self.path}, {self.place(row)}: {cause}")

    def place(self, row: int) -> str:
        row = self._file_row(row)
        if self._staged.layout.format != "parquet":
            for line, _ in itertools.islice(self._staged.rows(), row, None):
                return f"line {line}"
        return f"row {row + 1}"

    def _file_row(self, row: int) -> int:
        return row if self._kept is None else int(np.flatnonzero(self._kept)[row])

    def _check_header(self, wanted: Wanted) -> None:
        line = self._staged.layout.lines_above
        where = f"{self.path}, line {line}" if line else self.path
        if len(self.header) > MAX_COLUMNS:
            raise UserError(f"{where}: there are over {MAX_COLUMNS:,} columns. Remove those not needed.")
        for role in wanted.missing(self.header):
            if "".join(self.header).startswith(("[", "{")):
                raise UserError(f"{where}: JSON is read only as one whole object on each line, and no more.")
            name = wanted.renamed.get(role, role)
            raise UserError(
                f"{where}: no column is called {name!r}; there are {', '.join(self.header)[:200]}. "
                f"Add a header with {','.join(wanted.required)}, or use --column {role}=NAME."
            )
        keys = [name_key(name) for name in self.header]
        for position in self._positions.values():
            if keys.count(keys[position]) > 1:
                raise UserError(f"{where}: two columns are called {self.header[position]!r}. Rename one.")

    def _read(self, positions: Sequence[int]) -> dict[int, Column]:
        names = [*self.header, ""]
        coded = self._scan.coded(positions)
        columns = {n: coded_column(names[n], *coded.pop(0)) for n in positions}
        skipped = _rows_where(columns, names)
        if _rows_where(columns, [""] * len(names)).any():
            skipped |= self._scan.blank_rows()
        if not skipped.any():
            return columns
        self._kept = ~skipped
        return {n: without_rows(column, skipped) for n, column in columns.items()}


def _rows_where(columns: dict[int, Column], cells: Sequence[str]) -> NDArray[np.bool_]:
    rows: NDArray[np.bool_] = np.logical_and.reduce([c.rows_with(cells[n]) for n, c in columns.items()])
    return rows


def _are_day_numbers(values: NDArray[np.float64]) -> bool:
    """Whether all could be a spreadsheet's days from 2000 to 2050: as seconds, years would become minutes."""
    return bool(len(values) and 36_526 <= values.min() <= values.max() <= 54_789)


def _are_compact_dates(values: NDArray[np.float64]) -> bool:
    """Whether all read as YYYYMMDD. As seconds, they would all lie in a few weeks of 1970."""
    if not len(values) or not 1971_01_01 <= values.min() <= values.max() <= 2100_12_31:
        return False
    month, day = values // 100 % 100, values % 100
    return bool(np.all((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31) & (day % 1 == 0)))


@contextmanager
def _scanned(path: Path, wanted: Wanted) -> Iterator[tuple[Staged, Scan]]:
    with tempfile.TemporaryDirectory(prefix="overlay-recsys-") as folder:
        staged = stage(path, wanted, Path(folder))
        with open_scan(path, staged) as scan:
            yield staged, scan


@contextmanager
def open_table(path: Path, wanted: Wanted) -> Iterator[Table]:
    with _scanned(Path(path), wanted) as (staged, scan):
        yield Table(Path(path), staged, scan, wanted)


def read_header(path: Path, wanted: Wanted) -> Sequence[str]:
    layout = layout_of(path, wanted)
    if layout.format != "parquet":
        return layout.header
    with _scanned(path, wanted) as (_, scan):
        return scan.header
