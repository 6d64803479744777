"""The parts of notes and slots, wired together."""

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Signal
from overlay.history.service import History
from overlay.social.archive import Archive
from overlay.social.notes.courier import Courier
from overlay.social.notes.inbox import Inbox, Visitor
from overlay.social.notes.ledger import Ledger
from overlay.social.notes.posters import Posters
from overlay.social.notes.rounds import Rounds
from overlay.social.notes.slots import Slots
from overlay.social.notes.visits import Visits
from overlay.social.notifications import Notifications
from overlay.social.people import People
from overlay.social.ratings import Ratings
from overlay.social.reactions import Reactions


class Notes:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        history: History,
        people: People,
        archive: Archive,
        reactions: Reactions,
        ratings: Ratings,
        notifications: Notifications,
        cover: bool,
    ) -> None:
        """Without `cover`, which is for tests and testnets, a reaction leaves at once, and so shows."""
        self.cover, self._queue = cover, (queue := reactions.queue)
        self.visits = visits = Visits(context)
        self.posters = Posters(archive)
        self._inbox = inbox = Inbox(context, delivery, people, archive, ratings, queue, cover)
        courier = Courier(context, delivery, people, visits, queue, reactions.votes, inbox, cover)
        self.rounds = Rounds(context, delivery, people, self.posters, visits, queue, inbox, courier, cover)
        self.ledger = Ledger(context, archive, reactions, ratings, notifications)
        self.slots = Slots(context, history, people, archive, visits, inbox, self.ledger, cover)
        # For each note of a friend who has read their feed, after its votes were counted.
        # The same visit may come any number of times.
        self.visited: Signal[Visitor] = Signal()
        inbox.heard.listen(lambda visitor: self.visited(visitor) if visitor.at else None)

    def visit(self) -> None:
        """Say that the person is reading, so that notes flow. Never call it because of a reaction."""
        self.visits.renew()

    def waiting(self) -> int:
        """How many posts have reactions that have not left yet."""
        return self._queue.unsent()

    def unacknowledged(self) -> int:
        """How many posts have reactions that their author has not confirmed, whether or not they left."""
        return len(self._queue)

    def repeating(self) -> int:
        """How many posts have reactions that go again, in case their author has lost them."""
        return self._queue.resent()

    @property
    def busy(self) -> bool:
        return self.rounds.busy or self.slots.busy

    def start(self) -> None:
        """Call once the first mail has been collected."""
        self._inbox.read_all()
        self.visits.start()
        self.rounds.start()
        self.slots.start()

    def finish(self) -> None:
        """Before stopping, send a last round and write the slots, whether or not anything waits."""
        self._inbox.read_all()
        self.rounds.finish()
        self.slots.finish()

    def close(self) -> None:
        self._inbox.read_all()
