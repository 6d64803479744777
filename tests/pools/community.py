import numpy as np


def random_rows(members, items, seed=0):
    """Ratings in half stars. Early items are popular, and the last are rare."""
    rng = np.random.default_rng(seed)
    rated = rng.random((members, items)) < np.linspace(0.8, 0.05, items)
    return [{int(item): int(rng.integers(2, 11)) for item in np.flatnonzero(row)} for row in rated]
