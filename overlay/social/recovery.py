"""After a restore from an old backup. Records come back by sync, and private reactions from their senders."""

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Event, Happened
from overlay.history.service import History
from overlay.social.notes.service import Notes
from overlay.social.people import People
from overlay.social.reactions import Reactions
from overlay.store.database import Database
from overlay.wire.errors import Code, Violation
from overlay.wire.schema.core_pb2 import Resync

_PAUSE_SECONDS = 60  # between two resyncs for one friend, each of which can queue thousands of reactions
_OWED = "resync_owed"


def owe_resync(db: Database) -> None:
    """Have friends send their reactions again, once we have caught up."""
    db.set_setting(_OWED, True)


class Recovery:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        history: History,
        people: People,
        reactions: Reactions,
        notes: Notes,
    ) -> None:
        self._db, self._delivery, self._history = context.db, delivery, history
        self._people, self._reactions, self._notes = people, reactions, notes
        self._resynced: dict[str, float] = {}
        delivery.handle(Resync, self._receive)
        context.events.on(self._ask_again, Happened.CAUGHT_UP)

    def _ask_again(self, event: Event) -> None:
        """Only once our posts are back, or we would refuse the reactions to them."""
        if self._db.setting(_OWED):
            with self._db.transaction():
                waiting = {space.nonce.hex() for space in self._history.behind()}
                people = self._people
                asked = [peer for peer in people.members() if waiting.isdisjoint(people.audiences(peer))]
                self._delivery.send(asked, Resync())
                # They may have asked the same of the home that was lost, before it could send everything.
                for peer in asked:
                    self._reactions.resend(peer)
                self._db.set_setting(_OWED, bool(waiting))

    def _receive(self, peer: str, resync: Resync) -> None:
        if trio.current_time() < self._resynced.get(peer, -float("inf")) + _PAUSE_SECONDS:
            raise Violation(Code.RATE_LIMITED, "one resync a minute")
        with self._db.transaction():
            self._reactions.resend(peer)
        self._notes.rounds.burst(peer)
        self._resynced[peer] = trio.current_time()
