"""Which of a file's columns plays which role."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import click

from recsys.errors import UserError
from recsys.items.matching import YEAR_NAMES

_TIMES = "time_us", "time_ms", "time_ns", "timestamp_us", "timestamp_ms", "date_rated", "date_read"
_TITLES = "objectname", "book_title", "film_title", "movie_title", "book", "film", "movie", "game"
# Columns that hold another site's id for an item, best first.
SITE_IDS = (
    "const", "tconst", "imdb_id", "book_id", "goodreads_id", "objectid", "bgg_id", "letterboxd_uri",
    "isbn13", "isbn",
)  # fmt: skip
# The names under which each role is found, best first. MovieLens's and Yelp's are among them.
_NAMES = {
    "user": ("user", "user_id"),
    "post": ("post", "post_id"),
    "author": ("author", "author_id"),
    "friend": ("friend", "friend_id"),
    "kind": ("kind", "reaction", "reaction_type"),
    "time": ("time", "timestamp", "created_at", "datetime", "date", *_TIMES),
    "text": ("text",),
    "item": ("item", "item_id", "movie_id", "business_id"),
    "rating": ("my_rating", "your_rating", "rating", "stars", "score"),
    "title": ("title", "name", *_TITLES),
    "year": YEAR_NAMES,
    "score": ("score",),
    "start": ("start",),
    "end": ("end",),
}


def name_key(name: str) -> str:
    """`name` without case, spaces or punctuation, so that "User ID" finds `user_id`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def parse_columns(pairs: Iterable[str]) -> dict[str, str]:
    """Turn `--column` values such as "user=retweeter_id" into a mapping from role to name."""
    columns: dict[str, str] = {}
    for pair in pairs:
        role, _, name = (part.strip() for part in pair.partition("="))
        role = role.lower()
        if role not in _NAMES or not name:
            raise UserError(f"Write --column as ROLE=NAME, not {pair!r}. The roles are {', '.join(_NAMES)}.")
        if columns.setdefault(role, name) != name:
            raise UserError(f"--column gives {role} two names. Keep one.")
    return columns


column_option = click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="ROLE=NAME",
    callback=lambda _context, _option, pairs: parse_columns(pairs),
    help="Read a column under another name, as in user=retweeter_id. Repeatable.",
)


@dataclass(frozen=True)
class Wanted:
    """The roles that a reader looks for, and the names that the user gave them.

    A column called just "id" plays the role `id_of`, if no other does. With `or_title`, a file that has
    titles needs no ids.
    """

    required: Sequence[str]
    optional: Sequence[str] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)
    id_of: str | None = None
    or_title: bool = False

    def find(self, header: Sequence[str]) -> dict[str, int]:
        """The position of each role that `header` has.

        One `--column` serves all of a command's files, so a file without that name may use the usual one.
        """
        keys = [name_key(name) for name in header]
        roles = (*self.required, *self.optional)
        given = {role: name_key(self.renamed[role]) for role in roles if role in self.renamed}
        found = {role: keys.index(key) for role, key in given.items() if key in keys}
        for role in roles:
            names = (*_NAMES[role], "id") if role == self.id_of else _NAMES[role]
            # In a file with titles, a site's ids are optional, so they do not take the `item` role,
            # which needs a value in every row. `sites.site_ids` reads them instead.
            lenient = self.or_title and any(name_key(name) in keys for name in _NAMES["title"])
            for key in map(name_key, (*names, *SITE_IDS) if role == "item" and not lenient else names):
                if key in keys and keys.index(key) not in found.values():
                    found.setdefault(role, keys.index(key))
        return found

    def missing(self, header: Sequence[str]) -> list[str]:
        found = self.find(header)
        spared = "item" if self.or_title and "title" in found and "item" not in self.renamed else None
        return [role for role in self.required if role not in found and role != spared]


def check_renames(renamed: Mapping[str, str], roles: Iterable[str], names: Sequence[str]) -> None:
    """Refuse a `--column` that matched nothing, which would otherwise be ignored without a word."""
    keys = set(map(name_key, names))
    for role in roles:
        if role in renamed and name_key(renamed[role]) not in keys:
            known = ", ".join(dict.fromkeys(filter(None, names)))
            raise UserError(f"--column {role}={renamed[role]} matches no column. Choose from: {known}.")
