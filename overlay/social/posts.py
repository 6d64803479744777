"""Our own posts, and who may read each."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.images import Image
from overlay.social.people import People, audience_of
from overlay.social.pictures import Pictures
from overlay.social.quota import Quota
from overlay.wire import limits
from overlay.wire.posts import read_post
from overlay.wire.records import check_size, check_text, content_id
from overlay.wire.rules.core import AUDIENCE, READER
from overlay.wire.schema.core_pb2 import Answer, Delete, Entry, Post, React, Reply, Signed
from recsys import p2pcf
from recsys.errors import UserError

_ENTRY_REPLIES = limits.MAX_ANSWER_REPLIES // limits.MAX_ENTRIES
_COLUMNS = "seq, id, audience, created, tally, views, signature, body"


@dataclass(frozen=True, slots=True)
class OwnPost:
    seq: int
    id: str
    audience: str
    created: float
    tally: int
    views: int
    signature: bytes
    body: bytes


class Posts:
    def __init__(self, context: Context, delivery: Delivery, people: People, pictures: Pictures) -> None:
        self._context, self._db, self._delivery = context, context.db, delivery
        self._people, self._pictures = people, pictures
        self.quota = Quota(context.db, people)
        self.find_circle: Callable[[str], str] = str  # the id of a circle that we are in
        delivery.resolve(AUDIENCE, self._in_audience)
        delivery.resolve(READER, self._was_reader)

    def publish(
        self,
        text: str,
        *,
        public: bool = False,
        pictures: Sequence[Image] = (),
        content_type: str = "",
        circle: str = "",
        pinned_until: float | None = None,
    ) -> str:
        """Write a post for personal friends, for a circle by name or id, or for everyone. Returns its id."""
        check_text("post", text)
        check_text("content type", content_type)
        check_text("circle's name", "" if circle is None else circle)
        for image in pictures:
            check_text("picture's description", image.alt)
        if not text.strip() and not pictures:
            raise UserError("The post is empty. Write something, or add a picture.")
        if public and circle:
            raise UserError("A post is either public or for a circle. Choose one.")
        circle = circle and self.find_circle(circle)
        check_size("text", text, limits.MAX_TEXT)
        check_size("content type", content_type, limits.MAX_NAME)
        created = round(self._context.clock() * 1000)
        post = Post(
            author=self._context.me, nonce=os.urandom(16), created=created, text=text,
            content_type=content_type,
            public=public, circle=circle, author_name=self._people.label(self._context.me) if public else "",
        )  # fmt: skip
        if pinned_until is not None:
            self._check_pin(pinned_until)
            post.pinned_until = round(pinned_until * 1000)
        sealed = [self._pictures.seal(image, post) for image in pictures]
        read_post(body := post.SerializeToString())
        post_id, audience = content_id(body), audience_of(post)
        with self._db.transaction():
            self._db.write(
                """INSERT INTO posts (id, audience, created, pinned_until, step_end, signature, body)
                   VALUES (?, ?, ?, ?, ?, ?, ?)""",
                post_id, audience, created / 1000, pinned_until, p2pcf.step_end(created / 1000, 0),
                self._context.identity.sign("post", body) if public else b"", body,
            )  # fmt: skip
            for data in sealed:
                self._pictures.keep_own(post_id, data)
            self.refresh_answers(audience)
            self._context.emit("posted", self._context.me, post_id)
        return post_id

    def delete(self, prefix: str) -> str:
        """Remove a post of ours, with its reactions, replies and pictures, here and on friends' peers."""
        post = self.find(prefix)
        sharers = self._db.column("SELECT peer FROM ratings WHERE post = ? AND open_rating > 0", post.seq)
        delete = Delete(post=post.id, author=self._context.me)
        delete.signature = self._context.identity.sign("deletion", post.id.encode())
        with self._db.transaction():
            self._db.write(
                """UPDATE posts SET body = NULL, step_end = NULL, pinned_until = NULL, pending = 0
                   WHERE seq = ?""",
                post.seq,
            )
            self.quota.release(post.seq)
            self._db.write("DELETE FROM ratings WHERE post = ?", post.seq)
            self._db.write("DELETE FROM replies WHERE post = ?", post.seq)
            self._db.write("DELETE FROM notifications WHERE post = ?", post.id)
            self._pictures.remove(post.id)
            self._delivery.send({*self._people.members(post.audience), *sharers}, delete, post.id)
            self.refresh_answers(post.audience)
            self._context.emit("deleted", self._context.me, post.id)
            self._db.after_commit(self._db.scrub)
        return post.id

    def refresh_answers(self, audience: str) -> None:
        """Leave all `audience` a new answer. Never for a private reaction: the timing would tell."""
        self._context.emit("answers")
        self._delivery.outbox.send_fresh(self._people.members(audience), Answer)

    def get(self, post_id: str) -> OwnPost | None:
        row = self._db.row(f"SELECT {_COLUMNS} FROM posts WHERE id = ? AND body IS NOT NULL", post_id)
        return OwnPost(*row) if row else None

    def matching(self, prefix: str) -> list[str]:
        sql = "SELECT id FROM posts WHERE id BETWEEN ?1 AND ?1 || 'g' AND body IS NOT NULL LIMIT 2"
        return self._db.column(sql, prefix)

    def find(self, prefix: str) -> OwnPost:
        post = self.get(only_match(prefix, self.matching(clean_prefix(prefix)), "post of yours"))
        assert post
        return post

    def newest(self, audiences: Sequence[str] | None, limit: int, before: str = "") -> list[OwnPost]:
        """The newest posts for any of `audiences`, or for all, that are older than the post `before`."""
        last = self._db.value("SELECT seq FROM posts WHERE id = ?", before) or 0 if before else 2**62
        select = f"SELECT {_COLUMNS} FROM posts WHERE body IS NOT NULL AND seq < ?"
        if audiences is None:
            rows = self._db.rows(f"{select} ORDER BY seq DESC LIMIT ?", last, limit)
        else:
            sql = f"{select} AND audience = ? ORDER BY seq DESC LIMIT ?"
            rows = [row for audience in audiences for row in self._db.rows(sql, last, audience, limit)]
        return [OwnPost(*row) for row in sorted(rows, reverse=True)[:limit]]

    def pinned(self) -> list[OwnPost]:
        rows = self._db.rows(f"SELECT {_COLUMNS} FROM posts WHERE pinned_until > ?", self._context.clock())
        return [OwnPost(*row) for row in rows]

    def entry(self, post: OwnPost, replies: int = _ENTRY_REPLIES) -> Entry:
        """A post as its audience gets it, with its latest replies."""
        remarks = self._db.column(
            "SELECT remark FROM replies WHERE post = ? AND remark IS NOT NULL ORDER BY rowid", post.seq
        )
        return Entry(
            post=post.body, signature=post.signature, reply_count=len(remarks),
            replies=map(Signed.FromString, remarks[-replies:]),
        )  # fmt: skip

    def _check_pin(self, until: float) -> None:
        if not 0 < until - self._context.clock() <= limits.PIN_SECONDS:
            raise UserError(
                f"A pin must end within the next {limits.PIN_SECONDS // limits.DAY} days. Choose such a time."
            )
        if len(self.pinned()) >= limits.MAX_PINS:
            raise UserError(f"You have {limits.MAX_PINS} pinned posts. Delete one, or wait for one to end.")

    def _in_audience(self, peer: str, message: Any) -> bool:
        post = self.get(message.post)
        if post is None:
            return False
        if post.audience in self._people.audiences(peer):
            return True
        # Someone who has left the audience may still take back what they said.
        held = self._db.value("SELECT reactions FROM ratings WHERE post = ? AND peer = ?", post.seq, peer)
        if held is not None and isinstance(message, React):
            before = React.FromString(held).reactions
            return len(message.reactions) <= len(before) and all(each in before for each in message.reactions)
        return held is not None and takes_back(message)

    def _was_reader(self, peer: str, delete: Delete) -> bool:
        audience = self._db.value("SELECT audience FROM posts WHERE id = ?", delete.post)
        return peer == delete.author or audience in self._people.audiences(peer)


def takes_back(message: object) -> bool:
    """Whether a message only removes: all of a peer's reactions to a post, or one reply."""
    return (
        not message.reactions
        if isinstance(message, React)
        else isinstance(message, Reply) and message.withdrawn
    )


def clean_prefix(prefix: str) -> str:
    check_text("id", prefix)
    check_size("id", prefix, limits.MAX_NAME)
    if not (prefix := prefix.strip().lower()):
        raise UserError("The post's id is empty. Give its first few characters.")
    return prefix


def only_match(prefix: str, matches: Sequence[str], what: str) -> str:
    if not matches:
        raise UserError(f"No {what} has an id that starts with '{prefix}'. Check it against your timeline.")
    if len(matches) > 1:
        raise UserError(f"More than one {what} has an id that starts with '{prefix}'. Give more of it.")
    return matches[0]
