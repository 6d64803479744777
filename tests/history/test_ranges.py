"""Two holders come to agree whatever their differences, at a cost that follows the difference."""

import random

import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st
from trio.testing import MockClock

from overlay.wire.identity import Identity
from overlay.wire.kinds import Sort
from overlay.wire.schema.history_pb2 import Header
from overlay.wire.spaces import FIRST_STEP, LAST_STEP, Parsed, sign_record, space_of
from tests.history.holder import Holder, fresh_world

WRITER = Identity(bytes(range(32)))
_LATER_KIND = 200  # which any holder keeps, and none reads


async def reconcile(world, shared, ours, theirs):
    """Each is a list of steps, with a record for each. Returns the bytes that one sync sends, both ways."""
    server = await world.start("server", server=True)
    asker, space = await world.start("asker"), space_of(Sort.PUBLIC, server.peer_id)
    await world.settle()

    def signed(name, steps):
        return [
            Parsed(
                sign_record(WRITER, Header(space=space.id, kind=_LATER_KIND, step=step), b"%s %d" % (name, n))
            )
            for n, step in enumerate(steps)
        ]

    shared, ours, theirs = signed(b"shared", shared), signed(b"ours", ours), signed(b"theirs", theirs)
    one, other, sizes = Holder(asker, space), Holder(server, space), []
    one.take([*shared, *ours])
    other.take([*shared, *theirs])
    asker.delivery.gate.taps.append(lambda passage: sizes.append(passage.size))
    assert await asker.history.sync_with(server.peer_id, space)
    everything = {record.id for record in (*shared, *ours, *theirs)}
    assert {record.id for record in one.counted()} == {record.id for record in other.counted()} == everything
    assert one.root == other.root
    return sum(sizes)


@st.composite
def steps(draw):
    """Runs of records: on one step, side by side or far apart, and at the edges of leaves and spaces."""
    found = []
    for _ in range(draw(st.integers(0, 4))):
        start = draw(st.sampled_from([0, 255, 256, 4095, LAST_STEP - FIRST_STEP]) | st.integers(0, 70_000))
        length, stride = (
            draw(st.sampled_from([1, 2, 32, 33, 300])),
            draw(st.sampled_from([0, 1, 7, 256, 100_000])),
        )
        found += [min(FIRST_STEP + start + index * stride, LAST_STEP) for index in range(length)]
    return found


@settings(max_examples=25, deadline=None, derandomize=True)
@given(steps(), steps(), steps())
def test_one_sync_ends_any_difference(shared, ours, theirs):
    async def sync():
        async with fresh_world() as world:
            cost = await reconcile(world, shared, ours, theirs)
        assert cost < 2000 + 3000 * (len(ours) + len(theirs))

    trio.run(sync, clock=MockClock(autojump_threshold=0))


@pytest.mark.parametrize(
    ("where", "differing", "most"),
    [
        ("end", 0, 1000),
        ("end", 1, 8000),
        ("end", 100, 50_000),
        ("anywhere", 1, 10_000),
        ("anywhere", 20, 80_000),
    ],
)
async def test_the_bytes_follow_the_difference(world, where, differing, most):
    """The records that both hold take 1.3 MB, and a list of their ids would take 176 kB."""
    shared, choice = range(FIRST_STEP, FIRST_STEP + 8000), random.Random(1)
    news = range(shared.stop, shared.stop + differing)
    ours, theirs = (news if where == "end" else choice.sample(shared, differing) for _ in range(2))
    cost = await reconcile(world, shared, ours, theirs)
    assert cost < most
