"""A member's side: looking before joining, joining, hearing the organiser's word, and leaving."""

from contextlib import suppress
from dataclasses import replace

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.circles.rosters import Rosters, Standing
from overlay.social.friends import Friends
from overlay.social.people import People, Person
from overlay.wire.circles import MAX_MEMBERS, circle_name
from overlay.wire.errors import Code, Refused, Unreachable, Violation
from overlay.wire.invites import read_invite
from overlay.wire.rules.circles import INVITER
from overlay.wire.schema.circles_pb2 import (
    CircleEnd,
    CircleJoin,
    CircleLeave,
    CircleMember,
    CircleNames,
    CirclePeek,
    CircleRoster,
)
from recsys.errors import UserError

_PATIENCE_SECONDS = 15


class Joining:
    def __init__(
        self, context: Context, delivery: Delivery, people: People, friends: Friends, rosters: Rosters
    ) -> None:
        self._context, self._db, self._delivery = context, context.db, delivery
        self._people, self._friends, self._rosters = people, friends, rosters
        friends.join_circle, friends.joining = self.join, self._awaited
        delivery.resolve(INVITER, self._is_inviter)
        delivery.handle(CircleRoster, self._receive_roster)
        delivery.handle(CircleEnd, self._receive_end)
        delivery.outbox.on_settled(CircleJoin, self._join_settled)
        context.events.on("card", lambda event: self._ask_again())

    async def peek(self, text: str) -> tuple[Standing, list[CircleMember] | None]:
        """Who is in an invite's circle, or None if its organiser is away."""
        standing, secret = await self._meet(text)
        with trio.move_on_after(_PATIENCE_SECONDS):
            try:
                peek = CirclePeek(circle=standing.id, secret=secret)
                names = await self._delivery.request(standing.organiser, peek, CircleNames)
                return standing, names.members[:MAX_MEMBERS]
            except Refused as refusal:
                if not refusal.passing:
                    raise self._refusal(standing, _reason(refusal)) from None
            except Unreachable:
                pass
        return standing, None

    async def join(self, text: str) -> Person:
        """Returns the organiser. If they are away, joining is pending, and finishes by itself."""
        standing, secret = await self._meet(text)
        circle, organiser = standing.id, standing.organiser
        with self._db.transaction():
            self._rosters.update(circle, secret=secret, problem="")
            if standing.state not in ("member", "pending"):
                self._rosters.update(
                    circle, state="pending", joined=self._context.next_version(), restored=False
                )
            self._ask(self._rosters[circle])
        with trio.move_on_after(_PATIENCE_SECONDS), self._context.events() as events:
            async for event in events:
                if event.kind == "absent" and event.peer == organiser:
                    break
                answered = event.kind == "circle" and not self._delivery.outbox.holds(
                    organiser, CircleJoin, circle
                )
                if answered and self._rosters[circle].state != "pending":
                    break
        standing = self._rosters[circle]
        if standing.problem:
            raise self._refusal(standing, standing.problem)
        return replace(
            self._people.get(organiser), state="friend" if standing.state == "member" else "pending"
        )

    def leave(self, standing: Standing) -> None:
        """Every member is told, so that it takes effect while the organiser is away."""
        with self._db.transaction():
            self._rosters.end(standing.id, "left")
            told = {standing.organiser, *standing.listed} - {self._context.me}
            self._delivery.send(told, CircleLeave(circle=standing.id), standing.id)

    async def _meet(self, text: str) -> tuple[Standing, bytes]:
        try:
            circle_name(read_invite(text)[0].circle)
        except Violation:
            raise UserError("That is not an invite to a circle. Ask its organiser for one.") from None
        with self._db.transaction():
            invite, organiser = self._friends.meet(text)
            standing = self._rosters.add(organiser, invite.circle)
        if invite.servers and not self._delivery.mail.mailboxes:
            # Someone who had only the invite needs a mailbox now: they may be asleep when the answer comes.
            with trio.move_on_after(_PATIENCE_SECONDS), suppress(Unreachable):
                await self._delivery.servers.join()
                await self._delivery.mail.collect()
        return self._rosters[standing.id], invite.secret

    def _ask(self, standing: Standing) -> None:
        name, token = self._people.label(self._context.me), self._rosters.own_token(standing.id)
        join = CircleJoin(circle=standing.id, secret=standing.secret, name=name, token=token)
        self._delivery.send(standing.organiser, join, standing.id)

    def _ask_again(self) -> None:
        """A request that waits in a mailbox carries our card, which is no longer true."""
        for standing in self._rosters.all("pending"):
            self._ask(standing)

    def _awaited(self) -> list[Person]:
        organisers = dict.fromkeys(standing.organiser for standing in self._rosters.all("pending"))
        people = map(self._people.get, organisers)
        return [
            replace(person, state="pending") for person in people if person.state in ("stranger", "followed")
        ]

    def _refusal(self, standing: Standing, reason: str) -> UserError:
        organiser = self._people.label(standing.organiser)
        return UserError(
            f"{organiser} refused the invite to {standing.name}: {reason}. Ask them for a new one."
        )

    def _is_inviter(self, peer: str, message: CirclePeek | CircleJoin) -> bool:
        standing = self._rosters.get(message.circle)
        if standing is None or standing.organiser != peer:
            return False
        return isinstance(message, CirclePeek) or standing.state != "left"

    def _join_settled(self, peer: str, join: CircleJoin, refusal: Refused | None) -> None:
        state = self._rosters[join.circle].state
        if refusal and state == "pending":
            self._rosters.end(join.circle, "refused", problem=_reason(refusal))
        elif state != "left":
            self._rosters.update(join.circle, problem=_reason(refusal) if refusal else "")

    def _receive_roster(self, peer: str, message: CircleRoster) -> None:
        self._rosters.take(message.circle, message.roster)
        if (standing := self._rosters[message.circle]).state == "left":
            self.leave(standing)  # our request to join overtook our leaving

    def _receive_end(self, peer: str, end: CircleEnd) -> None:
        standing = self._rosters[end.circle]
        current = end.version > standing.version and end.joined >= standing.joined
        if current and standing.state in ("member", "pending"):
            self._rosters.end(end.circle, "closed" if end.closed else "removed", end.version)


def _reason(refusal: Refused) -> str:
    return str(refusal) if refusal.code == Code.BAD_INVITE else "their peer would not take it"
