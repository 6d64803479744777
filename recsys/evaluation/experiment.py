"""Running rankers on a trial's queries, and measuring their lists."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recsys.evaluation import metrics
from recsys.evaluation.conditions import Conditions
from recsys.evaluation.metrics import Estimate
from recsys.evaluation.protocols import Trial
from recsys.evaluation.rankers import variants
from recsys.evaluation.timelines import Timelines
from recsys.p2pcf import Ranker
from recsys.p2pcf.arrays import Flags, Floats, Ints

TOP = 10
NORMAL = Conditions()


@dataclass(frozen=True)
class Lists:
    """One ranker's timelines for some of a trial's queries."""

    trial: Trial
    queries: Ints
    tops: Ints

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

    def measure(self, size: int = TOP) -> dict[str, Estimate]:
        return {
            "recall": metrics.mean(self.recalls(size), self.users),
            "ndcg": metrics.mean(self.ndcgs(size), self.users),
            "coverage": metrics.coverage(self.tops[:, :size], self.users, self.trial.posts),
        }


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
) -> list[Outcome]:
    """Every query under normal conditions, and as many as `extra` says under each of its conditions."""
    count = len(trial.queries)
    shuffled = np.random.default_rng(seed).permutation(count)
    asked = {conditions: np.sort(shuffled[:n]) for conditions, n in {NORMAL: count, **(extra or {})}.items()}
    rows = {conditions: {query: row for row, query in enumerate(asked[conditions])} for conditions in asked}
    entries = [
        [
            Outcome(variant, {c: Lists(trial, qs, np.full((len(qs), size), -1)) for c, qs in asked.items()})
            for variant in variants(ranker)
        ]
        for ranker in rankers
    ]
    timelines = Timelines(trial.history, seed)
    for index in watch(range(count)):
        query = trial.queries[index]
        for conditions, row_of in rows.items():
            if index not in row_of:
                continue
            for outcome in (outcome for entry in entries for outcome in entry):
                posts, _ = timelines.top(outcome.ranker, query.user, query.time, size, conditions)
                outcome.lists[conditions].tops[row_of[index], : len(posts)] = posts
    return [max(entry, key=lambda outcome: outcome.lists[NORMAL].ndcgs().mean()) for entry in entries]
