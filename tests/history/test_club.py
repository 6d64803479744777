"""What a club expects of its history, through absences, removals, blocks and deletions."""

import pytest

from overlay.social.threads import reply_marks
from overlay.wire import limits
from overlay.wire.kinds import Kind
from overlay.wire.records import content_id
from overlay.wire.schema.social_pb2 import Remark, Reply
from recsys.errors import UserError
from tests.history.reading import held, later, names, replies
from tests.kit.world import stored_bytes, texts

DAY = limits.DAY


@pytest.mark.parametrize("servers", [0, 1, 2])
async def test_every_post_arrives_and_stays(world, servers):
    for number in range(servers):
        await world.start(f"server {number}", server=True)
    alice, bob = await world.star("alice", "bob")
    old = [alice.posts.publish(f"old {number}") for number in range(400)]
    await world.settle()
    assert len(await texts(bob)) == 400
    await world.stop(bob)
    await later(world, 14 * DAY)
    for number in range(28):
        alice.posts.publish(f"new {number}")
    await world.settle()
    if servers:
        await world.stop(alice)
    bob = await world.start("bob")
    assert sorted((await texts(bob))[:28]) == sorted(f"new {number}" for number in range(28))
    assert len(held(bob)) == 428
    assert (await bob.reading.thread(old[0])).text == "old 0"


async def test_posts_flow_both_ways_from_the_start_of_a_friendship(world, server):
    inviter, accepter = await world.star("inviter", "accepter")
    for peer in (inviter, accepter):
        peer.posts.publish("hello")
    await world.settle()
    assert held(inviter) == held(accepter) == ["hello", "hello"]


@pytest.mark.parametrize("source", ["the server", "a member"])
async def test_a_late_joiner_gets_the_whole_history(world, server, source):
    alice, bob, carol = await world.club("alice", "bob", "carol")
    post = bob.posts.publish("by bob", circle="Choir")
    await world.settle()
    carol.replies.add(post, "by carol")
    await world.settle()
    await world.stop(bob, carol)
    dave, invite = await world.start("dave"), alice.circles.invite("Choir")
    await world.stop(alice)
    assert (await dave.friends.accept(invite)).state == "pending"
    await world.stop(dave)
    alice = await world.start("alice")
    await world.settle(5)
    await world.stop(alice if source == "the server" else server)
    dave = await world.start("dave")
    if source == "a member":  # with no server there is no DHT, so the one who has the other's address calls
        dave.delivery.directory.learn(alice.delivery.directory.signed)
    await world.settle(400)
    assert await replies(dave, post) == ["by carol"]
    assert names(dave) == ["alice", "bob", "carol", "dave"]


@pytest.mark.parametrize("ending", ["left", "removed", "closed"])
async def test_a_circle_that_one_has_left_stays_readable(world, server, ending):
    alice, bob, carol = await world.club("alice", "bob", "carol")
    post = carol.posts.publish("before", circle="Choir")
    await world.settle()
    bob.replies.add(post, "noted")
    await world.settle()
    {
        "left": lambda: bob.circles.leave("Choir"),
        "removed": lambda: alice.circles.remove("Choir", "bob"),
        "closed": lambda: alice.circles.close("Choir"),
    }[ending]()
    await world.settle(5)
    await world.stop(bob)
    bob = await world.start("bob")
    assert [(circle.name, circle.state) for circle in bob.circles.past()] == [("Choir", ending)]
    assert held(bob, circle="Choir") == ["before"]
    assert await replies(bob, post) == await replies(carol, post) == ["noted"]
    with pytest.raises(UserError, match="still read"):
        bob.replies.add(post, "too late")
    bob.replies.remove((await bob.reading.thread(post)).replies[0].id)
    await world.settle(5)
    assert await replies(carol, post) == []


