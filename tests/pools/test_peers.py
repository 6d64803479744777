"""Rounds between peers: with members who leave, restarts, bad contributions and a coordinator who cheats."""

from contextlib import asynccontextmanager

import numpy as np
import pytest
import trio

from overlay.pools import duties, gathering
from overlay.pools.coordinator import Coordinator
from overlay.wire.errors import Code, Refused
from overlay.wire.records import parse
from overlay.wire.schema import pools_pb2 as pb
from recsys.pooling import rounds
from testnet.pool.simulation import largest_difference, plaintext_sums
from tests.pools.community import SMALL, films, gather, model_of, random_rows, rate, until

ROWS = random_rows(10, 20)


def uploads(peers):
    """The stage of each upload that these peers make from now on."""
    stages = []
    for peer in peers:
        peer.delivery.gate.taps.append(
            lambda passage: (
                passage.outbound
                and isinstance(passage.message, pb.PoolUpload)
                and stages.append(passage.message.stage)
            )
        )
    return stages


@asynccontextmanager
async def held_in(stage, coordinator):
    """Let the round come as far as `stage`, and hand out none of its work until the block ends."""
    assign = Coordinator._assign
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Coordinator, "_assign", lambda self, at, *rest: at != stage and assign(self, at, *rest))
        with trio.fail_after(900):
            while coordinator.context.db.value("SELECT stage FROM pool_rounds") != stage:
                await trio.sleep(0.25)
        yield


async def test_members_may_leave_and_both_ways_of_predicting_agree(world):
    # With 400 items a contribution takes two chunks.
    peers, rows = await gather(world, 20, items=400), random_rows(20, 400)
    rate(peers, rows)

    async def leave(peer):
        await until(peer, lambda status: status.contributed, step=0.1)
        await world.stop(peer)

    async with trio.open_nursery() as nursery:
        for peer in peers[-3:]:
            nursery.start_soon(leave, peer)
    for peer in peers[0], peers[1], await world.start("m19"):
        assert largest_difference(await model_of(peer, 20), plaintext_sums(rows, 400, SMALL)) == 0
    for method in ("content", "collaborative"):
        home, asked = [await films(peers[1]).picks("", 400, method, encrypted) for encrypted in (False, True)]
        assert {pick.item: pick.predicted for pick in asked} == pytest.approx(
            {pick.item: pick.predicted for pick in home}, abs=0.005
        )
    await world.stop(peers[0])
    assert len(await films(peers[1]).picks()) == 10


async def test_a_round_survives_a_restart_of_everyone_in_each_stage(world):
    peers = await gather(world, 10)
    rate(peers, ROWS)
    for stage in range(pb.POOL_KEYS, pb.POOL_SUMS + 1):
        async with held_in(stage, peers[0]):
            await world.stop(*peers)
            peers = [await world.start(f"m{number}", server=not number) for number in range(10)]
    assert largest_difference(await model_of(peers[4], 10), plaintext_sums(ROWS, 20, SMALL)) == 0


async def test_status_says_that_key_holders_are_missing_until_they_return(world):
    peers = await gather(world, 11)
    rate(peers[:10], ROWS)
    for peer in peers[:10]:
        await until(peer, lambda status: status.contributed)
    await world.stop(*peers[1:10])
    await world.settle(600)
    status = await films(peers[10]).status()
    assert status.waiting_for == "key holders to come online and approve the contributors (0 of 5)"
    for number in range(1, 7):
        await world.start(f"m{number}")
    await model_of(peers[10], 10)


async def test_a_later_model_takes_a_floor_of_members_with_new_ratings(world):
    peers = await gather(world, 10)
    rate(peers, ROWS)
    first = await model_of(peers[0], 10)
    stages = uploads(peers)
    rate(peers, [dict.fromkeys(row, 2) for row in ROWS])  # changed, not new
    later = [{item: 7 for item in range(20) if item not in row} for row in ROWS]
    rate(peers[:9], later[:9])
    await world.settle(300)
    assert not stages
    assert (await films(peers[1]).status()).waiting_for == "1 more member with new ratings (9 of 10)"
    rate(peers[9:], later[9:])
    assert largest_difference(await model_of(peers[1], 20), first + plaintext_sums(later, 20, SMALL)) == 0


