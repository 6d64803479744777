"""The best unrated items for each user."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys.items.best import Best, best_of, row_blocks, stacked
from recsys.items.products import Product, as_ratings, row_of_each, with_values
from recsys.items.workers import Threads, Workers

Formula = Literal["sum", "paper", "traditional"]

# An item starts with this much of a vote times the share of all people who rated it, so popularity
# decides where ratings are few. The numbers here were chosen on other splits than the published ones.
_POPULARITY_PRIOR = 0.35
_POPULARITY_POWER = 0.2
# Tastes count as divided where an item's 20th neighbour has under 0.4 of its nearest's similarity, and as
# shared from 0.7.
_FAR_PLACE, _DIVIDED, _SHARED = 20, 0.4, 0.7
# Items that miss every priority are still ranked among themselves by taste.
_LEAST_CLOSENESS = 1e-4


@dataclass(frozen=True)
class Picks:
    """Users × ranks. `item` is -1 past a list's end. `because` is the rated item that did most, or -1."""

    item: NDArray[np.int32]
    score: NDArray[np.float64]
    because: NDArray[np.int32]


def recommend(
    ratings: Any,
    neighbours: "csr_array[np.float32]",
    top: int,
    *,
    popularity: NDArray[Any],
    people: int | None = None,
    closeness: NDArray[np.float64] | None = None,
    formula: Formula = "sum",
    lookalikes: "csr_array[np.float32] | None" = None,
    explain: bool = True,
    workers: Workers | None = None,
) -> Picks:
    """Rank for each row of `ratings`. `popularity` counts each item's raters among `people`.

    "sum" adds up what each rated item hands to its neighbours, and to its `lookalikes`, which are new
    items. "paper" is formula 11, and "traditional" is formula 3 alone.
    """
    ratings, workers = as_ratings(ratings), workers or Threads()
    width = ratings.shape[1]
    closeness = np.ones(width) if closeness is None else np.asarray(closeness, dtype=np.float64)
    if top < 1:
        raise ValueError("top must be at least 1")
    if neighbours.shape != (width, width) or len(popularity) != width or len(closeness) != width:
        raise ValueError(f"neighbours, popularity and closeness must each cover the {width} items")
    if formula == "sum":
        popularity = np.asarray(popularity)
        links = _shares(as_ratings(neighbours), popularity)
        if lookalikes is not None:
            links = links + lookalikes
        best = _by_sum(ratings, links, top, popularity, people or 0, closeness, workers)
    elif formula in ("paper", "traditional"):
        links = neighbours.T.tocsr()
        job = _MeanRatings(ratings, links, top, closeness if formula == "paper" else None)
        best = stacked(list(workers.map(_by_mean, job, _spans(ratings.shape[0], 4 * workers.count))))
    else:
        raise ValueError(f"unknown formula {formula!r}: use sum, paper or traditional")
    because = _because(ratings, links, best.columns) if explain else np.full_like(best.columns, -1)
    return Picks(best.columns, np.where(best.columns >= 0, best.scores, 0).astype(np.float64), because)


def _shares(neighbours: "csr_array[np.float32]", popularity: NDArray[Any]) -> "csr_array[np.float32]":
    """What each item hands to its neighbours: one vote on average.

    Where tastes are shared, similarities are nearly flat and a dense cluster would outvote all other items.
    So each item gets one vote, split by similarity ÷ √place. Where tastes divide, similarities fall steeply
    by themselves, and a stray rating has only weak ones, so they stand as they are.
    """
    rows, width, counts = row_of_each(neighbours), neighbours.shape[0], np.diff(neighbours.indptr)
    if not neighbours.data.any():
        return neighbours
    order, place = np.lexsort((-neighbours.data, rows)), np.empty(neighbours.nnz)
    place[order] = np.arange(1, neighbours.nnz + 1) - neighbours.indptr[rows]
    linked = np.flatnonzero(counts)
    first, weights = neighbours.indptr[linked], popularity[linked] + 1.0
    nearest, far = (
        neighbours.data[order[first + n]] for n in (0, np.minimum(counts[linked], _FAR_PLACE) - 1)
    )
    flatness = np.average(np.clip(far / np.maximum(nearest, 1e-9), 0, 1), weights=weights)
    shared = np.clip((flatness - _DIVIDED) / (_SHARED - _DIVIDED), 0, 1)
    shares = neighbours.data / place ** (shared / 2)
    totals = np.bincount(rows, np.abs(shares), width)
    shares /= np.where(totals > 0, totals, 1)[rows] ** shared
    shares /= np.average(np.bincount(rows, np.abs(shares), width)[linked], weights=weights)
    return with_values(neighbours, shares.astype(np.float32))


