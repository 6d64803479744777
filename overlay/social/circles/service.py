"""What a person does with circles. A circle is named by its name, in any letter case, or by its id."""

from dataclasses import dataclass

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.circles.checking import Checking
from overlay.social.circles.joining import Joining
from overlay.social.circles.organising import Organising
from overlay.social.circles.rosters import Rosters, Standing
from overlay.social.friends import Friends
from overlay.social.notifications import Notifications
from overlay.social.people import People, Person, tidy_name
from overlay.social.posts import Posts
from overlay.wire import limits
from overlay.wire.records import check_size, check_text
from overlay.wire.schema.circles_pb2 import CircleLeave
from overlay.wire.schema.core_pb2 import Ack
from recsys.errors import UserError

_TAG = 6  # characters of an id that tell two circles with one name apart


@dataclass(frozen=True, slots=True)
class Circle:
    id: str
    name: str  # with a tag, if another of our circles has the same
    state: str  # member, or pending until the organiser has answered
    organiser: str
    organiser_name: str
    mine: bool
    members: int  # ourselves included
    inviting: bool  # a circle of ours whose invite is good


@dataclass(frozen=True, slots=True)
class Member:
    peer_id: str
    name: str
    organiser: bool
    blocked: bool


@dataclass(frozen=True, slots=True)
class Preview:
    name: str
    organiser: str
    organiser_name: str
    members: list[Member] | None  # None while the organiser is away


class Circles:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        people: People,
        friends: Friends,
        posts: Posts,
        notifications: Notifications,
    ) -> None:
        self._context, self._db, self._people = context, context.db, people
        if self._db.setting("restored"):
            # The invite may have been revoked since the backup, and the roster may have changed.
            sql = "UPDATE circles SET restored = (state = 'member'), secret = iif(organiser = ?, x'', secret)"
            self._db.write(sql, context.me)
        self._rosters = rosters = Rosters(context, delivery, people, friends, notifications)
        self._organising = Organising(context, delivery, people, friends, rosters)
        self._joining = Joining(context, delivery, people, friends, rosters)
        self._checking = Checking(context, delivery, people, rosters)
        self.start = self._checking.start
        posts.find_circle = lambda which: self._joined(which).id
        delivery.handle(CircleLeave, self._receive_leave)

    def all(self) -> list[Circle]:
        return [self._describe(standing) for standing in self._current()]

    def get(self, which: str) -> Circle:
        return self._describe(self._find(which))

    def create(self, name: str) -> Circle:
        check_text("circle's name", name)
        check_size("circle's name", name := tidy_name(name), limits.MAX_NAME)
        if not name:
            raise UserError("The circle's name is empty. Give one that its members will know.")
        if self._named(name):
            raise UserError(f"You are already in a circle called {name}. Choose another name.")
        return self.get(self._organising.create(name))

    def invite(self, which: str) -> str:
        """Text that admits any number of people, until it is revoked."""
        return self._organising.invite(self._organised(which, "invite people"))

    def revoke(self, which: str) -> Circle:
        """Every invite given so far stops working. The members stay."""
        self._organising.revoke(circle := self._organised(which, "revoke its invite").id)
        return self.get(circle)

    async def preview(self, invite: str) -> Preview:
        """Ask an invite's organiser who is in the circle. `friends.accept` joins it."""
        standing, listed = await self._joining.peek(invite)
        members = None if listed is None else [self._member(standing, m.peer_id, m.name) for m in listed]
        return Preview(standing.name, standing.organiser, self._people.label(standing.organiser), members)

    def members(self, which: str) -> list[Member]:
        """The organiser first, and then in the order in which they joined."""
        standing = self._joined(which)
        return [
            self._member(standing, peer, m.name) for peer, m in self._rosters.members(standing.id).items()
        ]

    def remove(self, which: str, who: str, keep_invite: bool = False) -> Person:
        """The invite is revoked too, unless it is kept: with it, they could return under a new identity."""
        standing, peer = self._organised(which, "remove members"), self._people.find(who)
        if peer not in standing.listed:
            raise UserError(f"{self._people.label(peer)} is not in {standing.name}. Check its members.")
        with self._db.transaction():
            self._organising.remove(standing, peer)
            if not keep_invite:
                self._organising.revoke(standing.id)
        return self._people.get(peer)

    def leave(self, which: str) -> Circle:
        """Also takes back a request to join."""
        standing = self._find(which)
        if standing.organiser == self._context.me:
            if len(standing.listed) > 1:
                raise UserError(
                    f"You organise {standing.name}, so it cannot go on without you. "
                    "To end it for everyone, use 'overlay-peer circle close'."
                )
            return self.close(standing.id)
        self._joining.leave(standing)
        return self._describe(self._rosters[standing.id])

    def close(self, which: str) -> Circle:
        """End a circle of ours for all its members."""
        self._organising.close(standing := self._organised(which, "close it"))
        return self._describe(self._rosters[standing.id])

    def _receive_leave(self, peer: str, leave: CircleLeave) -> Ack | None:
        standing = self._rosters[leave.circle]
        if leave.version <= (joined := standing.listed[peer].joined):
            return Ack(version=joined)
        with self._db.transaction():
            self._rosters.part(standing.id, peer, leave.version)
            if standing.organiser == self._context.me:
                self._organising.publish(standing.id, self._rosters.members(standing.id))
            else:
                self._rosters.befriend(standing.id)
        return None

    def _current(self) -> list[Standing]:
        return self._rosters.all("member", "pending")

    def _named(self, name: str) -> list[Standing]:
        return [standing for standing in self._current() if standing.name.casefold() == name.casefold()]

    def _find(self, which: str) -> Standing:
        check_text("circle's name", which)
        tag = which.rpartition("#")[2].strip()
        found = [
            each for each in self._current() if which == each.id or ("#" in which and tag == each.id[:_TAG])
        ]
        found = found or self._named(tidy_name(which))
        if not found:
            raise UserError(f"You are in no circle called '{which}'. 'overlay-peer circle list' shows yours.")
        if len(found) > 1:
            names = " or ".join(f"'{self._describe(standing).name}'" for standing in found[:5])
            raise UserError(f"'{which}' could be {names}. Add the tag.")
        return found[0]

    def _joined(self, which: str) -> Standing:
        standing = self._find(which)
        if standing.state != "member":
            organiser = self._people.label(standing.organiser)
            raise UserError(f"You are not in {standing.name} yet. Wait until {organiser}'s peer is online.")
        return standing

    def _organised(self, which: str, deed: str) -> Standing:
        standing = self._find(which)
        if standing.organiser != self._context.me:
            organiser = self._people.label(standing.organiser)
            raise UserError(f"Only {organiser}, who organises {standing.name}, can {deed}. Ask them.")
        return standing

    def _describe(self, standing: Standing) -> Circle:
        shared = any(other.id != standing.id for other in self._named(standing.name))
        mine = standing.organiser == self._context.me
        return Circle(
            id=standing.id,
            name=f"{standing.name} #{standing.id[:_TAG]}" if shared else standing.name,
            state=standing.state,
            organiser=standing.organiser,
            organiser_name=self._people.label(standing.organiser),
            mine=mine,
            members=len(self._rosters.members(standing.id)),
            inviting=mine and bool(standing.secret),
        )

    def _member(self, standing: Standing, peer: str, claimed: str) -> Member:
        name = self._people.label(peer, claimed[: limits.MAX_NAME])
        return Member(peer, name, peer == standing.organiser, self._people.is_blocked(peer))
