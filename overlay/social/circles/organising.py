"""The organiser's side: the invite, admitting and removing, and signing each new roster."""

import secrets
from collections.abc import Mapping

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.circles.rosters import Rosters, Standing
from overlay.social.friends import Friends
from overlay.social.people import People, tidy_name
from overlay.wire import limits
from overlay.wire.cards import sign_token
from overlay.wire.circles import MAX_MEMBERS, check_member_token, new_charter, sign_roster
from overlay.wire.errors import Code, Violation
from overlay.wire.invites import write_invite
from overlay.wire.records import check_size
from overlay.wire.rules.circles import NEWCOMER
from overlay.wire.schema.circles_pb2 import (
    CircleCheck,
    CircleEnd,
    CircleJoin,
    CircleMember,
    CircleNames,
    CirclePeek,
    CircleRoster,
    Roster,
)
from overlay.wire.schema.core_pb2 import Ack


class Organising:
    def __init__(
        self, context: Context, delivery: Delivery, people: People, friends: Friends, rosters: Rosters
    ) -> None:
        self._context, self._db, self._delivery = context, context.db, delivery
        self._people, self._friends, self._rosters = people, friends, rosters
        delivery.resolve(NEWCOMER, self._is_newcomer)
        delivery.handle(CirclePeek, self._answer_peek)
        delivery.handle(CircleJoin, self._admit)
        delivery.gate.on_forbidden(CircleCheck, self._repeat_end)

    def create(self, name: str) -> str:
        me = self._context.me
        with self._db.transaction():
            circle = self._rosters.add(me, new_charter(name)).id
            self._rosters.update(circle, state="member")
            self.publish(circle, {me: CircleMember(peer_id=me, token=self._rosters.own_token(circle))})
        return circle

    def invite(self, standing: Standing) -> str:
        """Each call gives our current addresses, and the same secret until it is revoked."""
        invite = self._friends.new_invite()
        invite.circle, invite.secret = standing.charter, standing.secret or invite.secret
        invite.token = sign_token(self._context.identity, nonce=self._token_nonce(invite.secret))
        self._rosters.update(standing.id, secret=invite.secret)
        return write_invite(self._context.identity, invite)

    def revoke(self, circle: str) -> None:
        self._rosters.update(circle, secret=b"")

    def remove(self, standing: Standing, peer: str) -> None:
        joined = standing.listed[peer].joined
        with self._db.transaction():
            self._rosters.part(standing.id, peer, joined + 1, barred=standing.secret)
            version = self.publish(standing.id, self._rosters.members(standing.id))
            self._delivery.send(
                peer, CircleEnd(version=version, circle=standing.id, joined=joined), standing.id
            )

    def close(self, standing: Standing) -> None:
        with self._db.transaction():
            version = self._version_after(standing)
            for peer, member in standing.listed.items():
                if peer != self._context.me:
                    end = CircleEnd(version=version, circle=standing.id, joined=member.joined, closed=True)
                    self._delivery.send(peer, end, standing.id)
            self.revoke(standing.id)
            self._rosters.end(standing.id, "left", version)

    def publish(self, circle: str, members: Mapping[str, CircleMember], newcomer: str = "") -> int:
        """Sign a roster of `members`, with their latest cards, and send it to them. Returns its version."""
        standing, me = self._rosters[circle], self._context.me
        roster = Roster(organiser=me, charter=standing.charter, members=members.values())
        roster.version = self._version_after(standing)
        for member in roster.members:
            member.card = self._delivery.directory.signed_card(member.peer_id) or member.card
            if member.peer_id == me:
                member.name = self._people.label(me)
        signed = sign_roster(self._context.identity, roster)
        message = CircleRoster(circle=circle, roster=signed)
        # Under a subject of its own no later roster replaces it, so it stays ahead of our posts.
        self._delivery.send([newcomer] if newcomer else [], message, f"{circle}/welcome")
        self._delivery.send(members.keys() - {me, newcomer}, message, circle)
        self._rosters.take(circle, signed)
        return roster.version

    def _repeat_end(self, peer: str, check: CircleCheck) -> None:
        """A former member who was restored from a backup needs our word, since a refusal ends nothing."""
        standing = self._rosters.get(check.circle)
        if standing is None or standing.organiser != self._context.me:
            return
        closed, parted = standing.state == "left", self._rosters.parting(standing.id, peer)[0]
        # A closed circle keeps no roster, but we still hold a mailbox token from each of its members.
        known = self._delivery.directory.token(peer) if closed else parted and peer not in standing.listed
        if known and not self._delivery.outbox.holds(peer, CircleEnd, standing.id):
            joined = limits.MAX_VERSION if closed else parted - 1
            end = CircleEnd(version=standing.version, circle=standing.id, joined=joined, closed=closed)
            self._delivery.send(peer, end, standing.id)

    def _version_after(self, standing: Standing) -> int:
        return max(self._context.next_version(), standing.version + 1)

    def _token_nonce(self, secret: bytes) -> bytes:
        """One invite has one token, and so one quota in our mailboxes."""
        return self._context.identity.derive(f"circle invite/{secret.hex()}")[:8]

    def _is_newcomer(self, peer: str, message: CirclePeek | CircleJoin) -> bool:
        standing = self._rosters.get(message.circle)
        if standing is None or standing.organiser != self._context.me or not message.secret:
            return False
        if standing.state != "member":
            raise Violation(Code.BAD_INVITE, "the circle was closed")
        if peer in standing.listed:
            return True
        if not secrets.compare_digest(message.secret, standing.secret):
            raise Violation(Code.BAD_INVITE, "it was revoked")
        if self._rosters.parting(standing.id, peer)[1] == standing.secret:
            raise Violation(Code.BAD_INVITE, "you were removed from the circle")
        if len(standing.listed) >= MAX_MEMBERS:
            raise Violation(Code.BAD_INVITE, f"the circle is full, with {MAX_MEMBERS} members")
        return True

    def _answer_peek(self, peer: str, peek: CirclePeek) -> CircleNames:
        listed = self._rosters[peek.circle].listed.values()
        return CircleNames(members=[CircleMember(peer_id=each.peer_id, name=each.name) for each in listed])

    def _admit(self, peer: str, join: CircleJoin) -> Ack | None:
        check_size("name", join.name, limits.MAX_NAME)
        check_member_token(join.token, peer)
        members = self._rosters.members(join.circle)
        if peer in members and join.version <= members[peer].joined:
            return Ack(version=members[peer].joined)
        if join.version < (parted := self._rosters.parting(join.circle, peer)[0]):
            return Ack(version=parted)
        members[peer] = CircleMember(
            peer_id=peer, name=tidy_name(join.name), joined=join.version, token=join.token
        )
        with self._db.transaction():
            self.publish(join.circle, members, newcomer=peer)
        return None
