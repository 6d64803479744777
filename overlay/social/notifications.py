"""What others did that the owner of this peer would want to know."""

from dataclasses import dataclass

from overlay.delivery.context import Context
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
            self._context.emit("notification", peer, post)

    def announce(self, peer: str, post: str, text: str) -> None:
        if not self._db.value("SELECT 1 FROM notifications WHERE post = ? AND kind = 'announcement'", post):
            self.add("announcement", peer, post, text[:ANNOUNCED])

    def withdraw(self, kind: str, peer: str, post: str, text: str) -> None:
        sql = "DELETE FROM notifications WHERE post = ? AND peer = ? AND kind = ? AND text = ?"
        self._db.write(sql, post, peer, kind, text)

    def latest(self, limit: int = 50, before: int | None = None) -> list[Notification]:
        """Newest first. `before` is the id of the last one on the previous page."""
        read = self._db.setting("notifications_read", 0)
        rows = self._db.rows(
            "SELECT * FROM notifications WHERE id < ? ORDER BY id DESC LIMIT ?", before or 2**63 - 1, limit
        )
        return [
            Notification(number, kind, peer, self._people.label(peer), post, text, at, number > read)
            for number, kind, peer, post, text, at in rows
        ]

    def unread(self) -> int:
        read = self._db.setting("notifications_read", 0)
        return int(self._db.value("SELECT count(*) FROM notifications WHERE id > ?", read))

    def mark_read(self, up_to: int) -> None:
        up_to = min(up_to, self._db.value("SELECT max(id) FROM notifications") or 0)
        if up_to > self._db.setting("notifications_read", 0):
            self._db.set_setting("notifications_read", up_to)
            self._context.emit("read")
