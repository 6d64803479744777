"""Faults that the model test found, each as the shortest story that shows it."""

import pytest

from overlay.wire import limits
from overlay.wire.kinds import Kind
from overlay.wire.spaces import Parsed
from recsys.errors import UserError
from tests.history.reading import held, later, names, told
from tests.kit.world import stored_bytes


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


async def test_a_deletion_reaches_a_hidden_copy_that_the_server_never_held(world, server):
    alice, bob, carol = await world.club("alice", "bob", "carol")
    await world.stop(bob, carol)
    alice.circles.remove("Choir", "bob")
    await world.settle()
    await world.stop(alice, server)
    bob, carol = await world.start("bob"), await world.start("carol")
    bob.delivery.directory.learn(carol.delivery.directory.signed)
    post = bob.posts.publish("a regret", circle="Choir")
    await world.settle(400)
    assert held(carol) == ["a regret"]
    sealed = Parsed(carol.context.db.value("SELECT data FROM records WHERE kind = ?", Kind.POST)).body
    await world.stop(bob, carol)
    await world.start("server", server=True)
    alice = await world.start("alice")
    carol, bob = await world.start("carol"), await world.start("bob")
    await world.settle(5)
    assert held(carol) == [] and sealed in stored_bytes(carol)
    bob.posts.delete(post)
    await world.settle(400)
    assert sealed not in stored_bytes(carol)


async def test_histories_stay_equal_when_someone_whose_admission_is_void_deletes(world, server):
    alice, bob, carol = await world.club("alice", "bob", "carol")
    alice.circles.promote("Choir", "bob")
    await world.settle()
    await world.stop(alice, carol)
    dave = await world.start("dave")
    await dave.friends.accept(bob.circles.invite("Choir"))
    dave.posts.delete(dave.posts.publish("a regret", circle="Choir"))
    await world.settle()
    await world.stop(bob, dave, server)
    alice, carol = await world.start("alice"), await world.start("carol")
    alice.delivery.directory.learn(carol.delivery.directory.signed)
    alice.circles.remove("Choir", "bob")
    await world.settle(400)
    server = await world.start("server", server=True)
    await world.settle(700)
    space = alice.circles._circle_list.find("Choir").space
    assert names(carol) == ["alice", "carol"]
    assert alice.history.root(space) == carol.history.root(space) == server.history.root(space)


@pytest.mark.parametrize("when", ["out of the circle", "behind"])
async def test_unblocking_opens_what_was_missed_once_one_can_write_again(world, server, when):
    alice, bob, carol = await world.club("alice", "bob", "carol")
    bob.friends.block("carol")
    bob.posts.publish("while blocked", circle="Choir")
    await world.settle(5)
    if when == "behind":
        await world.stop(server)
        bob = await restored(world, bob, world.copy_home(bob, "backup"))
        bob.friends.unblock(carol.peer_id)
        await world.start("server", server=True)
    else:
        bob.circles.leave("Choir")
        await world.settle(5)
        bob.friends.unblock(carol.peer_id)
        await bob.friends.accept(alice.circles.invite("Choir"))
    await world.settle(700)
    assert held(carol) == ["while blocked"]


async def test_a_friendship_ends_on_both_sides_although_the_word_of_it_is_lost(world, server):
    alice, bob = await world.star("alice", "bob")
    backup = world.copy_home(alice, "backup")
    await world.stop(bob)
    alice.friends.unfriend("bob")
    await world.settle(5)
    alice = await restored(world, alice, backup)  # so she no longer sends it again
    await later(world, 60 * limits.DAY)
    await world.settle(3700)  # the server expires old mail
    bob = await world.start("bob")
    await world.settle(400)
    assert alice.friends.all() == bob.friends.all() == []


async def test_members_get_a_restored_peers_first_public_post(world, server):
    alice, bob = await world.club("alice", "bob")
    bob = await restored(world, bob, world.copy_home(bob, "backup"))
    bob.posts.publish("for everyone", public=True)
    await world.settle(5)
    assert held(alice) == ["for everyone"]


@pytest.mark.parametrize("back", ["from a backup", "from the words"])
@pytest.mark.parametrize("out", ["removed", "left"])
async def test_a_former_member_catches_up_although_one_of_the_circles_servers_is_gone(
    world, server, out, back
):
    spare = await world.start("spare", server=True)
    alice, bob = await world.club("alice", "bob")
    await world.settle(400)
    backup, words = world.copy_home(bob, "backup"), bob.devices.words()
    alice.circles.remove("Choir", "bob") if out == "removed" else bob.circles.leave("Choir")
    await world.settle(5)
    await world.stop(spare, bob)
    if back == "from a backup":
        world.restore(backup, "bob")
    bob = await (world.start("bob") if back == "from a backup" else world.recover(words, "phone"))
    await world.settle(120)
    assert bob.history.behind() == []
    assert bob.circles.all() == []


