"""Kinds of reaction, and the rating that they add up to."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real

from recsys.errors import UserError

KINDS = {"like": 0.3, "comment": 0.5, "reply": 0.5, "share": 0.7}

# The author's other friends can see these anyway, so a score may depend on them exactly.
OPEN_KINDS = frozenset({"reply", "share"})

_MAX_WEIGHT = 1_000_000  # far past any use, and no sum of such weights overflows


def rating(weights: Iterable[float]) -> float:
    """One friend's rating of one post, from −1 to 1, from the weights of the kinds of reaction given.

    Above 0 it speaks for the post, and below 0 against it. 0 is as if they had not reacted.
    """
    # Rounded, so that weights such as 0.1, 0.2 and −0.3 cancel exactly.
    return max(-1.0, min(1.0, round(math.fsum(weights), 9)))


def check_kinds(kinds: Mapping[str, float]) -> None:
    for kind, weight in kinds.items():
        if not (isinstance(weight, Real) and abs(weight) <= _MAX_WEIGHT):
            raise UserError(
                f"The kind {kind!r} cannot have the weight {weight!r}. Give a number from -1 to 1."
            )
