"""Fitting the private ranker's starting weights to logs, by the likelihood of what their readers chose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.optimize import minimize

from recsys.datasets.log import SEEN, ReactionLog
from recsys.errors import UserError
from recsys.evaluation import protocols
from recsys.evaluation.askers import Asker
from recsys.evaluation.authors import Authors
from recsys.evaluation.conditions import Conditions
from recsys.evaluation.protocols import Query, Trial
from recsys.p2pcf.arrays import Floats, Ints
from recsys.p2pcf.features import feature_matrix
from recsys.p2pcf.preferences import TASTES
from recsys.p2pcf.private import Private
from recsys.p2pcf.taste import slopes
from recsys.p2pcf.weights import FITTED

SMALL = 40  # readers in a small community
# What each of a log's questions counts for. A choice between two posts says less than one from an inbox.
WEIGHTS = {"replay": 1.0, "shown": 1.5, "small": 3.5}
_CUTS = 10  # small communities drawn from each log
_RIVALS = 20  # posts that stand for the rest of an inbox, or pairs drawn from what one reader was shown
_MOST_QUERIES = 1000  # of one trial, which is plenty for so few weights
_RIDGE = 3e-4
_LEAST_SPREAD = 0.3  # a rare feature hardly varies, and would otherwise get a huge leeway
# These are the same for every post in an inbox. They only balance the two sums, so they get no ridge penalty.
_CONSTANT = ("new", "new_lean")

# Formula 3 can be fitted only on a log with open reactions. There it is confounded with a post's age, so
# the fit would make its weight negative, although NDCG on such a log rises with the weight.
_FLOORS = {"similar_friends": 2.0, "new_similar_friends": 2.0}
# The logs that say what was shown are of opinions, which do not go out of date as a friend's news does.
_CEILINGS = {"stale": -1.0}


@dataclass(frozen=True)
class Choices:
    """Choices of one post over a few others. The chosen one comes first in each."""

    features: Floats  # [features, choices, posts]
    stands_for: Floats  # [choices, posts] how many posts each represents
    weight: float = 1.0  # in the fit, against other sets of choices

    def loss(self, weights: Floats) -> tuple[float, Floats]:
        """The mean negative log-likelihood of a softmax choice, and its gradient."""
        total, slope = slopes(weights.astype(self.features.dtype), self.features.reshape(len(weights), -1))
        total = total.reshape(self.stands_for.shape).astype(float)
        total -= total.max(axis=1, keepdims=True)
        odds = np.exp(total) * self.stands_for
        errors = odds / odds.sum(axis=1, keepdims=True)
        errors[:, 0] -= 1
        loss = np.mean(np.log(odds.sum(axis=1)) - total[:, 0])
        return float(loss), slope @ errors.ravel().astype(slope.dtype) / len(total)


def trials_of(log: ReactionLog, sample: int, seed: int) -> dict[str, list[Trial]]:
    """The questions that a log can put: replay, and if it says what was shown, that too at two sizes."""
    if not (log.kind == SEEN).any():
        return {"replay": [protocols.replay(log, sample, seed)]}
    enough = np.count_nonzero(np.bincount(log.user) >= protocols.MIN_ROWS) >= SMALL
    cuts = [protocols.with_readers(log, SMALL, seed + cut) for cut in range(_CUTS if enough else 0)]
    return {
        "replay": [protocols.replay(protocols.reactions_only(log), sample, seed)],
        "shown": [protocols.shown(log, sample, seed)],
        **({"small": [protocols.shown(cut, sample, seed) for cut in cuts]} if cuts else {}),
    }


def record_choices(trials: Sequence[Trial], weight: float, seed: int) -> Choices:
    """Each wanted post, against the others of its inbox or against one that its reader passed over."""
    rng, columns, counts = np.random.default_rng(seed), [], []
    for number, trial in enumerate(trials):
        kept = trial.sampled(np.sort(rng.permutation(len(trial.queries))[:_MOST_QUERIES]))
        for query, features, posts, created in _inboxes(kept, seed + number):
            wanted = np.isin(posts, query.wanted)
            others = ~wanted if query.among is None else np.isin(posts, query.among) & ~wanted
            if not (wanted.any() and others.any()):
                continue
            if query.among is None:
                # Most of a large inbox is old and unlikely, so a weighted sample of it does as well.
                chance = 1 / (np.argsort(np.argsort(-created)) + 1)
                chance = (chance / chance.sum() + 1 / len(posts)) * others
                chance /= chance.sum()
                drawn = chance.cumsum().searchsorted((np.arange(_RIVALS) + rng.uniform(0.01, 0.99)) / _RIVALS)
                rows = np.append(wanted.argmax(), drawn)[None]
                counts.append(np.append(1, 1 / chance[drawn] / _RIVALS)[None])
            else:
                rows = np.column_stack([rng.choice(side.nonzero()[0], _RIVALS) for side in (wanted, others)])
                counts.append(np.ones(rows.shape))
            columns.append(features[:, rows].astype(np.float32))
    if not columns:
        raise UserError("In one of the logs, no reaction is to a post that was on offer. Leave it out.")
    return Choices(np.ascontiguousarray(np.concatenate(columns, axis=1)), np.concatenate(counts), weight)


def _inboxes(trial: Trial, seed: int) -> Iterator[tuple[Query, Floats, Ints, Floats]]:
    ranker, authors = Private(), Authors(trial.history, Private.sees_private, seed)
    for user, queries in groupby(trial.queries, key=lambda query: query.user):
        asker = Asker(authors, ranker, user, seed)
        for query in queries:
            inbox, posts = asker.inbox(query.time, Conditions())
            yield query, feature_matrix(inbox, query.time), posts, inbox.created


def fit(sets: Sequence[Choices]) -> dict[str, tuple[float, float]]:
    """Each feature's weight and spread. A set counts by its weight, whatever its size."""
    shares = np.array([each.weight for each in sets]) / sum(each.weight for each in sets)
    variances = np.mean([each.features.var(axis=2).mean(axis=1) for each in sets], axis=0)
    spreads = np.maximum(np.sqrt(variances.astype(float)), _LEAST_SPREAD)
    # The tastes are parts of one prediction, so they share the weight of the first.
    names = [name for name in FITTED if name not in list(TASTES)[1:]]
    place = np.array([names.index(next(iter(TASTES)) if name in TASTES else name) for name in FITTED])
    scales = spreads[np.isin(list(FITTED), names)]
    ridge = np.where(np.isin(names, _CONSTANT), _RIDGE / 30, _RIDGE) / 2

    def objective(scaled: Floats) -> tuple[float, Floats]:
        weights = scaled / scales
        losses, gradients = zip(*(each.loss(weights[place]) for each in sets), strict=True)
        gradient = np.bincount(place, shares @ np.array(gradients)) + 2 * ridge * weights
        return float(shares @ losses + ridge @ weights**2), gradient / scales

    limits = [(_FLOORS.get(name, -np.inf), _CEILINGS.get(name, np.inf)) for name in names]
    bounds = np.array(limits) * scales[:, None]
    # The start owes nothing to the shipped weights, which have seen the log that a fit may leave out.
    start = np.array([{"new": 3.0, "new_age": -1.0}.get(name, 0.0) for name in names]) * scales
    best = minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7, "maxcor": 30}
    )
    pairs = np.column_stack([(best.x / scales)[place], spreads]).round(2).tolist()
    return {name: (weight, spread) for name, (weight, spread) in zip(FITTED, pairs, strict=True)}
