"""What one caller can take from a peer, in virtual time. `bench --only flood` measures the real thing."""

import pytest
import trio

from overlay.conformance.line import framed
from overlay.conformance.records import padding
from overlay.conformance.tester import Tester as Visits
from overlay.conformance.visitor import Target
from overlay.wire import limits
from overlay.wire.rules.core import RECOMMEND
from overlay.wire.schema.core_pb2 import Ask, Frame
from overlay.wire.schema.history_pb2 import Watch, Watched
from tests.conformance.targets import control_of


@pytest.fixture
async def visits(world, nursery):
    peer = await world.start("target")
    visits = Visits(Target.at(peer.addrs[0]), world.network.transport(), control_of(peer), nursery)
    visits.target.card, visits.peer = peer.delivery.directory.own, peer
    return visits


async def seconds_for(count, visitor, frame, protocol=RECOMMEND):
    began = trio.current_time()
    for _ in range(count):
        assert not (await visitor.exchange(frame, protocol)).HasField("error")
    return trio.current_time() - began


async def test_two_thousand_asks_and_twenty_mebibytes_wait_for_nothing(world, visits):
    friend = await visits.friend()
    assert await seconds_for(2000, friend, friend.frame(Ask())) == 0
    assert await seconds_for(80, friend, friend.frame(Ask(), body=padding(256 * limits.KIB))) == 0


async def test_past_its_burst_a_caller_gets_the_rate_even_on_a_new_stream(world, visits, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_BURST", 10)
    visitor = await visits.stranger()
    await seconds_for(11, visitor, Frame(id=1, card=b""))
    began = trio.current_time()
    for _ in range(10):
        line = await visitor.open()
        await line.exchange(Frame(id=1, card=b""))
    assert trio.current_time() - began == pytest.approx(10 / limits.REQUESTS_PER_SECOND)


async def test_reactions_past_the_burst_all_arrive_without_a_retry(world, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_BURST", 5)
    alice, bob = await world.star("alice", "bob")
    posts = [alice.posts.publish(f"post {number}") for number in range(40)]
    await bob.timeline.fetch()
    for post in posts:
        bob.reactions.add(post)
    await world.settle(0.5)  # the outbox would retry only after a second
    assert [len(alice.ratings.of(post)) for post in posts] == [1] * 40


async def test_junk_slows_its_sender_alone(world, visits):
    line, other = await (await visits.stranger()).open(), await visits.stranger()
    began = trio.current_time()
    await line.send(framed(b"\xff") * 200)
    for _ in range(200):
        await line.reply()
        assert await seconds_for(1, other, Frame(id=1, card=b"")) == 0
    assert trio.current_time() - began > 15


async def test_a_pipelining_caller_takes_turns_with_others(world, visits):
    hog, other = await visits.stranger(), await visits.stranger()
    lines, served = [await hog.open() for _ in range(limits.MAX_PEER_STREAMS)], []
    await other.request(Watch(), Watched)
    requests = framed(hog.frame(Watch())) * 50
    visits.peer.delivery.gate.taps.append(lambda passage: passage.outbound and served.append(passage.peer))
    for line in lines:
        await line.send(requests)
    await other.request(Watch(), Watched)
    await world.settle()
    assert len(served) == 801
    assert served.index(other.peer_id) < 50


async def test_whoever_holds_most_unfinished_bytes_loses_a_stream(world, visits, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNFINISHED", 100_000)
    friend, modest, hog = await visits.friend(), await visits.stranger(), await visits.stranger()
    frame = framed(Frame(id=1, card=b"").SerializeToString() + padding(40_000))
    lines = [await visitor.open() for visitor in (friend, friend, hog, hog, modest)]
    for line, size in zip(lines, (40_000, 40_000, 31_000, 30_000, 40_000), strict=True):
        await line.send(frame[:size])
        await world.settle()
    await lines[2].ends(1)
    for line in (lines[0], lines[1], lines[4]):
        await line.send(frame[40_000:])
        assert (await line.reply()).card


async def test_a_silent_stream_is_ended(world, visits):
    line, began = await (await visits.stranger()).open(), trio.current_time()
    await line.exchange(Frame(id=1, card=b""))
    assert await line.read() is None
    assert trio.current_time() - began == pytest.approx(limits.IDLE_SECONDS)
