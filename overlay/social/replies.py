"""Writing replies, and removing them."""

import os
from collections.abc import Sequence
from typing import Any

from overlay.delivery.context import Context
from overlay.history.service import History
from overlay.history.statements import Statement
from overlay.social.acquaintances import PERSONAL
from overlay.social.archive import Archive, HeldPost, thread_mark
from overlay.social.audiences import space_for
from overlay.social.circles.circle_list import CircleList
from overlay.social.circles.moderation import Moderation
from overlay.social.people import People
from overlay.social.preferences import Preferences
from overlay.social.prefixes import clean_prefix, only_match
from overlay.social.reactions import Reactions
from overlay.social.threads import Threads, reply_marks
from overlay.wire import limits
from overlay.wire.kinds import Kind, Sort
from overlay.wire.records import check_size, check_text, content_id
from overlay.wire.schema.social_pb2 import Remark, Reply
from overlay.wire.spaces import Space, space_of
from recsys.errors import UserError

_LAST_TURN = (1 << 32) - 1


class Replies:
    def __init__(
        self,
        context: Context,
        history: History,
        preferences: Preferences,
        people: People,
        archive: Archive,
        threads: Threads,
        circle_list: CircleList,
        reactions: Reactions,
        moderation: Moderation,
    ) -> None:
        self._moderation = moderation
        self._context, self._history, self._preferences, self._people = context, history, preferences, people
        self._archive, self._threads, self._circle_list = archive, threads, circle_list
        self._reactions = reactions
        history.reads(Kind.REPLY, self._note_public)
        preferences.follow("replied", self._replied_elsewhere)

    def add(self, prefix: str, text: str) -> str:
        """Reply under a post, our own included, for all its audience to read. Returns the reply's id."""
        check_text("reply", text)
        if not text.strip():
            raise UserError("The reply is empty. Add its text.")
        check_size("reply", text, limits.MAX_REMARK)
        post, me = self._archive.find(prefix), self._context.me
        self._check_open(post)
        # Only the writer applies this limit. A reader that did would destroy replies that
        # crossed on their way.
        if self._threads.count(post) >= limits.MAX_REPLIES:
            raise UserError(
                f"That post has {limits.MAX_REPLIES:,} replies, and takes no more. Write a new post."
            )
        remark = Remark(
            writer=me, writer_name=self._people.label(me), post=post.id, text=text, nonce=os.urandom(8),
            created=round(self._context.clock() * 1000),
            turn=min(self._threads.last_turn(post) + 1, _LAST_TURN),
        ).SerializeToString()  # fmt: skip
        id = content_id(remark)
        with self._context.db.transaction():
            if post.author != me:
                self._reactions.note(post := self._archive.keep(post), "reply")
            marks = reply_marks(post.author, post.id, me, id)
            self._history.write(
                self._archive.space_of(post),
                Kind.REPLY,
                Reply(remark=remark, author=post.author),
                marks=marks,
            )
        return id

    def remove(self, prefix: str) -> str:
        """Remove a reply: ours, or anyone's under a post of ours or in a circle that we organise."""
        found = self._threads.removable(clean_prefix(prefix))
        if not found and (others := self._threads.starting(clean_prefix(prefix))):
            found = [each for each in others if self._circle_list.organises(each.audience)]
        id = only_match(prefix, [reply.id for reply in found], "reply that you can remove")
        reply = found[0]
        if self._context.me not in (reply.writer, reply.author):
            self._moderation.unreply(reply)
            return id
        space = space_for(self._preferences, reply.author, reply.audience)
        self._history.delete(space, thread_mark(reply.author, reply.post), bytes.fromhex(id))
        return id

    def _note_public(self, space: Space, statements: Sequence[Statement]) -> None:
        """Note in our own space each public thread that we reply in.

        Our other devices then sync it, to show the reply, and to keep it valid if this device is revoked.
        """
        if space.sort is Sort.PUBLIC and space.owner != self._context.me:
            for name in {f"replied/{each.header.marks[0].hex()}" for each in statements if each.local}:
                if not self._preferences.get(name):
                    self._preferences.set(name, {"author": space.owner, "at": self._context.clock()})

    def _replied_elsewhere(self, thread: str, saved: Any, local: bool) -> None:
        if saved and not local:
            space = space_of(Sort.PUBLIC, saved["author"])
            self._history.want_thread(space, bytes.fromhex(thread), at=saved["at"])

    def _check_open(self, post: HeldPost) -> None:
        """A reply that could reach nobody is refused now, while its writer still has the words."""
        if post.author != self._context.me:
            self._people.find_unblocked(post.author)
        if circle := post.post.circle:
            self._circle_list.writable(circle)
        elif (
            post.audience == PERSONAL
            and post.author != self._context.me
            and not self._people.is_personal(post.author)
        ):
            raise UserError(
                f"You and {self._people.label(post.author)} are no longer friends, so you cannot reply there."
            )
