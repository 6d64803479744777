"""Building a home with its server, keeping the two, and running a copy of them."""

import json
import os
import shutil
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from overlay.social.acquaintances import PERSONAL, PUBLIC
from overlay.wire import limits
from testnet.bench.five_years import habits, recommending
from testnet.bench.five_years.circles import Circles
from testnet.bench.five_years.sizes import Sizes
from testnet.bench.large_home import Rewindable, fill
from testnet.bench.members import until_idle
from testnet.network import Testnet, open_testnet
from testnet.progress import progress

OWNER, SERVER = "Ann", "server 1"
_FACTS = "facts.json"
_KEPT_SECONDS = 5 * limits.DAY  # then its listings would soon expire


class Facts(NamedTuple):
    """What the builder knows of a home."""

    sizes: list[int]
    built: float
    listen: list[str]  # the server's addresses, which the home's records name
    friend: str
    member: str  # of the main circle. Our longest conversation is with them
    thread: str  # the post with the most replies
    posts: list[str]  # ours, with reactions
    theirs: str  # a post by the friend


async def kept_home(folder: Path, sizes: Sizes) -> Path:
    """Build it, unless `folder` holds one of these sizes that is recent."""
    if (folder / _FACTS).exists():
        facts = _facts(folder)
        if facts.sizes == list(sizes) and time.time() - facts.built < _KEPT_SECONDS:
            return folder
        shutil.rmtree(folder)
    async with open_testnet(servers=1, websocket=True, cover=True) as net:
        facts = await _build(net, sizes, f"Building {folder.name}")
        for name in (OWNER, SERVER):
            await net.stop(name)
        shutil.copytree(net.folder, folder, dirs_exist_ok=True)
    (folder / _FACTS).write_text(json.dumps(facts._asdict()))  # last, since it marks the folder as whole
    return folder


@asynccontextmanager
async def open_copy(folder: Path) -> AsyncIterator[tuple[Testnet, Facts]]:
    """Its server is running, and `net.start(OWNER)` starts the home."""
    async with open_testnet(servers=0, cover=True) as net:
        # A testnet numbers homes in the order of their first start, which is the same as in the building.
        shutil.copytree(folder, net.folder, copy_function=_copy_to_disk, dirs_exist_ok=True)
        await net.start(SERVER, server=True, listen=(facts := _facts(folder)).listen)
        yield net, facts


def _copy_to_disk(source: str, target: str) -> None:
    """Otherwise the peer's first commit would pay for writing the whole copy."""
    with Path(shutil.copy2(source, target)).open("r+b") as file:
        os.fsync(file.fileno())


def _facts(folder: Path) -> Facts:
    return Facts(**json.loads((folder / _FACTS).read_text()))


async def _build(net: Testnet, sizes: Sizes, label: str) -> Facts:
    clock = Rewindable(time.time())
    peer = await net.start(OWNER, clock=clock)

    async def step_done() -> None:
        clock.now = time.time()
        await peer.history.sync()
        await until_idle(peer)
        habits.forget_waiting(peer)
        advance(1)

    with progress(label, 8) as advance:
        await (circles := Circles(net, peer, clock, sizes)).add()
        await step_done()
        await circles.add_messages()
        await step_done()
        await habits.add_pictures(peer, clock, sizes)
        await step_done()
        friends = await fill(peer, clock, sizes.friends, sizes.posts, sizes.reactions, sizes.friends_posts)
        await step_done()
        habits.add_reading(peer, sizes)
        habits.add_settings(peer, friends, sizes)
        await step_done()
        await recommending.add_pools(peer, sizes, net.folder)
        await recommending.add_listings(peer, sizes)
        await step_done()
        habits.write_slots(peer)
        await step_done()
        await habits.add_devices(peer, sizes)
        await step_done()
    listen = [each for each in net.servers[SERVER].transport.addrs if "/p2p" not in each]
    posts = [
        each.id for each in islice(peer.archive.newest(author=peer.peer_id, audiences=[PERSONAL, PUBLIC]), 20)
    ]
    theirs = next(peer.archive.newest(author=friends[0])).id
    return Facts(
        list(sizes), clock.now, listen, friends[0], circles.members[0].peer_id, circles.thread, posts, theirs
    )
