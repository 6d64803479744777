"""Nobody may erase what is another's, or keep another from erasing."""

import os

import pytest

from overlay.social.archive import thread_mark
from overlay.wire import limits
from overlay.wire.errors import Refused
from overlay.wire.identity import Identity
from overlay.wire.kinds import Kind
from overlay.wire.schema.core_pb2 import Ack
from overlay.wire.schema.history_pb2 import PutFile
from overlay.wire.spaces import mark, short_hash
from tests.history.forging import choir, database_work, give, kept, record, reply_with
from tests.history.reading import held, replies


async def discussion(world):
    alice, bob, mallory = await world.club("alice", "bob", "mallory")
    post = alice.posts.publish("hello", circle="Choir")
    await world.settle()
    reply = bob.replies.add(post, "hi")
    await world.settle()
    return alice, bob, mallory, post, reply


async def test_a_member_cannot_erase_anothers_post_or_reply(world, server):
    alice, _, mallory, post, reply = await discussion(world)
    space, forger = choir(alice), mallory.context.identity
    deletions = [
        record(forger, space, Kind.DELETE, topic=bytes.fromhex(topic), marks=[thread_mark(author, post)])
        for topic in (post, reply)
        for author in (alice.peer_id, mallory.peer_id)
    ]
    await give(mallory, server, space, deletions)
    await world.settle()
    assert (held(alice), await replies(alice, post)) == (["hello"], ["hi"])
    assert not any(each.hollow for each in kept(server, space))


async def test_a_decoy_does_not_keep_a_former_member_from_deleting(world, server):
    alice, bob, mallory, post, reply = await discussion(world)
    space, theirs = choir(alice), mark(bob.peer_id, bytes.fromhex(reply))
    decoy = record(
        mallory.context.identity, space, Kind.POST, theirs, marks=[thread_mark(alice.peer_id, post)]
    )
    await give(mallory, server, space, [decoy])
    bob.circles.leave("Choir")
    await world.settle()
    bob.replies.remove(reply)
    await world.settle(5)
    assert await replies(alice, post) == []


async def test_a_deletion_that_readers_cannot_open_erases_everywhere_or_nowhere(world, server):
    alice, bob, _, post, reply = await discussion(world)
    space, thread = choir(alice), thread_mark(alice.peer_id, post)
    sealed = record(
        bob.context.identity, space, Kind.DELETE, b"junk", topic=bytes.fromhex(reply), marks=[thread]
    )
    await give(bob, server, space, [sealed])
    await world.settle()
    assert any(each.hollow for each in kept(alice, space)) == (await replies(alice, post) == [])


async def test_strangers_who_fill_a_public_space_do_not_keep_others_from_deleting(world, server, monkeypatch):
    monkeypatch.setattr(limits, "ALL_STRANGERS_QUOTA", 20_000)
    alice, bob = await world.star("alice", "bob")
    post = alice.posts.publish("hello", public=True)
    await world.settle()
    reply = bob.replies.add(post, "hi")
    await world.settle()
    mallory, space = await world.start("mallory"), alice.history.public
    junk = [record(mallory.context.identity, space, Kind.DELETE, topic=os.urandom(4)) for _ in range(200)]
    await give(mallory, server, space, junk)
    await world.settle()
    bob.replies.remove(reply)
    await world.settle(5)
    assert await replies(alice, post) == []


async def test_a_stranger_cannot_push_an_authors_pictures_off_a_server(world, server):
    alice, mallory = await world.start("alice"), await world.start("mallory")
    thread, space = (
        thread_mark(alice.peer_id, alice.posts.publish("hello", public=True)),
        alice.history.public,
    )
    await world.settle()
    file = os.urandom(1000)
    await give(
        mallory,
        server,
        space,
        [reply_with(mallory.context.identity, space, thread, files=[short_hash(file)])],
    )
    with pytest.raises(Refused):
        await mallory.delivery.request(server.peer_id, PutFile(space=space.id, data=file), Ack)


async def test_many_deletions_from_an_outsider_cost_one_pass_over_their_thread(world, server):
    alice, bob, mallory, post, _ = await discussion(world)
    space, thread = choir(alice), thread_mark(alice.peer_id, post)
    alice.circles.remove("Choir", "mallory")
    await give(
        bob,
        server,
        space,
        [reply_with(bob.context.identity, space, thread, os.urandom(8)) for _ in range(1000)],
    )
    await world.settle()
    forger, work = Identity(), database_work(server)
    await give(
        mallory,
        server,
        space,
        [record(forger, space, Kind.DELETE, topic=os.urandom(16), marks=[thread]) for _ in range(500)],
    )
    assert len(work) < 200
