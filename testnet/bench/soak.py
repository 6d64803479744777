"""A long run with churn, to show that nothing leaks: memory, open files, and stored bytes per post."""

import gc
import sys
from collections import deque
from random import Random

import psutil
import trio

from overlay.peer import Peer
from recsys import p2pcf
from testnet.builtin import built_in
from testnet.network import Testnet
from testnet.stage import open_stage

_TEXT = "A post of ordinary length, about something that happened today."
_SAMPLES = 10
_ACTIONS_PER_SECOND = 5
_AWAY = 0.1  # the share of peers that are stopped at any time


async def keep_busy(peers: int, minutes: float) -> list[dict[str, float]]:
    rng, samples = Random(0), list[dict[str, float]]()
    async with open_stage(built_in(peers, seed=0), "private", 0, "Starting peers") as stage:
        await stage.play_all("Friendships, posts and reactions")
        net, away, posts, restarts = stage.net, deque[str](), len(stage.community.posts), 0
        await net.each(list(net.peers.values()), _write_history)
        await net.settle()
        posts += peers * p2pcf.ANSWER_POSTS
        began = trio.current_time()
        for number in range(1, _SAMPLES + 1):
            while trio.current_time() < began + 60 * minutes * number / _SAMPLES:
                name = rng.choice(sorted(net.peers))
                if rng.random() < 0.05:
                    await net.stop(name)
                    away.append(name)
                    if len(away) > _AWAY * peers:
                        await net.start(away.popleft())
                        restarts += 1
                else:
                    posts += await _act(net.peers[name], rng)
                await trio.sleep(1 / _ACTIONS_PER_SECOND)
            samples.append(
                {"minute": minutes * number / _SAMPLES, "restarts": restarts, **_sample(net, posts)}
            )
            print(", ".join(f"{key} {value:,.0f}" for key, value in samples[-1].items()), file=sys.stderr)
    return samples


async def _write_history(peer: Peer) -> None:
    """Enough to fill every answer, or the shelves in memory would still be growing when the run ends."""
    with peer.context.db.transaction():
        for _ in range(p2pcf.ANSWER_POSTS):
            peer.posts.publish(_TEXT)


async def _act(peer: Peer, rng: Random) -> int:
    """Post, or read and like. Returns the number of new posts."""
    if rng.random() < 0.4:
        peer.posts.publish(_TEXT)
        return 1
    for item in (await peer.timeline.fetch(5))[:2]:
        peer.reactions.add(item.id)
    return 0


def _sample(net: Testnet, posts: int) -> dict[str, float]:
    gc.collect()
    process = psutil.Process()
    stored = sum(path.stat().st_size for path in net.folder.rglob("*.sqlite"))
    logged = sum(path.stat().st_size for path in net.folder.rglob("*.sqlite-wal"))
    if sys.platform == "win32":
        open_files = process.num_handles()
    else:
        open_files = process.num_fds()
    return {
        "posts": posts,
        "memory_mb": process.memory_info().rss / 1e6,
        "open_files": open_files,
        "database_bytes_per_post": stored / posts,
        "write_ahead_mb": logged / 1e6,
    }
