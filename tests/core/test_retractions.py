"""Taking things back, and what is left when the other side says no."""

import pytest

from overlay.social import notifications
from overlay.social.images import prepare_picture
from overlay.wire import limits
from overlay.wire.schema.core_pb2 import Ack, React
from recsys.errors import UserError
from tests.kit.world import texts
from tests.web.samples import photo


async def commented(world, **options):
    alice, bob = await world.star("alice", "bob")
    post = alice.posts.publish("hello", **options)
    await world.settle()
    bob.reactions.add(post, "like")
    bob.reactions.add(post, "comment", "regretted")
    reply = bob.replies.add(post, "regretted too")
    await world.settle()
    return alice, bob, post, reply


def refusals(peer):
    return [notice.text for notice in peer.notifications.latest() if notice.kind == "refused"]


async def test_a_former_friend_can_take_back_one_reaction_and_add_none(world):
    alice, bob, post, _ = await commented(world)
    alice.friends.unfriend("bob")
    await world.settle()
    bob.reactions.remove(post, "comment")
    await world.settle()
    assert [got.kind for got in alice.ratings.of(post)] == ["like"]
    more = React(version=2**50, post=post, reactions=[{"kind": "like"}, {"kind": "comment", "text": "new"}])
    with pytest.raises(UserError, match="only from: audience"):
        await bob.delivery.request(alice.peer_id, more, Ack)


async def test_blocking_an_author_does_not_stop_us_taking_back_what_we_wrote(world):
    alice, bob, post, reply = await commented(world, public=True)
    bob.reactions.remove(post)
    bob.friends.block("alice")
    bob.replies.remove(reply)
    await world.settle()
    assert (alice.ratings.of(post), (await alice.reading.thread(post)).replies) == ([], [])


async def test_taking_back_a_reaction_to_a_deleted_post_is_no_failure(world):
    alice, bob, post, reply = await commented(world)
    alice.posts.delete(post)
    bob.reactions.remove(post)
    bob.replies.remove(reply)
    await world.settle()
    assert refusals(bob) == []


async def test_a_share_that_crosses_a_deletion_is_not_passed_on(world):
    await world.start("server", server=True)
    bob, carol = await world.star("bob", "carol")
    alice = await world.start("alice")
    post = alice.posts.publish("hello", public=True)
    await bob.reading.follow(alice.peer_id)
    alice.posts.delete(post)
    bob.reactions.add(post, "share")
    await world.settle()
    assert (await texts(carol), len(refusals(bob))) == ([], 1)


async def test_a_reply_to_a_former_friend_is_refused_before_it_is_accepted(world):
    alice, bob, post, _ = await commented(world)
    alice.friends.unfriend("bob")
    await world.settle()
    for deed in (lambda: bob.replies.add(post, "too late"), lambda: bob.reactions.add(post)):
        with pytest.raises(UserError, match="no longer friends"):
            deed()


async def test_a_deletion_removes_the_picture_from_every_holder(world):
    server = await world.start("server", server=True)
    alice, bob = await world.star("alice", "bob")
    post = alice.posts.publish("hello", pictures=[prepare_picture(photo())])
    [item] = await bob.timeline.fetch()
    await bob.reading.picture(post, item.pictures[0].id)
    file, holders = bytes.fromhex(item.pictures[0].id), (alice, bob, server)
    assert all(peer.history.files.has(file) for peer in holders)
    alice.posts.delete(post)
    await world.settle()
    assert not any(peer.history.files.has(file) for peer in holders)


async def test_deleting_posts_frees_all_the_quota_that_they_took(world, monkeypatch):
    monkeypatch.setattr(limits, "FRIEND_STORAGE", 1000)
    alice, bob = await world.star("alice", "bob")
    for _ in range(5):
        post = alice.posts.publish("hello")
        await world.settle()
        bob.reactions.add(post)
        bob.replies.add(post, "hi")
        await world.settle()
        assert refusals(bob) == []
        alice.posts.delete(post)


async def test_reactions_that_come_and_go_push_out_no_notification(world, monkeypatch):
    monkeypatch.setattr(notifications, "_KEPT", 5)
    alice, bob, post, _ = await commented(world)
    for _ in range(6):
        for change in (bob.reactions.remove, bob.reactions.add):
            change(post, "like")
            await world.settle()
    assert [notice.kind for notice in alice.notifications.latest()] == ["like", "reply", "comment", "friend"]
    for number in range(6):
        alice.notifications.add("like", bob.peer_id, str(number))
    assert [notice.post for notice in alice.notifications.latest()] == list("54321")


async def test_a_notification_cannot_be_read_before_it_comes(world):
    alice, bob = await world.star("alice", "bob")
    alice.notifications.mark_read(10**30)
    alice.notifications.add("like", bob.peer_id)
    assert alice.notifications.unread() == 1


async def test_text_that_is_not_unicode_gets_one_line(world):
    alice = await world.start("alice")
    for mistake in (alice.posts.delete, alice.reactions.add, alice.replies.remove, alice.friends.block):
        with pytest.raises(UserError, match="not valid text"):
            mistake("#\udcff")
    with pytest.raises(UserError, match="not valid text"):
        alice.posts.publish("hello", content_type="\udcff")
