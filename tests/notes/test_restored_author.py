"""A friend sends all their reactions again to an author who was restored, whatever their queue held then."""

import pytest

from overlay.wire.schema.notes_pb2 import Verdicts

COMMENT = "A comment that is too long to go in one piece with the like, so that the like goes ahead alone."


@pytest.fixture
async def story(world):
    """Alice has Bob's like and comment, but her backup and her slots do not. Bob has had no verdict."""
    world.cover = True
    await world.start("server", server=True)
    alice, bob = await world.star("alice", "bob")
    post = alice.posts.publish("Hello")
    bob.posts.publish("So that Alice's rounds go to me")
    await world.settle(300)
    backup = world.copy_home(alice, "backup")
    await bob.timeline.fetch()
    await world.settle(100)
    bob.reactions.add(post, "comment", COMMENT)
    bob.reactions.add(post)
    while len(alice.ratings.of(post)) < 2:
        await world.settle(0.1)
    assert bob.notes.unacknowledged() == 1
    bob.notes.slots.write = alice.notes.slots.write = lambda turn: True
    return alice, bob, post, backup


async def kinds_after_restore(world, alice, post, backup):
    await world.stop(alice)
    world.restore(backup, "alice")
    alice = await world.start("alice")
    await world.settle(300)
    assert not alice.ratings.of(post)
    bob = await world.start("bob")
    await bob.timeline.fetch()
    await world.settle(600)
    assert bob.notes.unacknowledged() == bob.notes.repeating() == 0
    return sorted(each.kind for each in alice.ratings.of(post))


async def test_a_verdict_from_the_lost_home_that_waited_in_the_mail_does_not_count(world, story):
    alice, bob, post, backup = story
    await world.stop(bob)
    await alice.finish_sending()
    assert await kinds_after_restore(world, alice, post, backup) == ["comment", "like"]


async def test_a_comment_goes_again_although_only_its_like_still_waited_for_a_verdict(world, story):
    alice, bob, post, backup = story
    whole = bob.context.db.column("SELECT tag FROM note_queue WHERE NOT brief")
    bob.reactions.queue.settle(alice.peer_id, Verdicts(taken=whole))
    await world.stop(bob)
    assert await kinds_after_restore(world, alice, post, backup) == ["comment", "like"]
