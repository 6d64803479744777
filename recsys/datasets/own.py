"""Reading one person's ratings: a site's export, or a table of their own."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from recsys.datasets.columns import Wanted, check_renames
from recsys.datasets.export import Export, Row
from recsys.datasets.sites import site_ids, site_of, year_in
from recsys.datasets.table import DAMAGED_ID, Table, open_table
from recsys.datasets.words import is_missing, without_unit
from recsys.errors import UserError
from recsys.items.matching import YEAR_NAMES, Work

_DAMAGED = "looks like an id that a spreadsheet rounded or lost. Export the column as text."
_FRACTION = re.compile(r"(.+?) ?(?:/|out of) ?(\d+)")


def own_roles(columns: Mapping[str, str] | None) -> Wanted:
    return Wanted(("item", "rating"), ("title", "year", "user", "time"), columns or {}, "item", or_title=True)


def read_export(path: Path, columns: Mapping[str, str] | None = None, out_of: float | None = None) -> Export:
    """Read `rating` and `item` or `title`, and perhaps `year` and `time`. A `user` must be one person.

    `out_of` is the file's highest possible rating, where that is not the pool's and no site's columns show
    it.
    """
    if out_of is not None and not 0 < out_of < math.inf:
        raise UserError(f"Ratings cannot be out of {out_of:g}. Give the highest possible, such as 10.")
    with open_table(path, wanted := own_roles(columns)) as table:
        check_renames(wanted.renamed, ("user", "rating", "time", "title", "year"), table.header)
        table.load()
        if table.has("user") and (users := len(table.ids("user").texts)) > 1:
            raise UserError(f"{path} holds the ratings of {users:,} users. Keep only your own rows.")
        site = site_of(table.header)
        ratings, written_out_of = _ratings(table)
        # No site has a rating of 0, and some write that for none.
        rated = [
            row for row, rating in enumerate(ratings) if not (math.isnan(rating) or (site and not rating))
        ]
        if not rated:
            raise UserError(f"{path} has a header but no ratings. Check the export.")
        works = _works(table)
        for row in rated:
            if not works[row].label:
                table.fail(row, "the item is empty. Fill it in or remove the row.")
        times = _times(table, works, ratings, rated)
        return Export(
            [Row(works[row], ratings[row], times[row]) for row in rated],
            len(ratings) - len(rated),
            site.name if site else "",
            out_of or written_out_of or (site.out_of if site else None),
            {role: name for role, name in table.roles.items() if role != "user"},
        )


def _ratings(table: Table) -> tuple[list[float], float | None]:
    """Each row's rating, or NaN for none; and what they are out of, if they are written as 7/10."""
    column = table.text("rating")
    texts = [
        str(text.count("★") + text.count("⭐") + text.count("½") / 2)
        if re.fullmatch("[★⭐☆½\ufe0f]+", text)
        else text
        for text in column.texts
    ]
    blank = np.array([is_missing(text) for text in texts], np.bool_)
    fractions = [_FRACTION.fullmatch(text) for text in texts]
    wholes = {float(found[2]) for found in fractions if found}
    if out_of := wholes.pop() if len(wholes) == 1 else None:
        texts = [found[1] if found else text for found, text in zip(fractions, texts, strict=True)]
    numbers = table.numbers(
        column, without_unit([re.sub(r"(?<=\d) ?(stars?|★)$", "", text) for text in texts])
    )
    table.refuse_texts(column, np.isnan(numbers) & ~blank, "is not a number. Correct it or remove the row.")
    return numbers[column.codes].tolist(), out_of


def _works(table: Table) -> list[Work]:
    def cells(role: str, *names: str) -> list[list[str]]:
        more = [[column.texts[code] for code in column.codes] for column in table.named(names)]
        return [table.cells(role), *more] if table.has(role) else more

    if not table.has("title"):
        column = table.text("item")
        table.refuse_texts(column, np.array([*map(bool, map(DAMAGED_ID.fullmatch, column.texts))]), _DAMAGED)
    ids = [*cells("item"), *(column for _, column in site_ids(table))]
    # A file with no column of titles may give titles in its `item` column.
    titles = cells("title" if table.has("title") else "item", "original_title", "originalname")
    years = cells("year", *YEAR_NAMES)
    return [
        Work(
            tuple(dict.fromkeys(column[row] for column in ids if column[row])),
            tuple(dict.fromkeys(column[row] for column in titles if column[row])),
            tuple(dict.fromkeys(year for column in years if (year := year_in(column[row])))),
        )
        for row in range(len(table.text("rating").codes))
    ]


def _times(table: Table, works: list[Work], ratings: list[float], rated: list[int]) -> list[float]:
    """Times decide only between two ratings of one item, so no other row's time can stop an import."""
    given: defaultdict[str, set[float]] = defaultdict(set)
    for row in rated:
        given[works[row].label].add(ratings[row])
    disputed = np.zeros(len(works), np.bool_)
    disputed[rated] = [len(given[works[row].label]) > 1 for row in rated]
    if not (disputed.any() and table.has("time")):
        return [0] * len(works)
    times: list[float] = np.where(disputed, table.times(from_zero=True, needed=disputed), 0).tolist()
    return times
