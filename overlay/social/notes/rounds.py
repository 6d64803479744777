"""When notes leave, and for whom. With cover on, nothing here looks at a reaction or at what waits."""

import math
from dataclasses import dataclass

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Event, Happened
from overlay.social.notes.courier import Courier
from overlay.social.notes.inbox import Inbox, Visitor
from overlay.social.notes.posters import Posters
from overlay.social.notes.queue import Queue
from overlay.social.notes.visits import Visits
from overlay.social.people import People
from overlay.wire import limits

ROUND_SECONDS = 55  # the longest pause between rounds, so that with a dial a like arrives within a minute

# Every round goes to the ALWAYS friends who posted last, and to all who have posted within FRESH_SECONDS.
# Those who have posted within RECENT_SECONDS are added until the round holds FULL friends who may be online.
# The rest of them get only a visit's first and last rounds, and those that also go by mail.
ALWAYS = 12
FRESH_SECONDS = limits.DAY
RECENT_SECONDS = 2 * limits.DAY
FULL = 24

# A round's pause grows with the number of friends, so a small group hears quickly and pays no more.
_LIVE_SECONDS, _MAIL_SECONDS = 2, 5  # for each friend
_EARLY_SECONDS = 2 * 3600  # by which a visit brings the daily round forward, as people keep rough hours
_IDLE_SECONDS = 600  # between two checks for daily notes, outside a visit
_RETRY_SECONDS = 3600  # after a daily note that nobody took
_BURST = 4  # notes at once, for a friend who was restored
_AT_ONCE = 64


@dataclass(slots=True)
class _Pending:
    """What is still to go to one friend."""

    notes: int = 0
    live: bool = False  # worth a try, unless they are known to be absent
    mail: bool = False  # use their mailbox if they cannot be reached live
    call: bool = False  # if they turn out to be absent, ask them to get in touch


