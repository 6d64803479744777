"""Measuring a small home and a large one in turns, so that the machine's noise falls on both."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import TypeVar

Home = TypeVar("Home")


def small_and_large(homes: Sequence[Home], measure: Callable[[Home], float], rounds: int) -> dict[str, float]:
    """The medians of `measure`, which gives milliseconds, and their ratio."""
    small, large = map(median, zip(*([measure(home) for home in homes] for _ in range(rounds)), strict=True))
    return {"small_ms": small, "large_ms": large, "ratio": large / small}
