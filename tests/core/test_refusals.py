"""Only a person's own word ends a friendship. A peer that has lost its data refuses everyone."""

import shutil

import pytest

from overlay.upkeep.backups import back_up, restore
from tests.kit.world import texts

PASSPHRASE = "a long passphrase"


def friends(peer):
    return sorted(person.name for person in peer.friends.all() if person.state == "friend")


def save(world, peer):
    back_up(peer.home, world.folder / f"{peer.home.name}.backup", PASSPHRASE)


async def restored(world, peer):
    await world.stop(peer)
    shutil.rmtree(peer.home)
    restore(world.folder / f"{peer.home.name}.backup", peer.home, PASSPHRASE)
    peer = await world.start(peer.home.name)
    await world.settle(100)
    return peer


async def acquainted(world, circle):
    """Alice's first backup dates from before she knew anyone. Returns its path too."""
    await world.start("server", server=True)
    alice, bob = await world.start("alice"), await world.start("bob")
    back_up(alice.home, blank := world.folder / "blank", PASSPHRASE)
    if circle:
        alice.circles.create("Choir")
    await bob.friends.accept(alice.circles.invite("Choir") if circle else alice.friends.invite())
    await world.settle()
    return alice, bob, blank


@pytest.mark.parametrize("circle, deed", [(False, "rename"), (False, "restore"), (True, "restore")], ids=str)
async def test_a_friendship_outlasts_a_backup_from_before_it(world, circle, deed):
    alice, bob, blank = await acquainted(world, circle)
    alice.posts.publish("hello", circle="Choir" if circle else "")
    save(world, bob)
    await world.stop(alice)
    alice.home.rename(whole := world.folder / "whole")
    restore(blank, alice.home, PASSPHRASE)
    alice = await world.start("alice")

    if deed == "rename":
        bob.profile.update(name="robert")
    else:
        bob = await restored(world, bob)
    await bob.timeline.refresh()
    await world.settle(1000)
    assert (len(friends(alice)), friends(bob), len(bob.circles.all())) == (1, ["alice"], circle)

    await world.stop(alice)
    shutil.rmtree(alice.home)
    whole.rename(alice.home)
    alice = await world.start("alice")
    await world.settle(1000)
    assert (len(friends(alice)), await texts(bob)) == (1, ["hello"])
    assert bob.people.get(alice.peer_id).problem == ""


ENDINGS = {
    "she unfriends": (False, lambda alice, bob: alice.friends.unfriend("bob")),
    "she blocks": (False, lambda alice, bob: alice.friends.block("bob")),
    "he unfriends": (False, lambda alice, bob: bob.friends.unfriend("alice")),
    "she removes": (True, lambda alice, bob: alice.circles.remove("Choir", "bob")),
    "she closes": (True, lambda alice, bob: alice.circles.close("Choir")),
    "he leaves": (True, lambda alice, bob: bob.circles.leave("Choir")),
}


@pytest.mark.parametrize("ending", ENDINGS)
async def test_a_restored_peer_is_told_again_of_a_real_ending(world, ending):
    circle, end = ENDINGS[ending]
    alice, bob, _ = await acquainted(world, circle)
    save(world, bob)
    end(alice, bob)
    await world.settle(10)
    bob = await restored(world, bob)
    assert (friends(alice), friends(bob), bob.circles.all()) == ([], [], [])


async def test_so_is_one_who_was_added_by_id(world):
    await world.start("server", server=True)
    alice, bob = await world.start("alice"), await world.start("bob")
    await bob.friends.add(alice.peer_id)
    await alice.friends.add(bob.peer_id)
    await world.settle()
    save(world, bob)
    alice.friends.unfriend("bob")
    await world.settle(10)
    assert friends(await restored(world, bob)) == []
