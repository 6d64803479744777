"""What a circle has learnt from its rounds' noisy sums. It is public within the circle."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recsys.pooling.circle.opinions import UNIT, Floats, Layout, liking
from recsys.pooling.circle.terms import MAX_PAIRED
from recsys.pooling.floors import Items
from recsys.pooling.scale import Scale

# The variance of one member's liking around the item's mean, and of the items' means before any evidence.
_MEMBERS_VARY, _ITEMS_VARY = 0.5, 0.06
# How far a liking of 1 lies above one of 0 on average, as a share of the scale.
_SLOPE = 0.33
_HABIT_PRIOR = 3


@dataclass(frozen=True, eq=False)
class CircleModel:
    contributions: int
    raters: Floats
    """For each item, an estimate of how many rated it."""
    precision: Floats
    """1 ÷ the variance of what the sums say of its mean liking."""
    evidence: Floats
    """That mean liking times its precision, so that rounds add up."""
    paired: Items
    covariance: Floats
    """How members' likings of the paired items vary together, as far as that stands out from the noise."""

    @classmethod
    def empty(cls, items: int) -> Self:
        nothing = np.zeros(items)
        return cls(0, nothing, nothing, nothing, np.zeros(0, np.intp), np.zeros((0, 0)))

    @classmethod
    def of_round(cls, layout: Layout, contributors: int, cells: NDArray[np.int64]) -> Self:
        flags, totals, products = np.split(cells / UNIT, [layout.items, 2 * layout.items])
        flag_noise, total_noise, product_noise = layout.noise(contributors)
        raters = _likely_counts(flags, flag_noise, contributors)
        precision = raters**2 / (raters * _MEMBERS_VARY + total_noise**2)
        evidence = totals * raters / (raters * _MEMBERS_VARY + total_noise**2)
        means = _shrunk(raters, precision, evidence)[: layout.paired]
        covariance = _covariance(products, product_noise, raters[: layout.paired], means, contributors)
        return cls(contributors, raters, precision, evidence, np.arange(layout.paired), covariance)

    def placed(self, places: Items, items: int) -> "CircleModel":
        """The same for a catalogue of `items`, in which our item n is `places[n]`, or -1 if it is absent."""
        known, paired = places >= 0, places[self.paired]
        columns = np.zeros((3, items))
        columns[:, places[known]] = np.array([self.raters, self.precision, self.evidence])[:, known]
        kept = np.flatnonzero(paired >= 0)
        raters, precision, evidence = columns
        covariance = self.covariance[np.ix_(kept, kept)]
        return CircleModel(self.contributions, raters, precision, evidence, paired[kept], covariance)

    def __add__(self, later: "CircleModel") -> "CircleModel":
        """Rounds share no rating and no noise, so each counts by its precision."""
        precision, evidence = self.precision + later.precision, self.evidence + later.evidence
        paired = np.union1d(self.paired, later.paired)[:MAX_PAIRED]
        summed = np.zeros((len(paired), len(paired)))
        for part in (self, later):
            kept = np.flatnonzero(np.isin(part.paired, paired))
            places, raters = np.searchsorted(paired, part.paired[kept]), part.raters[part.paired[kept]]
            share = np.sqrt(raters / np.maximum((self.raters + later.raters)[part.paired[kept]], 1e-9))
            # Rows and columns are scaled alike, so the result is still a covariance matrix.
            summed[np.ix_(places, places)] += part.covariance[np.ix_(kept, kept)] * np.outer(share, share)
        contributions = self.contributions + later.contributions
        return CircleModel(contributions, self.raters + later.raters, precision, evidence, paired, summed)

    @cached_property
    def means(self) -> Floats:
        """Each item's mean liking, drawn toward that of equally popular items where evidence is thin."""
        return _shrunk(self.raters, self.precision, self.evidence)

    def leanings(self, ratings: Mapping[int, int], scale: Scale) -> Floats:
        """How much more than the circle a member with these ratings would like each item."""
        leanings = np.zeros(len(self.raters))
        rated = np.flatnonzero(np.isin(self.paired, list(ratings)))
        if len(rated):
            items = self.paired[rated]
            own = liking(np.array([ratings[item] for item in items], np.float64), scale) - self.means[items]
            among = self.covariance[np.ix_(rated, rated)] + _MEMBERS_VARY * np.eye(len(rated))
            leanings[self.paired] = self.covariance[:, rated] @ np.linalg.lstsq(among, own)[0]
        return leanings

    def predict(self, ratings: Mapping[int, int], scale: Scale) -> Floats:
        """A rating for every item: how the circle likes it, moved by the member's taste and habit."""
        span = scale.high - scale.low
        expected = scale.low + span * (0.625 + _SLOPE * (self.means + self.leanings(ratings, scale)))
        above = sum(steps * scale.step - expected[item] for item, steps in ratings.items())
        predicted: Floats = (expected + above / (len(ratings) + _HABIT_PRIOR)).clip(scale.low, scale.high)
        return predicted


