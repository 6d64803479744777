"""The real model, on real peers and sockets."""

from contextlib import AsyncExitStack

import trio

from overlay import open_peer
from overlay.discover.model import download

POSTS = [
    "My sourdough loaves finally rose: a lively starter and a very hot oven.",
    "Replaced the chain and both brake cables on my bicycle.",
    "How to file your tax return on time.",
]


async def until(condition):
    with trio.fail_after(30):
        while not condition():
            await trio.sleep(0.02)


async def test_how_to_bake_bread_finds_a_stranger_s_sourdough_until_it_is_deleted(tmp_path):
    async with AsyncExitStack() as stack:

        async def start(name, **options):
            opening = open_peer(tmp_path / name, listen=["/ip4/127.0.0.1/tcp/0"], strict=True, **options)
            return await stack.enter_async_context(opening)

        server = await start("server", server=True)
        alice, bob = [await start(name, bootstrap=server.addrs) for name in ("alice", "bob")]
        await alice.discover.turn_on()
        await bob.discover.turn_on(download())
        alice.posts.publish("How to bake bread, for my friends only.")
        sourdough, *_ = [alice.posts.publish(text, public=True) for text in POSTS]
        await until(lambda: bob.discover.status().hosted == len(POSTS))

        found = await bob.discover.search("how to bake bread")
        assert (found[0].id, found[0].author) == (sourdough, alice.peer_id)
        assert sorted(item.text for item in found) == sorted(POSTS)

        alice.posts.delete(sourdough)
        assert sorted(item.text for item in await bob.discover.search("how to bake bread")) == sorted(
            POSTS[1:]
        )
        await until(lambda: bob.discover.status().hosted == len(POSTS) - 1)
