"""The spaces in which cases meet the target: those that it holds as a server, and those that it is in."""

import os
import secrets
from dataclasses import dataclass

import trio

from overlay.conformance.keys import Key
from overlay.conformance.replica import Replica
from overlay.conformance.tester import Tester
from overlay.conformance.visitor import Visitor
from overlay.conformance.writer import Said
from overlay.wire.cards import sign_token
from overlay.wire.circles import circle_id, new_charter
from overlay.wire.invites import read_invite, write_invite
from overlay.wire.kinds import Kind, Sort
from overlay.wire.schema.circles_pb2 import CircleJoin
from overlay.wire.schema.core_pb2 import Ack, Collect, Invite, Mail, Welcome
from overlay.wire.spaces import Parsed, Space


async def hosted(t: Tester, sort: Sort) -> Replica:
    """An empty space, whose owner has a mailbox at the target."""
    owner = await t.stranger()
    await owner.request(Collect(), Mail)
    return Replica(owner, Space(sort, owner.peer_id, os.urandom(16) if sort is Sort.CIRCLE else b""))


async def beside(t: Tester, other: Replica) -> Replica:
    """A stranger's view of the same space."""
    return Replica(await t.stranger(), other.space)


async def hosted_friends(t: Tester) -> tuple[Replica, Replica]:
    """The owner of a friends space with one post, and a friend with a pass."""
    friend = await beside(t, owner := await hosted(t, Sort.FRIENDS))
    friend.proof = owner.writer.grant(friend.peer_id).data
    await owner.give(owner.writer.post())
    return owner, friend


async def hosted_circle(t: Tester) -> tuple[Replica, Replica, Parsed]:
    """A founder, a member, and the record that added the member."""
    member = await beside(t, founder := await hosted(t, Sort.CIRCLE))
    await founder.give(added := founder.writer.change(Kind.ADD, member.peer_id))
    return founder, member, added


async def targets_friends(t: Tester, friend: Visitor | None = None) -> Replica:
    """The target's friends space, as a friend sees it."""
    friend = friend or await t.friend()
    return Replica(friend, Space(Sort.FRIENDS, t.target.peer_id), (await friend.receive(Welcome)).proof)


async def targets_public(t: Tester) -> Replica:
    return Replica(await t.stranger(), Space(Sort.PUBLIC, t.target.peer_id))


async def followed(t: Tester, friend: Visitor) -> Replica:
    """A friend's own friends space, which the target follows, and whose key it has been given."""
    replica = Replica(friend, Space(Sort.FRIENDS, friend.peer_id))
    record, key = replica.writer.new_key()
    await friend.tell(Welcome(proof=friend.pass_(), keys=[key.secret], name="conformance"))
    await publish(replica, record)
    return replica


async def publish(replica: Replica, *records: Parsed | Said) -> None:
    """As a peer with no server does: hold the records, and give them to the reader."""
    replica.visitor.holder.hold(replica.space, *(r.record if isinstance(r, Said) else r for r in records))
    await replica.give(*records)


@dataclass
class Organised:
    """A circle of the target's."""

    name: str
    space: Space
    secret: bytes

    @property
    def id(self) -> str:
        return self.space.nonce.hex()

    def request(self, visitor: Visitor, token: bytes = b"") -> CircleJoin:
        token = token or sign_token(visitor.identity)
        return CircleJoin(
            circle=self.id, secret=self.secret, name="conformance", token=token, request=os.urandom(16)
        )

    async def admit(self, t: Tester) -> Replica:
        member = Replica(await t.stranger(), self.space)
        member.visitor.holder.hold(self.space)  # with no server, the target gives the circle to its members
        await member.visitor.tell(self.request(member.visitor))
        await member.find("the newcomer's ADD", lambda each: member.visitor.identity.public in each.body)
        return member

    async def post(self, t: Tester, reader: Replica) -> Said:
        return await reader.post((await t.control("post", "For the circle", "--circle", self.name))["id"])


async def organised(t: Tester) -> Organised:
    """Shared, so a case must leave its invite good."""

    async def create() -> Organised:
        name = _some_name()
        await t.control("circle", "create", name)
        invite, _ = read_invite((await t.control("circle", "invite", name))["invite"])
        return Organised(name, _circle(t.target.peer_id, invite.circle), invite.secret)

    return await t.once("circle", create)


@dataclass
class Joined:
    """A circle of a visitor's, which the target has joined."""

    founder: Replica
    name: str
    head: Parsed  # the latest roster record

    def change(self, kind: int, person: str = "") -> Parsed:
        """The founder holds it, and has not told the target."""
        self.head = self.founder.writer.change(kind, person, [self.head])
        self.founder.visitor.holder.hold(self.founder.space, self.head)
        return self.head

    async def add(self, t: Tester) -> Replica:
        member = await beside(t, self.founder)
        await self.founder.give(self.change(Kind.ADD, member.peer_id))
        return member

    async def share_key(self, t: Tester, record: Parsed, key: Key) -> None:
        space = self.founder.space
        self.founder.visitor.holder.hold(space, record)
        await self.founder.give(record, copies=[key.copies(space, t.target.peer_id)])


async def join(t: Tester) -> Joined:
    await organised(t)  # skips, unless the target has the commands
    visitor, charter = await t.stranger(), new_charter(name := _some_name())
    founder = Replica(visitor, _circle(visitor.peer_id, charter))
    await visitor.fetch_card()  # the target can then reach the founder, even behind a router

    def admit(request: CircleJoin) -> Ack:
        added = founder.writer.change(Kind.ADD, t.target.peer_id, request=request.request)
        visitor.holder.hold(founder.space, added)
        return Ack()

    visitor.answers["CircleJoin"] = admit
    invite = Invite(card=visitor.card, secret=os.urandom(16), circle=charter)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(t.control, "accept", write_invite(visitor.identity, invite))
        await visitor.receive(CircleJoin)
    circle = Joined(founder, name, visitor.holder.records(founder.space)[0])
    await founder.find("its own ADD", lambda each: each.id == circle.head.id)
    return circle


async def joined(t: Tester) -> Joined:
    """Shared, so a case must leave the target a member."""
    return await t.once("joined circle", lambda: join(t))


def _circle(founder: str, charter: str) -> Space:
    return Space(Sort.CIRCLE, founder, bytes.fromhex(circle_id(founder, charter)))


def _some_name() -> str:
    return f"conformance-{secrets.token_hex(4)}"
