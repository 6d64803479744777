"""A newcomer's side: looking before joining, asking to join, and taking that back."""

import os
from dataclasses import replace

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Happened
from overlay.history.service import History
from overlay.social.circles.circle_list import CircleList, Entry
from overlay.social.invites import Invites, renamed_in
from overlay.social.notifications import Notifications
from overlay.social.people import People, Person
from overlay.social.profile import OwnProfile
from overlay.wire.circles import MAX_MEMBERS, circle_name
from overlay.wire.errors import Code, Refused, Unreachable, Violation
from overlay.wire.invites import read_invite
from overlay.wire.rules.circles import INVITER
from overlay.wire.schema.circles_pb2 import CircleJoin, CircleMember, CircleNames, CirclePeek
from recsys.errors import UserError

_PATIENCE_SECONDS = 15
_SYNC_SECONDS = 5
_HINTS = 4


class Joining:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        history: History,
        people: People,
        profile: OwnProfile,
        notifications: Notifications,
        invites: Invites,
        circle_list: CircleList,
    ) -> None:
        self._context, self._db, self._delivery, self._history = context, context.db, delivery, history
        self._people, self._profile, self._notifications = people, profile, notifications
        self._invites, self._circle_list = invites, circle_list
        self._peeking: set[tuple[str, str]] = set()
        delivery.resolve(INVITER, self._is_inviter)
        delivery.outbox.on_settled(CircleJoin, self._settled)
        context.events.on(lambda event: self._ask_again(), Happened.CARD, Happened.CAUGHT_UP)

    async def peek(self, text: str) -> tuple[Entry, list[CircleMember] | None]:
        """Who is in an invite's circle, or None if its issuer is away."""
        entry = await self._meet(text)
        self._peeking.add((entry.inviter, entry.id))
        with trio.move_on_after(_PATIENCE_SECONDS):
            try:
                peek = CirclePeek(circle=entry.id, secret=bytes.fromhex(entry.secret))
                names = await self._delivery.request(entry.inviter, peek, CircleNames)
                return entry, names.members[:MAX_MEMBERS]
            except Refused as refusal:
                if not refusal.passing:
                    raise self._refusal(entry, _reason(refusal)) from None
            except Unreachable:
                pass
        return entry, None

    async def join(self, text: str) -> Person:
        """Returns the inviter. If they are away, joining is pending, and finishes by itself."""
        entry = await self._meet(text)
        circle, inviter, state = entry.id, entry.inviter, self._circle_list.state(entry)
        if state == "member":  # as far as we know: a removal that we have not heard of makes it a new request
            with trio.move_on_after(_SYNC_SECONDS):
                await self._history.sync(entry.space)
            if (state := self._circle_list.state(entry)) == "member":
                return self._people.get(inviter)
        with self._db.transaction():
            self._history.stay(entry.space)  # or our leaving could be written after the admission
            request = entry.request if state == "pending" else os.urandom(16).hex()
            asked = entry.asked if state == "pending" else self._context.clock()
            self._ask(
                self._circle_list.save(entry, stage="pending", request=request, problem="", asked=asked)
            )
        with trio.move_on_after(_PATIENCE_SECONDS), self._context.events() as events:
            async for event in events:
                away = event.kind is Happened.ABSENT and event.peer == inviter
                if away or (event.kind is Happened.CIRCLE and self._state(circle) != "pending"):
                    break
        entry = self._circle_list.get(circle) or entry
        if entry.problem:
            raise self._refusal(entry, entry.problem)
        if joined := self._circle_list.state(entry) == "member":
            with trio.move_on_after(_SYNC_SECONDS):
                await self._history.sync(entry.space)
        return replace(self._people.get(inviter), state="friend" if joined else "pending")

    def withdraw(self, entry: Entry) -> None:
        self._circle_list.save(entry, stage="withdrawn")

    def awaited(self) -> list[Person]:
        """Inviters who have yet to admit us, and whom we do not know otherwise."""
        people = map(
            self._people.get, dict.fromkeys(entry.inviter for entry in self._circle_list.all("pending"))
        )
        return [
            replace(person, state="pending") for person in people if person.state in ("stranger", "followed")
        ]

    def _state(self, circle: str) -> str:
        entry = self._circle_list.get(circle)
        return self._circle_list.state(entry) if entry else ""

    async def _meet(self, text: str) -> Entry:
        """The circle's entry as this invite would leave it. It is not saved."""
        try:
            circle_name(read_invite(text)[0].circle)
        except Violation:
            raise UserError("That is not an invite to a circle. Ask its organiser for one.") from None
        invite, inviter = await self._invites.meet(text)
        new = Entry(invite.founder or inviter, invite.circle)
        hints = [*invite.servers[:_HINTS], inviter]
        entry = self._circle_list.get(new.id) or new
        called = self._circle_list.rules(entry).name or renamed_in(invite)
        return replace(entry, inviter=inviter, secret=invite.secret.hex(), hints=hints, called=called)

    def _ask(self, entry: Entry) -> None:
        join = CircleJoin(
            circle=entry.id, secret=bytes.fromhex(entry.secret), request=bytes.fromhex(entry.request),
            name=self._profile.name, token=self._profile.token(entry.space),
        )  # fmt: skip
        self._delivery.send(entry.inviter, join, entry.id)

    def _ask_again(self) -> None:
        """Send our pending requests again, since a copy that waits in a mailbox carries our outdated card."""
        for entry in self._circle_list.all("pending"):
            self._ask(entry)

    def _refusal(self, entry: Entry, reason: str) -> UserError:
        inviter = self._people.label(entry.inviter)
        return UserError(f"{inviter} refused the invite to {entry.name}: {reason}. Ask them for a new one.")

    def _is_inviter(self, peer: str, message: CirclePeek | CircleJoin) -> bool:
        if isinstance(message, CirclePeek):
            return (peer, message.circle) in self._peeking
        entry = self._circle_list.get(message.circle)
        return entry is not None and entry.inviter == peer and entry.stage in ("pending", "joined")

    def _settled(self, peer: str, join: CircleJoin, refusal: Refused | None) -> None:
        entry = self._circle_list.get(join.circle)
        if entry is None or self._circle_list.state(entry) != "pending":
            return
        if refusal is None:
            self._history.follow(entry.space)
            self._history.sync_again(entry.space)
        elif join.secret.hex() == entry.secret:
            self._circle_list.save(entry, stage="refused", problem=_reason(refusal))
            text = f"The invite to {entry.name} was refused: {_reason(refusal)}. Ask for a new one."
            self._notifications.add("circle", peer, text=text)


def _reason(refusal: Refused) -> str:
    return str(refusal) if refusal.code == Code.BAD_INVITE else "their peer would not take it"
