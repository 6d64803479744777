"""How fitted weights do against the central rankers, on a log that had no part in the fit."""

import statistics
from collections.abc import Mapping, Sequence
from functools import partial

from recsys.evaluation import experiment
from recsys.evaluation.central import CentralViews, ForYou
from recsys.evaluation.progress import with_progress
from recsys.evaluation.protocols import Trial
from recsys.p2pcf.private import Private

Figures = dict[str, dict[str, float]]  # by question, and then by ranker


def measure(
    weights: Mapping[str, tuple[float, float]], trials: Mapping[str, Sequence[Trial]], seed: int, label: str
) -> Figures:
    """For each of a log's questions, the mean over its trials."""
    figures, watch = {}, partial(with_progress, label=label)
    for question, asked in trials.items():
        rankers = [Private(weights), ForYou() if question == "replay" else CentralViews()]
        runs = [
            experiment.run(trial, rankers, seed + number, watch=watch) for number, trial in enumerate(asked)
        ]
        figures[question] = {
            ranker.name: statistics.fmean(run[place].lists[experiment.NORMAL].quality() for run in runs)
            for place, ranker in enumerate(rankers)
        }
    return figures


def overall(logs: Sequence[Figures]) -> dict[str, float]:
    """For replay, the geometric mean of ours ÷ theirs. For AUC, our summed lead over chance ÷ theirs."""
    found = {}
    for question in dict.fromkeys(question for log in logs for question in log):
        ours, theirs = zip(*(log[question].values() for log in logs if question in log), strict=True)
        if question == "replay":
            if all(ours + theirs):
                found[question] = statistics.geometric_mean(ours) / statistics.geometric_mean(theirs)
        elif (lead := statistics.fmean(theirs) - 0.5) > 0:
            found[question] = (statistics.fmean(ours) - 0.5) / lead
    return found
