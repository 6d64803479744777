"""Reading outside the timeline: one person's posts, a whole thread, a picture, and whom to follow."""

from contextlib import suppress

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.people import People
from overlay.social.pictures import Pictures
from overlay.social.posts import Posts
from overlay.social.reactions import Reactions
from overlay.social.shelves import Held, Shelves
from overlay.timeline.asking import DEADLINE, Asking
from overlay.timeline.feed import Page
from overlay.timeline.items import Item, Items
from overlay.wire.errors import Refused, Unreachable, Violation
from overlay.wire.records import check_text
from overlay.wire.schema.core_pb2 import Browse, Post
from recsys import p2pcf
from recsys.errors import UserError


class Reading:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        people: People,
        posts: Posts,
        pictures: Pictures,
        shelves: Shelves,
        reactions: Reactions,
        asking: Asking,
        items: Items,
    ) -> None:
        self._context, self._delivery, self._people, self._posts = context, delivery, people, posts
        self._pictures, self._shelves, self._reactions = pictures, shelves, reactions
        self._asking, self._items = asking, items

    async def posts_by(self, who: str | None = None, cursor: str | None = None) -> Page:
        """One person's posts, or our own, newest first. If they are away, those that we hold."""
        if cursor is not None:
            check_text("cursor", cursor)
        if who is None or who == self._context.me:
            own = self._posts.newest(None, p2pcf.ANSWER_POSTS, cursor or "")
            more = len(own) == p2pcf.ANSWER_POSTS
            return Page([self._items.own(post) for post in own], own[-1].id if more else None)
        peer = self._people.find_unblocked(who)
        posts = await self._browse(peer, Browse(before=cursor or ""))
        if posts is not None:
            more = len(posts) == p2pcf.ANSWER_POSTS or sum(held.entry.ByteSize() for held in posts) > 800_000
            return Page([self._items.held(held) for held in posts], posts[-1].id if more else None)
        if cursor:
            raise Unreachable(f"Older posts need {self._people.label(peer)} to be online. Try again later.")
        shelf = self._shelves.by_source.get(peer)
        cached = (
            [shelf.held(row) for row in range(len(shelf.ids)) if row not in shelf.reposts] if shelf else []
        )
        return Page([self._items.held(held) for held in sorted(cached, key=lambda held: -held.date)], None)

    async def thread(self, prefix: str) -> Item:
        """A post with all its replies, or with the latest few if its author is away."""
        post = self._reactions.resolve(prefix)
        if own := self._posts.get(post):
            return self._items.own(own, whole=True)
        held = self._reactions.find(post)
        if held.entry.reply_count > len(held.entry.replies) or held.entry.shared:
            whole = await self._browse(held.post.author, Browse(post=post))
            if whole == []:
                self._shelves.remove(post)
                raise UserError("That post has been deleted, or is no longer yours to read.")
            held = next((found for found in whole or () if found.id == post), held)
        return self._items.held(held)

    async def picture(self, prefix: str, picture_id: str) -> bytes:
        """WebP."""
        check_text("picture's id", picture_id)
        post_id = self._reactions.resolve(prefix)
        own = self._posts.get(post_id)
        post = Post.FromString(own.body) if own else self._reactions.find(post_id).post
        for picture in post.pictures:
            if picture.id == picture_id:
                return await self._pictures.read(post_id, post, picture)
        raise UserError("That post has no such picture. Load it again.")

    async def follow(self, who: str) -> str:
        """Add someone's public posts to the timeline. They learn only that we read them."""
        peer = self._people.find_unblocked(who)
        self._people.update(peer, followed=True)
        with trio.move_on_after(5 * DEADLINE), suppress(Unreachable, Refused, Violation):
            await self._asking.ask(peer)
        self._delivery.directory.keep(peer)
        return peer

    def unfollow(self, who: str) -> str:
        peer = self._people.find(who)
        with self._context.db.transaction():
            self._people.update(peer, followed=False)
            if not self._people.is_friend(peer):
                self._shelves.drop(peer)
        return peer

    async def _browse(self, peer: str, browse: Browse) -> list[Held] | None:
        with trio.move_on_after(2 * DEADLINE), suppress(Unreachable, Refused):
            return await self._asking.browse(peer, browse)
        return None
