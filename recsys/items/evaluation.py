"""How well each formula finds, and predicts, ratings that were hidden from it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys.errors import UserError
from recsys.evaluation import metrics
from recsys.items import prediction
from recsys.items.model import ItemModel
from recsys.items.products import as_ratings, no_links, row_of_each
from recsys.items.ranking import recommend
from recsys.items.similarity import cosine_neighbours

HIDDEN_SHARE = 0.2
TOP = 10


class AtThreshold(NamedTuple):
    """The paper's measures. `recall` is the share of good hidden ratings that get any prediction."""

    threshold: float
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Outcome:
    """`rmse` is None for the paper's product, which is a rank and not a rating."""

    ndcg: metrics.Estimate
    recall: metrics.Estimate
    coverage: metrics.Estimate
    rmse: float | None
    thresholds: list[AtThreshold]


def split(ratings: Any, rng: np.random.Generator) -> tuple["csr_array[np.float32]", "csr_array[np.float32]"]:
    """The kept and the hidden ratings. Each user hides a fifth, rounded at random, and keeps at least one."""
    ratings = as_ratings(ratings)
    users, counts = row_of_each(ratings), np.diff(ratings.indptr)
    quota = np.minimum(np.floor(HIDDEN_SHARE * counts + rng.random(len(counts))), counts - 1)
    hidden = np.empty(ratings.nnz, dtype=bool)
    hidden[np.argsort(users + rng.random(ratings.nnz))] = (
        np.arange(ratings.nnz) - ratings.indptr[users] < quota[users]
    )
    kept, held = (
        csr_array((ratings.data[some], (users[some], ratings.indices[some])), shape=ratings.shape)
        for some in (~hidden, hidden)
    )
    return kept, held


def list_quality(
    picks: NDArray[Any], hidden: "csr_array[np.float32]"
) -> tuple[metrics.Estimate, metrics.Estimate, metrics.Estimate]:
    """NDCG, recall and coverage over the users who hid a rating. An empty list scores zero."""
    counts = np.diff(hidden.indptr).astype(np.int64)
    users = np.flatnonzero(counts)
    wanted = np.split(hidden.indices.astype(np.int64), hidden.indptr[users[1:]])
    found = metrics.hits(picks[users], wanted)
    return (
        metrics.mean(metrics.ndcg(found, counts[users]), users),
        metrics.mean(metrics.recall(found, counts[users]), users),
        metrics.coverage(picks[users], users, hidden.shape[1]),
    )


def at_threshold(predicted: NDArray[Any], actual: NDArray[Any], threshold: float) -> AtThreshold:
    """`predicted` is NaN where a method has no prediction."""
    good, chosen = actual >= threshold, predicted >= threshold
    precision = float((good & chosen).sum() / max(chosen.sum(), 1))
    recall = float((good & ~np.isnan(predicted)).sum() / max(good.sum(), 1))
    return AtThreshold(threshold, precision, recall, 2 * precision * recall / (precision + recall or 1))


def evaluate(
    ratings: Any,
    rng: np.random.Generator,
    attributes: NDArray[np.float64] | None = None,
    closeness: NDArray[np.float64] | None = None,
) -> dict[str, Outcome]:
    """Our default ("sum"), the paper's product, traditional CF and popularity, on one split."""
    kept, hidden = split(ratings, rng)
    if not hidden.nnz:
        raise UserError(
            "There are too few ratings to hide any. Give a file in which users rate five or more."
        )
    width = kept.shape[1]
    users, items, actual = row_of_each(hidden), hidden.indices, hidden.data.astype(np.float64)
    model = ItemModel(kept, attributes)
    wide = cosine_neighbours(kept, prediction.NEIGHBOURS)
    means = prediction.weighted_means(kept, wide, users, items)
    overall = kept.data.mean(dtype=np.float64)
    item_means = np.divide(
        kept.sum(axis=0), model.popularity, np.full(width, np.nan), where=model.popularity > 0
    )

    def picks(neighbours: "csr_array[np.float32]", **options: Any) -> NDArray[np.int32]:
        return recommend(kept, neighbours, TOP, popularity=model.popularity, explain=False, **options).item

    product = np.nan_to_num(means, nan=1.0) * (1 if closeness is None else closeness[items])
    methods = {
        "sum": (model.recommend(top=TOP, closeness=closeness).item, model.predict(users, items)),
        "paper": (picks(wide, formula="paper", closeness=closeness), product),
        "traditional": (picks(wide, formula="traditional"), means),
        "popular": (picks(no_links(width)), item_means[items]),
    }
    # For one to five stars these are the paper's: 0.5, 1.5, 2.5 and 3.5, with 4.5 added.
    low, high = float(kept.data.min()), float(kept.data.max())
    thresholds = sorted({round(low + (high - low) * (step - 0.5) / 4, 6) for step in range(5)})
    outcomes = {}
    for name, (listed, predicted) in methods.items():
        rmse = float(np.sqrt(np.mean((np.nan_to_num(predicted, nan=overall) - actual) ** 2)))
        outcomes[name] = Outcome(
            *list_quality(listed, hidden),
            None if name == "paper" else rmse,
            [at_threshold(predicted, actual, threshold) for threshold in thresholds],
        )
    return outcomes
