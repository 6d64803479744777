"""Which of a catalogue file's columns a pool's members get. An export also holds its owner's opinions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from recsys.datasets.codes import Column
from recsys.datasets.columns import Wanted, name_key
from recsys.datasets.naming import read_names
from recsys.datasets.table import Table, open_table
from recsys.errors import UserError

# Columns that say where or what an item is, and are no measure of it.
_DESCRIPTIVE = re.compile(
    r"|unnamed.*|name|title|address|hours|description|(.*_)?(id|url|date|phone|zip|postcode)|(zip|postal)_code"
)
_LINKS = "const", "tconst", "objectid", "letterboxduri"
_EXAMPLES, _EXAMPLE_LENGTH = 3, 40


@dataclass(frozen=True)
class Preview:
    name: str
    examples: list[str]


@dataclass(frozen=True)
class CatalogueColumns:
    always: list[Preview]  # the ids and any titles, without which there is no catalogue
    optional: list[Preview]  # members get only those that the creator names
    items: int
    roles: dict[str, str]  # the column that was read for each role


def catalogue_roles(columns: Mapping[str, str] | None) -> Wanted:
    return Wanted(("item",), ("title", "year"), columns or {}, id_of="item", or_title=True)


def catalogue_columns(path: Path, columns: Mapping[str, str] | None = None) -> CatalogueColumns:
    """The columns that members would get, and those that they could. No other column is ever read."""
    with open_table(path, catalogue_roles(columns)) as table:
        table.load()
        names = read_names(table)
        always = [_preview(column) for name in names.sources for column in table.named([name])]
        optional = [*map(_preview, chosen_columns(table, None))]
        return CatalogueColumns(always, optional, len(names.titles), table.roles)


def snake_case(name: str) -> str:
    return re.sub(r"[\s_\-]+", "_", re.sub("(?<=[a-z])(?=[A-Z])", "_", name.strip())).lower()


def chosen_columns(table: Table, names: Sequence[str] | None) -> list[Column]:
    """The columns with these names, or with None all that can be attributes."""
    offered = [
        column
        for column in table.others()
        if not _DESCRIPTIVE.fullmatch(snake_case(column.name)) and name_key(column.name) not in _LINKS
    ]
    if names is None:
        return offered
    chosen = {_position(table, offered, name) for name in ([names] if isinstance(names, str) else names)}
    return [offered[position] for position in sorted(chosen)]


def _position(table: Table, offered: Sequence[Column], name: str) -> int:
    # One name must never bring a second column along, so an exact match wins and a tie is refused.
    for key in (_one_line, name_key):
        found = [position for position, column in enumerate(offered) if key(column.name) == key(name)]
        if len(found) == 1:
            return found[0]
        if found:
            raise UserError(f"{table.path}: two columns are called {name!r}. Rename one.")
    known = ", ".join(_one_line(column.name) for column in offered)
    remedy = f"Choose from: {known}." if known else "It has none."
    raise UserError(f"{table.path} has no optional column {name!r} to share. {remedy}")


def _preview(column: Column) -> Preview:
    texts = [_one_line(text) for text in column.texts[: _EXAMPLES + 1] if text][:_EXAMPLES]
    cut = [text[:_EXAMPLE_LENGTH] + "…" * (len(text) > _EXAMPLE_LENGTH) for text in texts]
    return Preview(_one_line(column.name), cut)


def _one_line(text: str) -> str:
    return " ".join(text.split())
