"""A friend's timeline, while others flood the peer that it asks.

A twin of that peer is left in peace and timed by turns with it, so that the machine's noise falls on both.
Each is a process on loopback, and so are the flooders. Peak memory is read from Linux's /proc.
"""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import psutil
import trio

from overlay.conformance.control import LOOPBACK, fresh_peer
from overlay.conformance.tester import Control
from overlay.opening import open_peer
from overlay.peer import Peer
from testnet.bench import flooder


class _Pair(NamedTuple):
    """An author, which is a process, and its friend in this one."""

    address: str
    control: Control
    post: str
    reader: Peer


async def flood_costs(
    seconds: float = 20, floods: Sequence[str] = tuple(flooder.FLOODS)
) -> dict[str, dict[str, float]]:
    async with _author_and_reader() as pair, _author_and_reader() as twin:
        author = min(psutil.Process().children(), key=psutil.Process.create_time)
        readers = [twin.reader, pair.reader]
        await _timelines(readers, 1)
        figures = {"flood_none": {"peak_mib": _peak_mib(author)}}
        for name in floods:
            async with _flooding(name, pair):
                cpu = sum(author.cpu_times()[:2])
                quiet, flooded = await _timelines(readers, seconds)
                cpu = sum(author.cpu_times()[:2]) - cpu
            figures[f"flood_{name}"] = row = {
                "cpu_percent": 100 * cpu / seconds,
                "peak_mib": _peak_mib(author),
            }
            for what, of in (("median", median), ("mean", mean), ("worst", max)):
                row |= {f"{what}_quiet_ms": of(quiet), f"{what}_flooded_ms": of(flooded)}
            row["flooded_vs_quiet"] = max(median(flooded) / median(quiet), mean(flooded) / mean(quiet))
    return figures


@asynccontextmanager
async def _author_and_reader() -> AsyncIterator[_Pair]:
    async with fresh_peer() as (address, control):
        with tempfile.TemporaryDirectory() as home:
            async with open_peer(home, listen=[LOOPBACK]) as reader:
                for number in range(30):
                    post = (await control("post", f"Post {number}. " + "word " * 40, "--public"))["id"]
                await reader.friends.accept((await control("invite"))["invite"])
                yield _Pair(address, control, post, reader)


@asynccontextmanager
async def _flooding(name: str, pair: _Pair) -> AsyncIterator[None]:
    invite = (await pair.control("invite"))["invite"]
    command = [sys.executable, "-m", flooder.__name__, name, pair.address, invite, pair.post]
    async with trio.open_nursery() as nursery:
        process = await nursery.start(partial(trio.run_process, command, stdout=subprocess.PIPE))
        assert isinstance(process, trio.Process) and process.stdout
        await process.stdout.receive_some()  # its line that says that it has begun
        yield
        nursery.cancel_scope.cancel()


async def _timelines(readers: Sequence[Peer], seconds: float) -> list[list[float]]:
    """Milliseconds for each reader's timelines, which take turns."""
    times: list[list[float]] = [[] for _ in readers]
    end = trio.current_time() + seconds
    while trio.current_time() < end:
        for reader, own in zip(readers, times, strict=True):
            began = time.perf_counter()
            asked = await reader.timeline.refresh()
            items = reader.timeline.page().items
            own.append((time.perf_counter() - began) * 1000)
            if (asked.answered, len(items)) != (1, 20):
                raise RuntimeError("A timeline came without its author's answer, or without a full page.")
            await trio.sleep(0.02)
    return times


def _peak_mib(process: psutil.Process) -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(kibibytes) / 1024
