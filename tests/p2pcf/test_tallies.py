import math
from collections import Counter

import numpy as np
import pytest

from recsys.p2pcf import noise, seeded_noise, step_at, step_end
from recsys.p2pcf.tallies import NOISE_SPREAD
from tests.p2pcf.cases import DAY, NOW


def test_steps_grow_fourfold_then_slowly_then_fourfold_again():
    ages = np.array([step_end(NOW, step) - NOW for step in range(24)])
    assert ages[:6].tolist() == [60, 240, 960, 3840, 15360, 61440]
    assert ages[6:20] / ages[5:19] == pytest.approx(math.sqrt(2), rel=1e-4)
    assert round(ages[19] / DAY) == 91
    assert (ages[20:] / ages[19:-1] == 4).all()


def test_a_step_is_open_until_the_very_time_that_it_closes():
    assert step_at(NOW, NOW - DAY) == step_at(NOW, NOW) == 0
    for step in range(24):
        end = step_end(NOW, step)
        assert (step_at(NOW, end - 0.001), step_at(NOW, end)) == (step, step + 1)


@pytest.mark.parametrize("draw", [lambda _: noise(), lambda i: seeded_noise(7, f"post{i // 9}", i % 9)])
def test_one_more_reaction_changes_the_odds_of_any_tally_by_e(draw):
    draws = [draw(i) for i in range(60_000)]
    counts = Counter(draws)
    for value in (0, 1):
        # Over six standard errors wide, since the system's source cannot be seeded.
        assert counts[value] / counts[value + 1] == pytest.approx(math.e, rel=0.13)
        assert counts[-value] / counts[-value - 1] == pytest.approx(math.e, rel=0.13)
    assert np.std(draws) == pytest.approx(NOISE_SPREAD, rel=0.04)


def test_seeded_noise_repeats_only_for_the_same_seed_and_post():
    def series(seed, post):
        return [seeded_noise(seed, post, step) for step in range(30)]

    assert series(1, "a") == series(1, "a")
    assert series(2, "a") != series(1, "a") != series(1, "b")
