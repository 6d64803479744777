"""Section 17. The target organises one circle, and is a member of another that a visitor organises."""

import os

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.ranges import within
from overlay.conformance.records import offered
from overlay.conformance.replica import Replica, eventually
from overlay.conformance.spaces import joined, organised, targets_friends
from overlay.conformance.tester import Tester
from overlay.wire.cards import sign_token
from overlay.wire.errors import Code
from overlay.wire.kinds import Kind, Sort
from overlay.wire.records import parse
from overlay.wire.schema.circles_pb2 import CircleNames, CirclePeek
from overlay.wire.schema.core_pb2 import Answer, Ask
from overlay.wire.schema.history_pb2 import RosterChange
from overlay.wire.schema.social_pb2 import Introduction
from overlay.wire.spaces import FIRST_POSITION, Space


@case("17.1")
async def peek(t: Tester) -> None:
    """A CirclePeek gets the members' ids, shows who organises, and admits nobody."""
    circle, visitor = await organised(t), await t.stranger()
    members = (await visitor.request(CirclePeek(circle=circle.id, secret=circle.secret), CircleNames)).members
    expect_equal("the organisers", [t.target.peer_id], [each.peer_id for each in members if each.organiser])
    await visitor.refused(Ask(), Code.FORBIDDEN)
    await Replica(visitor, circle.space).expect_shut()


@case("17.2")
async def admits_many(t: Tester) -> None:
    """One invite admits two peers, and the first can read an introduction with the second's card."""
    circle = await organised(t)
    first, second = await circle.admit(t), await circle.admit(t)

    async def card() -> bytes | None:
        records = [each for each in await first.records() if each.kind == Kind.INTRODUCTION]
        read = [parse(Introduction, await first.read(each)) for each in records]
        return next((each.contact.card for each in read if each.person == second.peer_id), None)

    expect_equal("the second's card", second.visitor.card, await eventually("an INTRODUCTION", card))
    await second.visitor.request(Ask(), Answer)


@case("17.3")
async def wrong_secret(t: Tester) -> None:
    """A CirclePeek or CircleJoin with a wrong secret gets BAD_INVITE."""
    circle, visitor = await organised(t), await t.stranger()
    join = circle.request(visitor)
    join.secret = os.urandom(16)
    await visitor.refused(join, Code.BAD_INVITE)
    await visitor.refused(CirclePeek(circle=circle.id, secret=join.secret), Code.BAD_INVITE)


@case("17.4")
async def wrong_token(t: Tester) -> None:
    """A CircleJoin whose token is another's, or names a holder, gets MALFORMED."""
    circle, visitor, other = await organised(t), await t.stranger(), await t.stranger()
    for token in (sign_token(other.identity), sign_token(visitor.identity, t.target.peer_id)):
        await visitor.refused(circle.request(visitor, token), Code.MALFORMED)


@case("17.5")
async def admits_once(t: Tester) -> None:
    """After a member has left, a repeat of its CircleJoin does not readmit it, and a new request does."""
    circle = await organised(t)
    member = Replica(visitor := await t.stranger(), circle.space)
    await visitor.tell(join := circle.request(visitor))
    await member.find("an ADD with the request", lambda each: join.request in each.body)
    last = within(await member.records(), end=FIRST_POSITION)[-1]
    await member.give(member.writer.change(Kind.REMOVE, member.peer_id, [last]))
    await visitor.tell(join)
    await visitor.refused(Ask(), Code.FORBIDDEN)
    await visitor.tell(circle.request(visitor))
    await visitor.request(Ask(), Answer)


@case("17.6")
async def friends_by_roster(t: Tester) -> None:
    """A member answers the asks of someone whom the roster adds, until it removes them."""
    circle = await joined(t)
    member = await circle.add(t)
    await member.visitor.request(Ask(), Answer)
    await circle.founder.give(circle.change(Kind.REMOVE, member.peer_id))
    await member.visitor.refused(Ask(), Code.FORBIDDEN)


@case("17.7")
async def audiences(t: Tester) -> None:
    """A member gets the circle's post and no personal one, and a personal friend the reverse."""
    circle, personal = await organised(t), await t.post()
    post = await circle.post(t, member := await circle.admit(t))
    shown = offered(await member.visitor.request(Ask(), Answer))
    expect(post.id in shown and personal not in shown, "only the circle's post for a member", shown)
    await Replica(member.visitor, Space(Sort.FRIENDS, t.target.peer_id)).expect_shut()
    friend = (await targets_friends(t)).visitor
    shown = offered(await friend.request(Ask(), Answer))
    expect(post.id not in shown, "no post of the circle's for a personal friend", shown)
    await Replica(friend, circle.space).expect_shut()


@case("17.8")
async def syncs_before_sealing(t: Tester) -> None:
    """A new post is not sealed for a member whose removal the target can learn of by syncing."""
    circle = await joined(t)
    founder, removed = circle.founder, await circle.add(t)
    earlier = await founder.post((await t.control("post", "Before it", "--circle", circle.name))["id"])
    await removed.key(earlier.record)
    circle.change(Kind.REMOVE, removed.peer_id)
    later = await founder.post((await t.control("post", "After it", "--circle", circle.name))["id"])
    expect(later.record.header.key != earlier.record.header.key, "a new key", "the removed member's")
    await removed.expect_shut()


@case("17.9")
async def removes(t: Tester) -> None:
    """A removal's cut names the member's last record, and the member's old secret gets BAD_INVITE."""
    circle = await organised(t)
    member = await circle.admit(t)
    await member.give(member.writer.new_key()[0], member.writer.post(), last := member.writer.post())
    await t.control("circle", "remove", circle.name, member.peer_id, "--keep-invite")
    public = member.visitor.identity.public
    removal = await member.find("a REMOVE", lambda each: each.kind == Kind.REMOVE and public in each.body)
    expect_equal("the cut", [last.record.id], list(parse(RosterChange, removal.body).cut))
    await member.visitor.refused(circle.request(member.visitor), Code.BAD_INVITE)
    await member.visitor.refused(Ask(), Code.FORBIDDEN)
