"""Sending one note: live if its recipient may be there, and otherwise through one of their mailboxes."""

from contextlib import suppress

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.notes.inbox import Inbox
from overlay.social.notes.queue import Queue
from overlay.social.notes.visits import Visits
from overlay.social.notes.votes import Votes
from overlay.social.people import People
from overlay.wire import limits
from overlay.wire.errors import Refused, Unreachable, Violation
from overlay.wire.notes import pad, unpad
from overlay.wire.schema.notes_pb2 import Note, NoteContent, Noted, Verdicts

_MAILED = 32  # notes of ours that wait for one friend. A further one replaces the oldest


class Courier:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        people: People,
        visits: Visits,
        queue: Queue,
        votes: Votes,
        inbox: Inbox,
        cover: bool,
    ) -> None:
        self._context, self._db = context, context.db
        self._delivery, self._directory = delivery, delivery.directory
        self._people, self._visits, self._queue, self._inbox = people, visits, queue, inbox
        self._votes, self._cover = votes, cover
        self._absent: dict[str, int] = {}  # with the version of the card at which they did not answer
        # When our last note left for each friend.
        self.sent: dict[str, float] = dict(self._db.rows("SELECT peer, at FROM notes_sent"))

    def is_absent(self, peer: str) -> bool:
        """Each try costs a dial and a DHT lookup, so we wait for a sign of someone who did not answer."""
        return self._absent.get(peer) == self._card_version(peer) and not self._directory.is_online(peer)

    def forget_absences(self, *peers: str) -> None:
        """Let `peers`, or everyone if none is given, be tried live again."""
        for peer in peers or list(self._absent):
            self._absent.pop(peer, None)

    def places(self, peer: str) -> list[str]:
        """The posts whose votes go in the next note. With cover off, a vote leaves with its reaction."""
        return self._votes.places(peer) if self._cover else self._queue.next_posts(peer)

    async def hand_over(self, peer: str, places: list[str]) -> bool:
        """Send a note live. Says whether they took it."""
        content = self._compose(peer, places, NoteContent(live=True))
        try:
            reply = await self._delivery.request(peer, Note(padded=pad(content, limits.NOTE_BYTES)), Noted)
            verdicts = unpad(Verdicts, reply.padded, limits.NOTED_BYTES)
        except (Unreachable, Refused, Violation):
            self._absent[peer] = self._card_version(peer)
            self._directory.lost(peer)
            return False
        self._absent.pop(peer, None)
        with self._db.transaction(durable=False):
            self._note_sent(peer, content, mailed=False)
            self._queue.settle(peer, verdicts)
        return True

    async def mail(self, peer: str, places: list[str], calling: bool) -> bool:
        """Leave a note in their mailbox. Says whether it was taken. `calling` is as in `call`."""
        content = self._compose(peer, places, NoteContent(calling=calling))
        if taken := await self._leave(peer, content):
            with self._db.transaction(durable=False):
                self._note_sent(peer, content, mailed=True)
        return taken

    async def call(self, peer: str, places: list[str]) -> None:
        """Ask an absent friend to get in touch if they come back while we read.

        It does not count as sent, so our next mail says it all again and replaces it in the mailbox. That
        halves what the friend has to collect, which matters as every reader of theirs sends them notes.
        """
        await self._leave(peer, self._compose(peer, places, NoteContent(calling=True)))

    async def _leave(self, peer: str, content: NoteContent) -> bool:
        turn = self._db.value("SELECT mailed FROM notes_sent WHERE peer = ?", peer) or 0
        subject = f"{self._context.device}/{turn % _MAILED}"
        with suppress(Unreachable):
            note = Note(padded=pad(content, limits.NOTE_BYTES))
            return await self._delivery.outbox.leave(peer, note, subject, turn)
        return False

    def meet(self, peers: list[str]) -> None:
        """New friends' first daily note is due a day from now."""
        now = self._context.clock()
        self._db.write_many(
            "INSERT OR IGNORE INTO notes_sent VALUES (?, ?, 0)", [(peer, now) for peer in peers]
        )
        self.sent |= dict.fromkeys(peers, now)

    def forget(self, peer: str) -> None:
        self._db.write("DELETE FROM notes_sent WHERE peer = ?", peer)
        self._votes.forget(peer)
        self.sent.pop(peer, None)

    def _compose(self, peer: str, places: list[str], content: NoteContent) -> NoteContent:
        if self._people.is_friend(peer):
            content.visited = int(self._visits.last_read) % 2**32
            content.verdicts.CopyFrom(self._inbox.verdicts(peer))
            content.favoured[:], content.opposed[:] = self._votes.on(places)
        elif self._people.is_blocked(peer):
            self._queue.keep_retractions(peer)
        self._queue.fill(peer, content)
        return content

    def _note_sent(self, peer: str, content: NoteContent, mailed: bool) -> None:
        self.sent[peer] = now = self._context.clock()
        self._db.write(
            """INSERT INTO notes_sent VALUES (?1, ?2, ?3)
               ON CONFLICT DO UPDATE SET at = ?2, mailed = mailed + ?3""",
            peer, now, mailed,
        )  # fmt: skip
        self._queue.note_sent(peer, content)
        self._votes.turn(peer)
        self._inbox.note_told(peer, content.verdicts)

    def _card_version(self, peer: str) -> int:
        card = self._directory.card(peer)
        return card.version if card else 0
