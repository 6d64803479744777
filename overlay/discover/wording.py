"""What the model can read of a text, and how the rest is matched: by its words.

The model knows English. To it, all emoji and most Chinese and Thai are one unknown token, and other scripts
are loose letters, so two unrelated texts in them get nearly the same vector.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from itertools import groupby

import numpy as np

from recsys.describers.vectors import Floats

_MAX_TERMS = 48  # The first of a query, which may be a whole post.
_LEAST_FOUND = 0.3  # A smaller share of the terms is found by chance, in words like "and".
_RELATED = 0.2  # The score under which two texts have nothing to do with each other.
_LONGEST_WORD = 100  # The model's tokenizer gives up on a longer one.
_LETTERS_KNOWN = "ßæðøþđħıłŋœ"  # To the model, besides a to z with any accents.
_UNKNOWN = re.compile("[^ -~\t\n\r‘’“”–—]")
_WORD = re.compile("[a-zA-Z0-9]+")
# Lines break inside these scripts' words, or particles join them, so spaces do not tell where a word ends.
_SYLLABIC = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HANGUL")
_UNSPACED = ("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


class _Kind(Enum):
    GAP = auto()
    SPACED = auto()
    SYLLABIC = auto()
    UNSPACED = auto()
    EMOJI = auto()
    FLAG = auto()


_PIECE = {_Kind.SYLLABIC: 2, _Kind.UNSPACED: 4}  # How many characters stand in for a word.


@dataclass(frozen=True, slots=True)
class Wording:
    readable: str  # The text without what the model cannot read. Empty if that leaves no word.
    share: float  # Of its words, those that the model can read.
    rest: str  # The others and the emoji, in lower case, each between spaces.
    terms: tuple[str, ...]  # What to look for in another text's `rest`.


def read(text: str) -> Wording:
    if text.isascii() and 0 < max(map(len, _WORD.findall(text)), default=0) <= _LONGEST_WORD:
        return Wording(text, 1, "", ())
    kept: list[str] = []
    others: list[str] = []
    terms: list[str] = []
    emoji: list[str] = []
    known, unknown = 0, 0.0
    for kind, run in _runs(text):
        if kind is _Kind.SPACED and len(run) <= _LONGEST_WORD and all(map(_is_known, run)):
            kept.append(run)
            known += 1
            continue
        kept.append(_UNKNOWN.sub(" ", run) if kind is _Kind.GAP else " ")
        run = run.casefold()
        if kind is _Kind.SPACED:
            others.append(run)
            terms.append(f" {run} ")
            unknown += 1
        elif length := _PIECE.get(kind):
            others.append(run)
            terms += (run[at : at + length] for at in range(max(len(run) - length, 0) + 1))
            unknown += max(len(run) / length, 1)
        elif kind is not _Kind.GAP:
            length = 2 if kind is _Kind.FLAG else 1
            emoji += (f" {run[at : at + length]} " for at in range(0, len(run), length))
    # Beside words, emoji are ornament. They are looked for only when there is nothing else.
    wanted = tuple(dict.fromkeys(terms if known or terms else emoji))[:_MAX_TERMS]
    readable = "".join(kept).strip() if known else ""
    return Wording(readable, known / max(known + unknown, 1), f" {' '.join(others + emoji)} ", wanted)


def match(query: Wording, posts: Sequence[Wording], cosines: Floats) -> Floats:
    """Each post's score, up to 1, or minus infinity if nothing says that it is like the query.

    `cosines` compare the readable parts, and count for those parts' share of the words. The query's other
    words count as far as the post has them.
    """
    shares = np.array([post.share for post in posts], np.float32)
    found = np.array([_found(query.terms, post.rest) for post in posts], np.float32)
    meaning = np.minimum(query.share, np.sqrt(query.share * shares))
    scores = meaning * cosines + (1 - query.share) * found
    by_meaning = scores >= _RELATED if query.terms else meaning > 0
    return np.where(by_meaning | (found > 0), scores, -np.inf).astype(np.float32)


def _found(terms: tuple[str, ...], rest: str) -> float:
    """The share of the terms that `rest` holds. A longer term says more, and so counts for more."""
    if not (terms and rest):
        return 0
    share = sum(map(len, filter(rest.__contains__, terms))) / sum(map(len, terms))
    return share if share >= _LEAST_FOUND else 0


def _runs(text: str) -> Iterator[tuple[_Kind, str]]:
    # The normal form turns fancy and full-width letters into plain ones.
    text = unicodedata.normalize("NFKC", text)
    text = text.translate({ord(each): None for each in set(text) if _is_invisible(each)})
    return ((kind, "".join(run)) for kind, run in groupby(text, _kind))


def _is_invisible(character: str) -> bool:
    """Joiners and variation selectors, which come and go without changing a word."""
    joins = unicodedata.category(character) == "Cf" and character != "\u200b"
    return joins or "VARIATION SELECTOR" in unicodedata.name(character, "")


@lru_cache(8192)
def _kind(character: str) -> _Kind:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if category in ("So", "Cn"):  # An emoji that is newer than this Python is unassigned.
        return _Kind.FLAG if name.startswith("REGIONAL INDICATOR") else _Kind.EMOJI
    if category[0] not in "LMN" or category == "Me":
        return _Kind.GAP
    if name.startswith(_SYLLABIC):
        return _Kind.SYLLABIC
    return _Kind.UNSPACED if name.startswith(_UNSPACED) else _Kind.SPACED


def _is_known(letter: str) -> bool:
    base = unicodedata.normalize("NFD", letter.lower())[0]
    return base.isascii() or base in _LETTERS_KNOWN
