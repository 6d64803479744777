"""The people whom we know: what each is to us, and what to call them."""

from dataclasses import dataclass
from functools import partial

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.acquaintances import PUBLIC, Acquaintances, name_key, tidy_name
from overlay.social.preferences import Preferences
from overlay.wire import limits
from overlay.wire.errors import Violation
from overlay.wire.identity import public_key
from overlay.wire.records import check_size, check_text
from overlay.wire.rules.core import CONTACT, FORMER, FRIEND, PERSONAL_FRIEND
from overlay.wire.rules.history import HISTORY
from recsys.errors import UserError

_TAG = 6  # characters from the end of a peer id that tell two people with one name apart
_OUTDATED = "their peer runs an older release, and must be upgraded"


@dataclass(frozen=True, slots=True)
class Person:
    peer_id: str
    name: str  # as they gave it
    label: str  # the name, with a tag if it alone could mislead
    state: str  # friend, pending, blocked, followed or stranger
    personal: bool  # a friend apart from any circle
    online: bool
    last_seen: float | None
    followed: bool
    muted: bool
    less: int
    has_avatar: bool
    problem: str


class People:
    def __init__(
        self, context: Context, delivery: Delivery, known: Acquaintances, preferences: Preferences
    ) -> None:
        self._context, self._directory, self._preferences = context, delivery.directory, preferences
        self.known = known
        self.is_blocked, self.is_friend, self.is_personal = (
            known.is_blocked,
            known.is_friend,
            known.is_personal,
        )
        self.is_pending, self.audiences, self.members = known.is_pending, known.audiences, known.members
        self._labels: dict[str, str] = {}
        self._labelled = known.revision
        for subject in ("muted", "less", "followed"):
            preferences.follow(subject, partial(self._note, subject))
        preferences.follow("name", lambda key, name, local: self._labels.clear())
        preferences.follow("called", lambda peer, name, local: self.hear_name(peer, name))
        delivery.resolve(FRIEND, lambda peer, message: known.is_friend(peer))
        delivery.resolve(PERSONAL_FRIEND, lambda peer, message: known.is_personal(peer))
        delivery.resolve(CONTACT, lambda peer, message: known.is_friend(peer) or known.is_pending(peer))
        delivery.resolve(
            FORMER, lambda peer, message: not known.is_personal(peer) and not known.is_pending(peer)
        )

    def mute(self, who: str, muted: bool = True) -> str:
        """Keep someone's posts out of the timeline. They are not told."""
        peer = self.find(who)
        self._preferences.set(f"muted/{peer}", bool(muted))
        return peer

    def show_less(self, peer: str) -> None:
        self._preferences.set(f"less/{peer}", self.known.get(peer).less + 1)

    def follow(self, peer: str, followed: bool) -> None:
        self._preferences.set(f"followed/{peer}", followed)
        self.share_name(peer)

    def share_name(self, peer: str) -> None:
        """Save a name in our own space, for someone whose profile our other devices may never get.

        Do not call it for a mute: a server could tell a mute from other settings by the second record.
        """
        if (name := self.known.get(peer).name) and name != self._preferences.get(f"called/{peer}"):
            self._preferences.set(f"called/{peer}", name)

    def hear_name(self, peer: str, name: str) -> None:
        """A name that did not come in a profile stands only until one does."""
        if name and peer != self._context.me and not self.known.get(peer).edition:
            self.known.update(peer, name=tidy_name(name[: limits.MAX_NAME]))

    def label(self, peer: str, claimed: str = "") -> str:
        """What to call a peer. A name that is shared, or that a stranger `claimed`, gets a tag."""
        if self._labelled != self.known.revision:
            self._labels, self._labelled = {}, self.known.revision
        if peer in self._labels:
            return self._labels[peer]
        if peer == self._context.me:
            return str(self._preferences.get("name", f"peer-{peer[-_TAG:]}"))
        name, key = self.known.get(peer)[:2]
        if key and len(self.known.named(name)) == 1 and key != name_key(self.label(self._context.me)):
            self._labels[peer] = name
            return name
        return f"{name or tidy_name(claimed)} #{peer[-_TAG:]}".lstrip()

    def get(self, peer: str) -> Person:
        check_text("peer id", peer)
        known, friend = self.known.get(peer), self.is_friend(peer)
        states = {
            "blocked": known.blocked,
            "friend": friend,
            "pending": known.pending,
            "followed": known.followed,
        }
        state = next((state for state, holds in states.items() if holds), "stranger")
        card = self._directory.card(peer) if state != "stranger" else None
        problem = _OUTDATED if card and HISTORY not in card.speaks else known.problem
        return Person(
            peer, known.name, self.label(peer), state, self.is_personal(peer),
            self._directory.is_online(peer), self._directory.last_seen(peer),
            bool(known.followed), bool(known.muted), known.less, self.known.has_avatar(peer), problem,
        )  # fmt: skip

    def all(self, *states: str) -> list[Person]:
        """Everyone whom we know, by name, or those in one of `states`."""
        people = map(self.get, self.known.everyone())
        return [person for person in people if not states or person.state in states]

    def find(self, who: str) -> str:
        """The peer id for an id, a name in any letter case, or a name with its tag."""
        check_text("name or peer id", who)
        check_size("name", who := who.strip(), 2 * limits.MAX_NAME)
        try:
            public_key(who)
            found = [who]
        except Violation:
            found = self._by_name(who)
        if found == [self._context.me]:
            raise UserError("That is your own id. Name someone else.")
        if not found:
            # A first name is only offered, since a private word must not go to the wrong Anna.
            names = [self.label(each) for each in self.known.members(PUBLIC)]
            meant = [f"'{name}'" for name in sorted(names) if who.casefold() in name.casefold().split()][:5]
            advice = (
                f"Did you mean {' or '.join(meant)}?"
                if meant
                else "Give a name from your friends, or a peer id."
            )
            raise UserError(f"You know nobody called '{who}'. {advice}")
        if len(found) > 1:
            raise UserError(f"'{who}' could be {' or '.join(map(self.label, found[:5]))}. Add the tag.")
        return found[0]

    def find_or_me(self, who: str) -> str:
        """For the few deeds that one can do to oneself, such as stepping down as an organiser."""
        check_text("name or peer id", who)
        me = self._context.me
        mine = who.strip() == me or (
            tidy_name(who).casefold() == self.label(me).casefold() and "#" not in who
        )
        if mine and who.strip() != me and self._by_name(who):
            raise UserError(f"'{who}' could be you or someone else. Give a peer id, or add their tag.")
        return me if mine else self.find(who)

    def find_unblocked(self, who: str) -> str:
        if self.is_blocked(peer := self.find(who)):
            raise UserError(f"You blocked {self.label(peer)}. Unblock them first.")
        return peer

    def _note(self, column: str, peer: str, value: int, local: bool) -> None:
        self.known.update(peer, **{column: value})

    def _by_name(self, who: str) -> list[str]:
        if "#" in who:
            return self.known.ending_in(who.split("#")[-1], _TAG)
        rows = self.known.named(who)
        # A look-alike makes a name ambiguous, but never stands in for it.
        exact = any(name.casefold() == tidy_name(who).casefold() for _, name in rows)
        return [peer for peer, _ in rows] if exact else []
