"""The run: a warm start, deeds at a steady pace, and samples of what the process holds."""

import gc
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random
from statistics import fmean
from typing import Any

import psutil
import trio

from overlay.peer import Peer
from recsys import p2pcf
from recsys.errors import UserError
from testnet.builtin import built_in
from testnet.network import Testnet, open_testnet
from testnet.soak.deeds import Deed, Deeds
from testnet.soak.receipts import KINDS, Receipts

SAMPLES = 15
_LAST_SECONDS = 300  # for what is still on its way at the end. A like can wait a minute for each round

Sample = dict[str, float]


@dataclass
class Outcome:
    samples: list[Sample]  # the counts of what has arrived are totals so far
    arrived: Counter[str]
    missing: Counter[str]
    refused: Counter[str]  # deeds, by their error


async def keep_busy(
    peers: int, minutes: float, rate: float, on_sample: Callable[[Sample], None], **options: Any
) -> Outcome:
    """`rate` is in deeds a second. `options` go to `open_testnet`. Cover is on, as in real use."""
    community, samples, refused = built_in(peers, seed=0), list[Sample](), Counter[str]()
    async with open_testnet(cover=True, **options) as net:
        await net.start_all(community.people, "Starting peers")
        await net.befriend(
            ((net.peers[one], net.peers[other]) for _, one, other in community.friendships), "Making friends"
        )
        deeds = Deeds(net, receipts := Receipts(net), Random(0))
        await _warm_up(net, deeds)
        began, done, upcoming = trio.current_time(), 0, _endless(deeds)
        for number in range(1, SAMPLES + 1):
            minute, readings = minutes * number / SAMPLES, list[Sample]()
            while not readings or trio.current_time() < began + 60 * minute:
                next_at = trio.current_time() + 1 / rate
                try:
                    await next(upcoming)()
                except UserError as error:
                    refused[str(error)] += 1
                await receipts.collect()
                await trio.sleep_until(next_at)
                readings.append(_reading())
                done += 1
            progress = {"deeds": done, "restarts": deeds.restarts} | {k: receipts.arrived[k] for k in KINDS}
            samples.append({"minute": minute, **_holdings(net, readings), **progress})
            on_sample(samples[-1])
        await deeds.bring_all_back()
        with trio.move_on_after(_LAST_SECONDS):
            while receipts.missing():
                await trio.sleep(1)
                await receipts.collect(early=True)
        return Outcome(samples, receipts.arrived, receipts.missing(), refused)


async def _warm_up(net: Testnet, deeds: Deeds) -> None:
    """Start as a network that has been in use, or its bounded caches would still be filling at the end."""

    async def write(name: str) -> None:
        with (peer := net.peers[name]).context.db.transaction():
            for number in range(p2pcf.ANSWER_POSTS):
                peer.posts.publish(f"An earlier post, number {number}")
        deeds.begin_conversations(name)
        await net.settle([peer])

    async def read(peer: Peer) -> None:
        await peer.timeline.fetch()

    await deeds.found_circles()
    await net.each(list(net.peers), write, "Writing earlier posts")
    await net.settle()
    await net.each(list(net.peers.values()), read, "Reading them")


def _endless(deeds: Deeds) -> Iterator[Deed]:
    while True:
        yield from deeds.deck()


def _reading() -> Sample:
    """What swings with each deed, and so is averaged over many."""
    process = psutil.Process()
    if sys.platform == "win32":
        open_files = process.num_handles()
    else:
        open_files = process.num_fds()
    return {
        "memory_mb": process.memory_info().rss / 1e6,
        "open_files": open_files,
        "tasks": trio.lowlevel.current_statistics().tasks_living,
    }


def _holdings(net: Testnet, readings: list[Sample]) -> Sample:
    gc.collect()
    return {key: fmean(each[key] for each in readings) for key in readings[0]} | {
        # Shows a leak of small objects long before it outgrows the room that the allocator has to spare.
        "python_blocks": sys.getallocatedblocks(),
        "disk_mb": sum(path.stat().st_size for path in net.folder.rglob("*.sqlite*")) / 1e6,
    }
