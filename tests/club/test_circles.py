"""Circles on the in-memory network."""

import shutil

import pytest

from overlay.restoring import mark_restored
from overlay.store.database import Database
from overlay.store.home import DATABASE
from overlay.wire.kinds import Kind
from overlay.wire.rules.circles import INVITER
from overlay.wire.schema.circles_pb2 import CircleJoin
from overlay.wire.schema.core_pb2 import Ack
from recsys.errors import UserError
from tests.kit.world import texts


async def club(world, *names, server=True):
    """alice's Choir with these members. Returns the invite, alice, and the members."""
    if server:
        await world.start("server", server=True)
    alice = await world.start("alice")
    alice.circles.create("Choir")
    invite, members = alice.circles.invite("choir"), [await world.start(name) for name in names]
    for member in members:
        assert (await member.friends.accept(invite)).state == "friend"
    await world.settle(5)
    return invite, alice, *members


def friends(peer):
    return [person.name for person in peer.friends.all() if person.state == "friend"]


def notices(peer):
    return [notice.text for notice in peer.notifications.latest()]


async def test_members_become_friends_and_see_only_the_circles_posts(world):
    _, alice, bob, carol = await club(world, "bob", "carol")
    assert friends(carol) == ["alice", "bob"]
    assert [(m.name, m.organiser) for m in bob.circles.members("Choir")] == [
        ("alice", True), ("bob", False), ("carol", False),
    ]  # fmt: skip
    assert notices(carol) == ["You are in Choir, with alice, bob."]
    assert notices(bob)[0] == "carol joined Choir."
    dave = await world.start("dave")
    await world.befriend(bob, dave)
    bob.posts.publish("personal")
    bob.posts.publish("rehearsal", circle="choir")
    assert await texts(carol) == await texts(alice) == ["rehearsal"]
    assert await texts(dave) == ["personal"]


async def test_a_newcomer_sees_who_is_in_before_anything_is_shared(world):
    invite, alice, bob = await club(world, "bob")
    carol = await world.start("carol", bootstrap=[])
    preview = await carol.circles.preview(invite)
    assert (preview.name, preview.organiser_name) == ("Choir", "alice")
    assert [member.peer_id for member in preview.members] == [alice.peer_id, bob.peer_id]
    await world.settle(5)
    assert carol.friends.all() == carol.circles.all() == [] and friends(bob) == ["alice"]
    await world.stop(alice)
    assert (await carol.circles.preview(invite)).members is None


async def test_joining_finishes_by_itself_with_nobody_online_together(world):
    """ssbc/patchwork 738"""
    invite, alice = await club(world)
    await world.stop(alice)
    for name in ("bob", "carol"):
        peer = await world.start(name, bootstrap=[])
        for _ in range(2):
            assert (await peer.friends.accept(invite)).state == "pending"
        assert [(person.name, person.state) for person in peer.friends.all()] == [("alice", "pending")]
        assert [circle.state for circle in peer.circles.all()] == ["pending"]
        await world.stop(peer)
    for name in ("alice", "bob"):
        peer = await world.start(name, bootstrap=[])
        peer.posts.publish(f"from {name}", circle="Choir", pinned_until=world.now() + 3600)
        await world.settle(10)
        await world.stop(peer)
    carol = await world.start("carol", bootstrap=[])
    assert friends(carol) == ["alice", "bob"]
    assert sorted(await texts(carol)) == ["from alice", "from bob"]
    assert {"from alice", "from bob"} < set(notices(carol))


async def test_a_sleeper_gets_the_announcement_of_a_member_who_joined_meanwhile(world):
    invite, alice, bob = await club(world, "bob")
    await world.stop(bob)
    carol, dave = await world.start("carol"), await world.start("dave")
    await carol.friends.accept(invite)
    carol.posts.publish("hello all", circle="Choir", pinned_until=world.now() + 3600)
    await world.settle(5)
    await dave.friends.accept(invite)
    await world.settle(5)
    await world.stop(alice, carol, dave)
    assert await texts(await world.start("bob")) == ["hello all"]


async def test_a_revoked_invite_admits_nobody(world):
    """ssbc/patchwork 1375"""
    invite, alice, bob = await club(world, "bob")
    assert not alice.circles.revoke("Choir").inviting
    fresh, carol, dave = alice.circles.invite("Choir"), await world.start("carol"), await world.start("dave")
    for attempt in (carol.circles.preview, carol.friends.accept):
        with pytest.raises(UserError, match="alice refused the invite to Choir: it was revoked"):
            await attempt(invite)
    assert (await bob.friends.accept(invite)).state == "friend"
    await world.stop(alice)
    assert (await dave.friends.accept(invite)).state == "pending"
    alice = await world.start("alice")
    await world.settle(5)
    assert dave.friends.all() == [] and "it was revoked" in notices(dave)[0]
    assert (await carol.friends.accept(fresh)).state == "friend"
    assert friends(alice) == ["bob", "carol"]


