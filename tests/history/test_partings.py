"""What crosses a removal or a leaving on its way."""

import pytest

from tests.history.reading import held, replies, told


@pytest.mark.parametrize("posts", [1, 300])
async def test_what_is_written_just_before_leaving_arrives(world, server, posts):
    alice, bob = await world.club("alice", "bob")
    await world.stop(server, alice, bob)
    bob = await world.start("bob")
    for number in range(posts):
        bob.posts.publish(f"{number} " + "farewell " * 400, circle="Choir")
    bob.circles.leave("Choir")
    await world.start("server", server=True)
    await world.settle(400)
    alice = await world.start("alice")
    assert (len(held(alice)), [each.name for each in alice.circles.members("Choir")]) == (posts, ["alice"])
    assert bob.history.waiting() == 0


async def test_a_post_that_misses_a_removals_cut_stays_with_its_writer_who_is_told(world, server):
    alice, bob = await world.club("alice", "bob")
    await world.stop(bob)
    alice.circles.remove("Choir", "bob")
    await world.settle()
    await world.stop(server, alice)
    bob = await world.start("bob")
    bob.posts.publish("too late", circle="Choir")
    await world.start("server", server=True)
    await world.settle(400)
    assert (held(await world.start("alice")), held(bob)) == ([], ["too late"])
    assert "others do not see the last post" in told(bob)
    assert bob.history.waiting() == 0


async def test_a_removal_made_offline_spares_what_was_written_before_it_went_out(world, server):
    alice, bob, carol = await world.club("alice", "bob", "carol")
    await world.stop(alice)
    bob.posts.publish("in good time", circle="Choir")
    await world.settle()
    await world.stop(server, bob, carol)
    alice = await world.start("alice")
    alice.circles.remove("Choir", "bob")
    await world.start("server", server=True)
    await world.settle(400)
    assert held(alice) == held(await world.start("carol")) == ["in good time"]


async def test_a_reply_that_crosses_an_unfriending_stays_with_its_writer_who_is_told(world, server):
    alice, bob, carol = await world.star("alice", "bob", "carol")
    post = alice.posts.publish("hello")
    await world.settle()
    bob.replies.add(post, "in time")
    await world.settle()
    await world.stop(bob)
    alice.friends.unfriend("bob")
    await world.settle()
    await world.stop(server, alice, carol)
    bob = await world.start("bob")
    bob.replies.add(post, "too late")
    await world.start("server", server=True)
    await world.settle(700)
    assert await replies(await world.start("carol"), post) == ["in time"]
    assert await replies(bob, post) == ["in time", "too late"]
    assert "only you see your last reply" in told(bob)
    assert bob.history.waiting() == 0
