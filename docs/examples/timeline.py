"""Two peers, a post and a timeline."""

from tempfile import TemporaryDirectory

import trio

from overlay import open_peer

LOOPBACK = ["/ip4/127.0.0.1/tcp/0"]


async def main(folder: str) -> None:
    async with (
        open_peer(f"{folder}/alice", name="alice", listen=LOOPBACK, server=True) as alice,
        open_peer(f"{folder}/bob", name="bob", listen=LOOPBACK, bootstrap=alice.addrs) as bob,
    ):
        await bob.friends.accept(alice.friends.invite())
        alice.posts.publish("Hello, Bob")
        for item in await bob.timeline.fetch():
            print(f"{item.author_name}: {item.text}")
            bob.reactions.add(item.id, "like")


with TemporaryDirectory() as folder:
    trio.run(main, folder)
