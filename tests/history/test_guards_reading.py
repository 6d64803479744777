"""What those outside an audience can read, or learn of it."""

from contextlib import suppress

import pytest

from overlay.history.files import Kept
from overlay.history.keys import reader_tag
from overlay.social.images import prepare_picture
from overlay.wire.errors import Refused
from overlay.wire.kinds import Kind
from overlay.wire.schema.history_pb2 import Changed, File, GetFile, Range, Watch, Watched
from overlay.wire.spaces import END
from tests.history.forging import ask, choir, give, kept, passing, record
from tests.history.reading import held
from tests.web.samples import photo


@pytest.mark.parametrize("shut_out", ["removed", "blocked"])
async def test_all_of_a_servers_records_and_copies_open_nothing_later(world, server, shut_out):
    alice, bob, mallory = await world.club("alice", "bob", "mallory")
    space = choir(alice)
    bob.posts.publish("before", circle="Choir")
    await world.settle()
    if shut_out == "removed":
        alice.circles.remove("Choir", "mallory")
    else:
        bob.friends.block("mallory")
    await world.settle()
    bob.posts.publish("after", circle="Choir")
    await world.settle()
    records = kept(server, space)
    keys = [each.header.key for each in records if each.kind == Kind.KEY]
    copies = []
    for holder in (server, alice, bob, server):  # the server asks the members for what it lacked
        copies += (await ask(mallory, holder, space, keys=keys, spoilt=keys)).copies
        await world.settle()
    ours = mallory.history._store.find(space.id)
    mallory.history._intake.take(ours, [each.data for each in records], server.peer_id, copies)
    assert (held(mallory), held(alice)) == (["before"], ["after", "before"])


async def test_a_server_does_not_tell_one_friend_who_the_others_are(world, server):
    alice, bob, mallory = await world.star("alice", "bob", "mallory")
    space = alice.history.friends
    keys = [each.header.key for each in kept(alice, space) if each.kind == Kind.KEY]
    await world.stop(alice)
    await ask(bob, server, space, spoilt=keys)
    reply = await ask(mallory, server, space, needs_after=1)
    assert reply.root
    assert reader_tag(bob.peer_id) not in reply.SerializeToString()


async def test_a_removed_member_is_not_told_when_the_others_write(world, server):
    alice, bob, mallory = await world.club("alice", "bob", "mallory")
    space = choir(alice)
    mallory.delivery.handle(Changed, lambda peer, news: None)  # so it never asks how things stand
    alice.circles.remove("Choir", "mallory")
    await world.settle()
    told = passing(mallory, Changed, outbound=False)
    bob.posts.publish("hello", circle="Choir")
    await world.settle()
    assert space.id not in [each.state.space for each in told]


async def test_a_stranger_learns_nothing_of_a_closed_space(world, server):
    alice, bob = await world.club("alice", "bob")
    await world.befriend(alice, bob)
    stranger = await world.start("stranger")
    for holder in (server, alice, bob):
        for space in (choir(alice), alice.history.friends, alice.history.own):
            proof = bob.history._store.open(alice.history.friends).pass_
            reply = await ask(stranger, holder, space, proof=proof, ranges=[Range(end=END)], needs_after=1)
            watched = await stranger.delivery.request(holder.peer_id, Watch(spaces=[space.id]), Watched)
            assert (reply.ByteSize(), watched.states[0].root) == (0, b"")


async def test_nobody_can_ask_for_a_picture_through_another_space(world, server):
    """Or someone who was removed could still fetch pictures, and tell which ones a member has looked at."""
    alice, bob, mallory = await world.club("alice", "bob", "mallory")
    await world.befriend(bob, mallory)
    post = alice.posts.publish("look", circle="Choir", pictures=[prepare_picture(photo())])
    await world.settle()
    alice.circles.remove("Choir", "mallory")
    picture = bob.archive.get(post).post.pictures[0]
    await bob.pictures.read(bob.archive.get(post), picture)
    await world.settle()
    assert bob.history.files.size(Kept.CACHED)
    space, file, got = mallory.history.friends, bytes.fromhex(picture.id), None
    await give(
        mallory,
        bob,
        space,
        [record(mallory.context.identity, space, Kind.POST, b"x", marks=[file], files=[file])],
    )
    with suppress(Refused):
        got = await mallory.delivery.request(bob.peer_id, GetFile(space=space.id, id=file), File)
    assert got is None
