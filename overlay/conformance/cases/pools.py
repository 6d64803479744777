"""Section 16. The target coordinates a pool in most cases, and holds a key for the tester in the last."""

import secrets
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import trio

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.line import awaiting
from overlay.conformance.tester import Tester
from overlay.conformance.visitor import Visitor
from overlay.pools.documents import from_wire, to_wire
from overlay.wire.errors import Code
from overlay.wire.identity import Identity, verify
from overlay.wire.invites import read_invite, write_invite
from overlay.wire.records import content_id, parse
from overlay.wire.schema import pools_pb2 as pb
from overlay.wire.schema.core_pb2 import Invite
from recsys.pooling.floors import Floors
from recsys.pooling.groups import Enrolment, Roster, deal_key, enrol
from recsys.pooling.rounds import Round, set_id

_FLOORS = Floors(10, 3)


async def _invite(t: Tester) -> Invite:
    async def make() -> Invite:
        with TemporaryDirectory() as folder:
            (catalogue := Path(folder, "items.csv")).write_text("item,price\na,1\nb,2\n", encoding="utf-8")
            created = await t.control("pool", "create", f"conformance {secrets.token_hex(4)}", str(catalogue))
        return read_invite((await t.control("pool", "invite", created["id"]))["invite"])[0]

    return await t.once("pool", make)


def _joining(visitor: Visitor, invite: Invite) -> pb.PoolJoin:
    enrolment = to_wire(pb.PoolEnrolment, enrol(bytes.fromhex(invite.pool), visitor.identity))
    return pb.PoolJoin(pool=invite.pool, secret=invite.secret, enrolment=enrolment)


async def _member(t: Tester) -> tuple[Visitor, str]:
    invite, visitor = await _invite(t), await t.stranger()
    await visitor.tell(_joining(visitor, invite))
    return visitor, invite.pool


@case("16.1")
async def wrong_secret(t: Tester) -> None:
    """A PoolJoin with a wrong secret gets FORBIDDEN."""
    invite, visitor = await _invite(t), await t.stranger()
    joining = _joining(visitor, invite)
    joining.secret = bytes(16)
    await visitor.refused(joining, Code.FORBIDDEN)


@case("16.1")
async def foreign_enrolment(t: Tester) -> None:
    """A PoolJoin whose enrolment the sender did not sign gets BAD_SIGNATURE."""
    invite, visitor = await _invite(t), await t.stranger()
    joining = _joining(visitor, invite)
    joining.enrolment.key = Identity().box_public
    await visitor.refused(joining, Code.BAD_SIGNATURE)


@case("16.2")
async def charter_is_the_pool(t: Tester) -> None:
    """A member is given the charter, whose id is the pool's and whose coordinator is the target."""
    visitor, pool = await _member(t)
    chunk = await visitor.request(pb.PoolFetch(pool=pool, document=pb.POOL_CHARTER), pb.PoolChunk)
    expect_equal("the charter's id and size", (pool, len(chunk.data)), (content_id(chunk.data), chunk.size))
    expect_equal("the coordinator", t.target.peer_id, parse(pb.PoolCharter, chunk.data).coordinator)


@case("16.3")
async def leaving(t: Tester) -> None:
    """After a PoolLeave, a PoolPoll gets FORBIDDEN."""
    visitor, pool = await _member(t)
    await visitor.tell(pb.PoolLeave(pool=pool))
    await visitor.refused(pb.PoolPoll(pool=pool), Code.FORBIDDEN)


@case("16.4")
async def below_the_floor(t: Tester) -> None:
    """A pool below its floor is waiting, with no task and no model."""
    visitor, pool = await _member(t)
    state = await visitor.request(pb.PoolPoll(pool=pool, ready=True), pb.PoolState)
    expect(state.stage == pb.POOL_WAITING and not state.task and not state.model, "a waiting pool", state)
    expect(1 <= state.have < state.need, "fewer ready members than are needed", state)


@case(
    "16.5",
    each={
        "A PoolUpload for a round that is not open": partial(pb.PoolUpload, round=7, stage=pb.POOL_SUMS),
        "A PoolFetch of a model that does not exist": partial(
            pb.PoolFetch, document=pb.POOL_MODEL, edition=7
        ),
        "A PoolFetch past a document's end": partial(pb.PoolFetch, offset=2**31),
        "A PoolQuery of a model that does not exist": partial(pb.PoolQuery, model=7),
    },
)
async def nothing_there(t: Tester, request: "partial[pb.PoolFetch]") -> None:
    """{} gets NOT_FOUND."""
    visitor, pool = await _member(t)
    await visitor.refused(request(pool=pool), Code.NOT_FOUND)


