"""Slots: records of one size in our own space, by which our devices share ratings, and get them back.

Each home writes a series of its own. Slot 0 shows what is latest, and the numbered ones keep everything.
How many there are, and which is written when, follows from posts, friends, visits and the clock alone.
"""

import json
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field

import trio

from overlay.delivery.context import Context
from overlay.history.service import History
from overlay.history.statements import Statement
from overlay.social.archive import Archive
from overlay.social.notes.inbox import Inbox, Visitor
from overlay.social.notes.ledger import WAITING, Ledger
from overlay.social.notes.visits import Visits
from overlay.social.people import People
from overlay.wire import limits
from overlay.wire.errors import Violation
from overlay.wire.kinds import Kind
from overlay.wire.notes import pad, unpad
from overlay.wire.schema.notes_pb2 import Slot
from overlay.wire.spaces import Space

# The number of slots must not show how much we react. So room is earned, in bytes, by what could be reacted
# to. A like takes 45 to 80 bytes, and the mark that a post was read takes 22.
_PER_POST = 64  # for each post by another
_PER_READER = 24  # for a post of ours, from each friend
_PER_OWN_POST = 256  # for a post of ours, whatever the number of friends
_PER_TURN = 256  # so that any backlog finds a place in the end
_MOST_POSTS = 2000  # others' posts that earn room in one turn. Nobody likes all of a circle's past
_FRESH = 16  # the most slots that one turn adds, or rewrites for being new
_FRESH_SECONDS = limits.DAY

_SOONEST, _SLOWEST = 15, 900  # seconds between two writes in a visit. The pause doubles as the visit goes on
_PROMPTED_SECONDS = 1800  # at least, between two writes that only friends' visits have prompted
_GATHER_SECONDS = 0.05


@dataclass(slots=True)
class _Series:
    """This home's slots. A *turn* is a write that also covers numbered slots: see `Slots.write`."""

    name: str = field(default_factory=lambda: os.urandom(8).hex())
    room: int = 0  # earned so far
    slots: int = 0  # how many numbered ones there are
    added: list[float] = field(default_factory=list)  # when each of the last few was
    turn: int = 0  # the numbered slot that the last turn rewrote. Each turn takes the next
    turned: float = 0  # when that was
    posts: tuple[int, int] = (0, 0)  # how many of ours and of others' we held then


class Slots:
    def __init__(
        self,
        context: Context,
        history: History,
        people: People,
        archive: Archive,
        visits: Visits,
        inbox: Inbox,
        ledger: Ledger,
        cover: bool,
    ) -> None:
        self._context, self._db, self._history, self._people = context, context.db, history, people
        self._archive, self._visits, self._ledger, self._cover = archive, visits, ledger, cover
        self._wake = trio.Event()
        self._written = -math.inf
        self._heard: dict[str, float] = {}
        self._prompted = self._started = self.busy = False
        history.reads(Kind.SLOT, self._take)
        inbox.met.listen(self._prompt)
        if cover:
            visits.began.listen(lambda _: self._wake.set())
        else:
            ledger.added.listen(lambda _: self._hurry())

    def start(self) -> None:
        self._started = True
        if not self._db.setting("slots_stocked"):
            with self._context.contained("filling slots"), self._db.transaction():
                self._ledger.take_stock()
                self._db.set_setting("slots_stocked", True)
        if self._cover:
            self._context.spawn(self._run)

    def finish(self) -> None:
        """The peer is about to stop."""
        if self._cover:
            self.write(turn=True)

    def write(self, turn: bool) -> bool:
        """Write slot 0. A `turn` also adds the slots that were earned, and rewrites the newest and one more.

        Says whether all that this home has to keep is now in a slot.
        """
        # A peer with no posts has no ratings, and a restored peer must first see its later slots.
        if not (self._started and self._history.caught_up and next(self._archive.newest(), None)):
            return True
        self._written, self._prompted = trio.current_time(), False
        with self._db.transaction(durable=False):
            series = self._series()
            for number in self._turn(series) if turn else ():
                self._write(series, number)
            whole = self._write(series, WAITING)
            self._save(series)
        return whole

    async def _run(self) -> None:
        visiting = False
        while True:
            self._wake, visits, now = trio.Event(), self._visits, trio.current_time()
            with self._context.contained("writing slots"):
                if visiting:
                    self.write(turn=not visits.active)
                elif abs(self._context.clock() - self._series().turned) >= limits.DAY and not visits.active:
                    self.write(turn=True)
                elif self._prompted and now >= self._written + _PROMPTED_SECONDS:
                    self.write(turn=False)
            if visiting := visits.active:
                pause = min(max(visits.age, _SOONEST), _SLOWEST, visits.until - now)
            else:
                pause = 60
            with trio.move_on_at(now + pause):
                await self._wake.wait()
            visiting &= not self._wake.is_set()

    def _turn(self, series: _Series) -> list[int]:
        """Add the room that was earned since the last turn. Returns the numbers of the slots to write."""
        now, friends = self._context.clock(), len(self._people.members())
        ours = self._archive.count(self._context.me)
        others = self._archive.count() - ours
        series.room += (
            _PER_TURN
            + max(ours - series.posts[0], 0) * (_PER_OWN_POST + _PER_READER * friends)
            + min(max(others - series.posts[1], 0), _MOST_POSTS) * _PER_POST
        )
        added = (
            min(1 + series.room // limits.SLOT_BYTES, series.slots + _FRESH, limits.MAX_SLOTS) - series.slots
        )
        series.slots, series.turned, series.posts = series.slots + added, now, (ours, others)
        series.added = [at for at in series.added + [now] * added if abs(now - at) < _FRESH_SECONDS][-_FRESH:]
        series.turn = series.turn % series.slots + 1
        self._ledger.sweep()
        return sorted({series.turn, *range(series.slots - len(series.added) + 1, series.slots + 1)})

    def _write(self, series: _Series, number: int) -> bool:
        slot = Slot(series=bytes.fromhex(series.name))
        whole = self._ledger.fill(slot, number)
        topic = self._context.identity.derive(f"slots/{series.name}/{number}")[:16]
        self._history.write(self._history.own, Kind.SLOT, pad(slot, limits.SLOT_BYTES), topic=topic)
        return whole

    def _series(self) -> _Series:
        return _Series(**json.loads(self._db.setting("slots", "{}")))

    def _save(self, series: _Series) -> None:
        self._db.set_setting("slots", json.dumps(asdict(series)))

    def _take(self, space: Space, statements: Sequence[Statement]) -> None:
        slots = []
        for statement in statements:
            with suppress(Violation):
                slots += [] if statement.local else [unpad(Slot, statement.body, limits.SLOT_BYTES)]
        if any(slot.series.hex() == self._series().name for slot in slots):
            # This home was restored or copied. Its twin may go on writing these slots, so we begin others.
            self._save(_Series())
            self._ledger.unplace()
        for slot in slots:
            self._ledger.adopt(slot)

    def _prompt(self, visitor: Visitor) -> None:
        """A live note reaches only this device, so our others may need a slot of what it brought.

        Writing one only for a real reaction would show it. So we go by whether the sender has been reading.
        """
        self._prompted |= visitor.at > self._heard.get(visitor.peer, 0)
        self._heard[visitor.peer] = visitor.at

    def _hurry(self) -> None:
        """With cover off, slots are written just when there is something to put in them."""

        async def write() -> None:
            await trio.sleep(_GATHER_SECONDS)
            self.busy = False
            if not self.write(turn=False):
                self.write(turn=True)

        if not self.busy:
            self.busy = True
            self._context.spawn(write)
