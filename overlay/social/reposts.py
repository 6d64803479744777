"""Public posts that we shared. Each is passed on only for as long as its author confirms it."""

from contextlib import suppress

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.people import PUBLIC
from overlay.social.posts import Posts
from overlay.social.shelves import SHARE_SECONDS, Held
from overlay.wire import limits
from overlay.wire.errors import Code, Refused, Unreachable, Violation, Withheld
from overlay.wire.identity import verify
from overlay.wire.records import content_id
from overlay.wire.schema.core_pb2 import Answer, Browse, Entry
from recsys.errors import UserError

_OFFERED = 10
_CONFIRM_SECONDS = limits.DAY


class Reposts:
    def __init__(self, context: Context, delivery: Delivery, posts: Posts) -> None:
        self._context, self._db, self._delivery, self._posts = context, context.db, delivery, posts
        context.every(3600, self._confirm, first=30)

    def add(self, held: Held) -> None:
        if not held.post.public:
            raise UserError("Only a public post can be shared. Like it, or reply to it.")
        try:
            verify(held.post.author, "post", held.entry.post, held.entry.signature)
        except Violation:
            raise UserError("That post lacks its author's signature, so it cannot be shared.") from None
        now = self._context.clock()
        entry = Entry(post=held.entry.post, signature=held.entry.signature, shared=round(now * 1000))
        sql = "INSERT OR IGNORE INTO reposts VALUES (?, ?, ?, ?, ?)"
        if self._db.write(sql, held.id, held.post.author, now, now, entry.SerializeToString()):
            self._posts.refresh_answers(PUBLIC)

    def remove(self, post: str) -> None:
        self._remove("post = ?", post)

    def remove_by(self, author: str) -> None:
        self._remove("author = ?", author)

    def author_of(self, post: str) -> str | None:
        author: str | None = self._db.value("SELECT author FROM reposts WHERE post = ?", post)
        return author

    def entries(self) -> list[Entry]:
        rows = self._db.rows("SELECT entry, confirmed FROM reposts ORDER BY shared DESC LIMIT ?", _OFFERED)
        return [Entry.FromString(entry) for entry, at in rows if self._context.clock() - at < SHARE_SECONDS]

    def _remove(self, condition: str, value: str) -> None:
        with self._db.transaction():
            if self._db.write(f"DELETE FROM reposts WHERE {condition}", value):
                self._posts.refresh_answers(PUBLIC)

    async def _confirm(self) -> None:
        rows = self._db.rows(
            "SELECT post, author, confirmed FROM reposts ORDER BY shared DESC LIMIT ?", _OFFERED
        )
        for post, author, confirmed in rows:
            if abs(self._context.clock() - confirmed) < _CONFIRM_SECONDS:
                continue
            with suppress(Unreachable, Refused, Withheld):
                if await self._stands(post, author):
                    self._db.write(
                        "UPDATE reposts SET confirmed = ? WHERE post = ?", self._context.clock(), post
                    )
                else:
                    self.remove(post)
            self._context.emit("answers")  # it may have lapsed, or come back

    async def _stands(self, post: str, author: str) -> bool:
        try:
            answer = await self._delivery.request(author, Browse(post=post), Answer)
        except Refused as refusal:
            if refusal.code == Code.FORBIDDEN:
                return False  # they have blocked us, and so would not tell us of a deletion
            raise
        return any(content_id(entry.post) == post for entry in answer.entries[:1])
