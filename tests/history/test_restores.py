"""A restore brings back the present, and changes nothing for others."""

import pytest

from recsys.errors import UserError
from tests.history.reading import held, later, names
from tests.kit.world import stored_bytes


@pytest.mark.parametrize("early", [True, False])
async def test_an_organisers_restore_brings_back_the_present(world, server, early):
    alice, bob, carol, dave, erin = [
        await world.start(name) for name in ("alice", "bob", "carol", "dave", "erin")
    ]
    alice.circles.create("Choir")
    old_invite = alice.circles.invite("Choir")
    backup = world.copy_home(alice, "first")
    for peer in (bob, carol):
        await peer.friends.accept(old_invite)
    backup = backup if early else world.copy_home(alice, "second")
    alice.circles.remove("Choir", "carol")
    await dave.friends.accept(alice.circles.invite("Choir"))
    await world.settle(5)
    await world.stop(alice)
    world.restore(backup, "alice")
    alice = await world.start("alice")
    assert names(alice) == ["alice", "bob", "dave"]
    with pytest.raises(UserError, match="revoked"):
        await erin.friends.accept(old_invite)
    await erin.friends.accept(alice.circles.invite("Choir"))
    alice.posts.publish("after the restore", circle="Choir")
    await world.settle(5)
    for peer in (bob, dave, erin):
        assert (names(peer), held(peer)) == (["alice", "bob", "dave", "erin"], ["after the restore"])
    assert held(carol) == []


async def test_a_backup_that_knows_no_member_waits_for_them_and_not_for_one_who_was_removed(world):
    alice = await world.start("alice", server=True)
    bob, carol = await world.start("bob"), await world.start("carol")
    alice.circles.create("Choir")
    invite = alice.circles.invite("Choir")
    backup = world.copy_home(alice, "first")
    for peer in (bob, carol):
        await peer.friends.accept(invite)
    await later(world, 600)
    await world.stop(carol)
    alice.circles.remove("Choir", "carol")
    await world.settle(60)
    await world.stop(alice, bob)
    world.restore(backup, "alice")
    alice, carol = await world.start("alice", server=True), await world.start("carol")
    alice.posts.publish("after the restore", circle="Choir")
    await later(world, 900)
    assert (held(carol), len(alice.history.behind())) == ([], 1)
    assert alice.history.waiting()
    bob = await world.start("bob")
    await later(world, 900)
    assert (names(alice), held(bob), held(carol)) == (["alice", "bob"], ["after the restore"], [])


@pytest.mark.parametrize("servers", [0, 1])
async def test_a_restore_brings_back_blocks_deletions_and_later_posts(world, servers):
    await world.start("server", server=True) if servers else None
    alice, bob, mallory = await world.star("alice", "bob", "mallory")
    regret = alice.posts.publish("a regrettable remark")
    await world.settle()
    backup = world.copy_home(alice, "backup")
    alice.posts.delete(regret)
    alice.friends.block("mallory")
    alice.profile.update(counted=False)
    carol = await world.start("carol")
    await world.befriend(alice, carol)
    since = alice.posts.publish("written since")
    await world.settle()
    carol.reactions.add(since, "comment", "nice")
    await world.settle()
    await world.stop(alice)
    world.restore(backup, "alice")
    alice = await world.start("alice")
    await world.settle(10)
    assert alice.people.get(mallory.peer_id).state == "blocked"
    assert not alice.profile.counted
    assert sorted(person.name for person in alice.friends.all()) == ["bob", "carol"]
    assert held(alice) == held(bob) == held(carol) == ["written since"]
    assert [each.text for each in alice.ratings.of(since)] == ["nice"]
    assert b"regrettable" not in stored_bytes(alice)


async def test_a_restored_peer_serves_nobody_before_it_has_caught_up(world, server):
    alice, bob, mallory = await world.star("alice", "bob", "mallory")
    backup = world.copy_home(alice, "backup")
    await world.stop(mallory)
    alice.friends.block("mallory")
    await world.settle()
    await world.stop(alice, server)
    world.restore(backup, "alice")
    alice = await world.start("alice")
    sent = []
    alice.delivery.gate.taps.append(lambda passage: sent.append(passage) if passage.outbound else None)
    alice.posts.publish("while behind")
    bob.delivery.directory.learn(alice.delivery.directory.signed)
    await world.settle(600)
    assert (await bob.timeline.refresh()).answered == 0
    assert (held(alice), held(bob), alice.history.caught_up) == (["while behind"], [], False)
    await world.start("server", server=True)
    await world.settle(600)
    mallory = await world.start("mallory")
    await world.settle(5)
    assert (held(bob), held(mallory), alice.history.caught_up) == (["while behind"], [], True)


async def test_the_wait_after_a_restore_can_be_ended_when_no_holder_is_left(world, server):
    alice, bob = await world.star("alice", "bob")
    backup = world.copy_home(alice, "backup")
    await world.stop(alice, server)
    world.restore(backup, "alice")
    alice = await world.start("alice")
    alice.posts.publish("all alone")
    alice.history.stop_waiting()
    await world.settle(5)
    assert held(bob) == ["all alone"]
