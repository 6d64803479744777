"""When a post's tally of private reactions is updated, and the noise that hides any one of them."""

import hashlib
import math
import secrets
from collections.abc import Mapping

from recsys.p2pcf.kinds import OPEN_KINDS

# With fewer friends than this, a tally is mostly noise and one person's habits show through it.
MIN_AUDIENCE = 10

# Steps close at ages that grow fourfold from a minute. From 17 hours to 91 days they grow by √2 only: a
# fourfold step would leave a week-old post with the count of its third day, and old counts rank badly.
_DOUBLINGS = (*range(0, 10, 2), *(half / 2 for half in range(20, 35)))
_CLOSING_AGES = tuple(float(round(60 * 2**doublings)) for doublings in _DOUBLINGS)

NOISE_SPREAD = math.sqrt(2 * math.e) / (math.e - 1)  # the standard deviation of one step's noise


def step_end(created: float, step: int) -> float:
    """When a step closes. Steps count from 0, and a reaction at this very time belongs to the next."""
    listed = min(step, len(_CLOSING_AGES) - 1)
    return created + _CLOSING_AGES[listed] * 4.0 ** (step - listed)


def step_at(created: float, now: float) -> int:
    """The step that is open at `now`, which is also the number of steps that have closed."""
    step = 0
    while step_end(created, step) <= now:
        step += 1
    return step


def tally_change(rating: float, kinds: Mapping[str, float]) -> int:
    """What a friend's first private rating of a post adds to its tally: 1, −1 or 0.

    The noise hides a difference of one, and a vote for and a vote against differ by two. So where both exist,
    a secret coin drops half of all votes. A vote for is then 0 or 1 and a vote against is −1 or 0, which is
    the same distribution moved by one, and ε = 1 holds between any two of for, against and neither.
    """
    two_sided = any(weight < 0 for kind, weight in kinds.items() if kind not in OPEN_KINDS)
    if rating == 0 or (two_sided and secrets.randbits(1)):
        return 0
    return 1 if rating > 0 else -1


def noise() -> int:
    """Discrete Laplace noise for ε = 1, from the system's random source."""
    return _laplace(secrets.token_bytes(16))


def seeded_noise(seed: int, post: str, step: int) -> int:
    """Repeatable noise, for testnets and the evaluator only: whoever knows the seed can subtract it."""
    return _laplace(hashlib.blake2b(f"{seed}:{step}:{post}".encode(), digest_size=16).digest())


def _laplace(random: bytes) -> int:
    return _geometric(random[:8]) - _geometric(random[8:])


def _geometric(random: bytes) -> int:
    """At least k with probability e^−k."""
    return int(-math.log((int.from_bytes(random) + 1) / 2**64))
