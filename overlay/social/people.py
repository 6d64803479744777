"""The people whom we know: what each is to us, and what to call them."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.wire import limits
from overlay.wire.errors import Violation
from overlay.wire.identity import public_key
from overlay.wire.records import check_size, check_text
from overlay.wire.rules.core import CONTACT, FORMER, FRIEND
from overlay.wire.schema.core_pb2 import Post
from recsys.errors import UserError

PERSONAL = "friends"
PUBLIC = "public"
_TAG = 6  # characters from the end of a peer id that tell two people with one name apart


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
    def __init__(self, context: Context, delivery: Delivery) -> None:
        self._context, self._db, self._directory = context, context.db, delivery.directory
        self._blocked = set(self._db.column("SELECT peer FROM people WHERE blocked"))
        # The gate and the page ask for these all the time. Only what has been committed is kept.
        self._audiences: dict[str, tuple[str, ...]] = {}
        self._labels: dict[str, str] = {}
        # Called with the peer, inside the transaction, so that a crash cannot leave the job half done.
        self.on_block: list[Callable[[str], None]] = []
        self.on_leave: list[Callable[[str], None]] = []  # an audience
        context.events.on("person", lambda event: self._labels.clear())
        delivery.gate.is_blocked = self.is_blocked
        delivery.resolve(FRIEND, lambda peer, message: self.is_friend(peer))
        delivery.resolve(CONTACT, lambda peer, message: self.is_friend(peer) or self.is_pending(peer))
        delivery.resolve(
            FORMER, lambda peer, message: not self.is_personal(peer) and not self.is_pending(peer)
        )

    def is_blocked(self, peer: str) -> bool:
        if self._db.connection.in_transaction:
            return bool(self.field(peer, "blocked"))
        return peer in self._blocked

    def is_friend(self, peer: str) -> bool:
        check_text("peer id", peer)
        return len(self.audiences(peer)) > 1

    def is_personal(self, peer: str) -> bool:
        return PERSONAL in self.audiences(peer)

    def is_pending(self, peer: str) -> bool:
        return bool(self.field(peer, "pending"))

    def audiences(self, peer: str) -> tuple[str, ...]:
        """The audiences whose posts `peer` may read."""
        if self.is_blocked(peer):
            return ()
        audiences = self._audiences.get(peer)
        if audiences is None:
            audiences = PUBLIC, *self._db.column("SELECT audience FROM members WHERE peer = ?", peer)
            if len(audiences) > 1 and not self._db.connection.in_transaction:
                self._audiences[peer] = audiences
        return audiences

    def set_member(self, peer: str, audience: str, member: bool) -> None:
        self._audiences.pop(peer, None)
        if member:
            self._db.write("INSERT OR IGNORE INTO members VALUES (?, ?)", peer, audience)
        else:
            self._db.write("DELETE FROM members WHERE peer = ? AND audience = ?", peer, audience)
            for follow_up in self.on_leave:
                follow_up(peer)

    def members(self, audience: str = PUBLIC, limit: int = -1) -> list[str]:
        """The friends in an audience. Every friend is in the public one."""
        if audience == PUBLIC:
            return self._db.column("SELECT DISTINCT peer FROM friendships LIMIT ?", limit)
        return self._db.column("SELECT peer FROM friendships WHERE audience = ? LIMIT ?", audience, limit)

    def field(self, peer: str, column: str) -> int:
        return int(self._db.value(f"SELECT {column} FROM people WHERE peer = ?", peer) or 0)

    def update(self, peer: str, **columns: str | int | bytes) -> None:
        if "name" in columns:
            columns["name_key"] = _name_key(str(columns["name"]))
        with self._db.transaction():
            self._db.write("INSERT OR IGNORE INTO people (peer) VALUES (?)", peer)
            assignments = ", ".join(f"{column} = ?" for column in columns)
            self._db.write(f"UPDATE people SET {assignments} WHERE peer = ?", *columns.values(), peer)
            if "blocked" in columns:
                change = self._blocked.add if columns["blocked"] else self._blocked.discard
                self._db.after_commit(lambda: change(peer))
            for follow_up in self.on_block if columns.get("blocked") else ():
                follow_up(peer)
            self._context.emit("person", peer)

    def mute(self, who: str, muted: bool = True) -> str:
        """Keep someone's posts out of the timeline. They are not told."""
        peer = self.find(who)
        self.update(peer, muted=muted, **({} if muted else {"less": 0}))
        return peer

    def avatar(self, peer: str) -> bytes:
        if peer == self._context.me:
            return bytes(self._db.setting("avatar", b""))
        return self._db.value("SELECT avatar FROM people WHERE peer = ?", peer) or b""

    def label(self, peer: str, claimed: str = "") -> str:
        """What to call a peer. A name that is shared, or that a stranger `claimed`, gets a tag."""
        if peer == self._context.me:
            return str(self._db.setting("name", ""))
        if peer in self._labels and not self._db.connection.in_transaction:
            return self._labels[peer]
        name, key = self._db.row("SELECT name, name_key FROM people WHERE peer = ?", peer) or ("", "")
        shared = "SELECT 1 FROM people WHERE name_key = ? AND peer != ?"
        if key and not self._db.value(shared, key, peer) and key != _name_key(self.label(self._context.me)):
            if not self._db.connection.in_transaction:
                self._labels[peer] = name
            return str(name)
        return f"{name or tidy_name(claimed)} #{peer[-_TAG:]}".lstrip()

    def get(self, peer: str) -> Person:
        check_text("peer id", peer)
        name, pending, followed, muted, less, problem, avatar = self._db.row(
            "SELECT name, pending, followed, muted, less, problem, length(avatar) FROM people WHERE peer = ?",
            peer,
        ) or ("", 0, 0, 0, 0, "", 0)
        states = {"blocked": self.is_blocked(peer), "friend": self.is_friend(peer), "pending": pending}
        state = next(
            (state for state, holds in states.items() if holds), "followed" if followed else "stranger"
        )
        return Person(
            peer, name, self.label(peer), state, self.is_personal(peer),
            self._directory.is_online(peer), self._directory.last_seen(peer),
            bool(followed), bool(muted), less, bool(avatar), problem,
        )  # fmt: skip

    def all(self, *states: str) -> list[Person]:
        """Everyone whom we know, by name, or those in one of `states`."""
        people = map(self.get, self._db.column("SELECT peer FROM people ORDER BY name_key, peer"))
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
            raise UserError(f"You know nobody called '{who}'. Give a name from your friends, or a peer id.")
        if len(found) > 1:
            raise UserError(f"'{who}' could be {' or '.join(map(self.label, found[:5]))}. Add the tag.")
        return found[0]

    def find_unblocked(self, who: str) -> str:
        if self.is_blocked(peer := self.find(who)):
            raise UserError(f"You blocked {self.label(peer)}. Unblock them first.")
        return peer

    def _by_name(self, who: str) -> list[str]:
        if "#" in who:
            return self._db.column(
                "SELECT peer FROM people WHERE substr(peer, ?) = ?", -_TAG, who.split("#")[-1]
            )
        rows = self._db.rows(
            "SELECT peer, name FROM people WHERE name_key = ? AND name != ''", _name_key(who)
        )
        peers = [peer for peer, _ in rows]
        # A look-alike makes a name ambiguous, but never stands in for it.
        return peers if any(name.casefold() == tidy_name(who).casefold() for _, name in rows) else []


def audience_of(post: Post) -> str:
    return PUBLIC if post.public else post.circle or PERSONAL


def tidy_name(name: str) -> str:
    """One line, and no '#', so that nobody can write another's tag into their own name."""
    kept = (
        " " if unicodedata.category(c) in ("Cc", "Cs") or "#" in unicodedata.normalize("NFKC", c) else c
        for c in name
    )
    return " ".join("".join(kept).split())


# Cyrillic and Greek letters that pass for Latin ones.
_LOOK_ALIKE = str.maketrans("аеорсухіјѕкмтнвοαειντρχ", "aeopcyxijskmthboaeivtpx")


def _name_key(name: str) -> str:
    letters = unicodedata.normalize("NFKC", name).casefold().translate(_LOOK_ALIKE)
    return "".join(c for c in letters if unicodedata.category(c)[0] not in "CZ")
