"""Words that stand for amounts: yes and no, quiet < average < loud, $ < $$."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from recsys.errors import UserError
from recsys.items.priorities import attribute_key

# Steps from 0 upward, with synonyms joined by "/". A column takes the first scale that has all its words.
_SCALES = (
    "no/n/false/f/0/✗ < yes/y/true/t/1/✓",
    "none/very low < low < medium/mid/average/moderate/normal < high < very high",
    "silent/very quiet < quiet < average/moderate/normal/medium < loud/noisy < very loud/very noisy",
    "free < cheap/inexpensive/budget < moderate/medium/average/mid range < expensive/pricey < very expensive",
    "tiny < small < medium < large/big < huge",
    "terrible/very poor/very bad < poor/bad < fair/ok/average < good < very good/great < excellent",
    "no/none/no accessibility < partial/partially/limited/some < yes/full/fully/complete/completely",
    "never < rarely < sometimes < often < always",
    "no/none < paid < free",
    "no/none < beer and wine < full bar",
    "informal < casual < dressy < formal",
    *(" < ".join(["free", *(sign * n for n in range(1, 6))]) for sign in "$€£¥"),
)
_MISSING = {"", "na", "#na", "nan", "null", "?", "–", "—", "unknown", "nogenreslisted"}
_UNIT = re.compile(r"([$€£¥]?)\s*([+\-−]?[\d.,][\d.,'\s]*?)\s*([$€£¥%°]|°?[^\W\d]{1,8})?")


def is_missing(text: str) -> bool:
    return attribute_key(text) in _MISSING


def parse_orders(entries: Iterable[str]) -> dict[str, list[str]]:
    """Turn `--order` values such as "spice=mild,medium,hot" into each attribute's words, lowest first."""
    orders: dict[str, list[str]] = {}
    for entry in entries:
        name, _, listed = entry.partition("=")
        words = [word.strip() for word in re.split("[,<]", listed) if word.strip()]
        if len(words) < 2 or len(set(map(attribute_key, words))) < len(words):
            raise UserError(f"Write --order like spice=mild,medium,hot, with each word once, not {entry!r}.")
        if any(attribute_key(other) == attribute_key(name) and orders[other] != words for other in orders):
            raise UserError(f"--order gives {name.strip()} two orders. Keep one.")
        orders[name.strip()] = words
    return orders


def scale_for(texts: Sequence[str]) -> Mapping[str, int] | None:
    """The known scale that holds all of `texts`, from `attribute_key` to step."""
    # A key has no sign or point, so it would take "-1" and ".1" for the word "1".
    if any(re.search(r"\d", text) for text in set(texts) - {"0", "1"}):
        return None
    words = set(map(attribute_key, texts))
    for scale in _SCALES:
        steps = {attribute_key(w): n for n, step in enumerate(scale.split("<")) for w in step.split("/")}
        if words - {"none"} <= steps.keys():
            return steps
    return None


def without_unit(texts: Sequence[str]) -> list[str]:
    """`texts` without the unit beside their numbers, as in "$12" or "3 km", if there is just one unit."""
    found = [_UNIT.fullmatch(unicodedata.normalize("NFKC", text)) for text in texts]
    units = {(match[1] + (match[3] or "")).casefold() for match in found if match}
    # One "5k" among plain numbers is a multiplier, not the column's unit.
    if len(units - {""}) != 1 or ("" in units and not units & set("$€£¥")):
        return list(texts)
    return [match[2] if match else text for match, text in zip(found, texts, strict=True)]
