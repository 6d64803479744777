"""An organiser's side: the invite, admitting, and keeping the circle on servers that answer."""

import secrets

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Happened
from overlay.history.service import History
from overlay.social.acquaintances import tidy_name
from overlay.social.circles.circle_list import CircleList, Entry
from overlay.social.invites import Invites
from overlay.social.people import People
from overlay.social.preferences import Preferences
from overlay.wire import limits
from overlay.wire.cards import split_address
from overlay.wire.circles import MAX_MEMBERS, check_member_token, new_charter
from overlay.wire.errors import Code, Violation
from overlay.wire.identity import public_key
from overlay.wire.invites import write_invite
from overlay.wire.kinds import Kind
from overlay.wire.records import check_size
from overlay.wire.rules.circles import NEWCOMER
from overlay.wire.schema.circles_pb2 import CircleJoin, CircleMember, CircleNames, CirclePeek
from overlay.wire.schema.history_pb2 import RosterChange
from overlay.wire.schema.social_pb2 import Contact, Introduction

# An admission may wait this long twice, which must be less than the newcomer waits for an answer.
_SYNC_SECONDS = 6
_TENDING_SECONDS = 120


class Organising:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        history: History,
        preferences: Preferences,
        people: People,
        invites: Invites,
        circle_list: CircleList,
    ) -> None:
        self._context, self._db, self._me, self._delivery = context, context.db, context.me, delivery
        self._history, self._preferences, self._people = history, preferences, people
        self._invites, self._circle_list = invites, circle_list
        delivery.resolve(NEWCOMER, self._is_newcomer)
        delivery.handle(CirclePeek, self._answer_peek)
        delivery.handle(CircleJoin, self._admit)
        context.events.on(lambda event: self._tend_all(), Happened.MAILBOXES)
        context.every(_TENDING_SECONDS, self._tend_all, first=15)

    def create(self, name: str) -> Entry:
        with self._db.transaction():
            entry = Entry(
                self._me, new_charter(name), stage="joined", was_member=True, hints=self._own_servers()
            )
            self._tend(self._circle_list.save(entry))
        return entry

    def invite(self, entry: Entry) -> str:
        """Each call gives our current addresses, and the same secret until any organiser revokes it."""
        roster = self._history.roster(entry.space)
        if not (secret := self.secret(entry)):
            secret = secrets.token_bytes(16)
            self._preferences.set(
                f"circle invite/{entry.id}", {"secret": secret.hex(), "revocations": roster.revocations}
            )
        invite = self._invites.new(secret)
        invite.circle, invite.founder = entry.charter, "" if entry.founder == self._me else entry.founder
        invite.circle_name = entry.called
        invite.servers[:] = list(dict.fromkeys([*roster.servers, *invite.servers]))[: limits.MAX_ADDRS]
        return write_invite(self._context.identity, invite)

    def secret(self, entry: Entry) -> bytes:
        """The secret of our own invite to the circle. Empty if we have none, or it was revoked."""
        saved, roster = self._preferences.get(f"circle invite/{entry.id}"), self._history.roster(entry.space)
        good = saved and saved["revocations"] >= roster.revocations and self._me in roster.organisers
        return bytes.fromhex(saved["secret"]) if good else b""

    def forget_invite(self, entry: Entry) -> None:
        if self.secret(entry):
            self._preferences.set(f"circle invite/{entry.id}", None)

    def revoke(self, entry: Entry) -> None:
        with self._db.transaction():
            self._preferences.set(f"circle invite/{entry.id}", None)
            self.change(entry, Kind.REVOKE)

    def change(self, entry: Entry, kind: Kind, person: str = "") -> None:
        self._history.write(entry.space, kind, RosterChange(person=public_key(person) if person else b""))

    def _is_newcomer(self, peer: str, message: CirclePeek | CircleJoin) -> bool:
        entry = self._circle_list.get(message.circle)
        if entry is None or not entry.was_member or not message.secret:
            return False
        roster = self._history.roster(entry.space)
        if self._history.is_stale(entry.space):
            raise Violation(Code.UNAVAILABLE, "this peer was restored, and has not caught up")
        if self._me != entry.founder and not any(
            each.person == self._me and each.kind == Kind.PROMOTE for each in roster.valid
        ):
            return False
        if roster.closed:
            raise Violation(Code.BAD_INVITE, "the circle was closed")
        if peer in roster.members:
            return True
        if self._me not in roster.organisers:
            raise Violation(Code.BAD_INVITE, "its issuer no longer organises the circle")
        if not secrets.compare_digest(message.secret, self.secret(entry)):
            raise Violation(Code.BAD_INVITE, "it was revoked")
        # An invite that a removal left standing must not bring the same person straight back.
        ending = roster.ended_by.get(peer)
        if (
            ending
            and ending.writer != peer
            and not any(each.kind == Kind.REVOKE and each.step > ending.step for each in roster.valid)
        ):
            raise Violation(Code.BAD_INVITE, "you were removed from the circle")
        if len(roster.members) >= MAX_MEMBERS:
            raise Violation(Code.BAD_INVITE, f"the circle is full, with {MAX_MEMBERS} members")
        return True

    async def _current(self, peer: str, message: CirclePeek | CircleJoin) -> Entry:
        """Another organiser may have revoked the invite, so we look for news and then judge it again."""
        entry = self._circle_list.get(message.circle)
        assert entry  # the gate has checked
        with trio.move_on_after(_SYNC_SECONDS):
            await self._history.sync(entry.space)
        self._is_newcomer(peer, message)
        return entry

    async def _answer_peek(self, peer: str, peek: CirclePeek) -> CircleNames:
        roster = self._history.roster((await self._current(peer, peek)).space)
        names = {each: self._people.known.get(each).name for each in roster.members} | {
            self._me: self._people.label(self._me)
        }
        return CircleNames(
            members=[
                CircleMember(peer_id=each, name=names[each], organiser=each in roster.organisers)
                for each in roster.members
            ]
        )

    async def _admit(self, peer: str, join: CircleJoin) -> None:
        check_size("name", join.name, limits.MAX_NAME)
        check_size("request", join.request, limits.MAX_SLOT)
        check_member_token(join.token, peer)
        space = (await self._current(peer, join)).space
        roster = self._history.roster(space)
        # A copy of the request may come out of a second mailbox after its sender has joined and left again.
        repeated = any(
            (each.kind, each.person, each.body.request) == (Kind.ADD, peer, join.request)
            for each in roster.valid
        )
        if peer in roster.members or repeated:
            return
        contact = Contact(card=self._delivery.directory.signed_card(peer) or b"", token=join.token)
        with self._db.transaction():
            self._people.hear_name(peer, join.name)
            self._history.write(space, Kind.ADD, RosterChange(person=public_key(peer), request=join.request))
            self._history.write(
                space,
                Kind.INTRODUCTION,
                Introduction(person=peer, name=tidy_name(join.name), contact=contact),
            )
        with trio.move_on_after(_SYNC_SECONDS):
            await self._history.sealed()

    def _own_servers(self) -> list[str]:
        own = self._delivery.directory.own
        ourselves = [f"{address}/p2p/{own.peer_id}" for address in own.addrs[:1]] if own.server else []
        return [*ourselves, *self._delivery.mail.mailboxes][: limits.CIRCLE_SERVERS]

    def _tend_all(self) -> None:
        for entry in self._circle_list.all("member") if self._history.caught_up else ():
            if self._me in self._history.roster(entry.space).organisers and not self._history.is_stale(
                entry.space
            ):
                self._tend(entry)

    def _tend(self, entry: Entry) -> None:
        """Put our own servers in the place of any that has stopped answering, and in any vacancy."""
        named, live, ours = (
            {split_address(address)[0]: address for address in addresses}
            for addresses in (
                self._history.roster(entry.space).servers,
                self._delivery.servers.live,
                self._own_servers(),
            )
        )
        failing = self._delivery.mail.failures
        working = [server for server in named if not self._history.is_down(server)]
        spare = [server for server in ours if not failing[server] and not self._history.is_down(server)]
        # A server that does not answer is kept until another can replace it, since our own connection may be
        # at fault.
        chosen = list(dict.fromkeys([*working, *spare, *named]))[: limits.CIRCLE_SERVERS]
        if set(chosen) != named.keys():
            addresses = [(ours | named | live)[server] for server in chosen]
            self._history.write(entry.space, Kind.SERVERS, RosterChange(servers=addresses))
