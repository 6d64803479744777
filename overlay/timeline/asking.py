"""The asker's side: whom to ask, and what to do with each answer as it arrives."""

from dataclasses import dataclass

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.notifications import Notifications
from overlay.social.people import People, tidy_name
from overlay.social.shelves import Held, Shelves
from overlay.timeline.board import Boards
from overlay.wire import limits
from overlay.wire.errors import Code, Refused, Unreachable, Violation, Withheld
from overlay.wire.schema.core_pb2 import Ack, Answer, Ask, Browse
from recsys import p2pcf

DEADLINE = 2.0


@dataclass(frozen=True, slots=True)
class Round:
    asks: int
    answered: int


@dataclass(slots=True)
class _Flight:
    done: trio.Event
    answered: bool = False


class Asking:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        people: People,
        shelves: Shelves,
        notifications: Notifications,
        boards: Boards,
    ) -> None:
        self._context, self._delivery, self._people = context, delivery, people
        self._shelves, self._notifications, self._boards = shelves, notifications, boards
        self._flights: dict[str, _Flight] = {}
        delivery.handle(Answer, self._receive)

    async def refresh(self, deadline: float = DEADLINE) -> Round:
        """Ask the chosen friends, and wait until all have answered or `deadline` seconds have passed.

        An answer that comes later still goes on its shelf.
        """
        now, board = self._context.clock(), self._boards.current()
        chosen = p2pcf.select_friends(board.inbox.ties, now)
        flights = [self._start(board.sources[index]) for index in chosen.tolist()]
        self._boards.note_asked(chosen, now)
        with trio.move_on_after(deadline):
            for flight in flights:
                if not flight.done.is_set():
                    await flight.done.wait()
        return Round(len(flights), sum(flight.answered for flight in flights))

    async def ask(self, peer: str) -> None:
        """Fetch one friend's answer, or the public posts of someone whom we follow."""
        shelf = self._shelves.by_source.get(peer)
        friend = self._people.is_friend(peer)
        request = Ask(have=shelf.answer.digest if shelf else b"") if friend else Browse()
        try:
            answer = await self._delivery.request(peer, request, Answer)
        except Refused as refusal:
            if refusal.code == Code.FORBIDDEN and friend:
                self._shelves.drop(peer)
                self._people.update(peer, problem="their peer does not list you as a friend")
            raise
        if answer.unchanged:
            if shelf:
                shelf.received = self._context.clock()
        elif friend:
            # A fetched answer is current even if the author's clock went back, unless a push overtook it.
            current = self._shelves.by_source.get(peer)
            if current in (None, shelf) or self._held_version(peer) < answer.version:
                self._shelve(peer, answer)
        elif self._people.field(peer, "followed"):
            self._shelve_followed(peer, answer)

    async def browse(self, peer: str, browse: Browse) -> list[Held]:
        answer = await self._delivery.request(peer, browse, Answer)
        try:
            return self._shelves.remember(peer, answer)
        except Violation as error:
            raise Unreachable(f"The reply was not valid: {error}.") from None

    def _start(self, peer: str) -> _Flight:
        """At most one ask is in flight to each friend, however many timelines wait for it."""
        if peer not in self._flights:
            self._flights[peer] = _Flight(trio.Event())
            self._context.spawn(self._fly, peer)
        return self._flights[peer]

    async def _fly(self, peer: str) -> None:
        try:
            await self.ask(peer)
            self._flights[peer].answered = True
        except (Unreachable, Refused, Withheld, Violation):
            pass
        finally:
            self._flights.pop(peer).done.set()

    def _receive(self, peer: str, answer: Answer) -> Ack | None:
        if (held := self._held_version(peer)) >= answer.version:
            return Ack(version=held) if held > answer.version else None
        if not answer.unchanged:
            self._shelve(peer, answer)
        return None

    def _held_version(self, peer: str) -> int:
        shelf = self._shelves.by_source.get(peer)
        return shelf.answer.version if shelf else 0

    def _shelve_followed(self, peer: str, answer: Answer) -> None:
        for entry in answer.entries[: limits.MAX_ENTRIES]:  # only friends' scores count
            entry.score = entry.popularity = entry.basis = 0
        if self._shelves.put(peer, answer) and not self._people.field(peer, "profile_version"):
            newest = self._shelves.by_source[peer].held(0).post
            if newest.author == peer:
                self._people.update(peer, name=tidy_name(newest.author_name))

    def _shelve(self, peer: str, answer: Answer) -> None:
        first = peer not in self._shelves.by_source
        new = self._shelves.put(peer, answer)
        if first and self._people.field(peer, "problem != ''"):
            self._people.update(peer, problem="")
        if shelf := self._shelves.by_source.get(peer):
            for until, row in shelf.pins:
                if shelf.ids[row] in new and until > self._context.clock() and not shelf.seen[row]:
                    self._notifications.announce(peer, shelf.ids[row], shelf.held(row).post.text)
        for post in new:
            self._context.emit("post", peer, post)