@pytest.mark.parametrize("keep_invite", [False, True])
async def test_a_removed_member_needs_a_new_invite(world, keep_invite):
    invite, alice, bob, carol = await club(world, "bob", "carol")
    await world.befriend(alice, bob)
    alice.circles.remove("Choir", "bob", keep_invite)
    await world.settle(5)
    assert (friends(bob), friends(carol), bob.circles.all()) == (["alice"], ["alice"], [])
    assert notices(bob)[0] == "You were removed from Choir."
    with pytest.raises(UserError, match="removed" if keep_invite else "revoked"):
        await bob.friends.accept(invite)
    with pytest.raises(UserError, match="no longer in Choir"):
        bob.posts.publish("still here", circle="Choir")
    assert alice.circles.get("Choir").inviting == keep_invite
    alice.circles.revoke("Choir")
    await bob.friends.accept(alice.circles.invite("Choir"))
    await world.settle(5)
    assert friends(carol) == ["alice", "bob"]


@pytest.mark.parametrize("source", ["organiser", "mail", "member"])
async def test_a_member_who_missed_a_removal_learns_of_it_before_sealing(world, source):
    _, alice, bob, carol, mallory = await club(world, "bob", "carol", "mallory", server=source == "mail")
    if source != "mail":  # with no server, only a peer that keeps its address can be found again
        world.network.silent.add(bob.peer_id)
    else:
        await world.stop(bob)
    world.network.silent.add(mallory.peer_id)
    alice.circles.remove("Choir", "mallory")
    await world.settle(100)
    await world.stop(*{"organiser": [carol], "mail": [alice, carol], "member": [alice]}[source])
    world.network.silent.clear()
    if source == "mail":
        bob = await world.start("bob")
    else:
        assert "mallory" in friends(bob)
    bob.posts.publish("after the removal", circle="Choir")
    await world.settle(40)
    space = mallory.circles._circle_list.find("Choir").space
    records = bob.context.db.column("SELECT data FROM records WHERE kind = ? AND state > 1", Kind.POST)
    assert mallory.history._intake.take(mallory.history._store.open(space), records, "").new
    assert await texts(mallory) == []
    assert friends(bob) == ["alice", "carol"]


async def test_a_post_is_not_held_up_for_long_when_nobody_can_be_asked(world):
    _, alice, bob, carol = await club(world, "bob", "carol", server=False)
    world.network.silent.add(alice.peer_id)
    bob.posts.publish("anyone?", circle="Choir")
    await world.settle(6)
    assert await texts(carol) == ["anyone?"]


async def test_leaving_works_while_the_organiser_is_away_and_can_be_undone(world):
    invite, alice, bob, carol = await club(world, "bob", "carol")
    await world.stop(alice)
    assert bob.circles.leave("Choir").state == "left"
    await world.settle(5)
    assert (friends(bob), friends(carol)) == ([], ["alice"])
    alice = await world.start("alice")
    await world.settle(5)
    assert friends(alice) == ["carol"]
    await bob.friends.accept(invite)
    await world.settle(5)
    assert friends(carol) == ["alice", "bob"]


async def test_a_request_to_join_can_be_taken_back_and_is_not_replayed(world):
    invite, alice = await club(world)
    bob, joins = await world.start("bob"), []
    bob.delivery.gate.taps.append(lambda p: isinstance(p.message, CircleJoin) and joins.append(p.message))
    await bob.friends.accept(invite)
    bob.circles.leave("Choir")
    await world.settle(5)
    await world.stop(alice)
    carol = await world.start("carol")
    await carol.friends.accept(invite)
    carol.circles.leave("Choir")
    alice = await world.start("alice")
    await world.settle(5)
    bob.delivery.resolve(INVITER, lambda peer, message: True)
    await bob.delivery.request(alice.peer_id, joins[0], Ack)
    await world.settle(5)
    assert friends(alice) == friends(carol) == []


