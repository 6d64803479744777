"""Running rankers on a trial's queries, and measuring their lists."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from recsys.evaluation import metrics
from recsys.evaluation.conditions import Conditions
from recsys.evaluation.metrics import Estimate
from recsys.evaluation.protocols import Query, Trial
from recsys.evaluation.rankers import variants
from recsys.evaluation.timelines import Timeline, Timelines
from recsys.p2pcf import Ranker
from recsys.p2pcf.arrays import Flags, Floats, Ints
from recsys.p2pcf.tallies import EPSILON

TOP = 10
NORMAL = Conditions()


@dataclass(frozen=True)
class Lists:
    """One ranker's timelines for some of a trial's queries."""

    trial: Trial
    queries: Ints
    tops: Ints
    aucs: Floats  # nan unless the queries say which posts were shown
    costs: Floats  # in bytes; nan for a ranker that no peer runs

    @classmethod
    def empty(cls, trial: Trial, queries: Ints, size: int) -> Self:
        return cls(trial, queries, np.full((len(queries), size), -1), *np.full((2, len(queries)), np.nan))

    def only(self, queries: Ints) -> Self:
        rows = np.isin(self.queries, queries)
        return type(self)(self.trial, self.queries[rows], self.tops[rows], self.aucs[rows], self.costs[rows])

    @cached_property
    def users(self) -> Ints:
        return np.array([self.trial.queries[query].user for query in self.queries])

    @cached_property
    def wanted(self) -> Ints:
        return np.array([len(self.trial.queries[query].wanted) for query in self.queries])

    @cached_property
    def found(self) -> Flags:
        return metrics.hits(self.tops, [self.trial.queries[query].wanted for query in self.queries])

    def recalls(self, size: int = TOP) -> Floats:
        return metrics.recall(self.found[:, :size], self.wanted)

    def ndcgs(self, size: int = TOP) -> Floats:
        return metrics.ndcg(self.found[:, :size], self.wanted)

    def per_query(self, size: int = TOP) -> dict[str, Floats]:
        values = {"recall": self.recalls(size), "ndcg": self.ndcgs(size)}
        return {**values, "auc": self.aucs} if self.trial.measure == "auc" else values

    def quality(self) -> float:
        """The one figure by which the trial's protocol compares rankers."""
        return float(self.per_query()[self.trial.measure].mean())

    def measure(self, size: int = TOP) -> dict[str, Estimate]:
        means = {name: metrics.mean(values, self.users) for name, values in self.per_query(size).items()}
        coverage = metrics.coverage(self.tops[:, :size], self.users, self.trial.posts)
        return {"recall": means["recall"], "ndcg": means["ndcg"], "coverage": coverage, **means}


@dataclass(frozen=True)
class Outcome:
    ranker: Ranker
    lists: Mapping[Conditions, Lists]


def run(
    trial: Trial,
    rankers: Sequence[Ranker],
    seed: int,
    extra: Mapping[Conditions, int] | None = None,
    size: int = TOP,
    watch: Callable[[Sequence[int]], Iterable[int]] = iter,
    epsilon: float = EPSILON,
) -> list[Outcome]:
    """Every query under normal conditions, and as many as `extra` says under each of its conditions."""
    count = len(trial.queries)
    shuffled = np.random.default_rng(seed).permutation(count)
    asked = {conditions: np.sort(shuffled[:n]) for conditions, n in {NORMAL: count, **(extra or {})}.items()}
    rows = {conditions: {query: row for row, query in enumerate(asked[conditions])} for conditions in asked}
    entries = [
        [
            Outcome(variant, {c: Lists.empty(trial, qs, size) for c, qs in asked.items()})
            for variant in variants(ranker)
        ]
        for ranker in rankers
    ]
    timelines = Timelines(trial.history, seed, epsilon=epsilon)
    for index in watch(range(count)):
        query = trial.queries[index]
        for conditions, row_of in rows.items():
            if index not in row_of:
                continue
            for outcome in (outcome for entry in entries for outcome in entry):
                length = size if query.among is None else trial.posts
                timeline = timelines.top(outcome.ranker, query.user, query.time, length, conditions)
                _note(outcome.lists[conditions], row_of[index], query, timeline)
    return [max(entry, key=lambda outcome: outcome.lists[NORMAL].quality()) for entry in entries]


def _note(lists: Lists, row: int, query: Query, timeline: Timeline) -> None:
    posts, scores, lists.costs[row] = timeline
    if query.among is not None:
        # Adjacent posts with equal scores are tied, and so are all those that the ranker left out.
        places = np.cumsum(np.append(True, scores[1:] != scores[:-1]))[: len(posts)]
        place_of = np.full(lists.trial.posts, np.inf)
        place_of[posts] = places
        lists.aucs[row] = metrics.auc(place_of[query.among], np.isin(query.among, query.wanted))
        posts = posts[np.isin(posts, query.among)][: lists.tops.shape[1]]
    lists.tops[row, : len(posts)] = posts
