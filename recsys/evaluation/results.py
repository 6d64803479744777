"""An experiment's outcomes as JSON, and as the report's tables and figures."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from recsys.evaluation.conditions import Conditions
from recsys.evaluation.experiment import NORMAL, TOP, Lists, Outcome
from recsys.evaluation.metrics import Estimate
from recsys.evaluation.report import Figure, Line, Table

LIST_SIZES = (1, 2, 5, 10, 20, 30, 40, 50)
_SHARES = (0.1, 0.25, 0.5, 0.75, 1.0)
_FRIENDS_ASKED = {share: Conditions(friends_asked=share) for share in _SHARES}
_POSTS_RETURNED = {share: Conditions(posts_returned=share) for share in _SHARES}
SWEEPS = [c for c in (*_FRIENDS_ASKED.values(), *_POSTS_RETURNED.values()) if c != NORMAL]

_KEYS = {"recall": f"recall_at_{TOP}", "ndcg": f"ndcg_at_{TOP}", "coverage": "coverage"}
_COLUMNS = [f"{metric}{end}" for metric in _KEYS for end in ("", "_low", "_high")]


def absences(share: float | None) -> dict[str, Conditions]:
    """The conditions that `--offline` compares."""
    if share is None:
        return {}
    return {
        "without_mailboxes": Conditions(offline=share),
        "with_mailboxes": Conditions(offline=share, mailboxes=True),
    }


def summary(outcome: Outcome, offline: float | None) -> dict[str, Any]:
    """One ranker's part of the JSON result."""
    result = _measured(outcome.lists[NORMAL])
    # JSON has no infinity, and `--set` reads this spelling back.
    result["parameters"] = {
        k: v if math.isfinite(v) else str(v) for k, v in outcome.ranker.parameters().items()
    }
    if offline is not None:
        result["offline"] = {name: _measured(outcome.lists[c]) for name, c in absences(offline).items()}
    return result


def _measured(lists: Lists) -> dict[str, Any]:
    estimates = {_KEYS[metric]: estimate for metric, estimate in lists.measure().items()}
    values = {key: estimate.value for key, estimate in estimates.items()}
    return {**values, "intervals": {key: [low, high] for key, (_, low, high) in estimates.items()}}


def sections(outcomes: Sequence[Outcome], offline: float | None) -> Iterator[Table | Figure]:
    """The report, with the six figures of the P2PCF paper."""
    cases = {"all_online": NORMAL, **absences(offline)}
    yield Table(
        "summary",
        f"The top {TOP}",
        ["ranker", "case", *_COLUMNS],
        [[o.ranker.name, case, *_cells(o.lists[c].measure())] for o in outcomes for case, c in cases.items()],
        "Brackets hold 95% confidence intervals over users.",
    )
    yield from _curves(
        outcomes, 6, "list size", LIST_SIZES, lambda o, size: o.lists[NORMAL].measure(int(size))
    )
    note = f"The top {TOP}, on {len(outcomes[0].lists[SWEEPS[0]].queries):,} of the queries."
    yield from _curves(outcomes, 8, "share of friends asked", _SHARES, _swept(_FRIENDS_ASKED), note)
    yield from _curves(outcomes, 10, "share of posts returned", _SHARES, _swept(_POSTS_RETURNED), note)
    yield _per_query(outcomes)


def _swept(conditions: Mapping[float, Conditions]) -> Callable[[Outcome, float], dict[str, Estimate]]:
    def measure(outcome: Outcome, share: float) -> dict[str, Estimate]:
        # Every point of a curve is measured on the same queries.
        lists, queries = outcome.lists[conditions[share]], outcome.lists[SWEEPS[0]].queries
        return Lists(lists.trial, queries, lists.tops[np.isin(lists.queries, queries)]).measure()

    return measure


def _curves(
    outcomes: Sequence[Outcome],
    number: int,
    axis: str,
    points: Sequence[float],
    measure: Callable[[Outcome, float], dict[str, Estimate]],
    note: str = "",
) -> Iterator[Table | Figure]:
    curves = {outcome.ranker.name: [measure(outcome, point) for point in points] for outcome in outcomes}
    column = axis.replace(" ", "_")
    rows = [[name, x, *_cells(y)] for name, ys in curves.items() for x, y in zip(points, ys, strict=True)]
    yield Table(f"by_{column}", f"By {axis}", ["ranker", column, *_COLUMNS], rows, note, shown=False)
    for offset, metric in enumerate(("recall", "coverage")):
        lines = [
            Line(name, points, *zip(*(y[metric] for y in ys), strict=True)) for name, ys in curves.items()
        ]
        yield Figure(f"Figure {number + offset} of the paper: {metric} by {axis}", axis, metric, lines)


def _cells(estimates: Mapping[str, Estimate]) -> list[Estimate]:
    return [estimates[metric] for metric in _KEYS]


def _per_query(outcomes: Sequence[Outcome]) -> Table:
    rows: list[list[object]] = []
    for outcome in outcomes:
        lists = outcome.lists[NORMAL]
        people = lists.trial.history.people
        for query, found, recall, ndcg in zip(
            lists.trial.queries, lists.found, lists.recalls().tolist(), lists.ndcgs().tolist(), strict=True
        ):
            first = int(found.argmax()) + 1 if found.any() else ""
            time = query.time if lists.trial.timed else ""
            rows.append(
                [outcome.ranker.name, people[query.user], time, len(query.wanted), first, recall, ndcg]
            )
    header = ["ranker", "user", "time", "wanted", "first_hit", _KEYS["recall"], _KEYS["ndcg"]]
    note = f"first_hit is the best rank of a wanted post, and is empty past {LIST_SIZES[-1]}."
    return Table("queries", "Each query", header, rows, note, shown=False)
