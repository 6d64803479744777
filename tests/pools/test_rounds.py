"""A round's arithmetic, and what key holders refuse a coordinator."""

from dataclasses import replace

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given, settings
from hypothesis import strategies as st

from overlay.wire.identity import Identity, verify
from recsys.errors import UserError
from recsys.pooling.cells import CELL, cell_count, plain_cells
from recsys.pooling.floors import Floors, Refusal
from recsys.pooling.groups import Roster, deal_key, enrol
from recsys.pooling.holder import KeyHolder, Promise
from recsys.pooling.masks import add_masks, sum_masks
from recsys.pooling.rounds import contribute, set_id
from recsys.pooling.scale import Scale
from recsys.pooling.signing import digest
from testnet.pool.simulation import SimulatedRound, largest_difference, plaintext_sums
from tests.pools.community import random_rows

ITEMS = 30
FLOORS = Floors(20, 5)
MEMBERS = [Identity(bytes([number + 1]) * 32) for number in range(24)]


def filled(members=MEMBERS, floors=FLOORS, number=1, rows=None):
    simulated = SimulatedRound(members, ITEMS, floors, number)
    for member, row in zip(members, rows or random_rows(len(members), ITEMS), strict=True):
        simulated.contribute(member, row)
    return simulated


def pairs(headers):
    return [(header.member, header.id) for header in headers]


def holders(simulated):
    return [simulated.holder(member) for member in simulated.round.roster.group_of]


def test_default_floors_give_the_plaintext_sums():
    rows = random_rows(100, 120)
    members = [Identity() for _ in rows]
    simulated = SimulatedRound(members, 120, Floors())
    for member, row in zip(members, rows, strict=True):
        simulated.contribute(member, row)
    sums = simulated.unmask(Scale())
    assert largest_difference(sums, plaintext_sums(rows, 120, Floors())) == 0
    raters = np.array([sum(item in row for row in rows) for item in range(120)])
    assert (raters < 20).any() and np.array_equal(sums.raters, np.where(raters >= 20, raters, 0))
    assert len(sums.paired) == 50 < (raters >= 20).sum()
    assert raters[sums.paired].min() >= np.delete(raters, sums.paired).max()


def test_a_round_in_which_no_item_has_enough_raters_unmasks_no_rating():
    sums = filled(rows=[{item: 4} for item in range(24)]).unmask(Scale())
    assert not sums.raters.any() and not sums.totals.any() and not len(sums.paired)


def test_the_vector_is_flags_ratings_and_the_upper_triangle():
    assert plain_cells(3, {2: 5, 0: 3}).tolist() == [1, 0, 1, 3, 0, 5, 9, 0, 15, 0, 0, 25]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.binary(min_size=16, max_size=16), st.integers(1, 70_000))
def test_a_mask_is_the_ctr_keystream_whole_or_in_part(seed, count):
    keystream = Cipher(algorithms.AES(seed), modes.CTR((2).to_bytes(16))).encryptor().update(bytes(4 * count))
    cells = np.zeros(count, CELL)
    add_masks(cells, [seed])
    assert cells.tobytes() == keystream
    positions = np.arange(count - 1, -1, -7)[::-1]
    assert np.array_equal(sum_masks([seed, seed], positions), cells[positions] * 2)


def test_a_contribution_looks_like_noise_and_differs_each_time():
    round = SimulatedRound(MEMBERS, 200, FLOORS).round
    first, second = (contribute(round, MEMBERS[0], {1: 4}, verify)[1] for _ in range(2))
    assert abs(np.unpackbits(first.view(np.uint8)).mean() - 0.5) < 0.01
    assert (first == second).sum() <= 1 and len(first) == cell_count(200) - 200


@pytest.mark.parametrize("size", [1, 19])
def test_one_member_or_too_few_are_refused(size):
    simulated = filled()
    approvals = simulated.approvals()
    for holder in holders(simulated):
        with pytest.raises(Refusal, match=f"{size} of the 20 contributors"):
            holder.approve(pairs(simulated.headers[:size]))
        with pytest.raises(Refusal, match=f"{size} of the 20 contributors"):
            holder.share_counts(simulated.headers[:size], approvals)
        with pytest.raises(Refusal, match=f"{size} of the 20 contributors"):
            holder.share_sums(simulated.headers[:size], approvals, [])


def test_one_member_repeated_is_refused():
    simulated = filled()
    with pytest.raises(Refusal, match="each once"):
        holders(simulated)[0].approve(pairs(simulated.headers[:1] * 20))


def test_a_second_set_that_differs_by_one_is_refused():
    simulated = filled()
    first, smaller = simulated.approvals(), simulated.headers[1:]
    quorum = simulated.round.roster.quorum
    for holder in holders(simulated)[:quorum]:
        with pytest.raises(Refusal, match="another set"):
            holder.approve(pairs(smaller))
    # Those who had not yet signed do sign, but they are too few, however often they are counted.
    second = [holder.approve(pairs(smaller)) for holder in holders(simulated)[quorum:]]
    for holder in holders(simulated):
        with pytest.raises(Refusal, match="approvals"):
            holder.share_counts(smaller, second * 3)
        with pytest.raises(UserError, match="signature"):
            holder.share_counts(smaller, first)


