"""Where blocks of work run: on this machine's threads, unless `cluster.py` sends them to Dask."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol, TypeVar

Job = TypeVar("Job")
Block = TypeVar("Block")
Result = TypeVar("Result")


class Workers(Protocol):
    @property
    def count(self) -> int:
        """How many blocks can run at once."""

    def map(self, run: Callable[[Job, Block], Result], job: Job, blocks: Sequence[Block]) -> Iterator[Result]:
        """`run(job, block)` for each block, in order."""


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Threads:
    count: int = field(default_factory=_cores)

    def map(self, run: Callable[[Job, Block], Result], job: Job, blocks: Sequence[Block]) -> Iterator[Result]:
        if len(blocks) == 1:
            yield run(job, blocks[0])
            return
        with ThreadPoolExecutor(self.count) as pool:
            yield from pool.map(partial(run, job), blocks)