def _likely_counts(noisy: Floats, noise: float, contributors: int) -> Floats:
    """The mean of each true count, given the noisy one and how counts are spread over all items.

    That spread is fitted by expectation-maximisation. In a round in which most items have no rater, their
    noise is thus not taken for raters.
    """
    counts = np.arange(contributors + 1)
    distance = ((noisy[:, None] - counts) / noise) ** 2
    likelihood = np.exp((distance.min(axis=1, keepdims=True) - distance) / 2)
    spread = np.ones(len(counts))
    for _ in range(100):
        chances = likelihood * spread
        chances /= chances.sum(axis=1, keepdims=True)
        spread = chances.sum(axis=0) + 1 / len(counts)
    likely: Floats = chances @ counts
    return likely


def _shrunk(raters: Floats, precision: Floats, evidence: Floats) -> Floats:
    """Empirical Bayes: a line through popularity gives each item's prior, and the scatter its variance."""
    fame, liked = np.log1p(raters), evidence / np.maximum(precision, 1e-6)
    basis = np.stack([np.ones(len(fame)), fame - np.average(fame, weights=precision + 1e-9)], axis=1)
    variance = _ITEMS_VARY
    for _ in range(10):
        weights = precision / (1 + precision * variance)
        weighed = basis.T * weights
        prior = basis @ np.linalg.solve(weighed @ basis + np.diag([4, 25]), weighed @ liked)
        # A few items of the usual variance stand beside the real ones, so that a small catalogue is steady.
        scatter = (weights**2 * (liked - prior) ** 2 - weights * (1 - weights * variance)).sum()
        variance = float(np.clip((scatter + 20 * _ITEMS_VARY) / ((weights**2).sum() + 20), 0.01, 1))
    means: Floats = (prior + (liked - prior) * precision * variance / (1 + precision * variance)).clip(-1, 1)
    return means


def _covariance(products: Floats, noise: float, raters: Floats, means: Floats, contributors: int) -> Floats:
    size = len(raters)
    if raters.sum() < 2 * contributors:
        return np.zeros((size, size))
    # Two items have about raters × raters ÷ contributors in common, each weighed down by their other ratings.
    weight = 1 / np.sqrt(raters.sum() / contributors - 1)
    root = raters * np.sqrt(weight / contributors)
    observed = np.zeros((size, size))
    observed[np.triu_indices(size, 1)] = products
    observed += observed.T - np.outer(root * means, root * means) * (1 - np.eye(size))
    values, vectors = np.linalg.eigh(observed)
    # Noise and chance alone give eigenvalues up to `edge`. Above it, they inflate an eigenvalue and blur its
    # vector by known amounts, which this takes off.
    edge = 2 * np.sqrt(size * (noise**2 + np.mean(root**2) * weight * _MEMBERS_VARY**2))
    kept = np.sqrt(np.maximum(values**2 - edge**2, 0)) * (values > 0)
    factors = vectors * np.sqrt(kept) * (root / (root**2 + 0.15 * np.mean(root**2)))[:, None]
    factors /= np.maximum(np.linalg.norm(factors, axis=1, keepdims=True), 1)
    covariance: Floats = factors @ factors.T
    return covariance
