"""Making and ending friendships."""

import math
import secrets
from collections.abc import Awaitable, Callable, Mapping

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.notifications import Notifications
from overlay.social.people import PERSONAL, People, Person, tidy_name
from overlay.social.profile import OwnProfile
from overlay.social.tallies import Tallies
from overlay.wire import limits
from overlay.wire.cards import sign_token
from overlay.wire.errors import Code, Refused, Violation
from overlay.wire.invites import pointed_at, read_invite, write_invite
from overlay.wire.records import content_id
from overlay.wire.rules.core import FORMER, INVITEE
from overlay.wire.schema.core_pb2 import Accept, Ack, Answer, Invite, Profile, Unfriend
from recsys.errors import UserError

_ACCEPT_SECONDS = 15
_INVITE_SERVERS = 3


class Friends:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        people: People,
        profile: OwnProfile,
        tallies: Tallies,
        notifications: Notifications,
    ) -> None:
        self._context, self._db, self._delivery = context, context.db, delivery
        self._people, self._profile, self._tallies, self._notifications = (
            people,
            profile,
            tallies,
            notifications,
        )
        self.join_circle: Callable[[str], Awaitable[Person]] | None = None
        self.joining: Callable[[], list[Person]] = list  # organisers who have yet to admit us
        delivery.resolve(INVITEE, self._is_invitee)
        delivery.handle(Accept, self._receive_accept)
        delivery.handle(Unfriend, self._receive_unfriend)
        delivery.outbox.on_settled(Accept, self._accept_settled)
        delivery.gate.on_forbidden(Profile, self._profile_forbidden)

    def all(self) -> list[Person]:
        return self._people.all("friend", "pending") + self.joining()

    def invite(self, seconds: float = limits.INVITE_SECONDS) -> str:
        """Text that makes the first person who accepts it a friend."""
        if not 0 < seconds < math.inf:
            raise UserError("An invite must last for some time, and not for ever. Choose how long.")
        invite = self.new_invite()
        expires = self._context.clock() + seconds
        self._db.write("INSERT INTO invites VALUES (?, ?, NULL)", content_id(invite.secret), expires)
        return write_invite(self._context.identity, invite)

    def new_invite(self) -> Invite:
        """All that a newcomer needs to reach us, and a fresh secret."""
        delivery, own = self._delivery, self._delivery.directory.own
        servers = [f"{address}/p2p/{own.peer_id}" for address in own.addrs] if own.server else []
        return Invite(
            card=delivery.directory.signed,
            name=self._profile.name,
            servers=servers + (delivery.servers.live or delivery.servers.known())[:_INVITE_SERVERS],
            secret=secrets.token_bytes(16),
            token=sign_token(self._context.identity, nonce=secrets.token_bytes(8)),
            version=self._context.next_version(),
        )

    def meet(self, text: str) -> tuple[Invite, str]:
        """Learn how to reach an invite's issuer and their servers. Returns the invite and the issuer."""
        invite, card = read_invite(text)
        peer, directory = card.peer_id, self._delivery.directory
        if peer == self._context.me:
            raise UserError("That is your own invite. Send it to a friend, who then accepts it.")
        if self._people.is_blocked(peer):
            raise UserError(
                f"That invite is from {self._people.label(peer)}, whom you blocked. Unblock them first."
            )
        with self._db.transaction():
            self._delivery.servers.allow(pointed_at([*card.addrs, *card.mailboxes, *invite.servers]))
            self._delivery.servers.add(invite.servers)
            directory.learn(invite.card, peer)
            directory.keep(peer, b"" if self._people.is_friend(peer) else invite.token)
            if invite.name and not self._people.is_friend(peer):
                self._people.update(peer, name=tidy_name(invite.name))
        return invite, peer

    async def accept(self, text: str) -> Person:
        """If the inviter is away, the friendship is pending, and finishes by itself."""
        invite, _ = read_invite(text)
        if invite.pool:
            raise UserError("That invite is to a pool. Use 'overlay-peer pool join'.")
        _, peer = self.meet(text)
        await self._delivery.open_mailbox()
        if self.join_circle and invite.circle:
            return await self.join_circle(text)
        self._people.find_unblocked(peer)  # they may have been blocked while we waited
        with self._db.transaction():
            # An older Unfriend, still waiting in a mailbox, must not end the new friendship.
            self._people.update(peer, version=max(invite.version, self._people.field(peer, "version")))
            self._offer(peer, invite.secret)
        person = await self._outcome(peer)
        if person.problem:
            raise UserError(f"{person.label} refused the invite: {person.problem}. Ask them for a new one.")
        return person

    async def add(self, who: str) -> Person:
        """Agree to be friends with a peer id. The friendship begins once they add ours."""
        peer = self._people.find_unblocked(who)
        self._offer(peer, b"")
        return await self._outcome(peer)

    def unfriend(self, who: str) -> str:
        peer = self._people.find(who)
        if not self._people.is_personal(peer) and not self._people.is_pending(peer):
            label = self._people.label(peer)
            if self._people.is_friend(peer):
                raise UserError(f"{label} is your friend only through a circle. Leave it, or block them.")
            raise UserError(f"{label} is not your friend, so there is nothing to end.")
        with self._db.transaction():
            self.end(peer)
            self._delivery.send(peer, Unfriend())
        return peer

    def block(self, who: str) -> str:
        """End the friendship, refuse all that they send, and hide what they wrote wherever it comes from."""
        peer = self._people.find(who)
        with self._db.transaction():
            if self._people.is_friend(peer) or self._people.is_pending(peer):
                self._delivery.send(peer, Unfriend())
            self.end(peer)
            self._people.update(peer, blocked=True, followed=False)
            self._db.write("DELETE FROM notifications WHERE peer = ?", peer)
            self._context.emit("blocked", peer)
        return peer

    def unblock(self, who: str) -> str:
        """A personal friendship needs a new invite; one through a circle resumes."""
        peer = self._people.find(who)
        with self._db.transaction():
            self._tallies.close_due()
            self._people.update(peer, blocked=False)
            self._profile.greet(peer)
            self._context.emit("friendship", peer)
        return peer

    def set_circle(self, circle: str, members: Mapping[str, str]) -> None:
        """Make `members`, a name for each peer id, the whole audience of a circle."""
        before = set(self._db.column("SELECT peer FROM members WHERE audience = ?", circle))
        with self._db.transaction():
            for peer in members.keys() - before - {self._context.me}:
                if not self._people.field(peer, "profile_version"):
                    self._people.update(peer, name=tidy_name(members[peer]))
                self._join(peer, circle)
                self._profile.greet(peer)
            for peer in before - members.keys():
                self._leave(peer, circle)

    def end(self, peer: str) -> None:
        """End a personal friendship on our side alone."""
        with self._db.transaction():
            if self._people.is_personal(peer) or self._people.is_pending(peer):
                # A version with no friendship is our record that there was one, and that it ended.
                self._people.update(peer, version=self._people.field(peer, "version") or 1)
            self._people.update(peer, pending=False, problem="")
            self._delivery.outbox.cancel(peer, Accept)
            self._leave(peer, PERSONAL)

    def repeat_end(self, peer: str) -> None:
        """Tell a former friend again that it is over, if we have a record of that.

        A refusal ends nothing, because a peer that has lost its data refuses all its friends too.
        """
        ended = self._people.field(peer, "version") and self._delivery.gate.holds(peer, FORMER)
        if ended and not self._delivery.outbox.holds(peer, Unfriend):
            self._delivery.send(peer, Unfriend())

    def _offer(self, peer: str, secret: bytes) -> None:
        with self._db.transaction():
            self._people.update(peer, pending=not self._people.is_personal(peer), problem="")
            profile = self._profile.message()
            profile.version = self._context.next_version()
            self._delivery.send(peer, Accept(secret=secret, profile=profile))

    async def _outcome(self, peer: str) -> Person:
        with trio.move_on_after(_ACCEPT_SECONDS), self._context.events() as events:
            async for event in events:
                if event.peer == peer and (
                    event.kind == "absent" or not self._delivery.outbox.holds(peer, Accept)
                ):
                    break
        return self._people.get(peer)

    def _is_invitee(self, peer: str, accept: Accept) -> bool:
        if not accept.secret:
            return self._people.is_pending(peer) or self._people.is_personal(peer)
        row = self._db.row(
            "SELECT expires, used_by FROM invites WHERE secret_hash = ?", content_id(accept.secret)
        )
        if row is None:
            raise Violation(Code.BAD_INVITE, "their peer does not know it")
        expires, used_by = row
        if used_by and not (used_by == peer and self._people.is_personal(peer)):
            raise Violation(Code.BAD_INVITE, "it has been used")
        if not used_by and self._context.clock() > expires:
            raise Violation(Code.BAD_INVITE, "it has expired")
        return True

    def _receive_accept(self, peer: str, accept: Accept) -> Ack | None:
        held = self._people.field(peer, "version")
        if accept.version < held:
            return Ack(version=held)
        with self._db.transaction():
            self._db.write(
                "UPDATE invites SET used_by = ? WHERE secret_hash = ?", peer, content_id(accept.secret)
            )
            self._profile.take(peer, accept.profile)
            self._people.update(peer, version=accept.version)
            self._begin(peer)
        return None

    def _accept_settled(self, peer: str, accept: Accept, refusal: Refused | None) -> None:
        if refusal is None:
            self._begin(peer)
        elif accept.secret and not self._people.is_personal(peer):
            reason = str(refusal) if refusal.code == Code.BAD_INVITE else "their peer would not take it"
            self._people.update(peer, pending=False, problem=reason)
            self._notifications.add(
                "refused", peer, text=f"The invite was refused: {reason}. Ask for a new one."
            )
        self._context.emit("person", peer)

    def _profile_forbidden(self, peer: str, profile: Profile) -> None:
        """Each personal friendship begins with a profile, so this one exists on their side alone."""
        if not profile.hello:
            self.repeat_end(peer)

    def _receive_unfriend(self, peer: str, unfriend: Unfriend) -> Ack:
        # Only a friend sends a profile. If they still mean an older Unfriend, they reissue it.
        held = self._people.field(peer, "max(version, profile_version)")
        if unfriend.version > held and (self._people.is_friend(peer) or self._people.is_pending(peer)):
            with self._db.transaction():
                self._people.update(peer, version=unfriend.version)
                self.end(peer)
        return Ack(version=held)

    def _begin(self, peer: str) -> None:
        if not self._people.is_personal(peer):
            self._people.update(peer, pending=False, problem="")
            self._join(peer, PERSONAL)
            self._notifications.add("friend", peer)
        self._profile.send(peer)

    def _join(self, peer: str, audience: str) -> None:
        self._tallies.close_due()  # with the audience that they had
        self._people.set_member(peer, audience, True)
        self._delivery.directory.keep(peer)
        if self._db.value("SELECT 1 FROM posts UNION ALL SELECT 1 FROM reposts LIMIT 1"):
            self._delivery.outbox.send_fresh(peer, Answer)
        self._context.emit("friendship", peer)

    def _leave(self, peer: str, audience: str) -> None:
        self._tallies.close_due()
        self._people.set_member(peer, audience, False)
        self._delivery.outbox.send_fresh(peer, Answer)  # withheld, unless another circle still joins us
        self._context.emit("parted", peer)
        self._context.emit("friendship", peer)
