"""Section 17. The target organises one circle, and is a member of another that a visitor organises."""

import os
import secrets
from dataclasses import dataclass

import trio

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.line import QUIET
from overlay.conformance.records import by_id
from overlay.conformance.tester import Tester
from overlay.conformance.visitor import Visitor
from overlay.wire.cards import sign_token
from overlay.wire.circles import circle_id, new_charter, open_roster, sign_roster
from overlay.wire.errors import Code
from overlay.wire.invites import read_invite, write_invite
from overlay.wire.schema.circles_pb2 import (
    CircleCheck,
    CircleEnd,
    CircleJoin,
    CircleLeave,
    CircleMember,
    CircleNames,
    CirclePeek,
    CircleRoster,
    Roster,
)
from overlay.wire.schema.core_pb2 import Answer, Ask, Invite


@dataclass
class Organised:
    """A circle of the target's."""

    name: str
    id: str
    secret: bytes

    def request(self, visitor: Visitor, token: bytes = b"") -> CircleJoin:
        token = token or sign_token(visitor.identity)
        return CircleJoin(circle=self.id, secret=self.secret, name="conformance", token=token)

    async def admit(self, t: Tester) -> Visitor:
        visitor = await t.stranger()
        await visitor.tell(self.request(visitor))
        await self.listing(visitor, visitor)
        return visitor

    async def listing(self, visitor: Visitor, member: Visitor) -> Roster:
        """Expect `visitor` to be sent a roster that lists `member`."""
        sent = await visitor.receive(CircleRoster, lambda message: member.peer_id.encode() in message.roster)
        return open_roster(sent.roster, self.id)


async def _create(t: Tester) -> Organised:
    name = f"conformance-{secrets.token_hex(4)}"
    await t.control("circle", "create", name)
    invite, _ = read_invite((await t.control("circle", "invite", name))["invite"])
    return Organised(name, circle_id(t.target.peer_id, invite.circle), invite.secret)


async def _organised(t: Tester) -> Organised:
    return await t.once("circle", lambda: _create(t))


@dataclass
class Joined:
    """A circle of a visitor's, which the target has joined."""

    organiser: Visitor
    charter: str
    id: str
    target: CircleMember

    def roster(self, *others: Visitor, signer: Visitor | None = None) -> CircleRoster:
        organiser = self.organiser
        members = [CircleMember(peer_id=each.peer_id, card=each.card) for each in (organiser, *others)]
        roster = Roster(organiser=organiser.peer_id, charter=self.charter, members=[*members, self.target])
        roster.version = organiser.version()
        return CircleRoster(circle=self.id, roster=sign_roster((signer or organiser).identity, roster))


async def _join(t: Tester) -> Joined:
    organiser, charter = await t.stranger(), new_charter(f"conformance-{secrets.token_hex(4)}")
    invite = Invite(card=organiser.card, secret=os.urandom(16), circle=charter)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(t.control, "accept", write_invite(organiser.identity, invite))
        join = await organiser.receive(CircleJoin)
        entry = CircleMember(peer_id=t.target.peer_id, joined=join.version, token=join.token)
        circle = Joined(organiser, charter, circle_id(organiser.peer_id, charter), entry)
        await organiser.tell(circle.roster())
    return circle


async def _joined(t: Tester) -> Joined:
    await _organised(t)  # skips, unless the target has the commands
    return await t.once("joined circle", lambda: _join(t))


@case("17.1")
async def peek(t: Tester) -> None:
    """A CirclePeek gets the members' ids without cards or tokens, and admits nobody."""
    circle, visitor = await _organised(t), await t.stranger()
    members = (await visitor.request(CirclePeek(circle=circle.id, secret=circle.secret), CircleNames)).members
    expect(t.target.peer_id in [each.peer_id for each in members], "the organiser among them", members)
    expect(not any(each.card or each.token for each in members), "no card or token", members)
    await visitor.refused(Ask(), Code.FORBIDDEN)


@case("17.2")
async def admits_many(t: Tester) -> None:
    """One invite admits two peers, and the first is sent a signed roster with the second's card."""
    circle = await _organised(t)
    first, second = await circle.admit(t), await circle.admit(t)
    cards = {member.peer_id: member.card for member in (await circle.listing(first, second)).members}
    expect_equal("the second's card", second.card, cards[second.peer_id])
    await second.request(Ask(), Answer)


