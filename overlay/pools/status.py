"""Where a pool stands, in figures and in words."""

from dataclasses import asdict

from overlay.pools.membership import Membership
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
    known = membership.id, membership.name, membership.coordinator
    if not membership.admitted:
        return Status(*known, "pending", "the coordinator to admit you", membership.problem)
    holdings = membership.holdings
    charter, sums, state = holdings.charter, await holdings.model(), membership.state
    needed = max(0, charter.floors.contributors - state.have)
    if state.stage in _STAGES:
        stage, waiting_for = _STAGES[state.stage]
        if state.stage != pb.POOL_CONTRIBUTIONS:
            needed = 0
        elif not needed:
            waiting_for = "the last contributions ({have} so far, which is enough)"
        waiting_for = waiting_for.format(have=state.have, need=state.need)
    else:
        stage, new = "waiting", "new " if sums.contributions or state.failure else ""
        more = (
            f"{needed} more member{'s' * (needed != 1)} with {new}ratings" if needed else "a round to begin"
        )
        waiting_for = f"{more} ({state.have} of {charter.floors.contributors})"
    failure = state.failure and f"The last round was rejected, and changed nothing: {state.failure}."
    model = Model(sums.contributions, int((sums.raters > 0).sum()), len(sums.paired))
    return Status(
        *known,
        "coordinator" if membership.coordinator == me else "member",
        waiting_for,
        membership.problem or failure,
        stage,
        state.members,
        needed,
        charter.items,
        charter.catalogue.names,
        asdict(charter.scale),
        asdict(charter.floors),
        len(holdings.ratings()),
        len(holdings.spent(but=membership.duties.outgoing)),
        model if sums.contributions else None,
    )
