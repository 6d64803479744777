"""A pool's model: what its rounds have unmasked, added up. Ratings are in steps of the scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recsys.pooling.floors import Items, Refusal
from recsys.pooling.scale import Scale

Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Sums:
    contributions: int
    raters: Integers
    """For each item of the catalogue; zero where too few rated it."""
    totals: Integers
    paired: Items
    products: Integers
    """Σ r rᵀ over the paired items, square and symmetric."""

    @classmethod
    def empty(cls, items: int) -> Self:
        nothing = np.zeros(items, np.int64)
        return cls(0, nothing, nothing, np.zeros(0, np.intp), np.zeros((0, 0), np.int64))

    @classmethod
    def from_triangle(
        cls, contributions: int, raters: Integers, totals: Integers, paired: Items, triangle: Integers
    ) -> Self:
        size = len(paired)
        if len(totals) != len(raters) or len(triangle) != size * (size + 1) // 2:
            raise Refusal("the model's parts differ in size")
        if size and (paired[0] < 0 or paired[-1] >= len(raters) or (np.diff(paired) <= 0).any()):
            raise Refusal("the model's paired items are not in the catalogue's order")
        products = np.zeros((size, size), np.int64)
        upper = ~np.tri(size, k=-1, dtype=bool)
        products[upper] = products.T[upper] = triangle
        return cls(contributions, raters, totals, paired, products)

    @property
    def triangle(self) -> Integers:
        upper: Integers = self.products[~np.tri(len(self.paired), k=-1, dtype=bool)]
        return upper

    def __add__(self, later: "Sums") -> "Sums":
        """Rounds share no rating, so their sums add."""
        paired = np.union1d(self.paired, later.paired)
        products = np.zeros((len(paired), len(paired)), np.int64)
        for part in (self, later):
            places = np.searchsorted(paired, part.paired)
            products[np.ix_(places, places)] += part.products
        contributions = self.contributions + later.contributions
        return Sums(contributions, self.raters + later.raters, self.totals + later.totals, paired, products)

    def check(self, scale: Scale) -> None:
        """Refuse what no ratings on this scale could add up to, over any number of rounds."""
        low, high = scale.steps(scale.low), scale.steps(scale.high)
        if ((self.raters < 0) | (self.raters > min(self.contributions, 2**32))).any():
            raise Refusal("an item has more raters than there are contributions")
        if ((self.totals < low * self.raters) | (self.totals > high * self.raters)).any():
            raise Refusal("an item's ratings add up to a mean outside the scale")
        squares = self.products.diagonal().astype(np.float64)
        if (self.products < 0).any() or (squares > high * self.totals[self.paired]).any():
            raise Refusal("a sum of products is out of range")
        if (np.square(self.products, dtype=np.float64) > np.outer(squares, squares)).any():
            raise Refusal("a sum of products breaks the Cauchy–Schwarz inequality")

    def check_round(self, scale: Scale) -> None:
        """Tighter bounds, which hold when the squares and the totals are of the same ratings."""
        low, high = scale.steps(scale.low), scale.steps(scale.high)
        raters, totals, squares = self.raters[self.paired], self.totals[self.paired], self.products.diagonal()
        too_small = squares * raters < totals**2
        too_large = squares > (low + high) * totals - low * high * raters
        if (too_small | too_large).any():
            raise Refusal("an item's squared ratings do not fit its total")
