"""The model is worth only as much as it can catch."""

import pytest

from tests.model.bridge import play
from tests.model.plants import PLANTS


@pytest.mark.parametrize("name", PLANTS)
def test_the_model_catches_a_planted_bug(monkeypatch, name):
    play(PLANTS[name].steps)
    PLANTS[name].plant(monkeypatch.setattr)
    with pytest.raises(AssertionError, match=PLANTS[name].complaint):
        play(PLANTS[name].steps)
