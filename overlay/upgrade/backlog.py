"""What a home of format 1 held that is not yet in any record."""

import json
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from overlay.store.database import Database


class Owed(StrEnum):
    SETTING = "setting"  # the subject is its name, and the value is JSON
    ROSTER = "roster"  # of the circle that is the audience, with the value in JSON
    DELETION = "deletion"  # of the post or the reply that is the subject
    POST = "post"
    SHARE = "share"  # the value is its time
    REPLY = "reply"  # the value is its Remark
    SEEN = "seen"  # a mark for a post that has left the cache, and will come again


class Row(NamedTuple):
    kind: str
    subject: str
    post: str = ""
    author: str = ""
    audience: str = ""  # empty while we do not hold the post that would say
    value: Any = None


class Backlog:
    def __init__(self, db: Database) -> None:
        self._db = db

    def __bool__(self) -> bool:
        return bool(self._db.value("SELECT 1 FROM backlog"))

    def add(self, rows: Sequence[Row]) -> None:
        self._db.write_many("INSERT INTO backlog VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)

    def add_setting(self, name: str, value: object) -> None:
        self.add([Row(Owed.SETTING, name, value=json.dumps(value))])

    def of_kind(self, kind: Owed) -> list[Row]:
        return self._select("kind = ?", kind)

    def about(self, posts: Sequence[str]) -> list[Row]:
        return self._select("post IN (SELECT value FROM json_each(?))", json.dumps(posts))

    def places(self) -> list[tuple[str, str]]:
        """Each author and audience for which a post, a reply, a share or a deletion waits."""
        sql = "SELECT DISTINCT author, audience FROM backlog WHERE audience != '' AND kind != ?"
        return self._db.rows(sql, Owed.ROSTER)

    def for_audience(self, audience: str, author: str | None) -> list[Row]:
        """In the order in which they were added."""
        if author is None:
            return self._select("audience = ? AND kind != ?", audience, Owed.ROSTER)
        return self._select("audience = ? AND author = ?", audience, author)

    def get(self, kind: Owed, subject: str) -> Row | None:
        return next(iter(self._select("subject = ? AND kind = ?", subject, kind)), None)

    def remove(self, kind: str, subject: str) -> bool:
        """Says whether it was there."""
        return bool(self._db.write("DELETE FROM backlog WHERE subject = ? AND kind = ?", subject, kind))

    def remove_all(self, kind: Owed) -> None:
        self._db.write("DELETE FROM backlog WHERE kind = ?", kind)

    def place(self, post: str, audience: str) -> None:
        self._db.write("UPDATE backlog SET audience = ? WHERE post = ? AND audience = ''", audience, post)

    def erase(self, topic: str, deleter: str, ours: bool) -> None:
        """Forget all that a deletion has settled. Only a post's author, or we, can settle anything."""
        self._db.write(
            """DELETE FROM backlog WHERE (post = ?1 AND author = ?2)
               OR (subject = ?1 AND post != ?1 AND (author = ?2 OR ?3))""",
            topic, deleter, ours,
        )  # fmt: skip

    def _select(self, condition: str, *values: object) -> list[Row]:
        sql = f"SELECT {', '.join(Row._fields)} FROM backlog WHERE {condition} ORDER BY n"
        return list(map(Row._make, self._db.rows(sql, *values)))