async def test_ratings_by_hand_go_in_together(world):
    peers = await gather(world, 10)
    rate(peers[1:], ROWS[1:])
    for item, steps in ROWS[0].items():
        films(peers[0]).rate(f"Film {item}", steps / 2)
        await world.settle(20)
    assert largest_difference(await model_of(peers[0], 10), plaintext_sums(ROWS, 20, SMALL)) == 0


@pytest.mark.parametrize("spoilt", ["cells", "flags"])
async def test_an_impossible_contribution_leaves_the_model_as_it_was(world, monkeypatch, spoilt):
    peers = await gather(world, 10)
    rate(peers, [{0: 4, 1: 6}] * 10)
    before = await model_of(peers[1], 10)
    plain = rounds.plain_cells

    def overstated(items, ratings):
        cells = plain(items, ratings)
        cells[2 if spoilt == "flags" else items + 2] += 500 * (3 in ratings)
        return cells

    monkeypatch.setattr(rounds, "plain_cells", overstated)
    rate(peers, [{2: 8}] * 9 + [{2: 8, 3: 2}])
    status = await until(peers[1], lambda status: status.problem)
    assert "rejected" in status.problem and status.stage == "waiting"
    for peer in peers[:2]:
        assert largest_difference(await model_of(peer, 10), before) == 0
    rate(peers, [{4: 8}] * 10)
    assert (await model_of(peers[1], 20)).raters[:5].tolist() == [10, 10, 0, 0, 10]


async def test_a_malformed_contribution_is_refused_and_spoils_nothing(world):
    peers = await gather(world, 11)
    rate(peers[:10], ROWS)
    async with held_in(pb.POOL_CONTRIBUTIONS, peers[0]):
        membership = films(peers[10]).membership
    number = (await membership.poll(idle=True)).round
    header = pb.PoolHeader(member=peers[10].peer_id, flags=bytes(80), seeds=bytes(64), signature=bytes(64))
    for data, code in [
        (b"\xff" * 9, Code.MALFORMED),
        (pb.PoolContribution(cells=b"short").SerializeToString(), Code.MALFORMED),
        (pb.PoolContribution(header=header, cells=bytes(920)).SerializeToString(), Code.BAD_SIGNATURE),
        (bytes(20_000), Code.TOO_LARGE),
    ]:
        with pytest.raises(Refused) as refusal:
            await membership.line.upload(number, pb.POOL_CONTRIBUTIONS, data)
        assert refusal.value.code == code
    assert largest_difference(await model_of(peers[10], 10), plaintext_sums(ROWS, 20, SMALL)) == 0


@pytest.mark.parametrize("proven", [True, False])
async def test_a_latecomer_contributes_again_only_on_the_key_holders_word(world, monkeypatch, proven):
    peers = await gather(world, 11)
    send = duties.Duties._send_contribution

    async def slow(self, number):
        await (trio.sleep_forever() if self._identity.peer_id == peers[10].peer_id else send(self, number))

    with monkeypatch.context() as patch:
        patch.setattr(duties.Duties, "_send_contribution", slow)
        rate(peers, [*ROWS, {0: 4}])
        await model_of(peers[0], 10)
        await world.stop(peers[10])
    if not proven:
        chosen = parse(pb.PoolSet, peers[0].context.db.value("SELECT certificate FROM pool_certificates"))
        del chosen.approvals[1:]
        peers[0].context.db.write("UPDATE pool_certificates SET certificate = ?", chosen.SerializeToString())
    late = await world.start("m10")
    await model_of(late, 10)
    await world.settle(5)
    assert films(late).membership.holdings.fresh_ratings() == ({0: 4} if proven else {})


