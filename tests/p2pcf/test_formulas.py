import math
import subprocess
import sys

import numpy as np
import pytest

from recsys.p2pcf import KINDS, RANKERS, Basis, interest, load_ranker, rating, select_friends
from recsys.p2pcf.author import similarities
from tests.p2pcf.cases import DAY, HOUR, NOW, answer, inbox, matrix, ties

# Table 1 of the P2PCF paper.
JOHN = [0.65, 0, 0, 0.30, 0, 1]
SARAH_AND_BRAHIM = [[0, 0, 1, 0.66, 0.35, 0], [0.75, 0.4, 0, 1, 0.65, 0]]


def test_formula_2_on_the_papers_table():
    assert similarities(matrix(JOHN, SARAH_AND_BRAHIM))[:2].round(5).tolist() == [0.24393, 0.51226]


@pytest.mark.parametrize("name", ["paper", "private"])
def test_formula_3_on_the_papers_table(name):
    offer = answer(load_ranker(name, {"min_sim": "0.2"}), matrix(JOHN, SARAH_AND_BRAHIM, friends=3))
    assert offer.post.tolist() == [1, 2, 4]
    assert offer.score.round(5).tolist() == [0.27097, 0.32258, 0.55323]
    assert set(offer.basis) == {Basis.SIMILAR}
    assert offer.posts_since_first == 5


def test_a_friend_below_min_sim_has_no_say():
    offer = answer(load_ranker("paper", {"min_sim": "0.3"}), matrix(JOHN, SARAH_AND_BRAHIM))
    assert offer.score == pytest.approx([0.4, 0, 0.65])


def test_a_friend_who_shares_no_post_with_the_asker_has_no_say():
    offer = answer(load_ranker("paper"), matrix([1, 0, 0], [[0, 0, 1], [1, 0.5, 0], [0, 0, 1], [0, 0, 1]]))
    assert offer.score == pytest.approx([0.5, 0])


@pytest.mark.parametrize(("own", "settings"), [([0] * 6, {}), (JOHN, {"min_similar": "3"})])
def test_formula_5_serves_an_asker_with_too_few_similar_friends(own, settings):
    offer = answer(load_ranker("paper", settings), matrix(own, SARAH_AND_BRAHIM, friends=4))
    scores = dict(zip(offer.post, offer.score, strict=True))
    assert [scores[1], scores[2], scores[4]] == pytest.approx([0.1, 0.25, 0.25])
    assert offer.basis[offer.post == 1] == Basis.POPULAR


def test_a_new_post_scores_at_random_until_its_fifth_view():
    offers = [answer(load_ranker("paper"), matrix([0, 0], views=[5, 4]), seed=seed) for seed in range(20)]
    assert {offer.score[0] for offer in offers} == {0}
    assert len({offer.score[1] for offer in offers if 0 <= offer.score[1] <= 1}) == 20
    assert offers[0].basis.tolist() == [Basis.NONE, Basis.NEW]


def test_formula_1_decays_and_has_a_floor():
    levels = interest(ties([4, 4, 0], idle=[0, DAY, 0]), NOW, alpha=1 / DAY)
    assert levels == pytest.approx([4.1, 4 / math.e + 0.1, 0.1])


def test_formula_4_multiplies_score_by_interest():
    paper = load_ranker("paper", {"alpha": "0"})
    scores = paper.merge(inbox([0, 1, 1], score=[0.2, 0.9, 7], reactions=[5, 0]), NOW, paper.initial_state())
    assert scores == pytest.approx([1.02, 0.09, 0.1])


def test_the_most_interesting_and_the_longest_unasked_friends_are_asked():
    friends = ties([1, 9, 0, 5, 0, 2], last_asked=[50, 0, 20, 60, 30, 40])
    assert select_friends(friends, NOW, 2, 2).tolist() == [1, 3, 2, 4]
    assert sorted(select_friends(friends, NOW)) == list(range(6))


def test_every_friend_gets_a_turn():
    asked = np.zeros(30)
    for turn in range(1, 6):
        asked[select_friends(ties(range(30), last_asked=asked), NOW, 5, 5)] = turn
    assert asked.all()


def test_a_share_outweighs_a_comment_and_a_comment_a_like():
    assert rating([]) == 0 < KINDS["like"] < KINDS["comment"] < KINDS["share"]
    assert KINDS["comment"] < rating([KINDS["like"], KINDS["comment"]]) < rating(KINDS.values()) == 1


@pytest.mark.parametrize("name", RANKERS)
@pytest.mark.parametrize(("posts", "limit"), [(0, 5), (1, 5), (40, 0), (40, 1), (40, 7), (40, 100)])
def test_an_answer_is_as_long_as_asked_and_holds_nothing_rated(name, posts, limit):
    """benfred/implicit 345"""
    rng = np.random.default_rng(posts + limit)
    rows = rng.random((9, posts)) * (rng.random((9, posts)) < 0.4)
    offer = answer(load_ranker(name), matrix(rows[0], rows[1:], rng.integers(-9, 2000, posts), 3, 8), limit)
    assert len(set(offer.post)) == len(offer.post) == min(limit, (rows[0] == 0).sum())
    assert not rows[0][offer.post].any()
    assert (
        (offer.score >= 0) & (offer.score <= 1) & (offer.popularity >= 0) & (offer.popularity <= 1000)
    ).all()


def test_newest_is_newest_first():
    """bluesky-social/social-app 7819"""
    scores = load_ranker("newest").merge(inbox(0, age=[DAY, 1, HOUR], score=[1, 0, 0.5]), NOW, np.zeros(0))
    assert np.argsort(-scores).tolist() == [1, 2, 0]


def test_a_peer_pays_for_no_heavy_library():
    code = "import sys, recsys.p2pcf; sys.exit(any(m in sys.modules for m in ('scipy', 'numba', 'duckdb')))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
