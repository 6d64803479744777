"""Neither side of a sync may make the other work, wait or upload without end."""

import os
from contextlib import suppress
from itertools import count

import pytest
import trio

from overlay.history.ranges import item
from overlay.social.archive import thread_mark
from overlay.social.images import prepare_picture
from overlay.wire import limits
from overlay.wire.errors import Refused
from overlay.wire.schema.history_pb2 import Exchange, Exchanged, Need, PutFile, Range
from overlay.wire.spaces import FIRST_POSITION, FIRST_STEP
from tests.history.forging import ask, choir, database_work, give, passing, reply_with
from tests.history.reading import held
from tests.web.samples import photo

OTHER = b"\1" * 16  # a digest that matches nothing


@pytest.mark.parametrize("asking", ["items", "ranges of a thread", "one range many times"])
async def test_one_request_reads_a_strangers_long_thread_only_a_few_times(world, asking):
    alice, mallory = await world.start("alice"), await world.start("mallory")
    thread, space = (
        thread_mark(alice.peer_id, alice.posts.publish("hello", public=True)),
        alice.history.public,
    )
    junk = [reply_with(mallory.context.identity, space, thread, os.urandom(8)) for _ in range(3000)]
    await give(mallory, alice, space, junk)
    part = (1 << 32) // limits.MAX_RANGES
    starts = range(FIRST_POSITION, FIRST_POSITION + (1 << 32), part)
    request = {
        "items": {"thread": thread, "fetch": [item(FIRST_POSITION, os.urandom(16)) for _ in range(500)]},
        "ranges of a thread": {
            "thread": thread,
            "ranges": [Range(start=at, end=at + part, digest=OTHER) for at in starts],
        },
        "one range many times": {
            "ranges": [Range(start=FIRST_POSITION, end=(FIRST_STEP + 1) << 32, digest=OTHER)]
            * limits.MAX_RANGES
        },
    }[asking]
    work = database_work(alice)
    with suppress(Refused):
        await ask(mallory, alice, space, **request)
    assert len(work) < 300


async def test_a_removed_member_who_asks_for_a_range_past_the_end_is_refused(world, server):
    alice, mallory = await world.club("alice", "mallory")
    alice.circles.remove("Choir", "mallory")
    await world.settle()
    with pytest.raises(Refused):
        await ask(mallory, server, choir(alice), ranges=[Range(start=2**64 - 2, end=2**64 - 1)])


async def serve_badly(world, server, peer, answer):
    server.delivery.handle(Exchange, answer)
    peer.posts.publish("one more", circle="Choir")
    await world.settle(20)


async def test_a_holder_cannot_have_the_same_records_uploaded_again_and_again(world, server):
    alice, _ = await world.club("alice", "bob")
    sent = passing(alice, Exchange)

    def answer(peer, exchange):
        return Exchanged(
            root=OTHER, ranges=[Range(start=each.start, end=each.end) for each in exchange.ranges] * 200
        )

    await serve_badly(world, server, alice, answer)
    assert sum(len(each.give) for each in sent) < 20 * alice.history.count(choir(alice))


async def test_a_holder_cannot_have_us_queue_what_we_never_asked_for(world, server):
    alice, _ = await world.club("alice", "bob")
    sent, unsent = passing(alice, Exchange), [item(FIRST_POSITION, os.urandom(16)) for _ in range(10)]
    await serve_badly(world, server, alice, lambda peer, exchange: Exchanged(root=OTHER, unsent=unsent))
    assert not any(each.fetch for each in sent)


async def test_a_server_cannot_have_one_picture_uploaded_again_and_again(world, server):
    alice, _ = await world.club("alice", "bob")
    post = alice.posts.publish("look", circle="Choir", pictures=[prepare_picture(photo())])
    await world.settle()
    file, numbers = bytes.fromhex(alice.archive.get(post).post.pictures[0].id), count(1000)
    uploads = passing(alice, PutFile)

    def answer(peer, exchange):
        return Exchanged(root=OTHER, needs=[Need(number=next(numbers), file=file) for _ in range(100)])

    await serve_badly(world, server, alice, answer)
    assert 0 < len(uploads) < 10


async def test_a_member_who_drags_out_a_sync_holds_up_no_other(world):
    alice, bob, mallory = await world.club("alice", "bob", "mallory")
    space = choir(alice)

    async def answer(peer, exchange):
        await trio.sleep(limits.FRAME_SECONDS - 1)
        again = [Range(start=each.start, end=each.end, unanswered=True) for each in exchange.ranges]
        return Exchanged(root=OTHER, ranges=again)

    mallory.delivery.handle(Exchange, answer)
    for number in range(40):
        alice.posts.publish(str(number), circle="Choir")
        await world.settle(5)
    alice.posts.publish("last", circle="Choir")
    await world.settle(5)
    assert "last" in held(bob)
    assert alice.history.root(space) == bob.history.root(space)


async def test_records_that_wait_are_not_listed_for_each_friend_who_is_away(world):
    alice, *friends = await world.star("alice", *(f"friend {number}" for number in range(20)))
    await world.stop(*friends)
    with alice.context.db.transaction():
        for number in range(1000):
            alice.posts.publish(f"Post {number}")
    await world.settle(60)
    assert alice.history.waiting() >= 1000
    work = database_work(alice)
    await alice.history.sync()
    assert len(work) < 60
