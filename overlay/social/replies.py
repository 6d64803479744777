"""Replies: signed by their writer, and passed on to a post's audience by its author, who may remove them."""

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.notifications import Notifications
from overlay.social.people import PUBLIC, People
from overlay.social.posts import OwnPost, Posts, clean_prefix, only_match
from overlay.social.quota import REPLY_BYTES
from overlay.social.ratings import Ratings
from overlay.social.reactions import Reactions
from overlay.wire import limits
from overlay.wire.errors import Code, Refused, Violation
from overlay.wire.posts import open_remark
from overlay.wire.records import check_count, check_size, check_text, content_id, sign_record
from overlay.wire.schema.core_pb2 import Remark, Reply, Signed
from recsys.errors import UserError

_GATHER_SECONDS = 300


class Replies:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        people: People,
        posts: Posts,
        ratings: Ratings,
        reactions: Reactions,
        notifications: Notifications,
    ) -> None:
        self._context, self._db, self._delivery, self._people = context, context.db, delivery, people
        self._posts, self._ratings, self._reactions, self._notifications = (
            posts,
            ratings,
            reactions,
            notifications,
        )
        self._gathering = False
        delivery.handle(Reply, self._receive)
        delivery.outbox.on_settled(Reply, self._settled)
        people.on_block.append(self._remove_all)

    def add(self, prefix: str, text: str) -> str:
        """Reply under a post, our own included, for all its audience to read. Returns the reply's id."""
        check_text("reply", text)
        if not text.strip():
            raise UserError("The reply is empty. Add its text.")
        check_size("reply", text, limits.MAX_REMARK)
        post = self._reactions.resolve(prefix)
        me = self._context.me
        with self._db.transaction():
            # The version, unlike the clock, never repeats, so the same words twice are two replies.
            remark = Remark(writer=me, writer_name=self._people.label(me), post=post, text=text)
            remark.created = self._context.next_version()
            signed = sign_record(self._context.identity, "remark", remark)
            if own := self._posts.get(post):
                self._keep(own, signed, remark)
            else:
                held = self._reactions.find(post)
                self._reactions.note(held)
                self._send(post, held.post.author, signed, withdrawn=False)
        return content_id(signed.body)

    def remove(self, prefix: str) -> str:
        """Take back a reply of ours, or remove anyone's from under a post of ours."""
        matches = self._db.column(
            """SELECT id FROM replies WHERE id BETWEEN ?1 AND ?1 || 'g' AND remark IS NOT NULL UNION
               SELECT id FROM my_replies WHERE id BETWEEN ?1 AND ?1 || 'g' LIMIT 2""",
            clean_prefix(prefix),
        )
        reply = only_match(prefix, matches, "reply that you can remove")
        with self._db.transaction():
            if row := self._db.row("SELECT post, author, remark FROM my_replies WHERE id = ?", reply):
                self._send(row[0], row[1], Signed.FromString(row[2]), withdrawn=True)
            else:
                self._erase(reply, by=self._context.me)
        return reply

    def unconfirmed(self, post: str) -> tuple[list[Signed], set[str]]:
        """Our replies that the author has yet to take, and the ids of those that we took back."""
        rows = self._db.rows("SELECT id, author, withdrawn, remark FROM my_replies WHERE post = ?", post)
        waiting = [
            Signed.FromString(remark)
            for reply, author, withdrawn, remark in rows
            if not withdrawn and self._delivery.outbox.holds(author, Reply, reply)
        ]
        return waiting, {reply for reply, _, withdrawn, _ in rows if withdrawn}

    def resend(self, author: str) -> None:
        for reply, post, withdrawn, remark in self._db.rows(
            "SELECT id, post, withdrawn, remark FROM my_replies WHERE author = ?", author
        ):
            self._delivery.send(
                author, Reply(post=post, remark=Signed.FromString(remark), withdrawn=withdrawn), reply
            )

    def _send(self, post: str, author: str, signed: Signed, withdrawn: bool) -> None:
        reply = content_id(signed.body)
        self._db.write(
            "INSERT OR REPLACE INTO my_replies VALUES (?, ?, ?, ?, ?)",
            reply, post, author, withdrawn, signed.SerializeToString(),
        )  # fmt: skip
        self._delivery.send(author, Reply(post=post, remark=signed, withdrawn=withdrawn), reply)
        self._reactions.update(post)

    def _settled(self, author: str, message: Reply, refusal: Refused | None) -> None:
        if refusal and self._reactions.report(author, message, refusal):
            # Its writer has been told that it failed, so it must not turn up after a resync.
            self._db.write("DELETE FROM my_replies WHERE id = ?", content_id(message.remark.body))
            self._reactions.update(message.post)

    def _receive(self, peer: str, message: Reply) -> None:
        """A reply is added once and removed for good, so the order of arrival makes no difference."""
        signed = Signed(body=message.remark.body, signature=message.remark.signature)
        remark, reply = open_remark(signed, message.post), content_id(signed.body)
        if remark.writer != peer:
            raise Violation(Code.FORBIDDEN, "only its writer sends a reply")
        post = self._posts.get(message.post)
        assert post  # the gate has checked
        known = self._db.value("SELECT 1 FROM replies WHERE id = ?", reply)
        with self._db.transaction():
            if known and message.withdrawn:
                self._erase(reply, by=peer)
            elif message.withdrawn:
                self._posts.quota.charge(peer, REPLY_BYTES)
                self._db.write("INSERT INTO replies VALUES (?, ?, ?, NULL)", reply, post.seq, peer)
            elif not known:
                self._ratings.open_row(post.seq, peer, signed.ByteSize() + REPLY_BYTES)
                self._keep(post, signed, remark)
                self._ratings.recompute(post.seq, peer)
                self._notifications.add("reply", peer, post.id, remark.text)

    def _keep(self, post: OwnPost, signed: Signed, remark: Remark) -> None:
        everyone, writer = self._db.row(
            "SELECT count(*), total(writer = ?) FROM replies WHERE post = ? AND remark IS NOT NULL",
            remark.writer,
            post.seq,
        )
        check_count("replies to one post", everyone + 1, limits.MAX_REPLIES)
        check_count("replies by one person to one post", int(writer) + 1, limits.MAX_WRITER_REPLIES)
        self._db.write(
            "INSERT INTO replies VALUES (?, ?, ?, ?)",
            content_id(signed.body), post.seq, remark.writer, signed.SerializeToString(),
        )  # fmt: skip
        self._pass_on(post.audience, remark.writer)
        self._context.emit("reply", remark.writer, post.id)

    def _erase(self, reply: str, by: str) -> None:
        seq, writer, signed, post, audience = self._db.row(
            """SELECT seq, writer, remark, posts.id, audience
               FROM replies JOIN posts ON seq = post WHERE replies.id = ?""",
            reply,
        )
        if signed is None:
            return
        self._db.write("UPDATE replies SET remark = NULL WHERE id = ?", reply)
        if writer != self._context.me:
            self._posts.quota.charge(writer, -len(signed))
            self._ratings.recompute(seq, writer)
            self._notifications.withdraw(
                "reply", writer, post, Remark.FromString(Signed.FromString(signed).body).text
            )
        self._pass_on(audience, by)
        self._context.emit("reply", writer, post)

    def _pass_on(self, audience: str, by: str) -> None:
        """Each change costs a message to every friend, so strangers' are gathered first. An ask gets all."""
        if audience != PUBLIC or by == self._context.me or self._people.is_friend(by):
            self._posts.refresh_answers(audience)
            return
        self._context.emit("answers")
        if not self._gathering:
            self._gathering = True
            self._context.spawn(self._pass_on_gathered)

    async def _pass_on_gathered(self) -> None:
        await trio.sleep(_GATHER_SECONDS)
        self._gathering = False
        self._posts.refresh_answers(PUBLIC)

    def _remove_all(self, writer: str) -> None:
        for reply in self._db.column(
            "SELECT id FROM replies WHERE writer = ? AND remark IS NOT NULL", writer
        ):
            self._erase(reply, by=self._context.me)