@case("17.3")
async def wrong_secret(t: Tester) -> None:
    """A CirclePeek or CircleJoin with a wrong secret gets BAD_INVITE."""
    circle, visitor = await _organised(t), await t.stranger()
    join = circle.request(visitor)
    join.secret = os.urandom(16)
    await visitor.refused(join, Code.BAD_INVITE)
    await visitor.refused(CirclePeek(circle=circle.id, secret=join.secret), Code.BAD_INVITE)


@case("17.4")
async def wrong_token(t: Tester) -> None:
    """A CircleJoin whose token is another's, or names a holder, gets MALFORMED."""
    circle, visitor, other = await _organised(t), await t.stranger(), await t.stranger()
    for token in (sign_token(other.identity), sign_token(visitor.identity, t.target.peer_id)):
        await visitor.refused(circle.request(visitor, token), Code.MALFORMED)


@case("17.5")
async def audiences(t: Tester) -> None:
    """A member gets the circle's post and no personal one, and a personal friend the reverse."""
    circle, personal = await _organised(t), await t.post()
    post = (await t.control("post", "For the circle", "--circle", circle.name))["id"]
    shown = by_id(await (await circle.admit(t)).request(Ask(), Answer))
    expect(post in shown and personal not in shown, "only the circle's post for a member", list(shown))
    shown = by_id(await (await t.friend()).request(Ask(), Answer))
    expect(post not in shown, "no post of the circle's for a personal friend", list(shown))


@case("17.6")
async def forged_roster(t: Tester) -> None:
    """A roster that the organiser did not sign gets BAD_SIGNATURE, and makes no friend."""
    circle, forger = await _joined(t), await t.stranger()
    await circle.organiser.refused(circle.roster(forger, signer=forger), Code.BAD_SIGNATURE)
    await forger.refused(Ask(), Code.FORBIDDEN)


@case("17.7")
async def passes_roster_on(t: Tester) -> None:
    """A CircleCheck from a member gets the roster, unless the member already holds it."""
    circle, member = await _joined(t), await t.stranger()
    await circle.organiser.tell(sent := circle.roster(member))
    reply = await member.request(CircleCheck(circle=circle.id), CircleRoster)
    expect_equal("the roster", sent.roster, reply.roster)
    check = CircleCheck(circle=circle.id, held=open_roster(sent.roster, circle.id).version)
    expect_equal("the roster", b"", (await member.request(check, CircleRoster)).roster)


@case("17.8")
async def checks_before_answering(t: Tester) -> None:
    """A new post does not reach a member whose removal the target can learn of by asking."""
    circle, kept, removed = await _joined(t), await t.stranger(), await t.stranger()
    await circle.organiser.tell(circle.roster(kept, removed))
    later = circle.roster(kept)
    circle.organiser.answers["CircleCheck"] = lambda check: later
    post = (await t.control("post", "After the removal", "--circle", circle.id))["id"]
    await removed.refused(Ask(), Code.FORBIDDEN)
    await kept.receive(Answer, lambda answer: post in by_id(answer))
    leaks = [answer for answer in removed.received(Answer) if post in by_id(answer)]
    expect(not leaks, "no answer with the post", "an answer with the post")


@case("17.9")
async def leaves(t: Tester) -> None:
    """After CircleLeave the sender is no friend, and its earlier CircleJoin does not readmit it."""
    circle, visitor = await _organised(t), await t.stranger()
    await visitor.tell(join := circle.request(visitor))
    await visitor.tell(CircleLeave(circle=circle.id))
    await visitor.tell(join)
    await visitor.refused(Ask(), Code.FORBIDDEN)


@case("17.9")
async def leaves_without_organiser(t: Tester) -> None:
    """A member acts on CircleLeave at once, and a roster that still lists the sender does not undo it."""
    circle, member = await _joined(t), await t.stranger()
    await circle.organiser.tell(circle.roster(member))
    await member.tell(CircleLeave(circle=circle.id))
    await circle.organiser.tell(circle.roster(member))
    await member.refused(Ask(), Code.FORBIDDEN)


@case("17.10")
async def removes(t: Tester) -> None:
    """A removed member gets CircleEnd and no later roster, and its old invite gets BAD_INVITE."""
    circle = await _organised(t)
    visitor = await circle.admit(t)
    await t.control("circle", "remove", circle.name, visitor.peer_id, "--keep-invite")
    end = await visitor.receive(CircleEnd)
    await visitor.refused(circle.request(visitor), Code.BAD_INVITE)
    await visitor.refused(Ask(), Code.FORBIDDEN)
    await trio.sleep(QUIET)
    newest = max(open_roster(each.roster, circle.id).version for each in visitor.received(CircleRoster))
    expect(newest < end.version, f"only rosters below version {end.version}", newest)
