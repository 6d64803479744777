"""The same posts and queries on real peers, which talk over loopback sockets and share this process."""

import time
from pathlib import Path
from random import Random
from statistics import mean, median

import numpy as np
import trio

from overlay.discover.model import Model, download
from overlay.peer import Peer
from recsys.describers.simulation import JOINING_ROUNDS
from recsys.describers.vectors import Floats
from recsys.evaluation.progress import with_progress
from testnet.discover.recall import CONTACTS, TOP, Benchmark, Curve
from testnet.network import open_testnet
from testnet.process import run


def measure(
    benchmark: Benchmark, texts: list[str], rounds: int, model_folder: Path | None
) -> tuple[Curve, Floats, dict[str, float]]:
    """Recall, loads and costs. `texts` are the benchmark's posts, and then its queries."""
    model = Model(model_folder or download())
    posts, queries = texts[: len(benchmark.posts)], texts[len(benchmark.posts) :]

    async def main() -> tuple[Curve, Floats, dict[str, float]]:
        async with open_testnet() as net:
            peers = await net.start_all(
                [f"host {number}" for number in range(benchmark.hosts)], "Starting peers"
            )
            for peer in peers:
                await peer.discover.turn_on(model)
            numbers = await _settle(peers, posts, rounds)
            curve, costs = await _search(peers, numbers, queries, benchmark)
            return curve, np.array([peer.discover.status().hosted for peer in peers], np.float32), costs

    return run(main)


async def _settle(peers: list[Peer], texts: list[str], rounds: int) -> dict[str, int]:
    """The simulator's rounds, without waiting for the peers' timers. Returns each post's number."""
    for _ in range(JOINING_ROUNDS):
        for peer in peers:
            await peer.discover.gossip.round()
    ids: list[str] = []
    for turn in with_progress(range(rounds * len(peers)), "Placing posts"):
        peer = peers[turn % len(peers)]
        await peer.discover.gossip.round()
        if turn < len(texts):
            ids.append(peer.posts.publish(texts[turn], public=True))
            await peer.discover.placing.list_new()
            while peer.discover.placing.waiting():
                await trio.sleep(0.005)
        else:
            await peer.discover.placing.place(ids[turn % len(ids)])
    return {post: number for number, post in enumerate(ids)}


async def _search(
    peers: list[Peer], numbers: dict[str, int], queries: list[str], benchmark: Benchmark
) -> tuple[Curve, dict[str, float]]:
    """Each query is put once for each number of hosts. The costs are those of a full search."""
    random = Random(benchmark.seed)
    searches, seconds, sizes = [], [], []
    for query in with_progress(queries, "Searching"):
        asker, progress = random.choice(peers), []
        for hosts in CONTACTS:
            began, before = time.perf_counter(), _answered(peers)
            found = await asker.discover.search(query, TOP, hosts)
            progress.append((hosts, [numbers[item.id] for item in found]))
        seconds.append(time.perf_counter() - began)
        sizes.append(_answered(peers) - before)
        searches.append(progress)
    costs = {"search_seconds": round(median(seconds), 3), "search_bytes": round(mean(sizes))}
    return benchmark.curve(searches), costs


def _answered(peers: list[Peer]) -> int:
    return sum(peer.discover.status().answer_bytes for peer in peers)
