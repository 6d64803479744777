"""Synthetic ratings, as a matrix of users by items."""

import numpy as np
from scipy.sparse import csr_array


def long_tailed(users: int, items: int) -> "csr_array[np.float32]":
    """Random half-star ratings, with long tails in users' activity and items' fame."""
    rng = np.random.default_rng(0)
    draws = (1.17 * np.clip(rng.lognormal(4.3, 1.15, users), 20, 6000)).astype(int)
    fame = (np.arange(items) + 60.0) ** -1.25
    item = rng.permutation(items)[rng.choice(items, draws.sum(), p=fame / fame.sum())]
    user, item = np.divmod(np.unique(np.repeat(np.arange(users), draws) * items + item), items)
    rating = rng.integers(1, 11, len(user)) / 2
    return csr_array((rating.astype(np.float32), (user.astype(np.int32), item.astype(np.int32))))


def divided_tastes(
    rng: np.random.Generator, users: int, groups: int, items: int, steepness: float, draws: int, astray: float
) -> "csr_array[np.float32]":
    """Each group draws from `items` of its own by Zipf's law, except the share `astray`, drawn from all."""
    user = np.repeat(np.arange(users), np.maximum(rng.poisson(draws, users), 2))
    fame, width = (np.arange(items) + 1.0) ** -steepness, groups * items
    own = user % groups * items + rng.choice(items, len(user), p=fame / fame.sum())
    item = np.where(rng.random(len(user)) < astray, rng.integers(width, size=len(user)), own)
    rows, columns = np.divmod(np.unique(user * width + item), width)
    stars = rng.integers(1, 6, len(rows)).astype(np.float32)
    return csr_array((stars, (rows.astype(np.int32), columns.astype(np.int32))), shape=(users, width))
