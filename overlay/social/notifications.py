"""What others did that the owner of this peer would want to know."""

from dataclasses import dataclass

from overlay.delivery.context import Context
from overlay.delivery.events import Happened
from overlay.social.people import People

ANNOUNCED = 500  # characters of a pinned post
_KEPT = 10_000


@dataclass(frozen=True, slots=True)
class Notification:
    id: int
    kind: str  # a kind of reaction, or reply, friend, announcement or refused
    peer_id: str
    name: str
    post: str
    text: str
    at: float
    unread: bool


class Notifications:
    def __init__(self, context: Context, people: People) -> None:
        self._context, self._db, self._people = context, context.db, people

    def add(self, kind: str, peer: str, post: str = "", text: str = "") -> None:
        with self._db.transaction():
            self._db.write(
                "INSERT INTO notifications VALUES (NULL, ?, ?, ?, ?, ?)",
                kind,
                peer,
                post,
                text,
                self._context.clock(),
            )
            # By count and not by id, or reactions that come and go would push out all the rest.
            self._db.write(
                """DELETE FROM notifications WHERE id = (SELECT min(id) FROM notifications)
                   AND (SELECT count(*) FROM notifications) > ?""",
                _KEPT,
            )
            self._context.emit(Happened.NOTIFICATION, peer, post)

    def announce(self, peer: str, post: str, text: str) -> None:
        if not self._db.value("SELECT 1 FROM notifications WHERE post = ? AND kind = 'announcement'", post):
            self.add("announcement", peer, post, text[:ANNOUNCED])

    def withdraw(self, kind: str, peer: str, post: str, text: str) -> None:
        sql = "DELETE FROM notifications WHERE post = ? AND peer = ? AND kind = ? AND text = ?"
        self._db.write(sql, post, peer, kind, text)

    def announce_members(self, circle: str, founder: str, members: list[str], newcomer: bool) -> None:
        """Names can come after the roster, so the text holds ids, which `latest` turns into names."""
        names = ", ".join(f"\x1f{peer}\x1f" for peer in members)
        self.add(
            "circle",
            founder,
            text=f"You are in {circle}, with {names}." if newcomer else f"{names} joined {circle}.",
        )

    def reword(self, post: str, text: str) -> None:
        self._db.write(
            "UPDATE notifications SET text = ? WHERE post = ? AND kind = 'announcement'",
            text[:ANNOUNCED],
            post,
        )

    def remove_about(self, post: str, keep_refusals: bool) -> None:
        self._db.write(
            "DELETE FROM notifications WHERE post = ? AND NOT (? AND kind = 'refused')", post, keep_refusals
        )

    def remove_from(self, peer: str) -> None:
        self._db.write("DELETE FROM notifications WHERE peer = ?", peer)

    def latest(self, limit: int = 50, before: int | None = None) -> list[Notification]:
        """Newest first. `before` is the id of the last one on the previous page."""
        read = self._db.setting("notifications_read", 0)
        rows = self._db.rows(
            "SELECT * FROM notifications WHERE id < ? ORDER BY id DESC LIMIT ?", before or 2**63 - 1, limit
        )
        return [
            Notification(
                number,
                kind,
                peer,
                self._people.label(peer),
                post,
                self._worded(kind, text),
                at,
                number > read,
            )
            for number, kind, peer, post, text, at in rows
        ]

    def _worded(self, kind: str, text: str) -> str:
        parts = text.split("\x1f") if kind == "circle" else [text]
        parts[1::2] = map(self._people.label, parts[1::2])
        return "".join(parts)

    def unread(self) -> int:
        read = self._db.setting("notifications_read", 0)
        return int(self._db.value("SELECT count(*) FROM notifications WHERE id > ?", read))

    def mark_read(self, up_to: int) -> None:
        up_to = min(up_to, self._db.value("SELECT max(id) FROM notifications") or 0)
        if up_to > self._db.setting("notifications_read", 0):
            self._db.set_setting("notifications_read", up_to)
            self._context.emit(Happened.READ)
