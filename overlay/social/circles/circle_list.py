"""The list of our circles, present and past: finding one by name, and checking what we may do there."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from overlay.history.roster import Roster
from overlay.history.service import History
from overlay.social.acquaintances import tidy_name
from overlay.social.audiences import circle_space
from overlay.social.circles.rulings import Rules, Rulings
from overlay.social.people import People
from overlay.social.preferences import Preferences
from overlay.wire import limits
from overlay.wire.circles import circle_id, circle_name
from overlay.wire.kinds import Kind
from overlay.wire.records import check_size, check_text
from overlay.wire.spaces import Space
from recsys.errors import UserError

CURRENT = "member", "pending"
PAST = "left", "removed", "closed"
_TAG = 6  # characters of an id that tell two circles with one name apart


@dataclass(frozen=True)
class Entry:
    """What our own space says of one circle. Whether we are in it is for its roster to say."""

    founder: str
    charter: str
    # Seen, pending, joined, refused, or withdrawn if we took back our request. A circle from format 1 may
    # also be removed or closed, or upgrading until we have written the roster of one that we founded.
    stage: str = "seen"
    inviter: str = ""
    secret: str = ""  # of the invite that we accepted, in hex
    request: str = ""  # in hex
    problem: str = ""
    hints: list[str] = field(default_factory=list)  # servers and peers that may hold it
    was_member: bool = False
    asked: float = 0  # when we asked to join. What was written before that is no news to us
    called: str = ""  # its name, if that is no longer the one in its charter

    @property
    def id(self) -> str:
        return circle_id(self.founder, self.charter)

    @property
    def name(self) -> str:
        return self.called or tidy_name(circle_name(self.charter))

    @property
    def space(self) -> Space:
        return circle_space(self.founder, self.id)


def read_entry(saved: dict[str, Any]) -> Entry:
    return Entry(**{name: value for name, value in saved.items() if name in Entry.__annotations__})


def is_admission_void(me: str, entry: Entry, roster: Roster) -> bool:
    """Whether we joined on another device, through an organiser who was losing that role just then.

    Nobody passes on a void admission, so this device sees only the record that ended the role.
    """
    return (
        entry.stage == "joined"
        and me not in roster.known
        and (entry.inviter or entry.founder) not in roster.organisers
        and any(change.kind in (Kind.REMOVE, Kind.DEMOTE, Kind.CLOSE) for change in roster.valid)
    )


class CircleList:
    def __init__(
        self, me: str, history: History, preferences: Preferences, people: People, rulings: Rulings
    ) -> None:
        self._rulings = rulings
        self._me, self._history, self._preferences, self._people = me, history, preferences, people

    def get(self, circle: str) -> Entry | None:
        saved = self._preferences.get(f"circle/{circle}")
        return self._read(saved) if saved else None

    def rules(self, entry: Entry) -> Rules:
        return self._rulings.of(entry.id)

    def invited_to(self, entry: Entry) -> str:
        """The name in the invite that we accepted, if the circle had been renamed by then."""
        return str(self._preferences.get(f"circle/{entry.id}", {}).get("called", ""))

    def save(self, entry: Entry, **changes: Any) -> Entry:
        if (entry := replace(entry, **changes)) != self.get(entry.id):
            # A name from a ruling is not saved here, or it would stay if that ruling were voided.
            saved = replace(entry, called=self.invited_to(entry)) if self.rules(entry).name else entry
            self._preferences.set(f"circle/{entry.id}", asdict(saved))
        return entry

    def state(self, entry: Entry) -> str:
        """One of `CURRENT` or `PAST`, or empty for a circle that we were never in."""
        roster = self._history.roster(entry.space)
        if self._me in roster.members and entry.stage != "withdrawn":
            return "member"
        if entry.stage == "pending":
            return "pending"
        if not entry.was_member:
            return ""
        if is_admission_void(self._me, entry, roster):
            return "removed"
        if self._me not in roster.known:  # we hold too little of the roster, as after a restore or an upgrade
            return "member" if entry.stage == "joined" else entry.stage if entry.stage in PAST else "left"
        ending = roster.ended_by.get(self._me)
        if entry.stage == "withdrawn" or (ending and ending.writer == self._me == ending.person):
            return "left"
        return "closed" if roster.may_read(self._me) else "removed"

    def all(self, *states: str) -> list[Entry]:
        entries = map(self._read, self._preferences.under("circle").values())
        return [entry for entry in entries if self.state(entry) in states]

    def label(self, entry: Entry) -> str:
        """Its name, with a tag if another circle has the same.

        A circle that we are in needs no tag to tell it from those that we have left.
        """
        rivals = self._named(entry.name, CURRENT if self.state(entry) in CURRENT else (*CURRENT, *PAST))
        return (
            f"{entry.name} #{entry.id[:_TAG]}"
            if any(other.id != entry.id for other in rivals)
            else entry.name
        )

    def find(self, which: str) -> Entry:
        """By its id, its name in any letter case, or its name with its tag."""
        check_text("circle's name", which)
        tag = which.rpartition("#")[2].strip() if "#" in which else None
        found = [each for each in self.all(*CURRENT, *PAST) if which == each.id or tag == each.id[:_TAG]]
        found = found or self._named(tidy_name(which), CURRENT) or self._named(tidy_name(which), PAST)
        if not found:
            raise UserError(f"You are in no circle called '{which}'. Check the list of your circles.")
        if len(found) > 1:
            names = " or ".join(f"'{self.label(entry)}'" for entry in found[:5])
            raise UserError(f"'{which}' could be {names}. Add the tag.")
        return found[0]

    def writable(self, which: str) -> Entry:
        """A circle that we are in."""
        entry = self.find(which)
        if (state := self.state(entry)) == "pending":
            inviter = self._people.label(entry.inviter)
            raise UserError(f"You are not in {entry.name} yet. Wait until {inviter}'s peer is online.")
        if state != "member":
            why = f"{entry.name} is closed" if state == "closed" else f"You are no longer in {entry.name}"
            raise UserError(f"{why}. You can still read it, but not change anything there.")
        return entry

    def postable(self, which: str, pinning: bool) -> Entry:
        """A circle to which we may post. If our joining is pending, the post waits until we are in."""
        if self.state(entry := self.find(which)) != "pending":
            self.writable(entry.id)
        rules = self.rules(entry)
        if rules.posters is not None and not self.organises(entry.id):
            raise UserError(f"Only organisers can post in {entry.name}. You can still reply there.")
        if pinning and not rules.lets_pin(self._me):
            raise UserError(f"Only organisers can pin in {entry.name}. Post it without a pin.")
        return entry

    def organises(self, circle: str) -> bool:
        entry = self.get(circle)
        return entry is not None and self._me in self._history.roster(entry.space).organisers

    def organised(self, which: str, deed: str) -> Entry:
        """A circle that we organise. `deed` says, for the refusal, what we meant to do there."""
        entry = self.find(which)
        if self.state(entry) in PAST:
            self.writable(entry.id)
        if self._me not in (organisers := list(self._history.roster(entry.space).organisers)):
            names = " or ".join(map(self._people.label, organisers[:3])) or "an organiser"
            raise UserError(
                f"Only {names}, who organise{'s' * (len(organisers) < 2)} {entry.name}, can {deed}. Ask them."
            )
        return entry

    def check_name(self, name: str) -> str:
        """For a new circle, or a new name. Returns it tidied."""
        check_text("circle's name", name)
        check_size("circle's name", name := tidy_name(name), limits.MAX_NAME)
        if not name:
            raise UserError("The circle's name is empty. Give one that its members will know.")
        if self._named(name, CURRENT):
            raise UserError(f"You are already in a circle called {name}. Choose another name.")
        return name

    def _read(self, saved: dict[str, Any]) -> Entry:
        entry = read_entry(saved)
        return replace(entry, called=name) if (name := self.rules(entry).name) else entry

    def _named(self, name: str, states: tuple[str, ...]) -> list[Entry]:
        return [entry for entry in self.all(*states) if entry.name.casefold() == name.casefold()]