@pytest.mark.parametrize("circle", ["Choir", ""])
async def test_a_thread_needs_no_author(world, server, circle):
    alice, bob, carol = await (world.club if circle else world.star)("alice", "bob", "carol")
    post = alice.posts.publish("who is coming?", circle=circle)
    await world.settle()
    await world.stop(alice)
    for writer, text in ((bob, "I am"), (carol, "so am I"), (bob, "good")):
        writer.replies.add(post, text)
        await world.settle()
    alice = await world.start("alice")
    for peer in (alice, bob, carol):
        assert await replies(peer, post) == ["I am", "so am I", "good"]


async def test_a_thread_holds_ten_thousand_replies_and_refuses_the_next_at_once(world, server):
    alice, bob, carol = await world.club("alice", "bob", "carol")
    post = alice.posts.publish("count", circle="Choir")
    await world.settle()
    space = bob.circles._circle_list.find("Choir").space
    with bob.context.db.transaction():  # what `replies.add` writes, without its count of the thread each time
        for number in range(limits.MAX_REPLIES - 1):
            remark = Remark(
                writer=bob.peer_id, post=post, text=str(number), turn=number + 1
            ).SerializeToString()
            marks = reply_marks(alice.peer_id, post, bob.peer_id, content_id(remark))
            bob.history.write(space, Kind.REPLY, Reply(remark=remark, author=alice.peer_id), marks=marks)
    await world.settle(60)
    bob.replies.add(post, "last")
    carol.replies.add(post, "crossed it")
    await world.settle(5)
    with pytest.raises(UserError, match="10,000 replies"):
        carol.replies.add(post, "one more")
    assert len(seen := await replies(alice, post)) == limits.MAX_REPLIES + 1
    assert seen[:3] == ["0", "1", "2"]


async def test_a_reply_is_one_small_upload_whatever_the_circles_size(world, server):
    sizes = []
    for members in (3, 24):
        peers = await world.club(*(f"{members}-{number}" for number in range(members)))
        post = peers[0].posts.publish("hello", circle="Choir")
        await world.settle(60)
        peers[1].delivery.gate.taps.append(
            lambda passage: sizes.append(passage.size) if passage.outbound else None
        )
        sizes.clear()
        peers[1].replies.add(post, "ok")
        await world.settle(5)
        assert sum(sizes) < 2500
        assert await replies(peers[-1], post) == ["ok"]
        await world.stop(*peers)


async def test_a_post_after_months_away_does_not_reach_someone_removed_meanwhile(world, server):
    alice, bob, mallory = await world.club("alice", "bob", "mallory")
    bob.posts.publish("before", circle="Choir")
    await world.settle()
    await world.stop(bob, mallory)
    alice.circles.remove("Choir", "mallory")
    await world.settle()
    await world.stop(alice)
    await later(world, 60 * DAY)
    await world.settle(3700)  # the server expires old mail
    await world.stop(server)
    bob = await world.start("bob")
    bob.posts.publish("after", circle="Choir")
    await world.settle(60)
    await world.start("server", server=True)
    await world.settle(400)
    alice, mallory = await world.start("alice"), await world.start("mallory")
    space = bob.circles._circle_list.find("Choir").space
    # Even a server that hands over every record gives away nothing.
    records = alice.context.db.column("SELECT data FROM records WHERE kind = ?", Kind.POST)
    mallory.history._intake.take(mallory.history._store.open(space), records, "")
    assert (held(alice), held(mallory)) == (["after", "before"], ["before"])


async def test_blocking_hides_and_can_be_undone(world, server):
    alice, bob, carol = await world.club("alice", "bob", "carol")
    post, carols = (
        alice.posts.publish("by alice", circle="Choir"),
        carol.posts.publish("by carol", circle="Choir"),
    )
    await world.settle()
    bob.replies.add(post, "bob's reply")
    await world.settle()
    alice.friends.block("bob")
    alice.posts.publish("later", circle="Choir")
    alice.replies.add(carols, "alice's later reply")
    await world.settle(5)
    assert (await replies(alice, post), await replies(carol, post)) == ([], ["bob's reply"])
    assert ("later" in held(bob), await replies(bob, carols)) == (False, [])
    assert ("later" in held(carol), await replies(carol, carols)) == (True, ["alice's later reply"])
    assert not await bob.history.sync_with(
        carol.peer_id, bob.circles._circle_list.find("Choir").space
    ) or "later" not in held(bob)
    alice.friends.unblock("bob")
    await world.settle(5)
    assert await replies(alice, post) == ["bob's reply"]
    assert ("later" in held(bob), await replies(bob, carols)) == (True, ["alice's later reply"])


