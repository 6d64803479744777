"""Nothing written for a circle leaves until we have looked for a newer roster since writing it.

A removal may have happened while we slept or were cut off. The organiser's answer settles that. Failing it,
we read our mail and ask every other member.
"""

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.circles.rosters import Rosters
from overlay.social.people import People
from overlay.wire.errors import Unreachable, WireError
from overlay.wire.schema.circles_pb2 import CircleCheck, CircleRoster

_REVEALING = frozenset({"Ask", "Browse", "Answer"})
_MAIL = "mail"
_ORGANISER_SECONDS = 0.5  # before we also turn to the others
_GRACE_SECONDS = 2  # for slower members, once one of them or a mailbox has answered
_LONGEST_SECONDS = 12  # twice this is less than a requester waits for a reply
_ROUTINE_SECONDS = 6 * 3600


class Checking:
    def __init__(self, context: Context, delivery: Delivery, people: People, rosters: Rosters) -> None:
        self._context, self._db, self._delivery = context, context.db, delivery
        self._people, self._rosters = people, rosters
        self._doubted: set[str] = set()
        self._checks: dict[str, trio.Event] = {}
        self._doubt()
        delivery.handle(CircleCheck, self._answer)
        delivery.gate.pause = self._pause
        context.events.on("answers", lambda event: self._doubt())

    def start(self) -> None:
        self._context.every(_ROUTINE_SECONDS, self._check_all, first=0)

    def _doubt(self) -> None:
        sql = "SELECT id FROM circles WHERE state = 'member' AND (organiser != ? OR restored)"
        self._doubted.update(self._db.column(sql, self._context.me))

    def _check_all(self) -> None:
        self._doubt()
        for circle in self._doubted - self._checks.keys():
            self._begin(circle)

    async def _pause(self, peer: str, kind: str) -> None:
        if kind not in _REVEALING or not (self._doubted or self._checks):
            return
        for circle in self._people.audiences(peer):
            unsure = circle in self._doubted or circle in self._checks
            if unsure and self._db.value(
                "SELECT 1 FROM posts WHERE audience = ? AND body IS NOT NULL", circle
            ):
                if circle in self._checks:
                    await self._checks[circle].wait()
                if circle in self._doubted and circle not in self._checks:
                    self._begin(circle)  # the last one began before the post was written, or reached nobody
                if circle in self._checks:
                    await self._checks[circle].wait()

    def _begin(self, circle: str) -> None:
        self._doubted.discard(circle)
        self._checks[circle] = trio.Event()
        self._context.spawn(self._check, circle)

    async def _check(self, circle: str) -> None:
        trusted = False
        try:
            trusted = await self._consult(circle)
        finally:
            if not trusted and self._rosters[circle].state == "member":
                self._doubted.add(circle)
            self._checks.pop(circle).set()

    async def _consult(self, circle: str) -> bool:
        """Whether we heard from the organiser or a mailbox. A lone member may be the removed one."""
        organiser, heard = self._rosters[circle].organiser, set[str]()
        send, outcomes = trio.open_memory_channel[str](float("inf"))

        async def ask(peer: str, channel: trio.MemorySendChannel[str]) -> None:
            with channel:
                if await (self._read_mail() if peer == _MAIL else self._ask(circle, peer)):
                    channel.send_nowait(peer)

        # In the background, so that an answer that comes too late for this check still counts.
        with send:
            if organiser != self._context.me:
                self._context.spawn(ask, organiser, send.clone())
                with trio.move_on_after(_ORGANISER_SECONDS):
                    await outcomes.receive()
                    return True
            for peer in {_MAIL, *self._people.members(circle)} - {organiser}:
                self._context.spawn(ask, peer, send.clone())
        with trio.move_on_after(_LONGEST_SECONDS) as waiting:
            async for peer in outcomes:
                heard.add(peer)
                if peer == organiser:
                    break
                if _MAIL in heard or not self._delivery.mail.mailboxes:
                    waiting.deadline = min(waiting.deadline, trio.current_time() + _GRACE_SECONDS)
        return bool(heard & {organiser, _MAIL})

    async def _ask(self, circle: str, peer: str) -> bool:
        standing = self._rosters[circle]
        try:
            check = CircleCheck(circle=circle, held=standing.version)
            reply = await self._delivery.request(peer, check, CircleRoster)
            if reply.roster:
                self._rosters.take(circle, reply.roster)
        except (Unreachable, WireError):
            return False
        if standing.restored and standing.organiser in (peer, self._context.me):
            self._rosters.update(circle, restored=False)
        return True

    async def _read_mail(self) -> bool:
        mail = self._delivery.mail
        await mail.collect()
        return any(not mail.failures[server] for server in mail.server_ids())

    def _answer(self, peer: str, check: CircleCheck) -> CircleRoster:
        standing = self._rosters[check.circle]
        if check.held > standing.version:
            self._context.spawn(self._ask, check.circle, peer)
        return CircleRoster(
            circle=check.circle, roster=standing.roster if standing.version > check.held else b""
        )
