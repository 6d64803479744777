"""The baselines that need a server which sees every reaction."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from recsys.evaluation.groups import Groups
from recsys.evaluation.history import History
from recsys.p2pcf import Ranker
from recsys.p2pcf.arrays import Floats, Ints

HALF_LIVES = (0.25, 1.0, 6.0, 24.0, 168.0, 720.0, math.inf)  # hours


@dataclass(frozen=True)
class Evidence:
    """What the server knows of the posts that one user could be shown."""

    post: Ints
    age: Floats
    raters: Ints
    paths: Floats  # ways to the post: from one that the user rated, through someone who rated both
    similar: Floats  # formula 3, with whole rows of the global matrix in the cosine


class Server:
    """The global matrix of who reacted to what, at any moment."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._user, self._post = history.user[history.first], history.post[history.first]
        self._time = history.time[history.first]
        self._by_user = Groups(self._user, len(history.people))
        self._by_post = Groups(self._post, len(history.posts))
        self._keys = self._post[self._by_post.rows] * len(self._time) + self._by_post.rows

    def evidence(self, user: int, now: float) -> Evidence:
        history, known = self._history, self._time.searchsorted(now)
        post, rated = history.candidates(user, now), history.rated(user, now)
        rows = self._by_post.gather(rated)
        raters = self._user[rows[rows < known]]
        neighbours, shared = np.unique(raters[raters != user], return_counts=True)
        rows = self._by_user.gather(neighbours)
        neighbour = np.repeat(np.arange(len(neighbours)), self._by_user.sizes[neighbours])[rows < known]
        theirs = self._post[rows[rows < known]]
        cosine = shared / np.sqrt(len(rated) * np.bincount(neighbour))
        paths, similar = (
            np.bincount(theirs, weights[neighbour], len(history.posts))[post].astype(float)
            for weights in (shared, cosine / (cosine.sum() or 1))
        )
        counts = self._keys.searchsorted(post * len(self._time) + known) - self._by_post.starts[post]
        return Evidence(post, now - history.created[post], counts, paths, similar)


class Central(Ranker, ABC):
    """A ranker that no peer can run."""

    @abstractmethod
    def score(self, evidence: Evidence) -> Floats: ...


class CentralCF(Central):
    """The paper's baseline: user-based collaborative filtering on the global matrix."""

    name = "central-cf"

    def score(self, evidence: Evidence) -> Floats:
        # Posts that no similar user rated follow in order of popularity.
        return np.where(evidence.similar > 0, evidence.similar, -1 / (1 + evidence.raters))


class ForYou(Central):
    """After Bluesky's For You feed: (1 + paths)^0.5 ÷ (1 + raters)^0.3, halving with age. In logarithms."""

    name = "for-you"

    half_life = 6.0  # hours
    smoothing = 0.5
    popularity_penalty = 0.3

    def score(self, evidence: Evidence) -> Floats:
        halvings = evidence.age / max(3600 * self.half_life, 1e-9)
        scores: Floats = (
            self.smoothing * np.log1p(evidence.paths)
            - self.popularity_penalty * np.log1p(evidence.raters)
            - math.log(2) * halvings
        )
        return scores
