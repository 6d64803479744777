"""Matrices and inboxes, built from only the fields that a test cares about."""

import numpy as np

from recsys.p2pcf import Inbox, Matrix, Ties

NOW = 1_700_000_000.0
HOUR, DAY = 3600.0, 86400.0


def matrix(own, others=(), tally=0, views=99, friends=0):
    own = np.array(own, dtype=float)
    others = np.array(others, dtype=float).reshape(len(others), len(own))
    rater, post = others.nonzero()
    created = NOW - HOUR * np.arange(len(own), 0, -1)
    tally, views = (np.broadcast_to(values, own.shape) for values in (tally, views))
    return Matrix(created, own, rater, post, others[rater, post], tally, views, friends)


def ties(reactions, idle=HOUR, last_asked=0.0):
    reactions = np.array(reactions)
    last = np.where(reactions > 0, NOW - np.asarray(idle), np.nan)
    return Ties(reactions, last, np.zeros(len(reactions)), np.broadcast_to(last_asked, reactions.shape))


def inbox(author, age=HOUR, score=0.0, popularity=0, basis=0, reactions=None):
    author, age, score, popularity, basis = np.broadcast_arrays(author, age, score, popularity, basis)
    friends = ties([0] * (author.max(initial=0) + 1) if reactions is None else reactions)
    return Inbox(author, NOW - age, score, popularity, basis, friends)


def answer(ranker, matrix, limit=50, now=NOW, seed=0):
    return ranker.answer(matrix, limit, now, np.random.default_rng(seed))
