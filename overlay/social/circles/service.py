"""What a person does with circles. A circle is named by its name, in any letter case, or by its id."""

from contextlib import suppress
from dataclasses import dataclass

from overlay.delivery.context import Context
from overlay.history.service import History
from overlay.social.attention import Attention, Level
from overlay.social.circles.circle_list import CURRENT, PAST, CircleList, Entry
from overlay.social.circles.joining import Joining
from overlay.social.circles.moderation import Who
from overlay.social.circles.organising import Organising
from overlay.social.people import People, Person
from overlay.wire import limits
from overlay.wire.errors import Violation
from overlay.wire.kinds import Kind
from recsys.errors import UserError


@dataclass(frozen=True, slots=True)
class Circle:
    id: str
    name: str  # with a tag, if another of our circles has the same
    state: str  # member, or pending until the inviter has answered; or left, removed or closed
    organiser: str  # the most senior
    organiser_name: str
    mine: bool  # we are one of its organisers
    members: int  # ourselves included
    inviting: bool  # our invite to it is good
    organisers: list[str]  # the most senior first
    unread: int  # posts
    notify: Level
    posting: Who
    pinning: Who
    may_post: bool
    may_pin: bool


@dataclass(frozen=True, slots=True)
class Member:
    peer_id: str
    name: str
    organiser: bool
    blocked: bool


@dataclass(frozen=True, slots=True)
class Preview:
    name: str
    organiser: str  # the one who gave the invite
    organiser_name: str
    members: list[Member] | None  # None while that organiser is away


