"""The spy's guess. It is learnt, so it finds a leak that nobody thought to look for."""

import math

import numpy as np
from numpy.typing import NDArray

BOUND = math.e / (1 + math.e)  # the most that ε = 1 allows against a like that is as likely as not
_FOLDS = 10
_SIGNIFICANT = 3.5  # standard errors


def accuracy(clues: NDArray[np.float64], liked: NDArray[np.bool_]) -> float:
    """Naive Bayes on a row of discrete clues per trial. Each trial is judged by what other trials taught."""
    columns = [np.unique(column, return_inverse=True)[1] for column in np.unique(clues, axis=1).T]
    folds = np.arange(len(liked)) * _FOLDS // len(liked)
    odds = np.zeros(len(liked))
    for fold in range(_FOLDS):
        judged = folds == fold
        for column in columns:
            values = column.max() + 1
            yes, no = (np.bincount(column[~judged & side], minlength=values) + 1 for side in (liked, ~liked))
            odds[judged] += np.log(yes / yes.sum() / (no / no.sum()))[column[judged]]
    return float(np.mean((odds > 0) == liked))


def breaks_bound(right: float, trials: int) -> bool:
    """Whether so many right guesses are more than luck can explain."""
    return right > BOUND + _SIGNIFICANT * math.sqrt(BOUND * (1 - BOUND) / trials)
