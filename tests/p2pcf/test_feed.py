from itertools import islice

import numpy as np
import pytest

from recsys.p2pcf import feed_order


def slow_order(scores, author, rows, per_page):
    waiting, order = sorted(rows, key=lambda row: -scores[row]), []
    while waiting:
        recent = [author[row] for row in order[-9:]]
        order.append(next((row for row in waiting if recent.count(author[row]) < per_page), waiting[0]))
        waiting.remove(order[-1])
    return order


@pytest.mark.parametrize("seed", range(40))
def test_the_lazy_queue_matches_its_definition(seed):
    rng = np.random.default_rng(seed)
    size, per_page = rng.integers(0, 250), rng.integers(1, 11)
    scores, author, sunk = rng.integers(0, 40, size) / 4, rng.geometric(0.6, size), rng.random(size) < 0.3
    expected = [
        row for part in (~sunk, sunk) for row in slow_order(scores, author, part.nonzero()[0], per_page)
    ]
    assert list(feed_order(scores, author, sunk, per_page)) == expected


def test_one_prolific_friend_cannot_fill_the_page():
    """mastodon/mastodon 9787"""
    author = np.array([0] * 500 + [1, 2, 3, 4, 5])
    page = list(islice(feed_order(-np.arange(505.0), author, np.zeros(505, dtype=bool)), 10))
    assert author[page].tolist() == [0, 0, 0, 0, 0, 1, 2, 3, 4, 5]


def test_posts_with_equal_or_broken_scores_all_appear_once():
    """bluesky-social/atproto 2199"""
    scores = np.array([np.nan, -np.inf] * 50 + [1.0] * 200)
    order = list(feed_order(scores, np.arange(300), np.zeros(300, dtype=bool)))
    assert order == [*range(100, 300), *range(100)]