@dataclass
class _Asking:
    """Plays a coordinator who asks the target to approve each of `sizes` contributors in one round."""

    visitor: Visitor
    sizes: list[int]
    asked: int = 0

    async def start(self, t: Tester) -> "_Asking":
        charter = pb.PoolCharter(
            name=f"conformance {secrets.token_hex(4)}",
            coordinator=self.visitor.peer_id,
            min_contributors=_FLOORS.contributors,
            min_raters=_FLOORS.raters,
            high=1,
            step=1,
            items=["a"],
            titles=[""],
        ).SerializeToString()
        self._documents = {pb.POOL_CHARTER: charter}
        self.visitor.answers |= {"PoolPoll": self._poll, "PoolFetch": self._fetch}
        invite = Invite(card=self.visitor.card, secret=bytes(16), pool=content_id(charter))
        await t.control("pool", "join", write_invite(self.visitor.identity, invite), "--accept-floors")
        return self

    async def approvals(self) -> list[pb.PoolApproval]:
        """Polling again shows that the target has dealt with the last request."""
        with awaiting("that the target polls again"):
            while self.asked <= len(self.sizes):
                await trio.sleep(0.05)
        return [parse(pb.PoolApproval, upload.data) for upload in self.visitor.received(pb.PoolUpload)]

    def contributors(self, size: int) -> list[tuple[str, bytes]]:
        return sorted((Identity(bytes([number + 1]) * 32).peer_id, bytes(32)) for number in range(size))

    def _poll(self, poll: pb.PoolPoll) -> pb.PoolState:
        self.asked += not poll.idle
        if poll.idle or self.asked > len(self.sizes):
            return pb.PoolState(pause=300)
        if self.asked == 1:
            self._draw(self.visitor.received(pb.PoolJoin)[0])
        members, headers = zip(*self.contributors(self.sizes[self.asked - 1]), strict=True)
        self._documents[pb.POOL_SET] = pb.PoolSet(members=members, headers=headers).SerializeToString()
        return pb.PoolState(round=1, stage=pb.POOL_APPROVALS, task=True)

    def _draw(self, joined: pb.PoolJoin) -> None:
        """A roster of nine has one group of eight, so it is drawn until the target is in it."""
        target, roster = joined.enrolment.member, None
        while roster is None or target not in roster.group_of:
            others = {each.peer_id: each for each in (Identity() for _ in range(8))}
            roster = Roster(bytes.fromhex(joined.pool), 1, tuple(sorted([target, *others])))
        holders = [
            enrol(roster.pool, others[each]) if each in others else from_wire(Enrolment, joined.enrolment)
            for each in roster.groups[0]
        ]
        key = deal_key(
            roster, next(others[each] for each in roster.groups[0] if each != target), holders, verify
        )
        self.round = Round(1, _FLOORS, self.visitor.peer_id, roster, (key,))
        terms = pb.PoolTerms(roster=roster.members, keys=[to_wire(pb.PoolGroupKey, key)])
        self._documents[pb.POOL_TERMS] = terms.SerializeToString()

    def _fetch(self, fetch: pb.PoolFetch) -> pb.PoolChunk:
        document = self._documents.get(fetch.document, b"")
        return pb.PoolChunk(size=len(document), data=document)


async def _asking(t: Tester) -> tuple[_Asking, _Asking]:
    """Both start at once, because a peer that has refused waits before it polls again."""

    async def make() -> tuple[_Asking, _Asking]:
        twice = await _Asking(await t.stranger(), [11, 10]).start(t)
        return await _Asking(await t.stranger(), [9]).start(t), twice

    return await t.once("pool key holder", make)


@case("16.6")
async def too_few(t: Tester) -> None:
    """A key holder does not approve a set below the floor."""
    expect_equal("approvals", [], await (await _asking(t))[0].approvals())


@case("16.7")
async def second_set(t: Tester) -> None:
    """A key holder approves one set in a round, and not a second that differs by one member."""
    asking = (await _asking(t))[1]
    approvals = await asking.approvals()
    expect_equal("the number of approvals", 1, len(approvals))
    verify(
        t.target.peer_id,
        "pool-approval",
        set_id(asking.round, asking.contributors(11)),
        approvals[0].signature,
    )
