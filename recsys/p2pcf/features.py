"""What the private ranker weighs: a few numbers for each post, from the answers and the asker's own past."""

from dataclasses import dataclass

import numpy as np

from recsys.p2pcf.arrays import Floats, Ints
from recsys.p2pcf.asker import Inbox, bounded
from recsys.p2pcf.author import WINDOW
from recsys.p2pcf.weights import FITTED

_VISIT_GAP = 1800.0  # reactions further apart than this belong to different visits
_LONG_AGO = 90 * 86400.0
_OLD = np.log1p(10 * 24 * 60)
_FEW = 10  # in an inbox where no post is more popular than this, differences are mostly noise


@dataclass(frozen=True, slots=True)
class Habits:
    """What the asker has reacted to lately."""

    count: int
    age: float  # the running means of those posts' features
    popularity: float
    times: Floats  # of the latest reactions


def log_minutes(seconds: Floats) -> Floats:
    logs: Floats = np.log1p(seconds / 60)
    return logs


def feature_matrix(inbox: Inbox, now: float, habits: Habits) -> Floats:
    """One row a feature, in the order of `FITTED`, and one column a post. Bounded, whatever friends claim."""
    ties, author = inbox.ties, inbox.author
    ages, popularity = inbox.ages(now), inbox.bounded_popularity()
    age, log_popularity = log_minutes(ages), np.log1p(popularity)
    offered = np.bincount(author, minlength=len(ties.reactions))
    visits = _ages_of_visits(np.concatenate([ties.last_reaction, habits.times]), now).searchsorted(ages)
    growth = (popularity + 2) / (ages + 86400)  # smoothed, since a young post's count is mostly noise
    has_habits = habits.count > 0
    features = {
        "age": age,
        "age_past_ten_days": np.maximum(age - _OLD, 0),
        "unusual_age": np.abs(age - habits.age) * has_habits,
        "since_last_visit": (visits == 0) * 1.0,
        "visits_missed": np.log1p(visits),
        "reacted_to_newer": (inbox.created < inbox.newest_reacted) * 1.0,
        "newer_by_author": np.log1p(_newer_by_author(author, ages, offered)),
        "popularity": log_popularity,
        "share_of_top_popularity": popularity / popularity.max(initial=_FEW),
        "share_of_top_growth": growth / growth.max(initial=1e-12),
        "unusual_popularity": np.abs(log_popularity - habits.popularity) * has_habits,
        "similar_friends": np.sqrt(inbox.bounded_scores()),
        "reactions_to_author": np.log(np.maximum(ties.reactions, 1))[author],
        "never_reacted": (ties.reactions == 0)[author] * 1.0,
        "idle": log_minutes(bounded(now - ties.last_reaction, _LONG_AGO, unknown=_LONG_AGO))[author],
        "posts_since_first": np.log1p(bounded(ties.posts_since_first, WINDOW))[author],
        "posts_offered": np.log(np.maximum(offered, 1))[author],
    }
    return np.array([features[name] for name in FITTED])


def _ages_of_visits(reaction_times: Floats, now: float) -> Floats:
    """How long ago each of the asker's earlier visits ended, latest first. The present one is left out."""
    ago = np.sort(now - reaction_times[reaction_times <= now])
    ended: Floats = ago[ago - np.concatenate([[0.0], ago[:-1]]) > _VISIT_GAP]
    return ended


def _newer_by_author(author: Ints, ages: Floats, offered: Ints) -> Ints:
    """How many of the same author's posts are newer. Posts of one date share a number."""
    keys = author + ages / (2 * ages.max(initial=1.0))
    order = keys.argsort()
    keys = keys[order]
    places = np.arange(len(keys))
    places[1:] *= keys[1:] != keys[:-1]
    ranks = np.empty_like(places)
    ranks[order] = np.maximum.accumulate(places)
    newer: Ints = ranks - (offered.cumsum() - offered)[author]
    return newer
