"""Kinds of reaction, and the rating that they add up to."""

import math
from collections.abc import Iterable

KINDS = {"like": 0.3, "comment": 0.5, "reply": 0.5, "share": 0.7}

# The author's other friends can see these anyway, so a score may depend on them exactly.
OPEN_KINDS = frozenset({"reply", "share"})


def rating(weights: Iterable[float]) -> float:
    """One friend's rating of one post, in 0–1, from the weight of each kind of reaction that they gave it."""
    return min(1.0, math.fsum(weights))
