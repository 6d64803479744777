"""How one asker's weights move away from the fitted ones. It all stays on the asker's own peer.

A reaction is read as a softmax choice among the posts in the inbox, and moves the weights by one Newton
step: online Bayesian logistic regression with a Laplace approximation.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from recsys.p2pcf.arrays import Floats
from recsys.p2pcf.asker import Inbox
from recsys.p2pcf.features import Habits, log_minutes
from recsys.p2pcf.weights import FITTED

_FEATURES = len(FITTED)
_TIMES = 32
_EVIDENCE_AT = 3 + _TIMES + _FEATURES
_HABIT_RATE = 0.2
_RETENTION = 0.995  # of older evidence at each step, so that a changed taste can still move the weights


@dataclass(frozen=True, slots=True)
class Taste:
    """The private ranker's state, unpacked."""

    habits: Habits
    shift: Floats  # added to the fitted weights
    evidence: Floats  # the precision that reactions have added to the prior's

    @classmethod
    def unpack(cls, state: Floats) -> Self:
        """A state that another version wrote, or that is damaged, starts afresh."""
        if len(state) != _EVIDENCE_AT + _FEATURES**2 or not np.isfinite(state).all():
            state = np.zeros(_EVIDENCE_AT + _FEATURES**2)
        count = int(state[0])
        habits = Habits(count, state[1], state[2], state[3 : 3 + min(count, _TIMES)])
        return cls(habits, state[3 + _TIMES : _EVIDENCE_AT], state[_EVIDENCE_AT:].reshape(_FEATURES, -1))

    def pack(self) -> Floats:
        habits = self.habits
        head = [habits.count, habits.age, habits.popularity]
        unused = np.zeros(_TIMES - len(habits.times))
        return np.concatenate([head, habits.times, unused, self.shift, self.evidence.ravel()])

    def noting(self, inbox: Inbox, chosen: int, now: float) -> Self:
        """With the habits updated by a reaction to the chosen post."""
        age, popularity = log_minutes(inbox.ages(now))[chosen], np.log1p(inbox.bounded_popularity()[chosen])
        old = self.habits
        rate = max(_HABIT_RATE, 1 / (old.count + 1))
        habits = Habits(
            old.count + 1,
            old.age + rate * (age - old.age),
            old.popularity + rate * (popularity - old.popularity),
            np.concatenate([[now], old.times[: _TIMES - 1]]),
        )
        return replace(self, habits=habits)

    def stepping(self, features: Floats, scores: Floats, chosen: int, leeway: Floats) -> Self:
        """With the weights moved toward the chosen column. `leeway` is their prior standard deviation."""
        chances = np.exp(scores - scores.max())
        chances /= chances.sum()
        centred = features - (features @ chances)[:, None]
        surprise = centred[:, chosen]
        # Counting the surprise itself as curvature keeps one odd reaction from throwing the weights far.
        curvature = ((centred * chances) @ centred.T + np.outer(surprise, surprise)) / 2
        evidence = _RETENTION * self.evidence + curvature
        # In units of the leeway, so that a leeway of zero is no special case.
        precision = np.eye(_FEATURES) + evidence * np.outer(leeway, leeway)
        step = leeway * np.linalg.solve(precision, leeway * surprise)
        return replace(self, shift=self.shift + step, evidence=evidence)
