"""The table of the people whom we know, and of the audiences that each is in."""

import unicodedata
from typing import Literal, NamedTuple

from overlay.delivery.context import Context
from overlay.delivery.events import Happened
from overlay.wire.records import check_text

PERSONAL = "friends"
PUBLIC = "public"


class Known(NamedTuple):
    """A row of `people`, less the picture."""

    name: str = ""
    name_key: str = ""
    edition: int = 0
    pending: int = 0
    blocked: int = 0
    followed: int = 0
    muted: int = 0
    less: int = 0
    publishes: int = 0
    uncounted: int = 0
    problem: str = ""


class Acquaintances:
    """The gate and the page ask these questions all the time, so the answers are kept in memory."""

    def __init__(self, context: Context) -> None:
        self._context, self._db = context, context.db
        self._audiences: dict[str, tuple[str, ...]] = {}  # only of friends, who are never blocked
        self._flagged: dict[str, frozenset[str]] = {}
        self._members: dict[str, list[str]] = {}
        self.revision = 0  # rises with every change, so that others know when what they worked out is stale
        context.db.on_rollback(self._forget)

    def get(self, peer: str) -> Known:
        return Known(
            *self._db.row(f"SELECT {', '.join(Known._fields)} FROM people WHERE peer = ?", peer) or ()
        )

    def having(self, flag: Literal["blocked", "muted", "followed"]) -> frozenset[str]:
        if flag not in self._flagged:
            self._flagged[flag] = frozenset(self._db.column(f"SELECT peer FROM people WHERE {flag}"))
        return self._flagged[flag]

    def blocked(self) -> frozenset[str]:
        return self.having("blocked")

    def is_blocked(self, peer: str) -> bool:
        return peer not in self._audiences and peer in self.having("blocked")

    def is_friend(self, peer: str) -> bool:
        check_text("peer id", peer)
        return len(self.audiences(peer)) > 1

    def is_personal(self, peer: str) -> bool:
        return PERSONAL in self.audiences(peer)

    def is_pending(self, peer: str) -> bool:
        return bool(self.get(peer).pending)

    def audiences(self, peer: str) -> tuple[str, ...]:
        """The audiences whose posts `peer` may read."""
        if (audiences := self._audiences.get(peer)) is None:
            if self.is_blocked(peer):
                return ()
            audiences = PUBLIC, *self._db.column("SELECT audience FROM members WHERE peer = ?", peer)
            if len(audiences) > 1:  # ids cost nothing, so strangers take no memory
                self._audiences[peer] = audiences
        return audiences

    def members(self, audience: str = PUBLIC) -> list[str]:
        """The friends in an audience, those whom we have known longest first. All are in the public one."""
        if audience not in self._members:
            self._members[audience] = self._db.column(
                """SELECT peer FROM people WHERE NOT blocked
                   AND peer IN (SELECT peer FROM members WHERE ?1 IN (audience, 'public')) ORDER BY rowid""",
                audience,
            )
        return self._members[audience]

    def personal_friends(self) -> list[str]:
        return self.members(PERSONAL)

    def listed(self, audience: str) -> list[str]:
        """All in an audience, the blocked too."""
        return self._db.column("SELECT peer FROM members WHERE audience = ?", audience)

    def sources(self) -> list[tuple[str, int]]:
        """Friends and followed authors, each with how often we asked to see less of them."""
        return self._db.rows(
            """SELECT peer, less FROM people WHERE NOT blocked
               AND (followed OR EXISTS (SELECT 1 FROM members WHERE members.peer = people.peer))
               ORDER BY rowid"""
        )

    def everyone(self) -> list[str]:
        return self._db.column("SELECT peer FROM people ORDER BY name_key, peer")

    def named(self, name: str) -> list[tuple[str, str]]:
        """The peer id and the name of everyone whose name looks like `name`."""
        return self._db.rows(
            "SELECT peer, name FROM people WHERE name_key = ? AND name != ''", name_key(name)
        )

    def ending_in(self, tag: str, length: int) -> list[str]:
        return self._db.column("SELECT peer FROM people WHERE substr(peer, ?) = ?", -length, tag)

    def avatar(self, peer: str) -> bytes:
        return self._db.value("SELECT avatar FROM people WHERE peer = ?", peer) or b""

    def has_avatar(self, peer: str) -> bool:
        return bool(self._db.value("SELECT length(avatar) FROM people WHERE peer = ?", peer))

    def set_member(self, peer: str, audience: str, member: bool) -> bool:
        """Says whether that changed anything."""
        with self._db.transaction():
            self._db.write("INSERT OR IGNORE INTO people (peer) VALUES (?)", peer)
            sql = (
                "INSERT OR IGNORE INTO members VALUES (?, ?)"
                if member
                else "DELETE FROM members WHERE peer = ? AND audience = ?"
            )
            if changed := bool(self._db.write(sql, peer, audience)):
                self._forget()
                self._context.emit(Happened.FRIENDSHIP, peer)
        return changed

    def update(self, peer: str, **columns: str | int | bytes) -> None:
        if "name" in columns:
            columns["name_key"] = name_key(str(columns["name"]))
        with self._db.transaction():
            new = self._db.write("INSERT OR IGNORE INTO people (peer) VALUES (?)", peer)
            names, marks = ", ".join(columns), ", ".join("?" * len(columns))
            sql = f"UPDATE people SET ({names}) = ({marks}) WHERE peer = ? AND ({names}) != ({marks})"
            if self._db.write(sql, *columns.values(), peer, *columns.values()) or new:
                self._forget()
                self._context.emit(Happened.PERSON, peer)

    def _forget(self) -> None:
        self.revision += 1
        self._audiences, self._flagged, self._members = {}, {}, {}


def tidy_name(name: str) -> str:
    """One line, and no '#', so that nobody can write another's tag into their own name."""
    kept = (
        " " if unicodedata.category(c) in ("Cc", "Cs") or "#" in unicodedata.normalize("NFKC", c) else c
        for c in name
    )
    return " ".join("".join(kept).split())


# Cyrillic and Greek letters that pass for Latin ones.
_LOOK_ALIKE = str.maketrans("аеорсухіјѕкмтнвοαειντρχ", "aeopcyxijskmthboaeivtpx")


def name_key(name: str) -> str:
    letters = unicodedata.normalize("NFKC", name).casefold().translate(_LOOK_ALIKE)
    return "".join(c for c in letters if unicodedata.category(c)[0] not in "CZ")
