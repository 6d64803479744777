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
_LATE_SECONDS = 10
# For what is still on its way at the end. A like can wait minutes for a round, and five more in a mailbox.
_LAST_SECONDS = 900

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
        began, done, upcoming = trio.current_time(), 0, _on_time(deeds, rate)
        for number in range(1, SAMPLES + 1):
            minute, readings = minutes * number / SAMPLES, list[Sample]()
            while not readings or trio.current_time() < began + 60 * minute:
                due, deed = next(upcoming)
                await trio.sleep_until(due)
                readings.append(_reading(net))
                try:
                    await deed()
                except UserError as error:
                    refused[str(error)] += 1
                await receipts.collect()
                done += 1
            gc.collect()  # a stopped peer is a cycle of references, and a testnet makes no full collections
            progress = {"deeds": done, "restarts": deeds.restarts} | {k: receipts.arrived[k] for k in KINDS}
            samples.append({"minute": minute, **_means(readings), "disk_mb": _disk_mb(net), **progress})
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


def _on_time(deeds: Deeds, rate: float) -> Iterator[tuple[float, Deed]]:
    """Each deed, with the time at which it is due. A machine that falls behind skips deeds, but never churn.

    Churn decides how many connections are open, which would otherwise rise and fall with the machine's load.
    """
    due = trio.current_time()
    while True:
        for deed in deeds.deck():
            due += 1 / rate
            if deed in deeds.churn or trio.current_time() < due + _LATE_SECONDS:
                yield due, deed


def _reading(net: Testnet) -> Sample:
    process = psutil.Process()
    if sys.platform == "win32":
        open_files = process.num_handles()
    else:
        open_files = process.num_fds()
    everyone = [*net.peers.values(), *net.servers.values()]
    return {
        "memory_mb": process.memory_info().rss / 1e6,
        # Shows a leak of small objects long before it outgrows the room that the allocator has to spare.
        "python_blocks": sys.getallocatedblocks(),
        "open_files": open_files,
        # Connections come and go, and would hide a slow leak of files, or of sockets that no peer knows of.
        "other_files": open_files - sum(int(peer.transport.health()["connections"]) for peer in everyone),
        "tasks": trio.lowlevel.current_statistics().tasks_living,
    }


def _means(readings: list[Sample]) -> Sample:
    return {key: fmean(each[key] for each in readings) for key in readings[0]}


def _disk_mb(net: Testnet) -> float:
    return sum(path.stat().st_size for path in net.folder.rglob("*.sqlite*")) / 1e6
