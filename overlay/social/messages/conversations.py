"""The spaces that carry conversations.

Each person writes to the other in a space of their own, with a circle's roster and keys. So two who begin at
once need not agree on anything, each fills only their own room on a server, and neither can let a third
person in on what the other writes.
"""

from functools import partial
from typing import Any

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Happened
from overlay.history.service import History
from overlay.social.circles.circle_list import CURRENT, PAST, CircleList
from overlay.social.people import People
from overlay.social.preferences import Preferences
from overlay.wire.errors import Code, Violation
from overlay.wire.identity import public_key
from overlay.wire.kinds import Kind, Sort
from overlay.wire.messages import conversation_nonce, is_conversation
from overlay.wire.rules.circles import CORRESPONDENT
from overlay.wire.schema.history_pb2 import RosterChange
from overlay.wire.schema.messages_pb2 import Converse
from overlay.wire.spaces import ID_BYTES, Space, space_of

_OURS, _THEIRS = "writes to", "hears from"
_SYNC_SECONDS = 5
_MOVING_SECONDS = 300  # between two looks at whether anyone has moved to other servers


class Conversations:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        history: History,
        preferences: Preferences,
        people: People,
        circle_list: CircleList,
    ) -> None:
        self._context, self._db, self._me, self._delivery = context, context.db, context.me, delivery
        self._history, self._preferences, self._people = history, preferences, people
        self._circle_list = circle_list
        for subject in (_OURS, _THEIRS):
            preferences.follow(subject, partial(self._follow, subject))
        preferences.follow("blocked", self._heed_block)
        delivery.resolve(CORRESPONDENT, lambda peer, message: self.is_correspondent(peer))
        delivery.handle(Converse, self._receive)
        context.events.on(lambda event: self._follow_all(), Happened.MAILBOXES, Happened.CAUGHT_UP)
        context.every(_MOVING_SECONDS, self._follow_all, first=5)

    def space(self, peer: str, author: str) -> Space | None:
        """The one in which `author` writes, of the two in our conversation with `peer`."""
        nonce = self._preferences.get(f"{_OURS if author == self._me else _THEIRS}/{peer}")
        return space_of(Sort.CIRCLE, author, bytes.fromhex(nonce)) if nonce else None

    def peers(self) -> list[str]:
        return self._db.column("SELECT DISTINCT peer FROM conversations")

    def peer_in(self, space: Space) -> str | None:
        """The other person, unless the space is no conversation of ours, or has had a third person in it."""
        peer: str | None = self._db.value("SELECT peer FROM conversations WHERE space = ?", space.id)
        return peer if peer and self._history.roster(space).known <= {self._me, peer} else None

    def open(self, peer: str) -> Space:
        """The space in which we write to `peer`. Call it in the transaction that does so."""
        if (space := self.space(peer, self._me)) is None:
            # All our devices choose the same, and nobody else can guess it to ask a server whether we talk.
            nonce = conversation_nonce(self._context.identity.derive(f"conversation/{peer}"))
            self._preferences.set(f"{_OURS}/{peer}", nonce.hex())
            space = space_of(Sort.CIRCLE, self._me, nonce)
        if peer not in self._history.roster(space).members:
            self._history.write(space, Kind.ADD, RosterChange(person=public_key(peer)))
        return space

    def announce(self, peer: str) -> None:
        """Tell `peer` where we write to them, unless that is on its way."""
        if (space := self.space(peer, self._me)) and not self._delivery.outbox.holds(peer, Converse):
            self._delivery.send(peer, Converse(nonce=space.nonce))

    def is_unannounced(self, peer: str) -> bool:
        """Whether our letter may have reached neither them nor a mailbox of theirs."""
        return self._delivery.outbox.holds(peer, Converse) and bool(self._delivery.outbox.untaken())

    def is_correspondent(self, peer: str) -> bool:
        """Whether we take messages from this peer: a friend, or someone who shared a circle with us.

        Leaving the circle does not end that, so a last message still arrives. Being removed does.
        """
        if self._people.is_friend(peer):
            return True
        for entry in self._circle_list.all(*CURRENT, *PAST):
            roster = self._history.roster(entry.space)
            if all(
                roster.may_read(each) or (each in roster.ended_by and roster.ended_by[each].writer == each)
                for each in (peer, self._me)
            ):
                return True
        return False

    async def _receive(self, peer: str, converse: Converse) -> None:
        space = space_of(Sort.CIRCLE, peer, converse.nonce[: ID_BYTES + 1])
        if not is_conversation(space):
            raise Violation(Code.MALFORMED, "that is not the nonce of a conversation")
        # One space each, or a peer could have us keep any number of them.
        if (known := self.space(peer, peer)) is None:
            self._preferences.set(f"{_THEIRS}/{peer}", space.nonce.hex())
        elif known != space:
            raise Violation(Code.QUOTA, "you write to this peer in another space")
        self._follow(_THEIRS, peer, None, True)  # the letter may have brought a newer card
        self._history.sync_again(space)
        with trio.move_on_after(_SYNC_SECONDS):
            await self._history.sync(space)

    def _follow(self, subject: str, peer: str, nonce: Any, local: bool) -> None:
        if space := self.space(peer, self._me if subject == _OURS else peer):
            if nonce:
                self._db.write("INSERT OR REPLACE INTO conversations VALUES (?, ?)", space.id, peer)
            if subject == _THEIRS and self._preferences.get(f"blocked/{peer}"):
                self._history.unfollow(space)
            else:
                self._history.follow(space, hints=self._servers(space.owner))

    def _servers(self, owner: str) -> list[str]:
        """Where a conversation's space is kept: at its owner's mailboxes.

        Its roster names no servers, so the owner can move to others without writing to every conversation.
        """
        if owner == self._me:
            return self._delivery.mail.mailboxes
        card = self._delivery.directory.card(owner)
        return list(card.mailboxes) if card else []

    def _follow_all(self) -> None:
        for peer in self.peers():
            for subject in (_OURS, _THEIRS):
                self._follow(subject, peer, None, True)

    def _heed_block(self, peer: str, blocked: Any, local: bool) -> None:
        self._follow(_THEIRS, peer, None, local)
