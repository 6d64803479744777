"""How fast items are recommended: beside `implicit`, and on a Dask cluster."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from scipy.sparse import csr_array, load_npz, save_npz

from recsys.errors import UserError
from testnet.items.synthetic import long_tailed

RIVAL = Path(__file__).with_name("rival.py")
_ITEMS = [sys.executable, "-c", "from recsys.cli import main; main()", "items"]


class _Run(NamedTuple):
    seconds: float  # as the process printed them, or else its whole life
    cpu_seconds: float
    peak_mb: float


def against_implicit(rival: str, users: int, items: int, repeats: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        matrix, file, out = (Path(folder, name) for name in ("ratings.npz", "ratings.csv", "picks.csv"))
        # In a process of its own, since a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            count = pool.submit(_write_ratings, matrix, file, users, items).result()
        yield f"{count:,} synthetic ratings, {users:,} users, {items:,} items"
        ours = [sys.executable, "-m", __name__, matrix]
        yield from _compare("neighbours", ours, [rival, RIVAL, "neighbours", matrix], repeats)
        ours = [*_ITEMS, file, "--out", out]
        yield from _compare("file to file", ours, [rival, RIVAL, "command", file, out], repeats)


def by_workers(users: int, items: int, repeats: int, workers: int) -> Iterator[str]:
    """As in the paper's Figure 4. Each cluster has one more run than asked for, which warms it up."""
    from distributed import Client

    from recsys.items.cluster import Cluster
    from recsys.items.model import ItemModel

    def seconds(client: Client) -> float:
        start = time.perf_counter()
        ItemModel(ratings, workers=Cluster(client)).recommend()
        return time.perf_counter() - start

    ratings, times = long_tailed(users, items), []
    for count in range(1, workers + 1):
        options = {"n_workers": count, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
        with Client(**options) as client:  # type: ignore[no-untyped-call]
            times.append(min(seconds(client) for _ in range(repeats + 1)))
        yield f"{count} workers: {times[-1]:.2f} s, speed-up {times[0] / times[-1]:.2f}"


def _write_ratings(matrix: Path, file: Path, users: int, items: int) -> int:
    import duckdb

    save_npz(matrix, ratings := long_tailed(users, items), compressed=False)
    cells = ratings.tocoo()
    columns = {"user": cells.row, "item": cells.col, "rating": cells.data}
    duckdb.connect().register("ratings", columns).table("ratings").write_csv(str(file))
    return ratings.nnz


def _compare(title: str, ours: Sequence[object], theirs: Sequence[object], repeats: int) -> Iterator[str]:
    runs = [(_measure(ours), _measure(theirs)) for _ in range(repeats)]
    best: list[_Run] = [min(side) for side in zip(*runs, strict=True)]
    for name, run in zip(("ours", "implicit"), best, strict=True):
        process = f"{run.cpu_seconds:.1f} CPU s, {run.peak_mb:.0f} MB"
        yield f"{title}, {name}: {run.seconds:.2f} s; process {process}"
    yield f"{title}: {best[1].seconds / best[0].seconds:.2f} times as fast"


def _measure(words: Sequence[object]) -> _Run:
    command, start = [str(word) for word in words], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise UserError(f"This failed: {' '.join(command)}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return _Run(float(printed or time.perf_counter() - start), usage.ru_utime + usage.ru_stime, megabytes)


def _time_neighbours(matrix: str) -> float:
    from recsys.items.similarity import cosine_neighbours

    ratings = csr_array(load_npz(matrix))
    cosine_neighbours(ratings[:500], 100)  # loads the kernel, or compiles it
    start = time.perf_counter()
    cosine_neighbours(ratings, 100)
    return time.perf_counter() - start


if __name__ == "__main__":
    print(_time_neighbours(sys.argv[1]))
