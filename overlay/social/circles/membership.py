"""The one place where a circle's roster becomes friendships."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from overlay.delivery.context import Context
from overlay.delivery.events import Happened
from overlay.history.roster import Roster
from overlay.history.service import History
from overlay.history.statements import Statement
from overlay.social.circles.circle_list import CircleList, Entry, is_admission_void, read_entry
from overlay.social.notifications import Notifications
from overlay.social.people import People
from overlay.social.preferences import Preferences
from overlay.social.profile import OwnProfile
from overlay.social.tallies import Tallies
from overlay.wire.errors import Violation
from overlay.wire.identity import public_key
from overlay.wire.kinds import Kind, Sort
from overlay.wire.records import parse
from overlay.wire.schema.history_pb2 import RosterChange
from overlay.wire.schema.social_pb2 import Introduction
from overlay.wire.spaces import Space


class Membership:
    def __init__(
        self,
        context: Context,
        history: History,
        preferences: Preferences,
        people: People,
        profile: OwnProfile,
        tallies: Tallies,
        notifications: Notifications,
        circle_list: CircleList,
    ) -> None:
        self._context, self._db, self._me, self._history = context, context.db, context.me, history
        self._people, self._profile, self._tallies = people, profile, tallies
        self._notifications, self._circle_list = notifications, circle_list
        preferences.follow("circle", self._entry_changed)
        history.reads_rosters(self._regroup)
        history.reads(Kind.INTRODUCTION, self._take_introductions)

    def _entry_changed(self, circle: str, saved: Any, local: bool) -> None:
        entry = self._circle_list.get(circle) or read_entry(saved)
        if entry.stage in ("pending", "joined", "withdrawn") or entry.was_member:
            self._history.follow(entry.space, hints=entry.hints, stale=not local and entry.stage == "joined")
        else:
            self._history.unfollow(entry.space)
        self._settle(entry, self._history.roster(entry.space))
        if entry.stage in ("withdrawn", "refused") and self._history.stranded(entry.space):
            text = f"What you wrote for {entry.name} has reached nobody, and waits until you are in."
            self._notifications.add("circle", entry.inviter or entry.founder, text=text)

    def _regroup(self, space: Space, before: Roster, after: Roster) -> None:
        """A circle's roster has changed: update our friends, and tell the user who came or went."""
        if space.sort is not Sort.CIRCLE or (entry := self._circle_list.get(space.nonce.hex())) is None:
            return
        if entry.stage == "upgrading":
            return
        me, was_in = self._me, bool(self._people.known.listed(entry.id)) or self._me in before.members
        known = set(self._people.known.listed(entry.id))
        self._settle(entry, after)
        if me in after.members and entry.stage != "withdrawn":
            if new := [peer for peer in after.members if peer != me and peer not in known]:
                self._notifications.announce_members(entry.name, entry.founder, new, newcomer=not was_in)
            left = [
                peer
                for peer, ending in after.ended_by.items()
                if peer in known and ending.writer == peer and ending.kind == Kind.REMOVE
            ]
            if left and me in after.organisers:
                self._notifications.announce_leaving(entry.name, left)
            if me in before.members and (me in after.organisers) != (me in before.organisers):
                self._note_role(entry, after)
        elif me in after.known and entry.stage != "withdrawn":
            # We had left by a draft, but a removal may have come first, and cut off what we wrote meanwhile.
            overtaken = _is_leaving(me, before) and not _is_leaving(me, after)
            if was_in or (overtaken and self._history.stranded(space)):
                self._note_end(entry, after)
        elif is_admission_void(me, entry, after) and not is_admission_void(me, entry, before):
            self._note_end(entry, after)

    def _settle(self, entry: Entry, roster: Roster) -> None:
        """Make the circle's audience match its roster, and act on an answer to our request to join."""
        me, known = self._me, self._people.known
        self._context.emit(Happened.CIRCLE)
        awaited = me not in roster.known and entry.stage == "joined"
        if entry.stage == "upgrading" or (awaited and not is_admission_void(me, entry, roster)):
            return
        inside = me in roster.members and entry.stage != "withdrawn"
        members, listed = dict.fromkeys(roster.members if inside else ()), set(known.listed(entry.id))
        if changed := (members.keys() - {me}) ^ listed:
            self._tallies.close_due()  # while the audience still has its old size
            for peer in [*(each for each in members if each in changed), *(changed & listed)]:
                known.set_member(peer, entry.id, peer in members)
        # These write records, so they wait until the roster that prompts them has been stored.
        if inside and entry.stage != "joined":
            self._db.after_commit(
                lambda: self._circle_list.save(entry, stage="joined", was_member=True, problem="")
            )
        elif inside:
            self._db.after_commit(self._profile.announce)
        elif me in roster.members and any(each.body.request.hex() == entry.request for each in roster.valid):
            self._db.after_commit(lambda: self._leave_again(entry))

    def _leave_again(self, entry: Entry) -> None:
        """Leave a circle that admitted us after we had taken back our request to join."""
        if self._me in self._history.roster(entry.space).members:
            self._history.write(entry.space, Kind.REMOVE, RosterChange(person=public_key(self._me)))

    def _note_role(self, entry: Entry, roster: Roster) -> None:
        about_us = [each for each in roster.valid if each.person == self._me]
        if not about_us or (by := about_us[-1].writer) != self._me:
            now = "now" if self._me in roster.organisers else "no longer"
            text = f"You are {now} an organiser of {entry.name}."
            self._notifications.add("circle", by if about_us else entry.founder, text=text)

    def _note_end(self, entry: Entry, roster: Roster) -> None:
        ending = roster.ended_by.get(self._me)
        stranded, ours = self._history.stranded(entry.space), ending and ending.writer == self._me
        # If a copy of this home ended it, that copy did not hold what was written here.
        if ending and ours and (ending.draft or not stranded):
            return
        text = (
            f"{entry.name} was closed."
            if roster.may_read(self._me)
            else f"You {'left' if ours else 'were removed from'} {entry.name}."
        )
        if stranded:
            text += f" The others do not see the last {_things(stranded)} that you wrote there; you still do."
        self._notifications.add("circle", ending.writer if ending else entry.founder, text=text)

    def _take_introductions(self, space: Space, statements: Sequence[Statement]) -> None:
        admitted = {
            (each.writer, each.person) for each in self._history.roster(space).valid if each.kind == Kind.ADD
        }
        for statement in statements:
            with suppress(Violation):
                introduction = parse(Introduction, statement.body)
                if introduction.person != self._me and (statement.writer, introduction.person) in admitted:
                    self._people.hear_name(introduction.person, introduction.name)
                    self._profile.learn_contact(introduction.person, introduction.contact)


def _is_leaving(person: str, roster: Roster) -> bool:
    return bool((ending := roster.ended_by.get(person)) and ending.draft)


def _things(count: int) -> str:
    return "post or reply" if count == 1 else f"{count:,} posts and replies"
