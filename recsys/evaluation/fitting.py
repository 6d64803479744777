"""Fitting the private ranker's starting weights to logs, by the likelihood of each reaction in its inbox."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from recsys.datasets.log import Friendships, ReactionLog
from recsys.errors import UserError
from recsys.evaluation.askers import Asker
from recsys.evaluation.authors import Authors
from recsys.evaluation.conditions import Conditions
from recsys.evaluation.history import History
from recsys.evaluation.protocols import MIN_CANDIDATES
from recsys.p2pcf import Inbox
from recsys.p2pcf.arrays import Floats, Ints
from recsys.p2pcf.features import feature_matrix
from recsys.p2pcf.private import Private
from recsys.p2pcf.taste import Taste
from recsys.p2pcf.weights import FITTED

_RIDGE = 1e-3
_LEAST_SPREAD = 0.3  # a rare feature hardly varies, and would otherwise get a huge leeway
_ROWS_KEPT = 25

# Only a log with open reactions says anything of formula 3, and there it doubles as a sign of age, which
# drags its pooled weight below zero. On such a log, NDCG rises with the weight.
_FLOORS = {"similar_friends": 2.0}


@dataclass(frozen=True)
class Choices:
    """Inboxes laid end to end, one column a post, and which post of each got the reaction."""

    features: Floats
    stands_for: Floats  # how many posts each column represents
    sizes: Ints
    chosen: Ints

    def loss(self, weights: Floats) -> tuple[float, Floats]:
        """The mean negative log-likelihood of a softmax choice, and its gradient."""
        scores = weights @ self.features
        starts = np.cumsum(self.sizes) - self.sizes
        scores -= np.repeat(np.maximum.reduceat(scores, starts), self.sizes)
        odds = np.exp(scores) * self.stands_for
        totals = np.add.reduceat(odds, starts)
        errors = odds / np.repeat(totals, self.sizes)
        errors[starts + self.chosen] -= 1
        loss = np.mean(np.log(totals) - scores[starts + self.chosen])
        return float(loss), self.features @ errors / len(starts)

    def variances(self) -> Floats:
        """Of each feature, within an inbox."""
        starts = np.cumsum(self.sizes) - self.sizes
        shares = self.stands_for / np.repeat(np.add.reduceat(self.stands_for, starts), self.sizes)
        means = np.add.reduceat(self.features * shares, starts, axis=1)
        variances: Floats = (self.features**2 @ shares - (means**2).sum(axis=1)) / len(starts)
        return variances


class _Recorder(Private):
    """Keeps a share of the choices that it is shown."""

    def __init__(self, share: float, rng: np.random.Generator) -> None:
        super().__init__()
        self._share, self._rng = share, rng
        self.kept: list[tuple[Floats, Floats, int]] = []

    def studies(self, state: Floats) -> bool:
        return self._rng.random() < self._share

    def learn(self, inbox: Inbox, chosen: int, now: float, state: Floats) -> Floats:
        if len(inbox.created) >= MIN_CANDIDATES:
            # Most of a large inbox is old and unlikely, so a weighted sample of it does as well.
            place = np.argsort(np.argsort(-inbox.created)) + 1
            chance = np.minimum(_ROWS_KEPT / place, 1) if len(place) > 4 * _ROWS_KEPT else np.ones(len(place))
            chance[chosen] = 1
            rows = np.flatnonzero(self._rng.random(len(place)) < chance)
            features = feature_matrix(inbox, now, Taste.unpack(state).habits)
            self.kept.append((features[:, rows], 1 / chance[rows], int(rows.searchsorted(chosen))))
        return Taste.unpack(state).noting(inbox, chosen, now).pack()


def record_choices(log: ReactionLog, sample: int, seed: int) -> Choices:
    """Up to about `sample` of the log's reactions, each with the inbox that it was chosen from."""
    if log.friends is None:
        # Friendship between peers is mutual, and only then are there friends never reacted to.
        log = replace(log, friends=Friendships(log.user, log.author, log.time))
    history, rng = History(log), np.random.default_rng(seed)
    possible = np.flatnonzero(history.first & (history.friends_since < history.time))
    recorder = _Recorder(min(1.0, 3 * sample / max(len(possible), 1)), rng)
    authors = Authors(history, recorder.sees_private, seed)
    for user in rng.permutation(np.unique(history.user[possible])).tolist():
        Asker(authors, recorder, user, seed).inbox(history.time[-1] + 1, Conditions(friends_asked=0))
        if len(recorder.kept) >= sample:
            break
    if not recorder.kept:
        raise UserError("A log has no reaction with over 20 posts to choose from. Leave it out.")
    features, stands_for, chosen = zip(*recorder.kept, strict=True)
    sizes = np.array([len(column) for column in stands_for])
    return Choices(np.hstack(features), np.concatenate(stands_for), sizes, np.array(chosen))


def fit(logs: Sequence[Choices]) -> dict[str, tuple[float, float]]:
    """Each feature's weight and spread. Every log counts the same, whatever its size."""
    spreads = np.maximum(np.sqrt(np.mean([log.variances() for log in logs], axis=0)), _LEAST_SPREAD)

    def objective(scaled: Floats) -> tuple[float, Floats]:
        losses, gradients = zip(*(log.loss(scaled / spreads) for log in logs), strict=True)
        gradient = np.mean(gradients, axis=0) / spreads + 2 * _RIDGE * scaled
        return float(np.mean(losses) + _RIDGE * scaled @ scaled), gradient

    bounds = [
        (_FLOORS.get(name, -np.inf) * spread, np.inf) for name, spread in zip(FITTED, spreads, strict=True)
    ]
    best = minimize(objective, np.zeros(len(FITTED)), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6)
    pairs = np.column_stack([best.x / spreads, spreads]).round(2).tolist()
    return {name: (weight, spread) for name, (weight, spread) in zip(FITTED, pairs, strict=True)}
