"""What a pool is: its catalogue, scale, floors and coordinator. The pool's id is the charter's hash."""

import difflib
import os
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from overlay.pools import limits
from overlay.wire.limits import MAX_NAME
from overlay.wire.records import check_count, check_size, content_id, parse
from overlay.wire.schema.pools_pb2 import PoolCharter
from recsys.errors import UserError
from recsys.items.catalogue import Catalogue
from recsys.pooling.floors import Floors, check_items
from recsys.pooling.scale import Scale

_VALUE = np.dtype("<f8")


@dataclass(frozen=True)
class Charter:
    id: str
    name: str
    coordinator: str
    catalogue: Catalogue
    scale: Scale
    floors: Floors
    document: bytes

    @property
    def items(self) -> int:
        return len(self.catalogue.items)

    def title(self, item: int) -> str:
        return self.catalogue.titles[item] or self.catalogue.items[item]

    def matches(self, name: str) -> list[int]:
        """The item with this id, or else those with this title."""
        return [self._numbers[name]] if name in self._numbers else self._titled.get(_plain(name), [])

    def find(self, name: str) -> int:
        found = self.matches(name)
        if len(found) == 1:
            return found[0]
        if found:
            ids = ", ".join(self.catalogue.items[item] for item in found[:10])
            raise UserError(f"Several items are called {name!r}. Give one of their ids: {ids}.")
        typed = _plain(name)[:100]
        close = [title for title in self._titled if typed and typed in title]
        close = sorted(close, key=len) or difflib.get_close_matches(typed, self._titled, n=1)
        hint = (
            f"Did you mean {self.title(self._titled[close[0]][0])!r}?"
            if close
            else "'pool items' lists them."
        )
        raise UserError(f"The pool {self.name!r} has no item {name[:100]!r}. {hint}")

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {item: number for number, item in enumerate(self.catalogue.items)}

    @cached_property
    def _titled(self) -> dict[str, list[int]]:
        titled = defaultdict(list)
        for number, title in enumerate(self.catalogue.titles):
            if title:
                titled[_plain(title)].append(number)
        return dict(titled)


def write_charter(
    name: str, coordinator: str, catalogue: Catalogue, scale: Scale | None, floors: Floors | None
) -> bytes:
    scale, floors, catalogue = scale or Scale(), floors or Floors(), _for_members(catalogue)
    return PoolCharter(
        name=name,
        coordinator=coordinator,
        nonce=os.urandom(16),
        min_contributors=floors.contributors,
        min_raters=floors.raters,
        low=scale.low,
        high=scale.high,
        step=scale.step,
        items=catalogue.items,
        titles=catalogue.titles,
        attributes=catalogue.names,
        values=catalogue.values.astype(_VALUE).tobytes(),
    ).SerializeToString()


def _for_members(catalogue: Catalogue) -> Catalogue:
    """Without attributes that nobody chose, and sorted by id: the given order could be a personal ranking."""
    items, names = catalogue.items, catalogue.names
    _check_shape(len(items), len(catalogue.titles), catalogue.values.size, len(names))
    rows = sorted(range(len(items)), key=items.__getitem__)
    kept = slice(None if catalogue.shareable else 0)
    values = catalogue.values.reshape(len(items), len(names))[rows, kept]
    return Catalogue(
        [items[row] for row in rows], names[kept], values, [catalogue.titles[row] for row in rows]
    )


def _check_shape(items: int, titles: int, values: float, attributes: int) -> None:
    if titles != items or values != items * attributes:
        raise UserError("The catalogue needs a title and a row of values for each item.")


def read_charter(data: bytes) -> Charter:
    found = parse(PoolCharter, data)
    check_items(len(found.items))
    check_count("attributes", len(found.attributes), limits.MAX_ATTRIBUTES)
    check_size("pool's name", found.name, MAX_NAME)
    items, titles, names = (
        list(found.items),
        list(found.titles[: len(found.items) + 1]),
        list(found.attributes),
    )
    for label in (*items, *titles, *names):
        check_size("longest id, title or attribute name", label, limits.MAX_LABEL)
    if not found.name.strip():
        raise UserError("A pool needs a name.")
    if len(set(items)) < len(items) or len(set(names)) < len(names):
        raise UserError("The catalogue lists an item or an attribute twice. Keep one of each.")
    _check_shape(len(items), len(titles), len(found.values) / _VALUE.itemsize, len(names))
    values = np.frombuffer(found.values, _VALUE).reshape(len(items), len(names))
    return Charter(
        content_id(data),
        found.name,
        found.coordinator,
        Catalogue(items, names, values, titles),
        Scale(found.low, found.high, found.step),
        Floors(found.min_contributors, found.min_raters),
        data,
    )


def _plain(title: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", title).casefold().split())