async def test_someone_blocked_before_they_join_cannot_read_the_blocker(world, server):
    alice, bob = await world.club("alice", "bob")
    mallory = await world.start("mallory")
    bob.friends.block(mallory.peer_id)
    bob.posts.publish("by bob", circle="Choir")
    alice.posts.publish("by alice", circle="Choir")
    await world.settle()
    await mallory.friends.accept(alice.circles.invite("Choir"))
    await world.settle(600)
    assert held(mallory) == ["by alice"]


async def test_a_deletion_travels_by_any_holder(world, server):
    alice, bob = await world.star("alice", "bob")
    follower, second_hand = await world.start("follower"), await world.start("second hand")
    await world.befriend(bob, second_hand)
    post = alice.posts.publish("a regrettable remark", public=True)
    await world.settle()
    await follower.reading.follow(alice.peer_id)
    bob.reactions.add(post, "share")
    await world.settle(5)
    assert held(follower) == held(second_hand) == ["a regrettable remark"]
    await world.stop(follower, second_hand, bob)
    alice.posts.delete(post)
    await world.settle()
    await world.stop(alice)
    for name in ("follower", "second hand", "bob"):
        peer = await world.start(name)
        await world.settle()
        assert held(peer) == []
        assert b"regrettable" not in stored_bytes(peer)
    assert b"regrettable" not in stored_bytes(server)


async def test_a_record_of_an_unknown_kind_is_kept_until_it_can_be_read(world, server):
    alice, _, carol = await world.club("alice", "bob", "carol")
    space, read = alice.circles._circle_list.find("Choir").space, []
    await world.stop(carol)
    alice.history.write(space, 200, b"from a later release")
    await world.settle()
    await world.stop(alice, server)
    carol = await world.start("carol")
    await world.settle(10)  # so it came by way of bob, who cannot read it either
    carol.history.reads(200, lambda space, statements: read.extend(each.body for each in statements))
    await carol.history.start()
    assert read == [b"from a later release"]


async def test_a_clock_that_was_once_wrong_dates_nothing_else(world, server):
    alice, bob = await world.club("alice", "bob")
    post = bob.posts.publish("first", circle="Choir")
    world.skew["bob"] = 3650 * DAY
    bob.replies.add(post, "from the future")
    bob.posts.edit(post, "second")
    await world.settle()
    world.skew["bob"], then = 0, world.now()
    bob.replies.add(post, "back again")
    bob.posts.edit(post, "third")
    await world.settle(3600)
    item = await alice.reading.thread(post)
    assert (item.text, [reply.text for reply in item.replies]) == ("third", ["from the future", "back again"])
    assert item.replies[1].created == pytest.approx(then, abs=1)


@pytest.mark.parametrize("removed", [False, True])
async def test_someone_who_leaves_and_asks_to_join_again_while_offline_ends_up_in(world, removed):
    await world.start("server", server=True)
    alice, bob = await world.club("alice", "bob")
    world.network.silent = {bob.peer_id}
    bob.circles.leave("Choir")
    if removed:
        alice.circles.remove("Choir", "bob")
    await bob.friends.accept(alice.circles.invite("Choir"))
    bob.posts.publish("back", circle="Choir")
    world.network.silent = set()
    await world.settle(900)
    assert names(alice) == names(bob) == ["alice", "bob"]
    assert held(alice) == ["back"]
