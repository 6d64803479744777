"""A pool's status gives its model's size without loading the model."""

import numpy as np

from overlay.pools.documents import read_model_size, write_model
from overlay.pools.results import Model
from recsys.pooling.sums import Sums


def test_the_size_counts_the_items_that_have_raters_and_those_that_are_paired():
    raters = np.array([20, 0, 7, 9])
    sums = Sums(25, raters, 4 * raters, np.array([0, 3]), np.array([[400, 90], [90, 200]]))
    assert read_model_size(write_model(sums)) == Model(contributions=25, items_counted=3, items_paired=2)
