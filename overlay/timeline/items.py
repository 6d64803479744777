"""A post as a reader sees it."""

from dataclasses import dataclass, field

from overlay.delivery.context import Context
from overlay.social.people import People, audience_of
from overlay.social.posts import OwnPost, Posts
from overlay.social.ratings import Ratings
from overlay.social.reactions import Reactions
from overlay.social.replies import Replies
from overlay.social.shelves import Held, Shelves
from overlay.timeline.links import Link, find_links
from overlay.wire import limits
from overlay.wire.records import content_id
from overlay.wire.schema.core_pb2 import Post, Remark, Signed


@dataclass(frozen=True, slots=True)
class ItemPicture:
    id: str
    alt: str
    width: int
    height: int


@dataclass(frozen=True, slots=True)
class ItemReply:
    id: str
    writer: str
    writer_name: str
    text: str
    created: float
    waiting: bool  # ours, and not yet taken by the post's author
    links: list[Link]


@dataclass(frozen=True, slots=True)
class ItemReaction:
    kind: str
    text: str
    links: list[Link]


@dataclass(slots=True)
class Item:
    id: str
    author: str
    author_name: str
    text: str
    created: float
    audience: str  # friends, public, or a circle's id
    content_type: str
    pictures: list[ItemPicture]
    replies: list[ItemReply]  # the latest few, unless the whole thread was asked for
    reply_count: int
    my_reactions: list[ItemReaction]
    shared_by: list[str]  # the names of friends who shared it
    pinned_until: float | None
    received: dict[str, int] = field(default_factory=dict)  # by kind, on posts of our own
    score: float = 0.0
    why: str = ""
    links: list[Link] = field(default_factory=list)  # the web addresses in `text`


class Items:
    def __init__(
        self,
        context: Context,
        people: People,
        posts: Posts,
        ratings: Ratings,
        shelves: Shelves,
        reactions: Reactions,
        replies: Replies,
    ) -> None:
        self._context, self._people, self._posts, self._ratings = context, people, posts, ratings
        self._shelves, self._reactions, self._replies = shelves, reactions, replies

    def own(self, post: OwnPost, whole: bool = False) -> Item:
        entry = self._posts.entry(post, limits.MAX_REPLIES) if whole else self._posts.entry(post)
        item = self.held(Held(post.id, Post.FromString(post.body), entry, post.created))
        item.received = dict(self._ratings.counts(post.seq))
        return item

    def held(self, held: Held) -> Item:
        post, now, label = held.post, self._context.clock(), self._people.label
        waiting, withdrawn = self._replies.unconfirmed(held.id)
        passed_on = [self._reply(signed, waiting=False) for signed in held.entry.replies]
        replies = {
            reply.id: reply for reply in (*(self._reply(signed, True) for signed in waiting), *passed_on)
        }
        shown = sorted(
            (reply for reply in replies.values() if reply.id not in withdrawn),
            key=lambda reply: reply.waiting,
        )
        return Item(
            id=held.id,
            author=post.author,
            author_name=label(post.author, post.author_name),
            text=post.text,
            links=find_links(post.text),
            created=min(post.created / 1000, held.date),
            audience=audience_of(post),
            content_type=post.content_type or "text/plain",
            pictures=[
                ItemPicture(picture.id, picture.alt, picture.width, picture.height)
                for picture in post.pictures
            ],
            replies=shown,
            reply_count=max(held.entry.reply_count - len(passed_on), 0) + len(shown),
            my_reactions=[
                ItemReaction(reaction.kind, reaction.text, find_links(reaction.text))
                for reaction in self._reactions.mine(held.id)
            ],
            shared_by=[
                label(shelf.source) for shelf, row in self._shelves.places(held.id) if row in shelf.reposts
            ],
            pinned_until=post.pinned_until / 1000 if post.pinned_until / 1000 > now else None,
        )

    def _reply(self, signed: Signed, waiting: bool) -> ItemReply:
        remark = Remark.FromString(signed.body)
        name = self._people.label(remark.writer, remark.writer_name)
        created = min(remark.created / 1000, self._context.clock())
        links = find_links(remark.text)
        return ItemReply(content_id(signed.body), remark.writer, name, remark.text, created, waiting, links)
