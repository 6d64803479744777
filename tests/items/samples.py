import numpy as np
from scipy.sparse import csr_array


def random_ratings(seed, users, items, count, low=0):
    """Whole ratings from `low` to 5, zeros stored, of items whose popularity varies."""
    rng = np.random.default_rng(seed)
    cells = np.unique(rng.integers(users, size=count) * items + (items * rng.random(count) ** 2).astype(int))
    return csr_array(
        (rng.integers(low, 6, len(cells)).astype(float), np.divmod(cells, items)), (users, items)
    )


def two_tastes(others=2):
    """Even users rate 12 of items 0 to 19 high and `others` of the rest low; odd users do the reverse."""
    rng = np.random.default_rng(0)
    ratings = np.zeros((60, 40))
    for user in range(60):
        ratings[user, 20 * (user % 2) + rng.choice(20, 12, replace=False)] = rng.integers(4, 6, 12)
        ratings[user, 20 * (1 - user % 2) + rng.choice(20, others, replace=False)] = 1
    return csr_array(ratings)


def write_ratings(path, ratings):
    cells = ratings.tocoo()
    rows = (f"u{u},i{i},{r:g}\n" for u, i, r in zip(cells.row, cells.col, cells.data, strict=True))
    path.write_text("user,item,rating\n" + "".join(rows))
    return str(path)
