"""What a case works with: the target, its control command, and visitors in each standing."""

import secrets
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import trio

from overlay.conformance.case import Skip
from overlay.conformance.visitor import Target, Visitor
from overlay.wire.identity import Identity
from overlay.wire.invites import read_invite
from overlay.wire.schema.core_pb2 import Accept, Invite, Unfriend
from overlay.wire.transport import OpenTransport

T = TypeVar("T")

# Runs one of `overlay-peer --json`'s commands on the target, and returns its JSON, or raises `Skip`.
Control = Callable[..., Awaitable[Any]]


class Tester:
    def __init__(
        self, target: Target, network: OpenTransport, control: Control | None, nursery: trio.Nursery
    ) -> None:
        self.target, self._network, self._control, self._nursery = target, network, control, nursery
        self._made: dict[str, Any] = {}
        self._passing: list[trio.Event] = []

    async def control(self, *arguments: str) -> Any:
        if self._control is None:
            raise Skip("needs --control")
        return await self._control(*arguments)

    async def once(self, name: str, make: Callable[[], Awaitable[T]]) -> T:
        """Something that cases share, because a control command is slow. Its visitors stay to the end."""
        if name not in self._made:
            before = len(self._passing)
            self._made[name] = await make()
            del self._passing[before:]
        made: T = self._made[name]
        return made

    def dismiss(self) -> None:
        """The case is over, so its visitors leave."""
        while self._passing:
            self._passing.pop().set()

    async def stranger(self) -> Visitor:
        """A new identity, on a connection of its own."""
        self._passing.append(leave := trio.Event())
        visitor: Visitor = await self._nursery.start(self._visit, leave)
        return visitor

    async def invite(self) -> Invite:
        return read_invite((await self.control("invite"))["invite"])[0]

    async def new_friend(self) -> Visitor:
        invite, visitor = await self.invite(), await self.stranger()
        await visitor.tell(acceptance(visitor, invite.secret))
        return visitor

    async def friend(self) -> Visitor:
        """Shared, so a case must leave it a friend."""
        return await self.once("friend", self.new_friend)

    async def former_friend(self) -> Visitor:
        async def make() -> Visitor:
            visitor = await self.new_friend()
            await visitor.tell(Unfriend(mine=1))
            return visitor

        return await self.once("former friend", make)

    async def blocked(self) -> Visitor:
        async def make() -> Visitor:
            visitor = await self.new_friend()
            await self.control("block", visitor.peer_id)
            return visitor

        return await self.once("blocked", make)

    async def new_post(self, public: bool = False, text: str = "") -> str:
        """Make the target post. Returns the id."""
        text = text or f"Conformance post {secrets.token_hex(4)}"
        return str((await self.control("post", text, *(["--public"] if public else [])))["id"])

    async def post(self, public: bool = False) -> str:
        """Shared, so a case must not delete it."""
        return await self.once(f"post {public}", lambda: self.new_post(public))

    async def reactions(self, post: str, visitor: Visitor) -> list[str]:
        """The kinds of the visitor's reactions that the target holds for a post of its own."""
        held = await self.control("reactions", post)
        return sorted(each["kind"] for each in held if each["peer_id"] == visitor.peer_id)

    async def timeline(self) -> dict[str, Any]:
        """Each post that the target shows, by id."""
        return {item["id"]: item for item in await self.control("timeline", "--newest", "--limit", "1000")}

    async def _visit(self, leave: trio.Event, task_status: Any) -> None:
        identity = Identity()
        async with self._network(identity) as transport:
            task_status.started(Visitor(identity, transport, self.target))
            await leave.wait()


def acceptance(visitor: Visitor, secret: bytes, epoch: int = 1) -> Accept:
    return Accept(secret=secret, proof=visitor.pass_(epoch), name="conformance")