async def test_a_block_always_wins(world):
    invite, alice, bob, carol = await club(world, "bob", "carol")
    bob.friends.block("carol")
    dave, erin = await world.start("dave"), await world.start("erin")
    await dave.friends.accept(invite)
    bob.posts.publish("not for carol", circle="Choir")
    carol.posts.publish("not for bob", circle="Choir")
    await world.settle(5)
    assert friends(bob) == ["alice", "dave"]
    assert "not for carol" not in await texts(carol) and "not for bob" not in await texts(bob)
    alice.friends.block(erin.peer_id)
    with pytest.raises(UserError, match="would not take it"):
        await erin.friends.accept(invite)
    # It keeps nobody in a circle, and hides no removal.
    alice.friends.block("dave")
    alice.circles.remove("Choir", "carol")
    dave.posts.publish("later", circle="Choir")
    await world.settle(10)
    assert "carol" not in friends(dave)
    dave.circles.leave("Choir")
    await world.settle(5)
    assert [member.name for member in alice.circles.members("Choir")] == ["alice", "bob"]


async def test_a_second_circle_keeps_a_friendship_and_closing_ends_the_rest(world):
    _, alice, bob, carol = await club(world, "bob", "carol")
    bob.circles.create("Band")
    await carol.friends.accept(bob.circles.invite("Band"))
    bob.posts.publish("band", circle="Band")
    bob.posts.publish("choir", circle="Choir")
    assert await texts(alice) == ["choir"]
    with pytest.raises(UserError, match="Promote another member first"):
        alice.circles.leave("Choir")
    with pytest.raises(UserError, match="Only alice"):
        bob.circles.remove("Choir", "carol")
    alice.circles.close("Choir")
    await world.settle(5)
    assert (friends(alice), friends(carol), sorted(await texts(carol))) == ([], ["bob"], ["band", "choir"])
    assert notices(carol)[0] == "Choir was closed."


async def test_circles_with_one_name_need_their_tags(world):
    invite, _ = await club(world)
    bob = await world.start("bob")
    own = bob.circles.create("CHOIR")
    await bob.friends.accept(invite)
    with pytest.raises(UserError, match="Add the tag"):
        bob.posts.publish("which?", circle="Choir")
    assert [bob.circles.get(circle.name).id == own.id for circle in bob.circles.all()] == [True, False]
    for name in (" ", "choir", "x" * 300):
        with pytest.raises(UserError):
            bob.circles.create(name)


async def test_any_organiser_can_admit_remove_and_hand_over(world):
    old_invite, alice, bob, carol = await club(world, "bob", "carol")
    with pytest.raises(UserError, match="only organiser"):
        alice.circles.demote("Choir", "alice")
    alice.circles.promote("Choir", "bob")
    await world.settle()
    assert notices(bob)[0] == "You are now an organiser of Choir."
    await world.stop(alice)
    dave, erin = await world.start("dave"), await world.start("erin")
    await dave.friends.accept(bob.circles.invite("Choir"))
    bob.circles.remove("Choir", "carol")
    for deed in (bob.circles.remove, bob.circles.demote):
        with pytest.raises(UserError, match="for longer than you"):
            deed("Choir", "alice")
    with pytest.raises(UserError, match="Only alice, its senior"):
        bob.circles.close("Choir")
    await world.settle()
    alice = await world.start("alice")
    with pytest.raises(UserError, match="revoked"):
        await erin.friends.accept(old_invite)
    alice.circles.leave("Choir")
    await world.settle()
    await erin.friends.accept(bob.circles.invite("Choir"))
    bob.circles.promote("Choir", "erin")
    bob.circles.demote("Choir", bob.peer_id)
    await world.settle()
    assert [(m.name, m.organiser) for m in dave.circles.members("Choir")] == [
        ("erin", True), ("bob", False), ("dave", False),
    ]  # fmt: skip
    assert carol.circles.all() == alice.circles.all() == []


async def test_a_full_circle_says_so(world, monkeypatch):
    invite, _, _ = await club(world, "bob")
    monkeypatch.setattr("overlay.social.circles.organising.MAX_MEMBERS", 2)
    with pytest.raises(UserError, match="full"):
        await (await world.start("carol")).friends.accept(invite)


@pytest.mark.parametrize("name", ["alice", "mallory"])
async def test_an_old_backup_brings_back_no_member_and_no_invite(world, tmp_path, name):
    invite, *members = await club(world, "bob", "mallory")
    peers = {peer.profile.name: peer for peer in members}
    home = peers[name].home
    await world.stop(peers[name])
    shutil.copytree(home, tmp_path / "backup")
    peers[name] = await world.start(name)
    peers["alice"].circles.remove("Choir", "mallory")
    await world.settle(5)
    await world.stop(peers[name])
    shutil.rmtree(home)
    shutil.copytree(tmp_path / "backup", home)
    mark_restored(db := Database(home / DATABASE))
    db.close()
    peers[name] = await world.start(name)
    await world.settle(10)
    assert (friends(peers["alice"]), peers["mallory"].circles.all()) == (["bob"], [])
    with pytest.raises(UserError, match="revoked"):
        await peers["mallory"].friends.accept(invite)
