"""How many people a sum must hold before it is unmasked, and the sizes that a pool may have."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from recsys.errors import UserError

MAX_ITEMS = 3_000
MAX_CONTRIBUTORS = 2_000
FEWEST_CONTRIBUTORS = 10
FEWEST_RATERS = 3

Items = NDArray[np.intp]


class Refusal(UserError):
    """Another party's request or data breaks the pool's rules. The text holds nothing private."""


def check_items(count: int) -> None:
    if not 1 <= count <= MAX_ITEMS:
        raise UserError(
            f"A pool's catalogue holds 1 to {MAX_ITEMS:,} items, and this one has {count:,}. "
            "Keep the items that members know best, or make several pools."
        )


@dataclass(frozen=True)
class Selection:
    """The items that one round unmasks, in catalogue order."""

    counted: Items
    """Items whose ratings are summed."""
    paired: Items
    """Those of `counted` whose products with each other are summed as well."""


@dataclass(frozen=True)
class Floors:
    contributors: int = 100
    raters: int = 20

    def __post_init__(self) -> None:
        if not FEWEST_CONTRIBUTORS <= self.contributors <= MAX_CONTRIBUTORS:
            raise UserError(
                f"A model cannot need {self.contributors} members; "
                f"choose from {FEWEST_CONTRIBUTORS} to {MAX_CONTRIBUTORS:,}."
            )
        if not FEWEST_RATERS <= self.raters <= self.contributors:
            raise UserError(
                f"An item cannot need {self.raters} raters; "
                f"choose from {FEWEST_RATERS} to {self.contributors}."
            )

    @classmethod
    def around(cls, contributors: int, raters: int | None = None) -> "Floors":
        """Unless `raters` is given, it keeps the defaults' proportion in a smaller pool."""
        scaled = max(FEWEST_RATERS, min(cls.raters, contributors * cls.raters // cls.contributors))
        return cls(contributors, scaled if raters is None else raters)

    @property
    def lowered(self) -> bool:
        return self.contributors < Floors.contributors or self.raters < Floors.raters

    def select(self, counts: NDArray[np.int64], contributors: int) -> Selection:
        """What may be unmasked, given how many of the contributors rated each item."""
        if counts.max() > contributors:
            raise Refusal("an item has more raters than the round has contributors")
        counted = np.flatnonzero(counts >= self.raters)
        # With as many items as people, the matrix of products could be factored back into their rows.
        most_rated = np.argsort(-counts[counted], kind="stable")[: contributors // 2]
        return Selection(counted, np.sort(counted[most_rated]))
