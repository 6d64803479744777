"""One recommended item. It is apart from `picks` so that naming it loads no scipy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pick:
    item: str
    title: str
    score: float
    why: str
    predicted: float | None = None
    """The predicted rating, for the methods that make one."""
