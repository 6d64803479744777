"""Our own reactions to others' posts. Each goes to the post's author, and to nobody else."""

from collections.abc import Callable, Mapping
from typing import Any

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.notifications import Notifications
from overlay.social.own_ratings import OwnRatings
from overlay.social.posts import Posts, clean_prefix, only_match, takes_back
from overlay.social.reposts import Reposts
from overlay.social.shelves import Held, Shelves
from overlay.wire import limits
from overlay.wire.errors import Code, Refused
from overlay.wire.posts import check_reactions
from overlay.wire.records import check_size, check_text
from overlay.wire.rules.core import AUTHOR
from overlay.wire.schema.core_pb2 import React, Reaction, Reply
from recsys.errors import UserError


class Reactions:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        posts: Posts,
        shelves: Shelves,
        reposts: Reposts,
        notifications: Notifications,
        kinds: Mapping[str, float],
    ) -> None:
        self._context, self._db, self._delivery = context, context.db, delivery
        self._posts, self._shelves, self._reposts, self._notifications = (
            posts,
            shelves,
            reposts,
            notifications,
        )
        self.kinds = [kind for kind in kinds if kind != "reply"]
        self.own = OwnRatings(self._db, kinds)
        self.before_first: Callable[[str], None] = lambda post: None
        delivery.resolve(AUTHOR, self._is_author)
        delivery.outbox.on_settled(React, self._settled)

    def add(self, prefix: str, kind: str = "like", text: str = "") -> str:
        """Like, comment on or share a post. Only its author learns of a like or a comment."""
        self._check_kind(kind)
        check_text("comment", text)
        if kind == "comment" and not text.strip():
            raise UserError("The comment is empty. Add its text.")
        if kind in ("like", "share") and text:
            raise UserError(f"A {kind} has no text. Use a comment for that.")
        check_size("comment", text, limits.MAX_REMARK)
        held = self.find(prefix)
        reactions, reaction = self.mine(held.id), Reaction(kind=kind, text=text)
        with self._db.transaction():
            if kind == "share":
                self._reposts.add(held)
            self.note(held, kind)
            self._send(
                held.id, held.post.author, reactions if reaction in reactions else [*reactions, reaction]
            )
        return held.id

    def remove(self, prefix: str, kind: str | None = None) -> str:
        """Take back all our reactions to a post, or those of one kind."""
        if kind is not None:
            self._check_kind(kind)
        prefix = clean_prefix(prefix)
        reacted = self._db.column(
            "SELECT post FROM my_reactions WHERE post BETWEEN ?1 AND ?1 || 'g' LIMIT 2", prefix
        )
        with self._db.transaction():
            # A restore may have lost our record of a reaction that the author still holds.
            post = only_match(prefix, reacted, "post") if reacted else self._open_row(self.find(prefix))
            if kind in (None, "share"):
                self._reposts.remove(post)
            kept = [reaction for reaction in self.mine(post) if kind not in (None, reaction.kind)]
            self._send(post, self._db.value("SELECT author FROM my_reactions WHERE post = ?", post), kept)
        return post

    def mine(self, post: str) -> list[Reaction]:
        body = self._db.value("SELECT reactions FROM my_reactions WHERE post = ?", post)
        return list(React.FromString(body).reactions) if body else []

    def resolve(self, prefix: str) -> str:
        """The whole id of a post that we hold, our own or another's."""
        prefix = clean_prefix(prefix)
        return only_match(
            prefix, list({*self._shelves.matching(prefix), *self._posts.matching(prefix)}), "post"
        )

    def find(self, prefix: str) -> Held:
        held = self._shelves.get(self.resolve(prefix))
        if held is None or held.post.author == self._context.me:
            raise UserError("That post is your own. React to someone else's.")
        return held

    def note(self, held: Held, kind: str = "reply") -> None:
        """Call before a reaction or a reply to `held`."""
        if not self._db.value("SELECT active FROM my_reactions WHERE post = ?", held.id):
            if self.own.favours(kind):
                self.before_first(held.id)
            self._open_row(held)

    def update(self, post: str) -> None:
        """Call after one is added or taken back."""
        author, active = self._db.row(
            """UPDATE my_reactions SET resent = 0, active = length(reactions) > 0
                   OR EXISTS (SELECT 1 FROM my_replies WHERE post = ?1 AND NOT withdrawn)
               WHERE post = ?1 RETURNING author, active""",
            post,
        )
        self._db.after_commit(lambda: self._remember(post, author, bool(active)))
        self._context.emit("reacted", author, post)

    def resend(self, author: str) -> None:
        """For an author who was restored from a backup."""
        self._db.write("UPDATE my_reactions SET resent = 1 WHERE author = ?", author)
        for post, body in self._db.rows("SELECT post, reactions FROM my_reactions WHERE author = ?", author):
            if not self._shelves.is_deleted(author, post):
                reactions = React.FromString(body).reactions
                react = React(post=post, reactions=reactions, uncounted=self._uncounted(post))
                self._delivery.send(author, react, post)

    def report(self, author: str, message: React | Reply, refusal: Refused) -> bool:
        """Tell the user of a refusal, if it cost them something that they wrote. Returns whether it did."""
        if takes_back(message) or self._db.value(
            "SELECT resent FROM my_reactions WHERE post = ?", message.post
        ):
            return False
        what = "reply" if isinstance(message, Reply) else "reaction"
        gone = refusal.code == Code.FORBIDDEN
        why = "the post is deleted, or no longer yours to read" if gone else str(refusal).rstrip(".")
        self._notifications.add("refused", author, message.post, f"Your {what} was not delivered: {why}.")
        return True

    def _check_kind(self, kind: str) -> None:
        check_text("kind of reaction", kind)
        if kind not in self.kinds:
            raise UserError(f"'{kind}' is not a kind of reaction. Use {', '.join(self.kinds)}.")

    def _open_row(self, held: Held) -> str:
        self._db.write(
            "INSERT OR REPLACE INTO my_reactions VALUES (?, ?, ?, ?, 0, 0, x'')",
            held.id, held.post.author, held.date, self._context.clock(),
        )  # fmt: skip
        return held.id

    def _send(self, post: str, author: str, reactions: list[Reaction]) -> None:
        check_reactions(react := React(reactions=reactions, uncounted=self._uncounted(post)))
        saved = react.SerializeToString() if reactions else b""
        self._db.write("UPDATE my_reactions SET reactions = ? WHERE post = ?", saved, post)
        react.post = post
        self._delivery.send(author, react, post)
        self.update(post)

    def _uncounted(self, post: str) -> bool:
        """A reaction made while we were out of the tallies stays out, even if it is sent again later."""
        saved = self._db.value("SELECT reactions FROM my_reactions WHERE post = ?", post)
        return bool(self._db.setting("uncounted", 0)) or React.FromString(saved or b"").uncounted

    def _remember(self, post: str, author: str, active: bool) -> None:
        for shelf, row in self._shelves.places(post):
            shelf.reacted[row] = active
        self.own.refresh(author)

    def _is_author(self, peer: str, message: Any) -> bool:
        # A blocked author gets nothing new, but must still let go of what we take back.
        if self._delivery.gate.is_blocked(peer) and not takes_back(message):
            return False
        author = self._db.value("SELECT author FROM my_reactions WHERE post = ?", message.post)
        if author is None and (held := self._shelves.get(message.post)):
            author = held.post.author
        return bool(author == peer)

    def _settled(self, author: str, react: React, refusal: Refused | None) -> None:
        if refusal:
            self.report(author, react, refusal)
            if refusal.code == Code.FORBIDDEN:
                self._reposts.remove(react.post)  # the author would not confirm it, nor tell us of a deletion
