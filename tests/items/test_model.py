import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import coo_matrix, csr_array

from recsys.items import products
from recsys.items.evaluation import at_threshold, evaluate, list_quality, split
from recsys.items.model import ItemModel
from recsys.items.ranking import recommend
from recsys.items.similarity import attribute_neighbours, cosine_neighbours, gram_neighbours
from recsys.items.workers import Threads
from testnet.items.synthetic import divided_tastes
from tests.items.samples import random_ratings, two_tastes

# Dense enough for one triangle; wide and sparse; full of ties; and with dislikes.
SHAPES = [(200, 20, 2000, 0), (30, 200, 150, 0), (6, 30, 40, 5), (100, 60, 1200, -5), (40, 150, 90, -5)]


@pytest.fixture(params=["interpreted", "compiled"])
def workers(request, monkeypatch):
    monkeypatch.setattr(products, "_INTERPRETED_STEPS", 0 if request.param == "compiled" else np.inf)
    return Threads(3)


def stored(ratings):
    return products.with_values(ratings, np.ones(ratings.nnz)).toarray() > 0


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("k", [1, 5, 500])
def test_neighbours_equal_a_brute_force_cosine(workers, shape, k):
    ratings = random_ratings(k, *shape)
    dense = ratings.toarray()
    lengths = np.maximum(np.linalg.norm(dense, axis=0), 1e-30)
    cosine = (dense.T @ dense / np.outer(lengths, lengths)).astype(np.float32)
    np.fill_diagonal(cosine, 0)
    place = np.argsort(np.argsort(-cosine, axis=1, kind="stable"), axis=1)
    found = cosine_neighbours(ratings, k, workers).toarray()
    np.testing.assert_allclose(found, np.where((place < k) & (cosine > 0), cosine, 0), atol=1e-7)
    assert np.array_equal(gram_neighbours((dense.T @ dense).astype(np.int64), k).toarray(), found)


@pytest.mark.parametrize("shape", SHAPES)
def test_picks_follow_the_documented_formula(workers, shape):
    ratings = random_ratings(1, *shape)
    closeness = np.random.default_rng(0).uniform(0.1, 1, shape[1])
    model = ItemModel(ratings, k=3, workers=workers)
    similar, rated, dense = model.neighbours.toarray(), stored(ratings), ratings.toarray()
    raters, linked = 1 + rated.sum(axis=0), similar.any(axis=1)
    flatness = np.where(similar > 0, similar, 1).min(axis=1)[linked] / similar.max(axis=1)[linked]
    shared = np.clip((np.average(flatness, weights=raters[linked]) - 0.4) / 0.3, 0, 1)
    shares = similar / (1 + np.argsort(np.argsort(-similar, axis=1, kind="stable"), axis=1)) ** (shared / 2)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-30) ** shared
    shares /= np.average(shares.sum(axis=1)[linked], weights=raters[linked])
    weights = dense * (rated.sum(axis=1) / np.maximum(np.abs(dense).sum(axis=1), 1e-30))[:, None]
    votes = weights @ shares + 0.35 * raters / (1 + shape[0])
    scores = np.where(rated, -np.inf, votes * (raters / raters.max()) ** 0.2 * closeness)
    picks = model.recommend(top=4, closeness=closeness)
    np.testing.assert_allclose(picks.score, -np.sort(-scores, axis=1)[:, :4], atol=1e-5)
    np.testing.assert_allclose(picks.score, np.take_along_axis(scores, picks.item, axis=1), atol=1e-5)


@pytest.mark.parametrize("formula", ["sum", "paper"])
@pytest.mark.parametrize("shape", SHAPES[:3])
def test_a_list_is_as_long_as_asked_and_holds_nothing_rated(workers, shape, formula):
    """benfred/implicit 345"""
    ratings = random_ratings(2, *shape)
    picks = ItemModel(ratings, formula=formula, workers=workers).recommend(
        top=15, closeness=np.zeros(shape[1])
    )
    for listed, rated in zip(picks.item, stored(ratings), strict=True):
        listed = listed[listed >= 0]
        assert len(set(listed)) == len(listed) == min(15, (~rated).sum())
        assert not rated[listed].any()


def test_the_papers_formula_worked_by_hand():
    neighbours = csr_array(np.array([[0, 0, 0, 0], [0, 0, 0, 0], [0.6, 0.2, 0, 0], [0, 0, 0.9, 0]]))
    ratings = csr_array(([5.0, 0.0], ([0, 0], [0, 1])), shape=(1, 4))
    options = {"popularity": np.ones(4), "closeness": np.array([1, 1, 0.2, 0.9])}
    picks = recommend(ratings, neighbours, 5, formula="paper", **options)
    assert (picks.item.tolist(), picks.because[0, :2].tolist()) == ([[3, 2, -1, -1, -1]], [-1, 0])
    assert picks.score[0, :2] == pytest.approx([1 * 0.9, (0.6 * 5 + 0.2 * 0) / 0.8 * 0.2])
    assert recommend(ratings, neighbours, 2, formula="traditional", **options).item.tolist() == [[2, -1]]


