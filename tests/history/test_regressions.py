"""Faults that the model test found, each as the shortest story that shows it."""

import pytest

from tests.history.reading import held, names, told


async def restored(world, peer, backup):
    await world.stop(peer)
    world.restore(backup, peer.home.name)
    peer = await world.start(peer.home.name)
    await world.settle(5)
    return peer


async def test_a_removal_that_waited_in_a_backup_is_not_made_again(world, server):
    alice, bob, carol = await world.club("alice", "bob", "carol")
    alice.circles.remove("Choir", "carol")
    backup = world.copy_home(alice, "backup")
    await world.settle(5)
    await carol.friends.accept(alice.circles.invite("Choir"))
    await world.settle(5)
    alice = await restored(world, alice, backup)
    assert names(alice) == names(bob) == ["alice", "bob", "carol"]


async def test_an_edit_that_waited_in_a_backup_does_not_undo_a_later_one(world, server):
    alice, bob = await world.club("alice", "bob")
    post = alice.posts.publish("first", circle="Choir")
    await world.settle()
    alice.posts.edit(post, "second")
    backup = world.copy_home(alice, "backup")
    await world.settle()
    alice.posts.edit(post, "third")
    await world.settle()
    alice = await restored(world, alice, backup)
    assert held(alice) == held(bob) == ["third"]


@pytest.mark.parametrize("circle", ["Choir", ""])
async def test_an_edit_can_return_to_an_earlier_text(world, server, circle):
    alice, bob = await (world.club if circle else world.star)("alice", "bob")
    post = alice.posts.publish("first", circle=circle)
    for text in ("second", "third", "second"):
        alice.posts.edit(post, text)
    await world.settle()
    assert held(alice) == held(bob) == ["second"]


async def test_a_home_is_told_of_what_its_copy_left_behind(world, server):
    alice, bob = await world.club("alice", "bob")
    world.copy_home(bob, "copy")
    bob.posts.publish("never sent", circle="Choir")
    await world.stop(bob)
    copy = await world.start("copy")
    copy.circles.leave("Choir")
    await world.settle(5)
    assert "You left" not in told(copy)
    await world.stop(copy)
    bob = await world.start("bob")
    await world.settle(5)
    assert (held(alice), held(bob)) == ([], ["never sent"])
    assert "You left Choir. The others do not see the last post or reply" in told(bob)
