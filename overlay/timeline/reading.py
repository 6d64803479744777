"""Reading outside the timeline: one person's posts, a thread, a search or a picture, and following."""

from itertools import islice

import trio

from overlay.delivery.context import Context
from overlay.history.service import History
from overlay.social.acquaintances import PERSONAL, PUBLIC
from overlay.social.archive import Archive, HeldPost
from overlay.social.circles.circle_list import CircleList
from overlay.social.mentions import Mentionable, Mentions
from overlay.social.people import People
from overlay.social.prefetch import Prefetch
from overlay.social.threads import Threads
from overlay.social.words import Words, is_reply
from overlay.timeline.asking import DEADLINE, Asking
from overlay.timeline.feed import Page
from overlay.timeline.items import Item, Items
from overlay.wire import limits
from overlay.wire.kinds import Sort
from overlay.wire.records import check_size, check_text
from overlay.wire.schema.social_pb2 import Picture
from overlay.wire.spaces import space_of
from recsys import p2pcf
from recsys.errors import UserError


class Reading:
    def __init__(
        self,
        context: Context,
        history: History,
        people: People,
        archive: Archive,
        threads: Threads,
        words: Words,
        circle_list: CircleList,
        pictures: Prefetch,
        items: Items,
        asking: Asking,
        mentions: Mentions,
    ) -> None:
        self._asking, self._mentions = asking, mentions
        self._me, self._history, self._people, self._archive = context.me, history, people, archive
        self._threads, self._words, self._circle_list, self._pictures = threads, words, circle_list, pictures
        self._items = items

    async def posts_by(
        self, who: str | None = None, cursor: str | None = None, *, content_type: str | None = None
    ) -> Page:
        """One person's posts, or our own, newest first. A stranger's public ones are fetched first."""
        for what, text in (("cursor", cursor), ("content type", content_type)):
            if text is not None:
                check_text(what, text)
        author = self._me if who is None or who == self._me else self._people.find_unblocked(who)
        before = self._archive.get(cursor) if cursor else None
        if cursor and before is None:
            raise UserError("That page of posts is out of date. Load the first page again.")
        if author != self._me and not cursor:
            self._asking.visit()
            with trio.move_on_after(2 * DEADLINE):
                await (
                    self._asking.sync_friend(author)
                    if self._people.is_friend(author)
                    else self._fetch_public(author)
                )
        newest = self._archive.newest(author=author, content_type=content_type or None, before=before)
        posts = list(islice(newest, p2pcf.ANSWER_POSTS + 1))
        page = posts[: p2pcf.ANSWER_POSTS]
        return Page([self._items.of(post) for post in page], page[-1].id if len(posts) > len(page) else None)

    async def thread(self, prefix: str, *, first: int = 0, limit: int | None = None) -> Item:
        """A post with all its replies, whether or not its author is online.

        For a part of a long thread, give `limit` and the place of the `first` reply: -50 for the last 50.
        """
        if not isinstance(first, int) or not (limit is None or (isinstance(limit, int) and limit >= 0)):
            raise UserError("Give whole numbers for the first reply and the limit, the latter from 0 up.")
        post = self._shown(prefix)
        # A visit shows in the traffic. A program may open a post of ours just because someone has reacted to
        # it, so that must not begin one.
        if post.author != self._me:
            self._asking.visit()
        # We get news of a stranger's post only while we show an interest in it.
        if post.audience == PUBLIC and not self._history.follows(space := self._archive.space_of(post)):
            post = self._archive.keep(post)
            with trio.move_on_after(2 * DEADLINE):
                await self._history.sync(space)
            if (current := self._archive.get(post.id)) is None:
                raise UserError("That post has been deleted.")
            post = current
        return self._items.of(post, whole=True, first=first, limit=limit)

    def held(
        self, id: str, *, first: int | None = None, limit: int | None = None, matching: str | None = None
    ) -> Item | None:
        """A post as we hold it now, or None if it has gone or we block its author. Nothing is sent.

        It has its last few replies and the one whose id is `matching`, or `limit` of them from `first` on.
        """
        post = self._archive.get(id)
        if post is None or self._people.is_blocked(post.author):
            return None
        if first is not None:
            return self._items.of(post, whole=True, first=first, limit=limit)
        for reply in self._threads.starting(matching) if matching else ():
            if reply.id == matching and reply.is_under(post) and not self._people.is_blocked(reply.writer):
                return self._items.of(post, matching=reply)
        return self._items.of(post)

    def find(self, words: str, *, circle: str | None = None, limit: int = 20) -> list[Item]:
        """Posts whose text, or one of whose replies, holds all the words, by the newest match.

        Case and accents are ignored. A word that ends in * matches all that start with it. Nothing is sent.
        """
        check_text("search", words)
        check_size("search", words, limits.MAX_TEXT)
        if not isinstance(limit, int) or limit < 1:
            raise UserError("A page holds at least one post. Give a higher limit.")
        found: dict[str, Item] = {}
        for key in self._words.find(words, "" if circle is None else self._circle_list.find(circle).id):
            reply = self._threads.by_key(key) if is_reply(key) else None
            post = self._archive.get(reply.post) if reply else self._archive.by_key(key)
            if post is None or post.id in found or self._people.is_blocked(post.author):
                continue
            if reply and (self._people.is_blocked(reply.writer) or not reply.is_under(post)):
                continue
            item = found[post.id] = self._items.of(post, matching=reply)
            item.why = (
                f"Found in a reply by {self._people.label(reply.writer)}" if reply else "Found in the post"
            )
            if len(found) == limit:
                break
        return list(found.values())

    def pins(self, circle: str) -> list[Item]:
        """A circle's pinned posts, newest first, also those that we took off the top of our timeline."""
        audience, people = self._circle_list.find(circle).id, self._people
        return [
            self._items.of(post)
            for post in self._archive.pinned()
            if post.audience == audience
            and (post.author == self._me or audience in people.audiences(post.author))
        ]

    def mentionable(
        self, prefix: str, *, circle: str | None = None, post: str | None = None
    ) -> list[Mentionable]:
        """Whom an @ can name: in a circle, in a reply to a post, or else among our personal friends."""
        if post is None:
            return self._mentions.complete(prefix, self._circle_list.find(circle).id if circle else PERSONAL)
        held = self._shown(post)
        if held.audience != PERSONAL or held.author == self._me:
            return self._mentions.complete(prefix, held.audience)
        # Of a friend's other friends, we know only that those who have replied can read it.
        return self._mentions.complete(prefix, PUBLIC, among={held.author, *self._threads.writers(held)})

    async def picture(self, prefix: str, picture_id: str) -> bytes:
        """WebP. If it has to be fetched, its holder learns that we looked at it."""
        return await self._pictures.read(*self._picture(prefix, picture_id))

    async def held_picture(self, prefix: str, picture_id: str) -> bytes | None:
        """`picture` for a ranked list. None unless we hold it, or are about to fetch it anyway.

        Fetching just the pictures near the top would show their holder how we rank.
        """
        return await self._pictures.peek(*self._picture(prefix, picture_id))

    def _picture(self, prefix: str, picture_id: str) -> tuple[HeldPost, Picture]:
        check_text("picture's id", picture_id)
        post = self._shown(prefix)
        for picture in post.post.pictures:
            if picture.id == picture_id:
                return post, picture
        raise UserError("That post has no such picture. Load it again.")

    async def follow(self, who: str) -> str:
        """Add someone's public posts to the timeline. They and their servers learn only that we read them."""
        peer = self._people.find_unblocked(who)
        self._people.follow(peer, True)
        with trio.move_on_after(5 * DEADLINE):
            await self._fetch_public(peer)
        return peer

    def unfollow(self, who: str) -> str:
        self._people.follow(peer := self._people.find(who), False)
        return peer

    async def _fetch_public(self, author: str) -> None:
        await self._history.sync_whole(space := space_of(Sort.PUBLIC, author))
        if not self._history.count(space):  # their first post may still be on its way to their servers
            await self._history.sync_with(author, space)

    def _shown(self, prefix: str) -> HeldPost:
        post = self._archive.find(prefix)
        if self._people.is_blocked(post.author):
            name = self._people.label(post.author)
            raise UserError(f"That post is by {name}, whom you blocked. Unblock them to see it.")
        return post
