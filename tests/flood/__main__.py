"""python -m tests.flood [SECONDS [FLOOD]...]. Times a friend's timeline while others flood a peer of ours.

A twin of that peer is left in peace and timed by turns with it, so that the machine's noise falls on both.
Each is a process on loopback, and so are the flooders. Peak memory is read from Linux's /proc.
"""

import logging
import re
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import structlog
import trio

from overlay import open_peer
from overlay.conformance.control import LOOPBACK, fresh_peer
from tests.flood.flooder import FLOODS

MEMORY_CAP = 300  # MiB


@asynccontextmanager
async def author_and_reader():
    async with fresh_peer() as (address, control):
        with tempfile.TemporaryDirectory() as home:
            async with open_peer(home, listen=[LOOPBACK]) as reader:
                for number in range(30):
                    post = (await control("post", f"Post {number}. " + "word " * 40, "--public"))["id"]
                await reader.friends.accept((await control("invite"))["invite"])
                yield address, control, post, reader


async def timelines(readers, seconds):
    """Milliseconds for each reader's timelines, which take turns."""
    times = [[] for _ in readers]
    with trio.move_on_after(seconds):
        for reader, own in cycle(zip(readers, times, strict=True)):
            began = time.perf_counter()
            asked = await reader.timeline.refresh()
            items = reader.timeline.page().items
            own.append((time.perf_counter() - began) * 1000)
            assert (asked.answered, len(items)) == (1, 20)
            await trio.sleep(0.02)
    return times


def peak_memory(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


async def main(seconds="20", *floods):
    seconds, met = float(seconds), True
    async with author_and_reader() as (address, control, post, reader), author_and_reader() as twin:
        target = min(psutil.Process().children(), key=psutil.Process.create_time)
        await timelines([twin[-1], reader], 1)
        print(f"At rest: {peak_memory(target):.0f} MiB. Times are quiet -> flooded, in ms.")
        for name in floods or FLOODS:
            invite = (await control("invite"))["invite"]
            command = [sys.executable, "-m", "tests.flood.flooder", name, address, invite, post]
            async with trio.open_nursery() as nursery:
                flooder = await nursery.start(partial(trio.run_process, command, stdout=subprocess.PIPE))
                await flooder.stdout.receive_some()
                cpu = sum(target.cpu_times()[:2])
                quiet, flooded = await timelines([twin[-1], reader], seconds)
                cpu = (sum(target.cpu_times()[:2]) - cpu) / seconds
                nursery.cancel_scope.cancel()
            measures = {
                "median": np.median,
                "mean": np.mean,
                "p95": partial(np.percentile, q=95),
                "worst": max,
            }
            figures = "  ".join(
                f"{what} {of(quiet):.2f} -> {of(flooded):.2f}" for what, of in measures.items()
            )
            ratio, memory = max(of(flooded) / of(quiet) for of in (np.median, np.mean)), peak_memory(target)
            print(f"{name:9} x{ratio:.2f}  {figures}  CPU {cpu:.0%}  peak {memory:.0f} MiB", flush=True)
            met &= ratio <= 2 and memory < MEMORY_CAP
    return int(not met)


if __name__ == "__main__":
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    sys.exit(trio.run(main, *sys.argv[1:]))
