"""Another app on the same peers, with its own items, reactions and protocol."""

import json
from tempfile import TemporaryDirectory

import trio

from overlay import Peer, open_peer
from overlay.wire.transport import Stream

RECIPE = "application/x.recipe+json"
KINDS = {"saved": 0.4, "cooked": 1.0}  # each one's weight in a rating from 0 to 1
PANTRY = "/recipes/pantry/1.0.0"
LOOPBACK = ["/ip4/127.0.0.1/tcp/0"]


def serve_pantry(peer: Peer, foods: list[str]) -> None:
    async def answer(stream: Stream) -> None:
        # The gate does not see an app's own protocol, so the app decides who may use it.
        if peer.people.is_friend(stream.peer):
            await stream.send(json.dumps(foods).encode())

    peer.transport.serve(PANTRY, answer)


async def read_pantry(peer: Peer, friend: str) -> list[str]:
    stream, data = await peer.open_stream(friend, PANTRY), b""
    try:
        with trio.fail_after(10):
            while len(data) < 65536 and (more := await stream.receive()):
                data += more
    finally:
        await stream.close()
    return list(json.loads(data))


async def main(folder: str) -> None:
    async with (
        open_peer(f"{folder}/alice", name="alice", listen=LOOPBACK, kinds=KINDS, server=True) as alice,
        open_peer(f"{folder}/bob", name="bob", listen=LOOPBACK, kinds=KINDS, bootstrap=alice.addrs) as bob,
    ):
        serve_pantry(alice, ["leeks", "potatoes"])
        print("alice adds bob:", (await alice.friends.add(bob.peer_id)).state)
        print("bob adds alice:", (await bob.friends.add(alice.peer_id)).state)

        with bob.events() as at_bob, alice.events() as at_alice:
            alice.posts.publish(json.dumps({"title": "Leek soup", "minutes": 30}), content_type=RECIPE)
            async for event in at_bob:
                if event.kind == "post":
                    item = await bob.reading.thread(event.post)
                    if item.content_type == RECIPE:
                        print("bob cooks:", json.loads(item.text)["title"])
                        bob.reactions.add(item.id, "cooked")
                        break
            async for event in at_alice:
                if event.kind == "reaction":
                    print(
                        "alice hears:", *(f"{each.name} {each.kind}" for each in alice.ratings.of(event.post))
                    )
                    break

        print("alice has:", *await read_pantry(bob, alice.peer_id))


with TemporaryDirectory() as folder:
    trio.run(main, folder)
