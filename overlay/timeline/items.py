"""A post as a reader sees it."""

from dataclasses import dataclass, field

from overlay.delivery.context import Context
from overlay.history.service import History
from overlay.social.archive import HeldPost
from overlay.social.attachments import ItemFile
from overlay.social.attention import Attention
from overlay.social.mentions import Mention, Mentions
from overlay.social.people import People
from overlay.social.pictures import ItemPicture
from overlay.social.polls import ItemChoice, ItemPoll, Polls
from overlay.social.post_files import PostFiles
from overlay.social.ratings import Ratings
from overlay.social.reactions import Reactions
from overlay.social.shares import Shares
from overlay.social.threads import HeldReply, Threads
from overlay.timeline.links import Link, find_links
from overlay.wire.posts import has_poll
from overlay.wire.schema.social_pb2 import Edit, Remark

_LATEST_REPLIES = 5


@dataclass(frozen=True, slots=True)
class ItemReply:
    id: str
    writer: str
    writer_name: str
    text: str
    created: float
    waiting: bool  # ours, and not yet taken by any other holder
    links: list[Link]
    mentions: list[Mention]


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
    edited: float | None = None  # when its text was last changed
    waiting: bool = False  # ours, and not yet taken by any other holder
    received: dict[str, int] = field(default_factory=dict)  # by kind, on posts of our own
    matching_reply: str | None = None  # from `find`: the id of the reply that holds the words
    score: float = 0.0
    why: str = ""
    links: list[Link] = field(default_factory=list)  # the web addresses in `text`
    files: list[ItemFile] = field(default_factory=list)
    choices: list[ItemChoice] = field(default_factory=list)  # of a poll or an event
    poll: ItemPoll | None = None
    mentions: list[Mention] = field(default_factory=list)  # the people whom `text` names
    unread: bool = False  # by another, and never shown


class Items:
    def __init__(
        self,
        context: Context,
        history: History,
        people: People,
        threads: Threads,
        shares: Shares,
        ratings: Ratings,
        reactions: Reactions,
        files: PostFiles,
        polls: Polls,
        mentions: Mentions,
        attention: Attention,
    ) -> None:
        self._files, self._mentions, self._attention = files, mentions, attention
        self._polls, self.is_muted = polls, attention.is_muted
        self._context, self._history, self._people, self._threads = context, history, people, threads
        self._shares, self._ratings, self._reactions = shares, ratings, reactions

    def of(
        self,
        held: HeldPost,
        whole: bool = False,
        matching: HeldReply | None = None,
        first: int = 0,
        limit: int | None = None,
    ) -> Item:
        """A post with its latest few replies, or with the `whole` thread: up to `limit`, from `first` on.

        Replies by people whom we block are left out. One that is `matching` a search is shown however old.
        """
        post, now, people = held.post, self._context.clock(), self._people
        edit = None if held.edit is None else Edit.FromString(held.edit)
        text, blocked, mine = (
            edit.text if edit else post.text,
            people.known.blocked(),
            held.author == self._context.me,
        )
        if whole:
            count = self._threads.count(held, blocked)
            part = range(count)[first:][:limit]
            replies = self._threads.under(held, blocked, len(part), skip=count - part.stop)
        else:
            replies = self._threads.under(held, blocked, _LATEST_REPLIES)
            count = len(replies) if len(replies) < _LATEST_REPLIES else self._threads.count(held, blocked)
        if matching and matching not in replies:
            replies.insert(0, matching)
        choices, poll = self._polls.of(held) if has_poll(post) else ([], None)
        return Item(
            id=held.id,
            author=held.author,
            author_name=people.label(held.author, post.author_name),
            text=text,
            links=find_links(text),
            mentions=self._mentions.find(text, held.audience),
            unread=self._attention.is_unread(held),
            created=held.date,
            audience=held.audience,
            content_type=held.content_type or "text/plain",
            pictures=[ItemPicture(each.id, each.alt, each.width, each.height) for each in post.pictures],
            files=self._files.of(held) if post.files else [],
            choices=choices,
            poll=poll,
            replies=[self._reply(reply, now) for reply in replies],
            reply_count=count,
            my_reactions=[
                ItemReaction(each.kind, each.text, find_links(each.text))
                for each in self._reactions.mine(held.id)
            ],
            shared_by=[people.label(each) for each in self._shares.sharers(held) if people.is_friend(each)]
            if post.public
            else [],
            pinned_until=held.pinned_until if (held.pinned_until or 0) > now else None,
            edited=min(edit.edited / 1000, now) if edit else None,
            waiting=mine and self._history.is_waiting(held.record),
            matching_reply=matching.id if matching else None,
            received=dict(self._ratings.counts(held.seq)) if mine else {},
        )

    def _reply(self, reply: HeldReply, now: float) -> ItemReply:
        remark = Remark.FromString(reply.remark)
        name, created = self._people.label(reply.writer, remark.writer_name), min(reply.created / 1000, now)
        waiting = reply.writer == self._context.me and self._history.is_waiting(reply.record)
        links, mentions = find_links(remark.text), self._mentions.find(remark.text, reply.audience)
        return ItemReply(reply.id, reply.writer, name, remark.text, created, waiting, links, mentions)
