"""How good the top tens are, beside those of `implicit`'s cosine model."""

import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, save_npz

from recsys.datasets.ratings import read_ratings
from recsys.items.evaluation import evaluate, list_quality, split
from recsys.items.model import ItemModel
from testnet.items.speed import RIVAL
from testnet.items.synthetic import divided_tastes

# Groups, items for each, Zipf's exponent, draws for each user, and the share drawn from all items.
_COMMUNITIES = (
    (36, 250, 1.0, 15, 0),
    (36, 250, 1.5, 40, 0.1),
    (48, 100, 2.0, 20, 0.2),
    (5, 2000, 1.2, 20, 0),
)


def on_five_splits(rival: str, file: Path) -> Iterator[str]:
    ratings, figures = read_ratings(file).matrix, defaultdict(list)
    for seed in range(5):
        for name, outcome in evaluate(ratings, np.random.default_rng(seed)).items():
            figures[f"NDCG@10 {name}"].append(outcome.ndcg.value)
            if outcome.rmse is not None:
                figures[f"RMSE {name}"].append(outcome.rmse)
        kept, hidden = split(ratings, np.random.default_rng(seed))
        for k in (10, 20, 50, 100):
            ndcg, *_ = list_quality(_rivals_picks(rival, kept, k), hidden)
            figures[f"NDCG@10 implicit K={k}"].append(ndcg.value)
    for name, values in sorted(figures.items()):
        yield f"{name:24} mean {np.mean(values):.3f}   {' '.join(f'{value:.3f}' for value in values)}"


def where_tastes_divide(rival: str, users: int) -> Iterator[str]:
    for shape in _COMMUNITIES:
        rng = np.random.default_rng(1)
        kept, hidden = split(divided_tastes(rng, users, *shape), rng)
        ours, theirs = ItemModel(kept).recommend().item, _rivals_picks(rival, kept, 20)
        title = "{} groups, {} items each, steepness {}, {} draws, {:.0%} astray".format(*shape)
        yield f"{title}: ours {_found(ours, hidden)}, implicit {_found(theirs, hidden)}"


def _rivals_picks(rival: str, ratings: "csr_array[Any]", neighbours: int) -> NDArray[Any]:
    with tempfile.TemporaryDirectory() as folder:
        matrix, out = Path(folder, "kept.npz"), Path(folder, "picks.npy")
        save_npz(matrix, ratings)
        subprocess.run([rival, RIVAL, "quality", matrix, str(neighbours), out], check=True)
        return np.array(np.load(out))


def _found(picks: NDArray[Any], hidden: "csr_array[Any]") -> str:
    """A list that is too short is padded with -1."""
    users, items = np.repeat(np.arange(len(picks)), picks.shape[1]), picks.ravel()
    hits = np.count_nonzero(hidden[users, items.clip(0)] * (items >= 0))
    return f"{hits:,} (NDCG@10 {list_quality(picks, hidden)[0].value:.3f})"
