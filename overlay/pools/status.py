"""Where a pool stands, in figures and in words."""

from collections.abc import Mapping
from dataclasses import asdict, replace

from overlay.pools.ledger import Stage
from overlay.pools.membership import Membership
from overlay.pools.outlook import by_invite
from overlay.pools.results import Model, Status
from overlay.wire.schema import pools_pb2 as pb

_STAGES = {
    pb.POOL_KEYS: ("keys", "a member of each group to make its key ({have} of {need} groups)"),
    pb.POOL_CONTRIBUTIONS: ("contributions", "masked contributions ({have} of {need})"),
    pb.POOL_APPROVALS: (
        "approvals",
        "key holders to come online and approve the contributors ({have} of {need})",
    ),
    pb.POOL_COUNTS: ("counts", "a key holder of each group to unmask the counts ({have} of {need} groups)"),
    pb.POOL_SUMS: ("sums", "a key holder of each group to unmask the sums ({have} of {need} groups)"),
}


async def describe(membership: Membership, me: str) -> Status:
    if not membership.admitted:
        waiting_for = "you to accept its floors" if membership.warning else "the coordinator to admit you"
        known = membership.id, membership.name, membership.coordinator
        return Status(*known, "pending", waiting_for, membership.problem, caution=membership.warning)
    floors, model = membership.holdings.charter.floors, await membership.holdings.model_size()
    status = standing(membership, me, model, floors.contributors, _STAGES)
    return replace(status, floors=asdict(floors), **asdict(by_invite(floors)))


def standing(
    membership: Membership, me: str, model: Model, floor: int, stages: Mapping[Stage, tuple[str, str]]
) -> Status:
    """What every admitted member is told, whichever kind the pool is."""
    holdings, state = membership.holdings, membership.state
    charter, ratings, needed = holdings.charter, holdings.ratings(), max(0, floor - state.have)
    problem = membership.problem or (
        state.failure and f"The last round was rejected, and changed nothing: {state.failure}."
    )
    if membership.ending:
        stage, waiting_for, needed = "ended", "nothing", 0
        problem = f"This pool has no more rounds. {membership.ending}. Your ratings and picks stay."
    elif state.stage in stages:
        stage, waiting_for = stages[state.stage]
        if state.stage != pb.POOL_CONTRIBUTIONS:
            needed = 0
        elif not needed:
            waiting_for = "the last contributions ({have} so far, which is enough)"
        waiting_for = waiting_for.format(have=state.have, need=state.need)
    else:
        stage, new = "waiting", "new " if model.contributions or state.failure else ""
        more = (
            f"{needed} more member{'s' * (needed != 1)} with {new}ratings" if needed else "a round to begin"
        )
        waiting_for = f"{more} ({state.have} of {floor})"
    return Status(
        membership.id,
        membership.name,
        membership.coordinator,
        "coordinator" if membership.coordinator == me else "member",
        waiting_for,
        problem,
        stage,
        state.members,
        needed,
        charter.items,
        charter.catalogue.names,
        asdict(charter.scale),
        rated=len(ratings),
        contributed=len(holdings.spent(but=membership.duties.outgoing) & ratings.keys()),
        model=model if model.contributions else None,
    )