@pytest.mark.parametrize("changes", [0, 40], ids=["short roster", "long roster"])
async def test_posts_arrive_with_the_news_of_the_device_that_wrote_them(world, server, changes):
    alice, bob = await world.club("alice", "bob")
    for number in range(changes):
        (alice.circles.demote if number % 2 else alice.circles.promote)("Choir", "bob")
        await world.settle()
    phone = await world.link(alice, "phone")
    # Bob then holds one DEVICES record. The next has the same step, so only a comparison finds it.
    phone.posts.publish("first", circle="Choir")
    await world.settle(5)
    await world.stop(bob)
    tablet = await world.link(alice, "tablet")
    for number in range(300):
        tablet.posts.publish(f"from the tablet, {number}", circle="Choir")
    await world.settle(30)
    await world.stop(alice, phone, tablet)
    bob = await world.start("bob")
    await world.settle(5)
    assert len(held(bob)) == 301


async def test_the_first_public_post_arrives_from_a_device_linked_after_a_revocation(world, server):
    alice, bob = await world.star("alice", "bob")
    phone = await world.link(alice, "phone")
    await phone.devices.revoke("alice")
    await world.settle(30)
    await world.stop(alice, bob)
    tablet = await world.link(phone, "tablet")
    tablet.posts.publish("hello", public=True)
    await world.settle(30)
    await world.stop(phone, tablet)
    bob = await world.start("bob")
    await world.settle(5)
    assert held(bob) == ["hello"]


@pytest.mark.parametrize("where", ["here", "on another device"])
@pytest.mark.parametrize("ending", ["taken back", "refused"])
async def test_someone_who_never_got_in_hears_that_their_post_reached_nobody(world, server, ending, where):
    [alice], bob = await world.club("alice"), await world.start("bob")
    invite = alice.circles.invite("Choir")
    phone = await world.link(bob, "phone")
    if ending == "refused":
        alice.circles.revoke("Choir")
    await world.settle(5)
    await world.stop(alice)
    await bob.friends.accept(invite)
    await world.settle(5)
    writer = bob if where == "here" else phone
    writer.posts.publish("hello", circle="Choir")
    if ending == "refused":
        await world.start("alice")
    else:
        bob.circles.leave("Choir")
    await world.settle(400)
    assert told(writer).count("has reached nobody") == 1
    assert "has reached nobody" not in told(phone if writer is bob else bob)


@pytest.mark.parametrize("removed", [True, False])
async def test_someone_who_leaves_offline_hears_if_a_removal_cut_off_their_last_post(world, server, removed):
    alice, bob = await world.club("alice", "bob")
    world.network.silent = {bob.peer_id}
    if removed:
        alice.circles.remove("Choir", "bob")
    bob.posts.publish("goodbye", circle="Choir")
    bob.circles.leave("Choir")
    await world.settle(60)
    world.network.silent = set()
    await world.settle(700)
    assert held(alice) == ([] if removed else ["goodbye"])
    assert told(bob).count("do not see") == removed


@pytest.mark.parametrize("device", ["linked", "recovered"])
async def test_a_new_device_learns_that_its_person_was_admitted_by_someone_being_demoted(
    world, server, device
):
    alice, bob = await world.club("alice", "bob")
    alice.circles.promote("Choir", "bob")
    eve = await world.start("eve")
    await world.befriend(bob, eve)
    await world.settle(5)
    await world.stop(alice, server)
    await eve.friends.accept(bob.circles.invite("Choir"))
    await world.settle(400)
    assert eve.circles.get("Choir").state == "member"
    await world.stop(bob, eve)
    await world.start("server", server=True)
    (await world.start("alice")).circles.demote("Choir", "bob")
    await world.settle(30)
    eve = await world.start("eve")
    await world.settle(30)
    if device == "linked":
        new = await world.link(eve, "phone")
    else:
        new = await world.recover(eve.devices.words(), "phone")
    await world.settle(400)
    assert new.circles.get("Choir").state == "removed"
    assert told(new).count("You were removed from Choir") == 1
    with pytest.raises(UserError, match="no longer in Choir"):
        new.posts.publish("for nobody", circle="Choir")


@pytest.mark.parametrize("parting", ["unfollow", "block"])
@pytest.mark.parametrize("other_thread", [False, True])
async def test_a_reply_written_offline_leaves_after_its_writer_stops_following(
    world, server, parting, other_thread
):
    alice, bob = await world.start("alice"), await world.start("bob")
    first, second = (alice.posts.publish(text, public=True) for text in ("first", "second"))
    await world.settle(5)
    await bob.reading.follow(alice.peer_id)
    await world.settle(5)
    world.network.silent = {bob.peer_id}
    bob.replies.add(first, "well said")
    (bob.reading.unfollow if parting == "unfollow" else bob.friends.block)(alice.peer_id)
    if other_thread:
        post = bob.archive.get(second)
        bob.history.want_thread(bob.archive.space_of(post), post.thread)
    await world.stop(bob)
    world.network.silent = set()
    bob = await world.start("bob")
    await world.settle(400)
    assert [reply.text for reply in alice.items.of(alice.archive.get(first), whole=True).replies] == [
        "well said"
    ]
