"""What an ask and a timeline cost beside js-libp2p, on real sockets and with both ends in one process."""

import os
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from random import Random
from statistics import median

import trio

from overlay.delivery.gate import Passage
from overlay.peer import Peer
from overlay.wire.schema.core_pb2 import Answer, Ask
from recsys import p2pcf
from recsys.errors import UserError
from testnet.bench.js_libp2p import Pattern, js_requests
from testnet.bench.large_home import Rewindable
from testnet.bench.prose import Prose
from testnet.network import Testnet, open_testnet

_POSTS = 300
_FRIENDS = 50
_LIKES, _REPLIES = 9, 1  # for each post. Replies are open, so only they count in the filtering
_ARRIVAL_SECONDS = 300
_ROUNDS = 41  # the two sides take turns, so that a busy moment on the machine hits both
_PASSES = 6  # over all the friends, in a round


async def cpu_seconds(work: Callable[[], Awaitable[object]], times: int) -> float:
    began = time.process_time()
    for _ in range(times):
        await work()
    return (time.process_time() - began) / times


async def ask_rates() -> dict[str, float]:
    async with open_testnet(servers=1) as net:
        author, friends = await popular_author(net, _POSTS, _FRIENDS)

        async def ask(friend: Peer) -> None:
            # No two asks are alike, so each is signed and verified afresh.
            await friend.delivery.request(author.peer_id, Ask(have=os.urandom(16)), Answer)

        async def ask_anew(friend: Peer) -> None:
            author.answers.forget(friend.peer_id)
            await ask(friend)

        async def in_turn(ask: Callable[[Peer], Awaitable[None]]) -> None:
            for friend in friends:
                await ask(friend)

        async def at_once() -> None:
            async with trio.open_nursery() as nursery:
                for friend in friends:
                    nursery.start_soon(ask_anew, friend)

        sides: dict[str, tuple[Pattern, Callable[[], Awaitable[None]]]] = {
            "asks_in_turn": ("in-turn", partial(in_turn, ask_anew)),
            "asks_at_once": ("at-once", at_once),
            "cached_asks_in_turn": ("in-turn", partial(in_turn, ask)),
        }
        await at_once()
        request, reply = await _sizes(friends[0], at_once)
        rounds = defaultdict[str, list[tuple[float, float]]](list)
        async with js_requests(_FRIENDS, request, reply, ["in-turn", "at-once"]) as rival:
            for _ in range(_ROUNDS):
                for name, (pattern, work) in sides.items():
                    rounds[name].append((await rival(pattern, _PASSES), await cpu_seconds(work, _PASSES)))
    figures: dict[str, float] = {"request_bytes": request, "reply_bytes": reply}
    for name, pairs in rounds.items():
        figures[f"{name}_per_cpu_second"] = _FRIENDS / median(ours for _, ours in pairs)
        figures[f"{name}_js_libp2p_per_cpu_second"] = _FRIENDS / median(theirs for theirs, _ in pairs)
        figures[f"{name}_vs_js_libp2p"] = median(theirs / ours for theirs, ours in pairs)
    return figures


async def popular_author(net: Testnet, posts: int, friends: int) -> tuple[Peer, list[Peer]]:
    """An author who has posted daily, and running friends who have liked those posts and replied to them."""
    clock, prose, rng = Rewindable(now := time.time()), Prose(), Random(0)
    author = await net.start("author", clock=clock, cover=True)
    readers = await net.start_all([f"friend {number}" for number in range(friends)])
    await net.befriend((author, reader) for reader in readers)
    written = []
    with author.context.db.transaction():
        for age in range(posts, 0, -1):
            clock.now = now - age * 86400
            written.append(author.posts.publish(prose.text()))
    author.context.clock = time.time
    clock.now = now
    await net.settle()
    await net.each(readers, lambda reader: reader.timeline.fetch())
    reacting = {post: rng.sample(readers, _LIKES + _REPLIES) for post in written}
    for reader in readers:
        with reader.context.db.transaction():
            for post, people in reacting.items():
                if reader in people[:_LIKES]:
                    reader.reactions.add(post)
                elif reader in people:
                    reader.replies.add(post, prose.text())
    with trio.move_on_after(_ARRIVAL_SECONDS):
        await net.settle()
        while len(author.ratings.matrix()) < posts * (_LIKES + _REPLIES):
            await trio.sleep(1)
    if (held := len(author.ratings.matrix())) != posts * (_LIKES + _REPLIES):
        raise UserError(f"Only {held:,} reactions arrived, so the timing would be wrong. Run it again.")
    return author, readers


async def timeline_times() -> dict[str, float]:
    async with open_testnet(servers=1) as net:
        reader, *friends = await net.start_all([f"peer {number}" for number in range(_FRIENDS + 1)])
        prose = Prose()
        for friend in friends:
            with friend.context.db.transaction():
                for _ in range(p2pcf.ANSWER_POSTS):
                    friend.posts.publish(prose.text())
        await net.befriend((friend, reader) for friend in friends)

        async def warm() -> None:
            if (await reader.timeline.refresh(deadline=60)).answered != _FRIENDS:
                raise UserError("A friend did not answer, so the timing would be wrong. Run it again.")
            reader.timeline.page()

        await warm()
        await net.settle()
        async with js_requests(_FRIENDS, *await _sizes(reader, warm), ["outward"]) as rival:
            rounds = [
                (await rival("outward", _PASSES), await cpu_seconds(warm, _PASSES)) for _ in range(_ROUNDS)
            ]
    return {
        "timeline_ms": 1000 * median(ours for _, ours in rounds),
        "js_libp2p_50_requests_ms": 1000 * median(theirs for theirs, _ in rounds),
        "timeline_vs_js_libp2p": median(theirs / ours for theirs, ours in rounds),
    }


async def _sizes(asker: Peer, work: Callable[[], Awaitable[object]]) -> tuple[int, int]:
    """The bytes of the last sealed ask that `work` makes `asker` send, and of the last answer."""
    passages: list[Passage] = []
    asker.delivery.gate.taps.append(passages.append)
    await work()
    asker.delivery.gate.taps.remove(passages.append)
    sizes = {type(passage.message): passage.size for passage in passages}
    return sizes[Ask], sizes[Answer]