def test_a_new_user_gets_what_is_popular_bent_by_priorities():
    model = ItemModel(coo_matrix(np.array([[1, 5, 0], [0, 4, 2], [0, 3, 1]])))
    assert model.recommend(csr_array((1, 3))).item.tolist() == [[1, 2, 0]]
    assert model.recommend(csr_array((1, 3)), closeness=np.array([1, 0, 0])).item.tolist() == [[0, 1, 2]]


def test_a_new_item_goes_to_those_who_rated_its_like():
    ratings = csr_array(np.c_[two_tastes().toarray(), np.zeros((60, 2))])
    model = ItemModel(ratings, np.array([[0.0]] * 20 + [[1]] * 20 + [[0], [1]]))
    picks = model.recommend(top=42, explain=True)
    for user, listed in enumerate(picks.item.tolist()):
        place = listed.index(40 + user % 2)
        assert place < listed.index(41 - user % 2)
        assert picks.because[user, place] // 20 == user % 2
    assert model.similar_items(41, 2)[0].tolist() == [20, 21]


def test_attribute_similarity_ignores_units_and_gaps():
    values = np.array([[10, 1], [12, 1], [90, 0], [80, np.nan], [np.nan, np.nan]])
    found = attribute_neighbours(values, 1).toarray()
    assert np.transpose(found.nonzero()).tolist() == [[0, 1], [1, 0], [2, 3], [3, 2]]
    np.testing.assert_allclose(attribute_neighbours(values * [1000, 1] + 7, 1).toarray(), found, atol=1e-6)


def test_a_bad_matrix_is_refused_before_the_kernel_sees_it():
    with pytest.raises(TypeError, match="sparse"):
        ItemModel([[1, 2]])
    with pytest.raises(ValueError, match="finite"):
        ItemModel(csr_array([[np.nan, 1]]))
    with pytest.raises(ValueError, match="indices"):
        ItemModel(csr_array(([1.0], [9], [0, 1]), shape=(1, 2)))
    with pytest.raises(ValueError, match="cover the 3 items"):
        ItemModel(csr_array([[1, 2]])).recommend(csr_array((1, 3)))


def test_a_small_job_loads_neither_numba_nor_duckdb():
    script = """
import sys, scipy.sparse, recsys.items.priorities, recsys.items.model as model
assert model.ItemModel(scipy.sparse.eye_array(2)).recommend(top=1).item.tolist() == [[1], [0]]
assert not {"numba", "duckdb"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_neighbours_beat_popularity_where_tastes_differ():
    outcomes = evaluate(two_tastes(), np.random.default_rng(0))
    assert outcomes["sum"].ndcg.low > outcomes["popular"].ndcg.high
    assert {row.recall for row in outcomes["paper"].thresholds} == {1}
    assert [row.threshold for row in outcomes["paper"].thresholds] == [0.5, 1.5, 2.5, 3.5, 4.5]


def test_predicted_ratings_follow_taste_where_item_means_cannot():
    outcomes = evaluate(two_tastes(others=12), np.random.default_rng(0))
    assert outcomes["sum"].rmse < 0.5 * outcomes["popular"].rmse


def test_a_split_hides_a_fifth_and_loses_nothing():
    ratings = random_ratings(0, 300, 50, 1200)
    kept, hidden = split(ratings, np.random.default_rng(0))
    assert np.array_equal(stored(kept).astype(int) + stored(hidden), stored(ratings))
    assert np.array_equal((kept + hidden).toarray(), ratings.toarray())
    assert np.array_equal(stored(kept).any(axis=1), stored(ratings).any(axis=1))
    assert hidden.nnz / ratings.nnz == pytest.approx(0.2, abs=0.02)


def test_measures_worked_by_hand():
    """benfred/implicit 412, lenskit/lkpy 309; and lenskit/lenskit 871: an empty list scores zero."""
    hidden = csr_array(np.array([[0, 0, 0, 0], [0, 4, 0, 5], [3, 0, 0, 0]]))
    ndcg, recall, coverage = list_quality(np.array([[0, 1], [2, 1], [-1, -1]]), hidden)
    second = 1 / np.log2(3)
    assert (ndcg.value, recall.value, coverage.value) == pytest.approx((second / (1 + second) / 2, 0.25, 0.5))
    found = at_threshold(np.array([4, 4, 2, np.nan]), np.array([5, 1, 4, 4]), 3.5)
    assert found == pytest.approx((3.5, 1 / 2, 2 / 3, 4 / 7))


def test_where_tastes_divide_no_other_groups_favourite_crowds_out_a_pick():
    ratings = divided_tastes(np.random.default_rng(0), 1200, 12, 40, 1.5, 10, 0)
    picks = ItemModel(ratings).recommend(top=10).item
    assert np.mean(picks // 40 == np.arange(1200)[:, None] % 12) > 0.99
