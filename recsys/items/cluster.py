"""Blocks of work on a Dask cluster."""

import itertools
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

from recsys.errors import UserError
from recsys.items.workers import Block, Job, Result

WAIT_SECONDS = 10


def _hold(job: Job) -> Job:
    return job


class Cluster:
    """`Workers` on a `distributed.Client`."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self.count: int = max(1, sum(client.nthreads().values()))

    def map(self, run: Callable[[Job, Block], Result], job: Job, blocks: Sequence[Block]) -> Iterator[Result]:
        with warnings.catch_warnings():
            # Scattered data dies with its workers. As a task, the job stays with the scheduler.
            warnings.filterwarnings("ignore", "Sending large graph")
            held = self._client.submit(_hold, job, key=f"job-{uuid.uuid4().hex}")
        # Left to itself, the scheduler would queue every block at the one worker that has the job.
        names = itertools.cycle(self._client.nthreads() or ["any"])
        submit = partial(self._client.submit, run, held, pure=False, allow_other_workers=True)
        futures = deque(submit(block, workers=next(names)) for block in blocks)
        while futures:
            yield futures.popleft().result()


@contextmanager
def open_cluster(address: str, *, wait: float = WAIT_SECONDS) -> Iterator[Cluster]:
    """Connect to the scheduler at `address`, and wait for its first worker."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise UserError("--scheduler needs Dask. Install it with: pip install 'dask[distributed]'") from None
    try:
        if not address.strip():
            raise ValueError("Dask would start a cluster of its own")
        client = Client(address, timeout=wait, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError):
        raise UserError(
            f"No Dask scheduler answers at {address!r}. Start one with `dask scheduler` and give its address."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=wait)
        except TimeoutError:
            raise UserError(
                f"The scheduler has no workers. Start one with `dask worker {address}`."
            ) from None
        try:
            yield Cluster(client)
        except (KilledWorker, CancelledError, ModuleNotFoundError) as error:
            raise UserError(
                f"The cluster could not finish ({type(error).__name__}). Check that the scheduler is up, and "
                "that each worker has this version of the package and enough memory."
            ) from None
