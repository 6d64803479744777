import numpy as np
import pytest
from pymcdm.methods import TOPSIS
from pymcdm.normalizations import vector_normalization

from recsys.errors import UserError
from recsys.items.catalogue import Catalogue
from recsys.items.priorities import parse_priorities, strengths, topsis

NAMES = ["noise_level", "price", "food:thai", "food:vegan"]


@pytest.mark.filterwarnings("ignore:Alternatives with")
def test_topsis_equals_pymcdm():
    rng = np.random.default_rng(0)
    for _ in range(200):
        rows, columns = rng.integers(2, 30), rng.integers(1, 9)
        values = rng.normal(rng.choice([0, 5]), 1, (rows, columns)) * 10.0 ** rng.integers(-3, 6, columns)
        weights, types = rng.dirichlet(np.ones(columns)), rng.choice([-1, 1], columns)
        expected = TOPSIS(vector_normalization)(values, weights, types, validation=False)
        np.testing.assert_allclose(topsis(values, 7 * weights * types), expected, rtol=0, atol=1e-9)


def test_zero_constant_and_empty_columns_change_nothing():
    dull = np.array([[0, 0.1, np.nan], [0, 0.1, np.nan], [0, np.nan, np.nan], [0, 0.1, np.nan]])
    assert topsis(dull, [1, -1, 1]).tolist() == [1, 1, 1, 1]
    assert topsis(np.c_[dull, [1, 2, 3, 5]], [1, -1, 1, -1]) == pytest.approx([1, 0.75, 0.5, 0])


@pytest.mark.parametrize("size", [1, 1e300, 1e-300])
@pytest.mark.parametrize("weight", [1, -1])
def test_a_missing_value_neither_wins_nor_loses(weight, size):
    assert topsis(size * np.array([[1], [np.nan], [3]]), [weight * size])[1] == pytest.approx(0.5)


@pytest.mark.parametrize(
    "text", ["price=-0.5,noise_level=2,thai", " Price = −0,5; NoiseLevel=+2, food:Thai=1,"]
)
def test_priorities_as_typed(text):
    assert parse_priorities(text, NAMES).tolist() == [2, -0.5, 1, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("prize=1", "Did you mean 'price'. The known ones are: noise_level, price, food:thai, food:vegan"),
        ("food=1", "--order food=.*food:thai"),
        ("price=low", "Write it like"),
        ("price=nan", "Write it like"),
        ("price=1,price=2", "two weights"),
    ],
)
def test_a_bad_priority_says_what_is_known(text, cause):
    with pytest.raises(UserError, match=cause):
        parse_priorities(text, NAMES)


def test_strengths_are_where_an_item_beats_the_average():
    values = np.array([[5, 1], [9, 0], [np.nan, np.nan]])
    catalogue = Catalogue(["a", "b", "c"], ["price", "quiet"], values, [""] * 3)
    assert strengths(catalogue, np.array([-1, 2])) == ["quiet, low price", "", ""]