def _by_sum(
    ratings: "csr_array[np.float32]",
    links: "csr_array[np.float32]",
    top: int,
    popularity: NDArray[Any],
    people: int,
    closeness: NDArray[np.float64],
    workers: Workers,
) -> Best:
    fame = (popularity + 1.0) / (popularity.max(initial=0) + 1.0)
    scale = fame**_POPULARITY_POWER * np.maximum(closeness, _LEAST_CLOSENESS)
    # A share of all people, not of the top item's raters: where people fall into groups, every group's
    # favourite has about the most raters, and would crowd out the picks of all the other groups.
    prior = _POPULARITY_PRIOR * (popularity + 1.0) / (max(people, popularity.max(initial=0)) + 1.0) * scale
    # Against the user's own mean, so that the scale of the ratings makes no difference.
    sizes = with_values(ratings, np.abs(ratings.data)).sum(axis=1)
    per_rating = np.divide(np.diff(ratings.indptr), sizes, out=np.zeros(len(sizes)), where=sizes > 0)
    steps = 3.0 * ratings.nnz * (1 + links.nnz / max(len(scale), 1)) + 10.0 * len(sizes) * top
    by_prior = np.argsort(-prior.astype(np.float32), kind="stable")
    product = Product(ratings, links, ratings, per_rating, scale, prior, top, steps, by_prior=by_prior)
    return product.best(workers)


@dataclass(frozen=True)
class _MeanRatings:
    ratings: "csr_array[np.float32]"
    links: "csr_array[np.float32]"
    top: int
    closeness: NDArray[np.float64] | None


def _spans(rows: int, count: int) -> list[slice]:
    return [slice(rows * n // count, rows * (n + 1) // count) for n in range(count)]


def _by_mean(job: _MeanRatings, users: slice) -> Best:
    """Formula 3; and with closeness formula 11, in which an item with no prediction counts as 1."""
    block, links = job.ratings[users], job.links.astype(np.float64)
    height, width = block.shape
    parts = []
    for rows in row_blocks(height, width):
        ratings = block[rows]
        weight = csr_array(with_values(ratings, np.ones(ratings.nnz)) @ links).toarray()
        scores = np.full((len(weight), max(width, job.top)), -np.inf)
        if job.closeness is not None:
            scores[:, :width] = 1
        np.divide(csr_array(ratings @ links).toarray(), weight, out=scores[:, :width], where=weight > 0)
        if job.closeness is not None:
            scores[:, :width] *= job.closeness
        scores[row_of_each(ratings), ratings.indices] = -np.inf
        parts.append(best_of(scores, job.top))
    return stacked(parts)


def _because(
    ratings: "csr_array[np.float32]", links: "csr_array[np.float32]", picks: NDArray[np.int32]
) -> NDArray[np.int32]:
    sources = links.T.tocsr()
    because = np.full_like(picks, -1)
    users, ranks = np.nonzero(picks >= 0)
    for some in row_blocks(len(users), 256):
        user, rank = users[some], ranks[some]
        given = csr_array(ratings[user].multiply(sources[picks[user, rank]])).tocoo()
        # Where a row is assigned several times the last stays, which here is the largest.
        order = np.lexsort((-given.col, given.data))
        order = order[given.data[order] > 0]
        because[user[given.row[order]], rank[given.row[order]]] = given.col[order]
    return because