def test_approvals_from_outside_the_groups_do_not_count():
    simulated = filled()
    chosen = set_id(simulated.round, pairs(simulated.headers))
    approvals, outsider = simulated.approvals(), Identity()
    approvals[0] = replace(
        approvals[0], holder=outsider.peer_id, signature=outsider.sign("pool-approval", chosen)
    )
    with pytest.raises(Refusal, match="not a key holder"):
        holders(simulated)[0].share_counts(simulated.headers, approvals)


def test_an_earlier_models_set_plus_one_member_is_refused():
    earlier, newcomer = filled(), Identity()
    earlier.unmask(Scale())
    later = SimulatedRound([*MEMBERS, newcomer], ITEMS, FLOORS, number=2)
    later.headers = earlier.headers
    later.contribute(newcomer, {0: 4})
    with pytest.raises(Refusal, match="not made for this round"):
        later.unmask(Scale())


def test_a_set_padded_with_contributions_that_their_members_did_not_sign_is_refused():
    simulated = filled()
    target = simulated.headers[0]
    simulated.headers = [replace(target, member=header.member) for header in simulated.headers]
    with pytest.raises(Refusal, match="not made for this round"):
        simulated.unmask(Scale())


def test_a_seed_opens_only_under_its_own_members_name():
    simulated = filled()
    round, header = simulated.round, simulated.headers[0]
    key = round.keys[0].open(round.roster, simulated.members[round.roster.groups[0][3]])
    assert header.seed(round, 0, key)
    assert replace(header, member=simulated.headers[1].member).seed(round, 0, key) is None


def test_counts_need_every_groups_own_share_and_cannot_change():
    simulated = filled()
    headers, approvals, groups = simulated.headers, simulated.approvals(), simulated.round.roster.groups
    counts = [simulated.holder(group[0]).share_counts(headers, approvals) for group in groups]
    holder = simulated.holder(groups[0][0])
    with pytest.raises(Refusal, match="one share from each group"):
        holder.share_sums(headers, approvals, [counts[0], *counts[:-1]])
    cells = np.frombuffer(counts[1].cells, CELL).copy()
    cells[-1] -= 1
    raised = replace(counts[1], cells=cells.tobytes())
    with pytest.raises(UserError, match="signature"):
        holder.share_sums(headers, approvals, [counts[0], raised, counts[2]])

    assert holder.share_sums(headers, approvals, counts) == holder.share_sums(headers, approvals, counts)
    subject = digest(set_id(simulated.round, pairs(headers)), raised.cells)
    raised = replace(raised, signature=simulated.members[raised.holder].sign("pool-share", subject))
    with pytest.raises(Refusal, match="already unmasked"):
        holder.share_sums(headers, approvals, [counts[0], raised, counts[2]])


def test_a_member_shown_a_key_of_their_own_is_in_another_round():
    simulated = filled()
    round = simulated.round
    group = [simulated.members[member] for member in round.roster.groups[0]]
    second_key = deal_key(round.roster, group[1], [enrol(round.roster.pool, each) for each in group], verify)
    header, _ = contribute(replace(round, keys=(second_key, *round.keys[1:])), MEMBERS[0], {0: 4}, verify)
    with pytest.raises(UserError, match="signature"):
        header.check(round, verify)


def test_the_coordinator_cannot_choose_keys_or_shrink_the_groups():
    round = SimulatedRound(MEMBERS, ITEMS, FLOORS).round
    group = [
        enrol(round.roster.pool, member) for member in MEMBERS if member.peer_id in round.roster.groups[0]
    ]
    group.sort(key=lambda each: round.roster.groups[0].index(each.member))
    dealer = next(member for member in MEMBERS if member.peer_id == group[0].member)
    with pytest.raises(UserError, match="signature"):
        deal_key(round.roster, dealer, [*group[:-1], replace(group[-1], key=group[0].key)], verify)
    for spoilt, reason in [
        (replace(round, keys=round.keys[::-1]), "its own holders"),
        (replace(round, keys=round.keys[:1]), "one key for each group"),
        (replace(round, coordinator=MEMBERS[0].peer_id), "not the coordinator"),
        (replace(round, roster=Roster(b"", 1, round.roster.members[:8])), "needs 19"),
    ]:
        with pytest.raises(Refusal, match=reason):
            contribute(spoilt, MEMBERS[0], {0: 4}, verify)
        with pytest.raises(Refusal, match=reason):
            KeyHolder(spoilt, dealer, Promise(), verify)


@pytest.mark.parametrize(
    ("cell", "amount", "reason"),
    [(0, 1000, "outside the scale"), (ITEMS + 1, 5000, "Cauchy"), (ITEMS, 10**6, "out of range")],
)
def test_an_impossible_sum_is_rejected(cell, amount, reason):
    simulated = filled(rows=[{0: 4, 1: 6 + member % 3} for member in range(24)])
    simulated.total[cell] += amount
    with pytest.raises(Refusal, match=reason):
        simulated.unmask(Scale())


def test_rounds_add_up():
    rows = [{0: 2 + member % 5, 1: 4, 2 + member // 24: 10} for member in range(48)]
    first, second = filled(rows=rows[:24]), filled(number=2, rows=rows[24:])
    both = first.unmask(Scale()) + second.unmask(Scale())
    both.check(Scale())
    assert largest_difference(both, plaintext_sums(rows, ITEMS, FLOORS)) == 0