class Circles:
    def __init__(
        self,
        context: Context,
        history: History,
        people: People,
        circle_list: CircleList,
        joining: Joining,
        organising: Organising,
        attention: Attention,
    ) -> None:
        self._attention = attention
        self._db, self._me, self._history, self._people = context.db, context.me, history, people
        self._circle_list, self._joining, self._organising = circle_list, joining, organising

    def all(self) -> list[Circle]:
        return [self._describe(entry) for entry in self._circle_list.all(*CURRENT)]

    def past(self) -> list[Circle]:
        """Those that we have left, were removed from, or that were closed. They can still be read."""
        return [self._describe(entry) for entry in self._circle_list.all(*PAST)]

    def names(self) -> dict[str, str]:
        """Of our circles, past and present, by id."""
        return {entry.id: self._circle_list.label(entry) for entry in self._circle_list.all(*CURRENT, *PAST)}

    def get(self, which: str) -> Circle:
        return self._describe(self._circle_list.find(which))

    def create(self, name: str) -> Circle:
        return self._describe(self._organising.create(self._circle_list.check_name(name)))

    def notify(self, which: str, level: Level) -> Circle:
        """Of `all` posts and replies there, of `mentions` and what else is meant for us, or of `nothing`."""
        self._attention.set_level((entry := self._circle_list.find(which)).id, level)
        return self._describe(entry)

    def mark_read(self, which: str) -> Circle:
        self._attention.mark_read((entry := self._circle_list.find(which)).id)
        return self._describe(entry)

    def invite(self, which: str) -> str:
        """Text that admits any number of people, until it is revoked."""
        entry = self._circle_list.organised(which, "invite people")
        if self._history.is_stale(entry.space):  # or we might hand out one that was revoked since the backup
            raise UserError(
                f"This peer was restored, and has not caught up on {entry.name}. Try again once it has."
            )
        return self._organising.invite(entry)

    def revoke(self, which: str) -> Circle:
        """Every invite given so far, by any organiser, stops working. The members stay."""
        self._organising.revoke(entry := self._circle_list.organised(which, "revoke its invite"))
        return self._describe(entry)

    def revoke_invites(self) -> None:
        """Our own to every circle. Those of other organisers stand."""
        for entry in self._circle_list.all("member"):
            self._organising.forget_invite(entry)

    async def preview(self, invite: str) -> Preview:
        """Ask an invite's issuer who is in the circle. `friends.accept` joins it."""
        entry, listed = await self._joining.peek(invite)
        members = (
            None
            if listed is None
            else [self._member(each.peer_id, each.organiser, each.name) for each in listed]
        )
        return Preview(entry.name, entry.inviter, self._people.label(entry.inviter), members)

    def members(self, which: str) -> list[Member]:
        """The organisers first, and then in the order in which they joined."""
        entry = self._circle_list.writable(which)
        organisers = self._organisers(entry)
        return [self._member(peer, peer in organisers) for peer in self._members(entry)]

    def remove(self, which: str, who: str, keep_invite: bool = False) -> Person:
        """The invite is revoked too, unless it is kept: with it, they could return under a new identity."""
        entry = self._circle_list.organised(which, "remove members")
        self._check_junior(entry, peer := self._one_of(entry, self._people.find(who)), "remove")
        with self._db.transaction():
            self._organising.change(entry, Kind.REMOVE, peer)
            if not keep_invite:
                with suppress(Violation):  # a roster with no room for that has none for a newcomer either
                    self._organising.revoke(entry)
        return self._people.get(peer)

    def promote(self, which: str, who: str) -> Person:
        """Make a member an organiser, junior to those who already are."""
        entry = self._circle_list.organised(which, "name organisers")
        peer = self._one_of(entry, self._people.find_or_me(who))
        if peer not in self._organisers(entry):
            self._organising.change(entry, Kind.PROMOTE, peer)
        return self._people.get(peer)

    def demote(self, which: str, who: str) -> Person:
        """Make a junior organiser an ordinary member again, or step down.

        To hand over, promote someone first.
        """
        entry = self._circle_list.organised(which, "change its organisers")
        peer = self._one_of(entry, self._people.find_or_me(who))
        if peer not in self._organisers(entry):
            raise UserError(f"{self._people.label(peer)} is not an organiser of {entry.name}.")
        if self._organisers(entry) == [peer]:
            raise UserError(f"You are the only organiser of {entry.name}. Promote another member first.")
        self._check_junior(entry, peer, "demote")
        self._organising.change(entry, Kind.DEMOTE, peer)
        return self._people.get(peer)

    def leave(self, which: str) -> Circle:
        """Also takes back a request to join. What we have read stays."""
        entry = self._circle_list.find(which)
        if (
            self._circle_list.state(entry) == "pending"
            or self._me not in self._history.roster(entry.space).known
        ):
            self._joining.withdraw(entry)
        elif self._organisers(self._circle_list.writable(entry.id)) != [self._me]:
            self._organising.change(entry, Kind.REMOVE, self._me)
        elif len(self._members(entry)) == 1:
            return self.close(entry.id)
        else:
            raise UserError(
                f"You are the only organiser of {entry.name}, so it cannot go on without you. "
                "Promote another member first, or close it for everyone."
            )
        return self._describe(self._circle_list.get(entry.id) or entry)

    def close(self, which: str) -> Circle:
        """End a circle for all its members, who can still read it."""
        entry = self._circle_list.organised(which, "close it")
        if (senior := self._organisers(entry)[0]) != self._me:
            raise UserError(
                f"Only {self._people.label(senior)}, its senior organiser, can close {entry.name}. Ask them."
            )
        self._organising.change(entry, Kind.CLOSE)
        return self._describe(entry)

    def _organisers(self, entry: Entry) -> list[str]:
        return list(self._history.roster(entry.space).organisers)

    def _members(self, entry: Entry) -> list[str]:
        roster = self._history.roster(entry.space)
        if self._circle_list.state(entry) != "member":
            return []
        written = self._me in roster.known and entry.stage != "upgrading"
        listed = roster.members if written else [*self._people.known.listed(entry.id), self._me]
        return list(dict.fromkeys([*roster.organisers, *listed]))

    def _one_of(self, entry: Entry, peer: str) -> str:
        if peer not in self._members(entry):
            raise UserError(f"{self._people.label(peer)} is not in {entry.name}. Check its members.")
        return peer

    def _check_junior(self, entry: Entry, peer: str, deed: str) -> None:
        """An organiser cannot remove a more senior one, or a removed organiser could remove their remover."""
        organisers = self._organisers(entry)
        if peer in organisers[: organisers.index(self._me)]:
            name = self._people.label(peer)
            raise UserError(
                f"{name} has organised {entry.name} for longer than you, so you cannot {deed} them."
            )

    def _describe(self, entry: Entry) -> Circle:
        state, organisers = self._circle_list.state(entry), self._organisers(entry)
        senior = entry.inviter if state == "pending" else next(iter(organisers), entry.founder)
        rules = self._circle_list.rules(entry)
        may_post = state in CURRENT and (rules.posters is None or self._me in organisers)
        return Circle(
            id=entry.id,
            name=self._circle_list.label(entry),
            state=state or "left",
            organiser=senior,
            organiser_name=self._people.label(senior),
            mine=self._me in organisers,
            members=len(self._members(entry)),
            inviting=bool(self._organising.secret(entry)),
            organisers=organisers if state == "member" else [],
            unread=self._attention.unread(entry.id, entry.asked),
            notify=self._attention.level(entry.id),
            posting="members" if rules.posters is None else "organisers",
            pinning="members" if rules.pinners is None else "organisers",
            may_post=may_post,
            may_pin=may_post and rules.lets_pin(self._me),
        )

    def _member(self, peer: str, organiser: bool, claimed: str = "") -> Member:
        return Member(
            peer,
            self._people.label(peer, claimed[: limits.MAX_NAME]),
            organiser,
            self._people.is_blocked(peer),
        )