@pytest.mark.parametrize("size", [1, 9])
async def test_a_coordinator_who_asks_for_one_member_or_too_few_is_refused(world, monkeypatch, size):
    def too_few(self):
        headers = self._read_headers()[:size]
        members, ids = [each.member for each in headers], [each.id for each in headers]
        return pb.PoolSet(members=members, headers=ids).SerializeToString()

    monkeypatch.setattr(gathering.Gathering, "set", property(too_few))
    peers = await gather(world, 10)
    stages = uploads(peers)
    rate(peers, ROWS)
    await world.settle(120)
    problems = [(await films(peer).status()).problem for peer in peers]
    assert sum(f"refused the coordinator: the set has {size} of the 10" in each for each in problems) == 8
    assert max(stages) == pb.POOL_CONTRIBUTIONS


async def test_a_second_set_that_differs_by_one_is_refused_after_a_restart(world):
    peers = await gather(world, 11)
    rate(peers, random_rows(11, 20))
    async with held_in(pb.POOL_SUMS, peers[0]):
        await world.stop(*peers[1:])
    # The coordinator winds its round back, less one contributor.
    db = peers[0].context.db
    db.write("DELETE FROM pool_parts WHERE stage > ?", pb.POOL_CONTRIBUTIONS)
    db.write("DELETE FROM pool_parts WHERE stage = ? AND slot = ?", pb.POOL_CONTRIBUTIONS, peers[3].peer_id)
    db.write("UPDATE pool_rounds SET stage = ?", pb.POOL_APPROVALS)
    await world.stop(peers[0])
    peers = [await world.start(f"m{number}", server=not number) for number in range(11)]
    await world.settle(300)
    statuses = [await films(peer).status() for peer in peers]
    assert sum("another set was already approved" in status.problem for status in statuses) >= 5
    assert statuses[0].stage == "approvals" and statuses[0].model is None


async def test_a_member_keeps_its_model_if_sent_an_impossible_one(world):
    peers = await gather(world, 10)
    rate(peers, ROWS)
    before = await model_of(peers[1], 10)
    holdings = films(peers[0]).membership.holdings
    forged = parse(pb.PoolModel, holdings.stored_model())
    forged.contributions, forged.totals[0] = 20, 10_000
    holdings.keep_model(before + before, forged.SerializeToString())
    assert "outside the scale" in (await until(peers[1], lambda status: status.problem)).problem
    assert np.array_equal((await model_of(peers[1], 10)).totals, before.totals)


async def test_a_contribution_cut_off_by_a_restart_of_the_coordinator_counts_once(world):
    peers, rows = await gather(world, 10, items=400), random_rows(10, 400)
    halfway = trio.Event()

    def cut(passage):
        if isinstance(passage.message, pb.PoolUpload) and passage.message.offset and not halfway.is_set():
            world.network.silent.add(peers[0].peer_id)
            halfway.set()

    peers[1].delivery.gate.taps.append(cut)
    rate(peers, rows)
    await halfway.wait()
    await world.stop(peers[0])
    world.network.silent.clear()
    await world.start("m0", server=True)
    assert largest_difference(await model_of(peers[1], 10), plaintext_sums(rows, 400, SMALL)) == 0


async def test_a_round_whose_key_holders_never_return_gives_way_after_a_week(world):
    peers = await gather(world, 19)
    rate(peers[:10], ROWS)
    async with held_in(pb.POOL_APPROVALS, peers[0]):
        await world.stop(*peers[1:10])
    rate([peers[0], *peers[10:]], [{19: 4}] * 10)
    await world.settle(60)
    assert (await films(peers[0]).status()).stage == "approvals"
    world.skew["m0"] = 8 * 86400
    assert (await model_of(peers[10], 10)).raters.tolist() == [0] * 19 + [10]
