"""`implicit`'s side of the benchmark, written as its documentation suggests.

It imports nothing of ours, so that any Python can run it.
"""

import sys
import time
import warnings
from typing import Any

import numpy as np
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_matrix, load_npz

warnings.simplefilter("ignore")


def fitted(ratings: Any, k: int) -> Any:
    model = CosineRecommender(K=k)
    model.fit(ratings, show_progress=False)
    return model


def picks(ratings: Any, k: int) -> Any:
    """Ten items for each user. implicit may pad a short list with rated items, which cannot be hits."""
    return fitted(ratings, k).recommend(np.arange(ratings.shape[0]), ratings.astype(np.float64), N=10)


def neighbours(matrix: str) -> None:
    ratings = csr_matrix(load_npz(matrix))
    start = time.perf_counter()
    fitted(ratings, 100)
    print(time.perf_counter() - start)


def quality(matrix: str, k: str, out: str) -> None:
    np.save(out, picks(csr_matrix(load_npz(matrix)), int(k))[0])


def command(file: str, out: str) -> None:
    import pandas as pd

    table = pd.read_csv(file)
    user, users = pd.factorize(table.pop("user"))
    item, items = pd.factorize(table.pop("item"))
    ratings = csr_matrix((table.pop("rating").to_numpy(np.float32), (user, item)))
    del table, user, item
    best, scores = picks(ratings, 20)
    columns = {"user": users.repeat(10), "rank": np.tile(np.arange(1, 11), len(users))}
    pd.DataFrame({**columns, "item": items[best.ravel()], "score": scores.ravel()}).to_csv(out, index=False)


if __name__ == "__main__":
    steps: dict[str, Any] = {"neighbours": neighbours, "quality": quality, "command": command}
    steps[sys.argv[1]](*sys.argv[2:])
