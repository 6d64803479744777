"""The author's side: the local rating matrix, and formulas 2, 3 and 5."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from recsys.p2pcf.arrays import Floats, Ints, Numbers

WINDOW = 300  # an author scores only their newest posts, so an answer's cost has a ceiling
ANSWER_POSTS = 50
MAX_POPULARITY = 1000
RECENT_RATINGS = 50  # the size of the paper's RRp
_TINY = 1e-300


class Basis(IntEnum):
    """What a post's score rests on."""

    NONE = 0
    SIMILAR = 1
    POPULAR = 2
    NEW = 3


@dataclass(slots=True)
class Matrix:
    """What an author knows when one friend asks: n posts, oldest first, and m ratings by other friends.

    Unless the ranker `sees_private`, the m ratings are of open reactions only, and `views` and `friends`
    are zero.
    """

    created: Floats  # [n]
    own: Floats  # [n] the asker's ratings, from −1 to 1; 0 for none
    rater: Ints  # [m] a small number, from 0, for each other friend
    post: Ints  # [m] an index into the n posts; a (rater, post) pair appears once
    rating: Floats  # [m] from −1 to 1, and never 0
    tally: Numbers  # [n] the noisy count of private reactions; it can be negative
    views: Numbers  # [n] how often the post has been recommended
    friends: int
    # [n] each: the tally, and the friends who had visited since the post, with earlier steps fading in both
    recent: Numbers = field(default_factory=lambda: np.zeros(0))
    visitors: Numbers = field(default_factory=lambda: np.zeros(0))
    ids: Sequence[str] = ()  # [n]
    text: Sequence[str] = ()  # [n]
    # The matrix for a friend who has rated nothing, if the caller has one. It is the same object for every
    # asker until a post, tally or rating in it changes, so a ranker can keep what it works out from it.
    common: "Matrix | None" = None

    def __post_init__(self) -> None:
        if not len(self.recent):
            self.recent = np.zeros(len(self.created))
        if not len(self.visitors):
            self.visitors = np.zeros(len(self.created))


@dataclass(slots=True)
class Offer:
    """An answer: k posts that the asker has not rated. Nothing else about ratings leaves the author."""

    post: Ints  # [k] indices into the matrix's posts
    score: Floats  # [k] in 0–1
    popularity: Ints  # [k] in 0–MAX_POPULARITY
    basis: Ints  # [k] values of Basis
    posts_since_first: int  # posts newer than the oldest that the asker rated above 0; 0 if there is none


def similarities(matrix: Matrix) -> Floats:
    """Formula 2: each rater's cosine with the asker, over the newest posts that the asker rated."""
    row, rater, theirs = matrix.own, matrix.rater, matrix.rating
    if len(rated := row.astype(bool).nonzero()[0]) > RECENT_RATINGS:
        row = row.copy()
        row[: rated[-RECENT_RATINGS]] = 0
    mine = row[matrix.post]
    dots = np.bincount(rater, theirs * mine)
    shared = theirs * np.sign(mine)
    norms = np.sqrt(np.bincount(rater, shared * shared) * row.dot(row))
    # Someone with no post in common has a dot product of 0 too.
    cosines: Floats = dots / np.maximum(norms, _TINY)
    return cosines


def similar_scores(matrix: Matrix, min_sim: float, min_similar: int) -> Floats | None:
    """Formula 3: each post's mean rating among similar friends, or None if too few are similar."""
    if not len(matrix.post):
        return None
    weights = similarities(matrix)
    weights[weights <= max(min_sim, 0.0)] = 0.0
    # There are few, and numpy takes longer to start on them than Python does to finish.
    listed = weights.tolist()
    if len(listed) - listed.count(0.0) < max(min_similar, 1):
        return None
    sums = np.bincount(matrix.post, weights[matrix.rater] * matrix.rating, len(matrix.own))
    scores: Floats = (sums / sum(listed)).clip(0.0, 1.0)
    return scores


def popular_scores(matrix: Matrix) -> Floats:
    """Formula 5: each post's ratings, summed, over the number of friends."""
    sums = np.bincount(matrix.post, matrix.rating, len(matrix.own))
    return (sums / max(matrix.friends, 1)).clip(0.0, 1.0)


def rater_counts(matrix: Matrix) -> Ints:
    """How many of the matrix's other friends rated each post above 0, less those who rated it below."""
    return np.bincount(matrix.post, np.sign(matrix.rating), len(matrix.own)).astype(np.int64)


def open_popularity(matrix: Matrix) -> Ints:
    """Formula 5's sum on what an asker may know: open reactions counted exactly, plus the noisy tally."""
    counts = matrix.tally + rater_counts(matrix) if len(matrix.post) else matrix.tally
    popularity: Ints = np.maximum(counts, 0).astype(np.int64, copy=False)
    return popularity


def best_offer(
    matrix: Matrix,
    limit: int,
    score: Floats,
    popularity: Numbers,
    basis: Ints | Basis,
    priority: Numbers | None = None,
    newest: int = 0,
) -> Offer:
    """The `limit` unrated posts of highest `priority` (by default, score). Newer posts win ties.

    The `newest` unrated posts are among them, whatever their priority.
    """
    own = matrix.own
    post = np.logical_not(own).nonzero()[0]
    if (extra := len(post) - limit) > 0:
        older = post[: len(post) - min(newest, limit)]
        older[:] = older[(score if priority is None else priority)[older].argsort(kind="stable")]
        post = post[extra:]
        post.sort()
    rated = (own > 0).nonzero()[0]
    return Offer(
        post,
        score[post],
        np.minimum(np.maximum(popularity[post], 0), MAX_POPULARITY),
        np.full(len(post), int(basis)) if isinstance(basis, Basis) else basis[post],
        len(own) - 1 - int(rated[0]) if len(rated) else 0,
    )
