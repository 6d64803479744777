"""Picks and predictions from a model, at home and by encrypted query."""

import numpy as np
import pytest
from coincurve import PrivateKey
from scipy.sparse import csr_array

from recsys.errors import UserError
from recsys.items.catalogue import Catalogue
from recsys.items.model import ItemModel
from recsys.items.priorities import topsis
from recsys.pooling.floors import Floors, Refusal
from recsys.pooling.picks import Taste, rating_neighbours
from recsys.pooling.predictions import item_means, neighbour_sums, predict
from recsys.pooling.queries import Asker, answer_query
from recsys.pooling.scale import Scale
from recsys.pooling.sums import Sums
from testnet.pool.simulation import plaintext_sums
from tests.pools.community import random_rows

ITEMS = 30
ROWS = random_rows(100, ITEMS)
SUMS = plaintext_sums(ROWS, ITEMS, Floors())
VALUES = np.random.default_rng(1).random((ITEMS, 3))
CATALOGUE = Catalogue(
    [f"{item:03}" for item in range(ITEMS)], ["price", "quiet", "size"], VALUES, [""] * ITEMS
)


def test_both_predictions_match_a_case_worked_by_hand():
    # Item 0 resembles items 1, 2 and 3. The asker gave 1 a five and 2 a two, and did not rate 3.
    neighbours = csr_array(([0.6, 0.2, 0.9], ([0, 0, 0], [1, 2, 3])), shape=(4, 4))
    means, ratings, scale = np.array([3.0, 4.0, 2.5, 1.0]), {1: 5, 2: 2}, Scale(1, 5, 1)
    near = neighbour_sums(neighbours, means, ratings)
    assert predict("content", near, means, ratings, scale)[0] == pytest.approx((3 + 0.4) / 0.8)
    assert predict("collaborative", near, means, ratings, scale)[0] == pytest.approx(3 + (0.6 - 0.1) / 0.8)


def test_picks_equal_the_plaintext_engine_on_the_eligible_items():
    dense = np.zeros((len(ROWS), ITEMS))
    for member, row in enumerate(ROWS):
        dense[member, list(row)] = np.array(list(row.values())) / 2
    eligible = (dense > 0).sum(axis=0) >= 20
    assert 0 < eligible.sum() < ITEMS
    priorities = np.array([-2.0, 1, 0])
    engine = ItemModel(csr_array(dense * eligible), VALUES)
    expected = engine.recommend(csr_array(dense[:20]), 8, closeness=topsis(VALUES, priorities))
    for member, row in enumerate(ROWS[:20]):
        picks = Taste(CATALOGUE, Scale(), row, priorities).ranked(SUMS, 8)
        assert [int(pick.item) for pick in picks] == expected.item[member].tolist()
        assert [pick.score for pick in picks] == pytest.approx(expected.score[member], rel=1e-5)


@pytest.mark.parametrize("sums", [SUMS, Sums.empty(ITEMS)])
@pytest.mark.parametrize("ratings", [{}, {0: 2}, {29: 10}, ROWS[0]])
def test_a_list_is_as_long_as_asked_and_holds_nothing_rated(sums, ratings):
    """benfred/implicit 345"""
    taste = Taste(CATALOGUE, Scale(), ratings, np.zeros(3))
    for top in (5, 100):
        for picks in (taste.ranked(sums, top), taste.predicted("content", sums, top)):
            items = {int(pick.item) for pick in picks}
            assert len(items) == len(picks) == min(top, ITEMS - len(ratings)) and not items & set(ratings)


def test_with_no_model_picks_follow_liked_attributes_and_priorities():
    values = np.array([[0, 9], [0, 8], [1, 7], [1, 2], [0, 1.0]])
    catalogue = Catalogue(list("abcde"), ["horror", "price"], values, [""] * 5)

    def first(ratings, priorities):
        return Taste(catalogue, Scale(), ratings, np.array(priorities)).ranked(Sums.empty(5), 1)[0]

    assert (first({3: 10, 0: 2}, [0, 0]).item, first({3: 10, 0: 2}, [0, 0]).why) == ("c", "resembles d")
    assert first({3: 2, 0: 10}, [0, 0]).item == "b"
    assert (first({}, [0, -1]).item, first({}, [0, -1]).why) == ("e", "low price")


@pytest.mark.parametrize("ratings", [ROWS[3], {}, dict.fromkeys(range(ITEMS), 10)])
def test_an_encrypted_query_gives_the_predictions_made_at_home(ratings):
    asker = Asker(ITEMS, SUMS.paired, ratings, Scale())
    assert len(asker.query) == len(SUMS.paired) * 132
    far = asker.read(answer_query(asker.query, SUMS, Scale()))
    means = item_means(SUMS.raters, SUMS.totals, Scale())
    near = neighbour_sums(rating_neighbours(SUMS, 64), means, ratings)
    for name in ("content", "collaborative"):
        assert predict(name, far, means, ratings, Scale()) == pytest.approx(
            predict(name, near, means, ratings, Scale()), abs=0.005
        )


def test_only_the_asker_can_read_an_answer():
    asker, other = (Asker(ITEMS, SUMS.paired, ROWS[0], Scale()) for _ in range(2))
    points = [asker.query[start : start + 33] for start in range(0, len(asker.query), 33)]
    assert len(set(points)) == len(points)
    with pytest.raises(Refusal, match="no ratings could give"):
        other.read(answer_query(asker.query, SUMS, Scale()))


def test_a_malformed_query_is_refused():
    size = len(SUMS.paired) * 132
    point = PrivateKey().public_key.format()
    opposite = bytes([point[0] ^ 1]) + point[1:]
    alike = plaintext_sums([{0: 4, 1: 4, 2: 4}] * 100, 3, Floors())
    for query, sums in (b"", SUMS), (bytes(size), SUMS), ((point * 2 + opposite * 2) * 3, alike):
        with pytest.raises(Refusal):
            answer_query(query, sums, Scale())


@pytest.mark.parametrize("rating", [0.5, 5.5, 3.2, float("nan"), float("inf")])
def test_a_rating_off_the_scale_names_the_scale(rating):
    with pytest.raises(UserError, match=r"1 to 5 in steps of 0\.5"):
        Scale().steps(rating)


@pytest.mark.parametrize(
    "scale", [(5, 1, 1), (-1, 1, 1), (1, 5, 0), (1, 5, 2), (0, 1000, 1), (0, float("nan"), 1)]
)
def test_an_unusable_scale_is_refused(scale):
    with pytest.raises(UserError):
        Scale(*scale)
