"""What a simulated ask must cope with: fewer friends asked, shorter answers, or friends who are away."""

import zlib
from dataclasses import dataclass

import numpy as np

ABSENCE = 12 * 3600.0  # how long an offline friend has been away


@dataclass(frozen=True)
class Conditions:
    """By default, every friend is asked and answers."""

    friends_asked: float = 1.0
    posts_returned: float | None = None  # a share of each friend's unrated posts, in place of a fixed limit
    offline: float = 0.0
    mailboxes: bool = False


def chance(seed: int, user: str, now: float) -> np.random.Generator:
    """One query's random numbers: the same for every ranker, so that all meet the same absences."""
    return np.random.default_rng([seed, zlib.crc32(f"{user}:{now}".encode())])