class Rounds:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        people: People,
        posters: Posters,
        visits: Visits,
        queue: Queue,
        inbox: Inbox,
        courier: Courier,
        cover: bool,
    ) -> None:
        self._context, self._db, self._delivery, self._people = context, context.db, delivery, people
        self._posters, self._visits, self._queue, self._inbox = posters, visits, queue, inbox
        self._courier, self._cover = courier, cover
        self._pending: dict[str, _Pending] = {}
        self._turns = trio.CapacityLimiter(_AT_ONCE)
        self._tried: dict[str, float] = {}  # when each friend's daily or last note was last attempted
        self._greeted: dict[str, float] = {}
        self._wake = trio.Event()
        self._started = False
        self._open = False  # true from a visit's first round to its last
        self._last_round = self._last_mail = -math.inf  # on trio's clock
        self._due = math.inf  # the next round of the present visit
        context.events.on(self._regrouped, Happened.FRIENDSHIP, Happened.PERSON)
        context.events.on(self._reconnected, Happened.SERVERS, Happened.CAUGHT_UP)
        if cover:
            visits.began.listen(lambda _: self._wake.set())
            inbox.called.listen(self._greet)
        else:
            visits.renewed.listen(lambda _: self._announce_visit())
            queue.added.listen(self._hurry)
            inbox.heard.listen(lambda visitor: self._hurry(visitor.peer))

    @property
    def busy(self) -> bool:
        return bool(self._pending)

    def start(self) -> None:
        self._started = True
        self._context.spawn(self._run)

    def finish(self) -> None:
        """The peer is about to stop."""
        if self._cover and self._may_send:
            self._open = False
            self._round(edge=True)

    def burst(self, peer: str) -> None:
        """For a friend who was restored from a backup. What does not fit follows in the usual notes."""
        if self._cover and self._posters.latest(peer) is not None:
            self._send(peer, live=True, mail=True, notes=_BURST)

    @property
    def _may_send(self) -> bool:
        """A restored peer does not know whom it has blocked since."""
        return self._started and not self._delivery.restored

    async def _run(self) -> None:
        while True:
            self._wake, began = trio.Event(), trio.current_time()
            if self._may_send:
                with self._context.contained("sending notes"):
                    self._step()
            idle = began + (_IDLE_SECONDS if self._cover else ROUND_SECONDS)
            with trio.move_on_at(self._due if self._open and self._due > began else idle):
                await self._wake.wait()

    def _step(self) -> None:
        friends, sent = self._people.members(), self._courier.sent
        self._courier.meet([peer for peer in friends if peer not in sent])
        if not self._cover:
            for peer in {*self._queue.authors(), *self._inbox.owed()}:
                if self._has_news(peer) or self._claim_turn(peer, limits.DAY):
                    self._send(peer, live=True, mail=True)
            return
        if self._visits.active or self._open:
            edge, self._open = self._open != self._visits.active, self._visits.active
            if edge and self._open:
                self._courier.forget_absences()
            # A reader who comes just after the peer's start needs no round of their own.
            if edge or trio.current_time() >= min(self._due, self._last_round + self._pause()):
                self._round(edge)
            self._due = self._last_round + self._pause()
        for peer in friends:
            if peer not in self._pending and self._claim_turn(peer, limits.DAY - _EARLY_SECONDS * self._open):
                self._send(peer, live=self._delivery.directory.is_online(peer), mail=True)
        for peer in sent.keys() - friends:
            self._take_leave(peer)

    def _pause(self) -> float:
        friends = max(len(self._people.members()), 1)
        return min(max(_LIVE_SECONDS * friends, self._visits.age / 10), ROUND_SECONDS)

    def _round(self, edge: bool) -> None:
        """Send one round. `edge` marks a visit's first, which finds who is away, or its last.

        The last also goes by mail to those who are away, as does an occasional one before it.
        """
        friends, now, courier = self._people.members(), self._context.clock(), self._courier
        self._last_round = trio.current_time()
        mail = not self._open if edge else self._last_round >= self._last_mail + _MAIL_SECONDS * len(friends)
        if edge or mail:
            self._last_mail = self._last_round
        present = 0
        for place, (peer, date) in enumerate(self._posters.newest_first(friends)):
            # The age is as of our last note. So a like given just after that still has a note to leave in.
            age = min(courier.sent.get(peer, now), now) - date
            if place >= ALWAYS and age >= RECENT_SECONDS:
                continue
            prompt = place < ALWAYS or age < FRESH_SECONDS or present < FULL
            if edge or mail or (prompt and not courier.is_absent(peer)):
                present += not courier.is_absent(peer)
                self._send(peer, live=True, mail=mail, call=self._open)

    def _claim_turn(self, peer: str, seconds: float) -> bool:
        """Whether their last note left that long ago. A true answer is noted as an attempt to send."""
        waited = abs(self._context.clock() - self._courier.sent.get(peer, 0))
        if waited < seconds or trio.current_time() < self._tried.get(peer, -math.inf) + _RETRY_SECONDS:
            return False
        self._tried[peer] = trio.current_time()
        return True

    def _take_leave(self, peer: str) -> None:
        """A former friend gets one last note, for what we had taken back just before."""
        lapsed = abs(self._context.clock() - self._courier.sent[peer]) > limits.MAIL_SECONDS
        if self._posters.latest(peer) is None or lapsed:
            self._close(peer)
        elif peer not in self._pending and self._claim_turn(peer, 0):
            self._send(peer, live=False, mail=True)

    def _close(self, peer: str) -> None:
        """What no note has carried goes openly, as it would to a stranger."""
        with self._db.transaction():
            for react in self._queue.drain(peer):
                self._delivery.send(peer, react, react.post)
            self._courier.forget(peer)

    def _send(self, peer: str, live: bool, mail: bool, call: bool = False, notes: int = 1) -> None:
        if not self._may_send:
            return
        if (pending := self._pending.get(peer)) is None:
            pending = self._pending[peer] = _Pending()
            self._context.spawn(self._send_pending, peer, pending)
        pending.notes = max(pending.notes, notes)
        pending.live |= live
        pending.mail |= mail
        pending.call |= call

    async def _send_pending(self, peer: str, pending: _Pending) -> None:
        try:
            if not self._cover and self._has_news(peer):
                pending.notes = 1
            while pending.notes:
                async with self._turns:
                    pending.notes -= 1
                    former = not self._people.is_friend(peer)
                    taken = await self._deliver(peer, pending)
                if taken and not self._cover and self._has_news(peer):
                    pending.notes = 1
                elif taken and former:
                    return self._close(peer)
        finally:
            del self._pending[peer]

    async def _deliver(self, peer: str, pending: _Pending) -> bool:
        courier, places = self._courier, self._courier.places(peer)
        live = pending.live and not (self._cover and courier.is_absent(peer))
        if live and await courier.hand_over(peer, places):
            # It reached one of their devices. Mail reaches all, and each keeps the tallies of its own posts.
            if pending.mail and len(self._delivery.rosters.of(peer).active) > 1:
                await courier.mail(peer, places, calling=False)
            return True
        if pending.mail:
            mailed = await courier.mail(peer, places, calling=self._open and pending.live)
            return mailed or (not live and await courier.hand_over(peer, places))  # they may have no mailbox
        if pending.call:
            await courier.call(peer, places)
        return False

    def _greet(self, visitor: Visitor) -> None:
        """A friend found us absent, and may still be reading. One note tells them that we are back."""
        peer, now = visitor.peer, trio.current_time()
        between_mails = _MAIL_SECONDS * len(self._people.members()) + 2 * ROUND_SECONDS
        fresh = self._context.clock() - visitor.at < max(between_mails, _IDLE_SECONDS)
        if fresh and now >= self._greeted.get(peer, -math.inf) + ROUND_SECONDS:
            self._greeted[peer] = now
            self._courier.forget_absences(peer)
            self._send(peer, live=True, mail=False)

    def _regrouped(self, event: Event) -> None:
        peer = event.peer
        if self._people.is_friend(peer):
            if peer not in self._courier.sent:
                with self._context.contained("noting a friend"):
                    self._courier.meet([peer])
        elif self._cover and self._may_send and peer in self._courier.sent:
            self._tried.pop(peer, None)
            with self._context.contained("parting"):
                self._take_leave(peer)

    def _reconnected(self, event: Event) -> None:
        self._tried.clear()
        self._courier.forget_absences()
        if not self._open:
            self._wake.set()

    # With cover off, a note leaves just when there is something to say.

    def _has_news(self, peer: str) -> bool:
        return self._queue.has_unsent(peer) or (self._people.is_friend(peer) and self._inbox.owes(peer))

    def _hurry(self, peer: str) -> None:
        self._db.after_commit(lambda: self._send(peer, live=True, mail=True, notes=0))

    def _announce_visit(self) -> None:
        for peer, date in self._posters.newest_first(self._people.members()):
            if self._greeted.get(peer) != date:
                self._greeted[peer] = date
                self._send(peer, live=True, mail=True)
