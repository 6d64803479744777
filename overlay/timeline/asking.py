"""The asker's side: whom to ask, and what to do with each answer as it arrives."""

from dataclasses import dataclass

import numpy as np
import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.history.service import History
from overlay.social.acquaintances import PUBLIC
from overlay.social.archive import Archive
from overlay.social.audiences import space_for
from overlay.social.notes.service import Notes
from overlay.social.people import People
from overlay.social.preferences import Preferences
from overlay.timeline.board import Board, Boards
from overlay.timeline.candidates import CandidateSets
from overlay.wire.errors import Code, Refused, Unreachable, Violation, Withheld
from overlay.wire.schema.core_pb2 import Answer, Ask
from overlay.wire.spaces import Space
from recsys import p2pcf
from recsys.p2pcf.arrays import Ints

DEADLINE = 2.0
_UNLISTED = "their peer does not list you as a friend"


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
        history: History,
        preferences: Preferences,
        people: People,
        archive: Archive,
        candidate_sets: CandidateSets,
        boards: Boards,
        notes: Notes,
        by_interest: bool,
    ) -> None:
        """`by_interest` chooses friends as the paper does, which shows in the traffic whose posts we like."""
        self.visit, self._posters, self._by_interest = notes.visit, notes.posters, by_interest
        self._context, self._delivery, self._history = context, delivery, history
        self._preferences = preferences
        self._people, self._archive, self._candidate_sets = people, archive, candidate_sets
        self._boards = boards
        self._cover = notes.cover
        self._flights: dict[str, _Flight] = {}

    async def refresh(self, deadline: float = DEADLINE) -> Round:
        """Ask the chosen friends, and wait until all have answered or `deadline` seconds have passed.

        Our servers are asked for new records meanwhile. An answer that comes later still counts.
        """
        now, board = self._context.clock(), self._boards.current()
        # A restored peer does not know whom it has blocked since, and an ask would show them
        # that it is online.
        chosen = self._choose(board, now)[: None if self._history.caught_up else 0]
        flights = [self._start(board.sources[index]) for index in chosen.tolist()]
        self._boards.note_asked(chosen, now)
        self.visit()
        with trio.move_on_after(deadline):
            await self._history.look()
            for flight in flights:
                if not flight.done.is_set():
                    await flight.done.wait()
            if flights:  # a friend who has answered has also sent what they had just written
                await self._history.look()
        if not self._cover:  # its notes go only to the authors of posts that we hold by now
            self.visit()
        return Round(len(flights), sum(flight.answered for flight in flights))

    async def ask(self, peer: str) -> None:
        """Fetch one friend's answer, or the public posts of someone whom we follow."""
        if not self._people.is_friend(peer):
            if not await self._history.sync_whole(space_for(self._preferences, peer, PUBLIC)):
                raise Unreachable("Nobody who holds their posts can be reached now.")
            return
        try:
            answer = await self._delivery.request(
                peer, Ask(have=self._candidate_sets.answer(peer)[0].digest), Answer
            )
        except Refused as refusal:
            if refusal.code == Code.FORBIDDEN:
                self._people.known.update(peer, problem=_UNLISTED)
                await self.sync_friend(peer)  # a roster may say why
            raise
        self._candidate_sets.put(peer, answer)
        if self._people.known.get(peer).problem == _UNLISTED:
            self._people.known.update(peer, problem="")
        if offered := [entry.post.hex() for entry in answer.entries]:
            await self._fetch_missing(peer, offered)

    async def sync_friend(self, peer: str) -> None:
        """Sync the spaces in which a friend writes for us."""
        if spaces := [space for space in self._shared_with(peer) if self._history.follows(space)]:
            await self._history.sync(*spaces)

    def _choose(self, board: Board, now: float) -> Ints:
        """The K1 who posted last, then the K2 of the rest who were asked least recently."""
        ties = board.inbox.ties
        if self._by_interest:
            return p2pcf.select_friends(ties, now)
        posted = np.array([self._posters.latest(source) or 0.0 for source in board.sources])
        first, rest = np.split(np.lexsort((ties.last_asked, -posted)), [p2pcf.K1])
        return np.concatenate([first, rest[np.argsort(ties.last_asked[rest], kind="stable")[: p2pcf.K2]]])

    async def _fetch_missing(self, peer: str, offered: list[str]) -> None:
        """Usually the servers have them. If not, the author does."""
        if self._archive.lacking(offered):
            await self._history.look()
        for space in self._shared_with(peer):
            if self._archive.lacking(offered):
                await self._history.sync_with(peer, space)

    def _shared_with(self, peer: str) -> list[Space]:
        """The public one last, since another may tell us that it is worth following."""
        return [
            space_for(self._preferences, peer, audience) for audience in self._people.audiences(peer)[::-1]
        ]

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
