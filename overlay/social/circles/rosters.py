"""The circles that we know, and the one place where a roster becomes friendships."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.friends import Friends
from overlay.social.notifications import Notifications
from overlay.social.people import People, tidy_name
from overlay.wire.cards import sign_token
from overlay.wire.circles import check_member_token, circle_id, circle_name, open_roster
from overlay.wire.errors import Violation
from overlay.wire.rules.circles import LEAVER, MEMBER, ORGANISER, PARTED
from overlay.wire.schema.circles_pb2 import CircleMember, Roster
from overlay.wire.schema.core_pb2 import Signed


@dataclass(frozen=True)
class Standing:
    """A row of `circles`: what one circle is to us."""

    id: str
    organiser: str
    charter: str
    state: str
    joined: int
    version: int
    secret: bytes
    problem: str
    restored: bool
    roster: bytes

    @property
    def name(self) -> str:
        return tidy_name(circle_name(self.charter))

    @cached_property
    def listed(self) -> dict[str, CircleMember]:
        roster = Roster.FromString(Signed.FromString(self.roster).body)
        return {member.peer_id: member for member in roster.members}


class Rosters:
    def __init__(
        self, context: Context, delivery: Delivery, people: People, friends: Friends, notices: Notifications
    ) -> None:
        self._context, self._db, self._directory = context, context.db, delivery.directory
        self._people, self._friends, self._notices = people, friends, notices
        delivery.resolve(MEMBER, self._is_member)
        delivery.resolve(LEAVER, self._is_member)
        delivery.resolve(PARTED, lambda peer, message: not self._is_member(peer, message))
        delivery.resolve(ORGANISER, self._is_organiser)

    def get(self, circle: str) -> Standing | None:
        row = self._db.row("SELECT * FROM circles WHERE id = ?", circle)
        return Standing(*row) if row else None

    def __getitem__(self, circle: str) -> Standing:
        return Standing(*self._db.row("SELECT * FROM circles WHERE id = ?", circle))

    def all(self, *states: str) -> list[Standing]:
        rows = self._db.rows("SELECT * FROM circles ORDER BY rowid")
        return [standing for row in rows if (standing := Standing(*row)).state in states]

    def add(self, organiser: str, charter: str) -> Standing:
        circle = circle_id(organiser, charter)
        sql = "INSERT OR IGNORE INTO circles (id, organiser, charter, state) VALUES (?, ?, ?, 'left')"
        self._db.write(sql, circle, organiser, charter)
        return self[circle]

    def update(self, circle: str, **columns: str | int | bytes) -> None:
        assignments = ", ".join(f"{column} = ?" for column in columns)
        self._db.write(f"UPDATE circles SET {assignments} WHERE id = ?", *columns.values(), circle)
        self._context.emit("circle")

    def own_token(self, circle: str) -> bytes:
        return sign_token(self._context.identity, nonce=bytes.fromhex(circle)[:8])

    def members(self, circle: str) -> dict[str, CircleMember]:
        """Those on the roster, less any who told us that they left before the organiser could say so."""
        left = dict(self._db.rows("SELECT peer, version FROM circle_partings WHERE circle = ?", circle))
        return {
            peer: entry for peer, entry in self[circle].listed.items() if entry.joined >= left.get(peer, 0)
        }

    def parting(self, circle: str, peer: str) -> tuple[int, bytes]:
        """The lowest version that a request to come back needs, and the secret that will not do."""
        sql = "SELECT version, barred FROM circle_partings WHERE circle = ? AND peer = ?"
        version, barred = self._db.row(sql, circle, peer) or (0, b"")
        return version, barred

    def part(self, circle: str, peer: str, version: int, barred: bytes = b"") -> None:
        self._db.write(
            "INSERT OR REPLACE INTO circle_partings VALUES (?, ?, ?, ?)", circle, peer, version, barred
        )

    def take(self, circle: str, signed: bytes) -> None:
        """Act on a roster, whoever brought it, unless we hold a newer one."""
        roster, standing, me = open_roster(signed, circle), self[circle], self._context.me
        if roster.version <= standing.version or standing.state == "left":
            return
        own = next((member for member in roster.members if member.peer_id == me), None)
        if own is None and standing.state == "member":
            self.end(circle, "removed", roster.version)
        elif own and own.joined >= standing.joined:  # else it dates from before we left and asked again
            with self._db.transaction():
                for member in roster.members:
                    if member is not own and member != standing.listed.get(member.peer_id):
                        self._learn(member)
                self.update(circle, state="member", version=roster.version, roster=signed, problem="")
                self.befriend(circle)

    def befriend(self, circle: str) -> None:
        """Make the circle's friendships match its members, and say who is new."""
        standing, before = self[circle], self._audience(circle)
        names = {peer: member.name for peer, member in self.members(circle).items()}
        self._friends.set_circle(circle, names)
        self._context.emit("circle")
        if new := [peer for peer in names if peer not in before and peer != self._context.me]:
            if before or standing.organiser == self._context.me:
                text = f"{self._labels(new)} joined {standing.name}."
            else:
                text = f"You are in {standing.name}, with {self._labels(new)}."
            self._notices.add("circle", standing.organiser, text=text)

    def end(self, circle: str, state: str, version: int = 0, problem: str = "") -> None:
        """We are out, so the friendships that only this circle made are over."""
        if (standing := self[circle]).state == state:
            return
        texts = {
            "removed": f"You were removed from {standing.name}.",
            "closed": f"{standing.name} was closed.",
            "refused": f"The invite to {standing.name} was refused: {problem}. Ask for a new one.",
        }
        with self._db.transaction():
            self.update(
                circle, state=state, version=max(version, standing.version), roster=b"", problem=problem
            )
            self._friends.set_circle(circle, {})
            if state in texts:
                self._notices.add("circle", standing.organiser, text=texts[state])

    def _learn(self, member: CircleMember) -> None:
        """Members may never be online together, so the roster says how to leave each of them mail."""
        peer = member.peer_id
        with suppress(Violation):  # one bad entry must not hold up a removal
            self._directory.learn(member.card, peer)
            if not self._directory.token(peer):
                check_member_token(member.token, peer)
                self._directory.keep(peer, member.token)

    def _labels(self, peers: Iterable[str]) -> str:
        return ", ".join(map(self._people.label, peers))

    def _audience(self, circle: str) -> set[str]:
        return set(self._db.column("SELECT peer FROM members WHERE audience = ?", circle))

    def _is_member(self, peer: str, message: Any) -> bool:
        return bool(
            self._db.value("SELECT 1 FROM members WHERE peer = ? AND audience = ?", peer, message.circle)
        )

    def _is_organiser(self, peer: str, message: Any) -> bool:
        return bool(
            self._db.value("SELECT 1 FROM circles WHERE id = ? AND organiser = ?", message.circle, peer)
        )
