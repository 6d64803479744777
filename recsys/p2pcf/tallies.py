"""When a post's tally of private reactions is updated, and the noise that hides any one of them."""

import hashlib
import math
import secrets

# With fewer friends than this, a tally is mostly noise and one person's habits show through it.
MIN_AUDIENCE = 10

_FIRST_STEP = 60.0
_GROWTH = 4


def step_end(created: float, step: int) -> float:
    """When a step closes. Steps count from 0, and a reaction at this very time belongs to the next."""
    return created + _FIRST_STEP * float(_GROWTH**step)


def step_at(created: float, now: float) -> int:
    """The step that is open at `now`, which is also the number of steps that have closed."""
    step = 0
    while step_end(created, step) <= now:
        step += 1
    return step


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
