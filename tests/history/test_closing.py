"""What was written a moment before a peer stops still leaves it."""

import trio

from overlay import open_peer
from tests.history.reading import held, names


async def test_a_removal_and_a_post_leave_before_the_peer_closes(world):
    await world.start("server", server=True)
    alice, bob, carol = await world.club("alice", "bob", "carol")
    await world.stop(alice)
    async with open_peer(alice.home, transport=world.network.transport(), clock=world.now) as alice:
        await world.settle(5)
        alice.circles.remove("Choir", "carol")
        alice.posts.publish("last words", circle="Choir")
    await world.settle(5)
    assert (names(bob), held(bob), held(carol)) == (["alice", "bob"], ["last words"], [])


async def test_a_peer_that_reaches_nobody_still_closes(world):
    server = await world.start("server", server=True)
    alice, bob = await world.club("alice", "bob")
    await world.stop(alice, bob, server)
    async with open_peer(alice.home, transport=world.network.transport(), clock=world.now) as alice:
        alice.posts.publish("for later", circle="Choir")
        began = trio.current_time()
    assert trio.current_time() - began <= 3
