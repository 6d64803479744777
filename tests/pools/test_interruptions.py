"""Members whose part in a pool is cut short, repeated or wound back."""

from contextlib import asynccontextmanager

import pytest
import trio

from overlay.pools.transfer import Line
from overlay.restoring import mark_restored
from overlay.wire.errors import Unreachable
from overlay.wire.schema import pools_pb2 as pb
from testnet.pool.simulation import largest_difference, plaintext_sums
from tests.pools.community import SMALL, films, gather, model_of, random_rows, rate, stars, until

ROWS = random_rows(10, 20)


@asynccontextmanager
async def cut_off(peer):
    """The peer's contribution is on its way when the block begins, and does not arrive within it."""
    upload, tried = Line.upload, trio.Event()

    async def failing(self, round, stage, data):
        if self.delivery is peer.delivery and stage == pb.POOL_CONTRIBUTIONS:
            tried.set()
            raise Unreachable("cut off")
        await upload(self, round, stage, data)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Line, "upload", failing)
        with trio.fail_after(900):
            await tried.wait()
        yield


@pytest.mark.parametrize("how", ["unrates", "rejoins"])
async def test_a_round_takes_new_ratings_from_a_member_whose_first_never_came(world, how):
    peers = await gather(world, 10)
    rate(peers, [*ROWS[:9], {0: 4}])
    async with cut_off(last := peers[9]):
        if how == "unrates":
            films(last).unrate("0000")
        else:
            await last.pools.leave("films")
            await last.pools.join(films(peers[0]).invite(), accept_floors=True)
    await world.settle(60)
    # The coordinator may hold the first attempt, so item 0 stays out.
    films(last).import_ratings(stars({0: 4, 1: 6}))
    expected = plaintext_sums([*ROWS[:9], {1: 6}], 20, SMALL)
    assert largest_difference(await model_of(last, 10), expected) == 0


async def test_a_rating_made_during_an_interruption_waits_for_the_next_round(world):
    peers = await gather(world, 10)
    rate(peers, [*ROWS[:9], {0: 4}])
    async with cut_off(last := peers[9]):
        films(last).import_ratings(stars({1: 6}))
    expected = plaintext_sums([*ROWS[:9], {0: 4}], 20, SMALL)
    assert largest_difference(await model_of(last, 10), expected) == 0
    assert films(last).membership.holdings.fresh_ratings() == {1: 6}


async def test_a_restored_latecomer_does_not_contribute_its_ratings_again(world):
    """Since the backup, it may have seen the same certificate and put them in a later round."""
    peers = await gather(world, 11)
    rate(peers, [*ROWS, {0: 4}])
    async with cut_off(late := peers[10]):
        mark_restored(late.context.db)
        await world.stop(late)
    await model_of(peers[0], 10)
    late = await world.start("m10")
    await model_of(late, 10)
    await world.settle(5)
    assert films(late).membership.holdings.fresh_ratings() == {}


@pytest.mark.parametrize("delay", [0, 0.001, 0.01, 0.1])
async def test_an_invite_accepted_twice_at_once_joins_once(world, delay):
    (alice,), bob = await gather(world, 1), await world.start("bob")
    invite, joined = films(alice).invite(), []

    async def join(after):
        await trio.sleep(after)
        joined.append(await bob.pools.join(invite, accept_floors=True))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(join, 0)
        nursery.start_soon(join, delay)
    assert joined == [films(bob)] * 2
    assert (await until(bob, lambda status: status.members)).state == "member"
