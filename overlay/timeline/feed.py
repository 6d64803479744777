"""The timeline: friends' answers, merged and ranked at home, a page at a time."""

import heapq
import math
import secrets
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile
from typing import Literal, NamedTuple, get_args

import numpy as np

from overlay.delivery.context import Context
from overlay.social.archive import Archive, HeldPost
from overlay.social.circles.circle_list import CircleList
from overlay.social.people import People
from overlay.social.reactions import Reactions
from overlay.social.shares import Shares
from overlay.timeline.asking import DEADLINE, Asking, Round
from overlay.timeline.board import Board, Boards
from overlay.timeline.candidates import CandidateSets
from overlay.timeline.items import Item, Items
from overlay.timeline.less import Choice, Less
from overlay.wire.records import check_text
from recsys import p2pcf
from recsys.errors import UserError
from recsys.p2pcf.arrays import Floats, Ints
from recsys.p2pcf.topics import closeness, topic_of

Order = Literal["ranked", "newest"]

_OPEN_LISTS = 8  # orderings whose cursors still work
_FRESH_SECONDS, _FRESH_POSTS = 3600, 3  # for how long, and how many, of our own posts head the ranked order
_LESS = 1.5  # each "show less" divides an author's weight by e to this power
_LESS_OF_TOPIC = 3.0  # the power for a post that holds the main word of a topic that we want less of


@dataclass(frozen=True, slots=True)
class Page:
    items: list[Item]
    cursor: str | None  # for the next page


class _Pick(NamedTuple):
    post: str
    score: float
    why: str


@dataclass(slots=True)
class _List:
    """One ordering, frozen, so that pages neither skip nor repeat while answers arrive."""

    rest: Iterator[_Pick]
    picks: list[_Pick] = field(default_factory=list)


class Selection(NamedTuple):
    """Which posts a timeline is limited to."""

    circle: str | None  # its id
    content_type: str | None

    def admits(self, post: HeldPost) -> bool:
        return self._fits(post.audience, post.content_type)

    def rows(self, board: Board) -> Ints:
        """The rows of the board's inbox that it admits."""
        if self == (None, None):
            return np.arange(len(board.open))
        sorts = [sort for candidates in board.candidate_sets for sort in candidates.sorts]
        fits = {sort: self._fits(*sort) for sort in set(sorts)}
        return np.flatnonzero(np.array([fits[sort] for sort in sorts], dtype=bool)[board.open])

    def _fits(self, audience: str, content_type: str) -> bool:
        return self.content_type in (None, content_type or "text/plain") and self.circle in (None, audience)


class Timeline:
    def __init__(
        self,
        context: Context,
        people: People,
        archive: Archive,
        shares: Shares,
        circle_list: CircleList,
        candidate_sets: CandidateSets,
        reactions: Reactions,
        boards: Boards,
        asking: Asking,
        items: Items,
        less: Less,
        ranker: p2pcf.Ranker,
    ) -> None:
        self._context, self._db, self._people, self._archive = context, context.db, people, archive
        self._shares, self._circle_list, self._candidate_sets = shares, circle_list, candidate_sets
        self._reactions = reactions
        self._boards, self._asking, self._items, self.ranker = boards, asking, items, ranker
        self.less = less
        self._lists: OrderedDict[str, _List] = OrderedDict()
        self._state_name = f"ranker {ranker.name}"
        reactions.choosing.listen(self._learn)

    async def fetch(
        self,
        limit: int = 20,
        order: Order = "ranked",
        deadline: float = DEADLINE,
        *,
        circle: str | None = None,
        content_type: str | None = None,
    ) -> list[Item]:
        """Ask friends, wait up to `deadline` seconds, and return the first page, now counted as seen."""
        selection = self._selection(circle, content_type)
        await self.refresh(deadline)
        items, _ = self._read(self._order(order, selection), 0, limit)
        self.mark_seen(item.id for item in items)
        return items

    async def refresh(self, deadline: float = DEADLINE) -> Round:
        return await self._asking.refresh(deadline)

    def page(
        self,
        limit: int = 20,
        order: Order = "ranked",
        cursor: str | None = None,
        *,
        circle: str | None = None,
        content_type: str | None = None,
        own: bool = False,
    ) -> Page:
        """From what we hold, at once. It can be limited to one circle, even a past one, or one content type.

        `ranked` holds posts not yet reacted to, those already seen last. `newest` holds all, and our own.
        With `own`, `ranked` begins with what we posted in the last hour, after any pins.
        """
        name, position = (secrets.token_hex(6), 0) if cursor is None else self._resume(cursor)
        listing = self._lists.get(name) or self._order(order, self._selection(circle, content_type), own)
        items, position = self._read(listing, position, limit)
        if position >= len(listing.picks):
            return Page(items, None)
        # A list keeps alive the columns that it was made from, so only a few are kept.
        self._lists[name] = listing
        if len(self._lists) > _OPEN_LISTS:
            self._lists.popitem(last=False)
        return Page(items, f"{name}.{position}")

    def ranker_input(self) -> tuple[Board, Floats]:
        """The posts that the ranker would score now, and what it has learnt. For tools that explain it."""
        return self._boards.remembering(), self._state()

    def mark_seen(self, posts: Iterable[str]) -> None:
        if isinstance(posts, str | bytes) or not isinstance(posts, Iterable):
            raise UserError(f"The ids must be a list of text (str), not {type(posts).__name__}.")
        for post in (ids := list(posts)):
            check_text("id", post)
        self._candidate_sets.mark_seen(ids)

    def show_less(self, prefix: str, *, author: bool = False) -> str:
        """Sink this post, and from now on rank its topic lower, or its `author`. Nobody is told."""
        return self.choose_less(prefix, author=author)[0]

    def choose_less(self, prefix: str, *, author: bool = False) -> tuple[str, Choice]:
        """`show_less`, which also returns what `less.undo` can take back.

        A post with no words has no topic, so the choice then falls on whoever brought it to the timeline.
        """
        post, board = self._reactions.find(prefix), self._boards.current()
        others = np.array(
            [id != post.id for candidates in board.candidate_sets for id in candidates.ids], dtype=bool
        )
        topic = {} if author else topic_of(self._candidate_sets.wording.text(post.id), board.words()[others])
        sharers = [sharer for sharer in self._shares.sharers(post) if self._people.is_friend(sharer)]
        heard = self._people.is_friend(post.author) or self._people.known.get(post.author).followed
        with self._db.transaction():
            if topic:
                choice = self.less.add_topic(post.id, topic)
            else:
                choice = self.less.add_author(post.author if heard or not sharers else sharers[0])
            return self.dismiss(post.id), choice

    def dismiss(self, prefix: str) -> str:
        """Take a pinned post off the top of the timeline."""
        post = self._archive.find(prefix).id
        self.mark_seen([post])
        self._archive.mark_seen([post], dismissed=True)
        return post

    def _selection(self, circle: str | None, content_type: str | None) -> Selection:
        if content_type is not None:
            check_text("content type", content_type)
        return Selection(None if circle is None else self._circle_list.find(circle).id, content_type or None)

    def _order(self, order: Order, selection: Selection, own: bool = False) -> _List:
        check_text("order", order)
        if order not in get_args(Order):
            raise UserError(f"'{order}' is not an order. Use ranked or newest.")
        rest = (
            self._ranked(self._boards.remembering(), selection)
            if order == "ranked"
            else self._newest(selection)
        )
        fresh = self._just_posted(selection) if own and order == "ranked" else []
        return _List(_once(chain(self._pins(selection), fresh, rest)))

    def _just_posted(self, selection: Selection) -> list[_Pick]:
        since, ours = self._context.clock() - _FRESH_SECONDS, self._archive.newest(author=self._context.me)
        fresh = filter(selection.admits, takewhile(lambda post: post.date > since, ours))
        return [_Pick(post.id, 0.0, "You have just posted this") for post in islice(fresh, _FRESH_POSTS)]

    def _read(self, listing: _List, position: int, limit: int) -> tuple[list[Item], int]:
        """Items from `position` on, and the position after them."""
        if limit < 1:
            raise UserError("A page holds at least one post. Give a higher limit.")
        items = list[Item]()
        while len(items) < limit:
            listing.picks += islice(listing.rest, max(0, position + 2 - len(listing.picks)))
            if position >= len(listing.picks):
                break
            if item := self._item(listing.picks[position]):
                items.append(item)
            position += 1
        return items, position

    def _resume(self, cursor: str) -> tuple[str, int]:
        check_text("cursor", cursor)
        name, _, position = cursor.partition(".")
        if name not in self._lists or not position.isdecimal() or len(position) > 9:
            raise UserError("That page of the timeline is out of date. Load the first page again.")
        self._lists.move_to_end(name)
        return name, int(position)

    def _pins(self, selection: Selection) -> list[_Pick]:
        """A stranger whom we follow cannot pin, nor can someone who has left the post's audience."""
        return [
            _Pick(post.id, 0.0, f"Pinned by {self._people.label(post.author)}")
            for post in self._archive.pinned()
            if post.seen < 2
            and selection.admits(post)
            and self._people.is_friend(post.author)
            and post.audience in self._people.audiences(post.author)
        ]

    def _ranked(self, board: Board, selection: Selection) -> Iterator[_Pick]:
        """The candidates by score, then all other posts, newest first, so that none is lost.

        That order is gone through twice: for the posts that were never shown, and then for the rest.
        """
        made = self._context.clock()
        scores, chosen = self._scores(board, made), selection.rows(board)
        authors, seen = board.inbox.author[chosen], board.seen()[chosen]
        places = p2pcf.feed_order(scores[chosen], authors, seen, min(self.ranker.per_page, 5))
        order = (int(chosen[place]) for place in places)
        lowest = float(np.min(scores, where=np.isfinite(scores), initial=np.inf)) if len(scores) else math.inf
        for shown in (False, True):
            rows = order if shown else islice(order, int((~seen).sum()))
            yield from self._explained(board, scores, rows, made)
            for post in self._held(selection, seen=shown, own=False):
                passed = post.date >= made or board.holds(post.id, post.author)
                if not passed and not self._reactions.reacted([post.id]):
                    why = f"An earlier post by {self._people.label(post.author)}"
                    yield _Pick(post.id, lowest if math.isfinite(lowest) else 0.0, why)

    def _scores(self, board: Board, now: float) -> Floats:
        if not len(board.open):
            return np.zeros(0)
        scores = self.ranker.merge(board.inbox, now, self._state())
        penalty = _LESS * board.less[board.inbox.author]
        if topics := self.less.topics():
            penalty += _LESS_OF_TOPIC * closeness(topics.values(), board.inbox.words)
        if penalty.any():
            # The paper's scores are products; the others' are sums of logarithms.
            scores = scores * np.exp(-penalty) if self.ranker.sees_private else scores - penalty
        return scores

    def _explained(self, board: Board, scores: Floats, order: Iterator[int], now: float) -> Iterator[_Pick]:
        state = self._state()
        while rows := list(islice(order, 24)):
            for row, why in zip(rows, self.ranker.explain(board.inbox, rows, now, state), strict=True):
                candidates, place = board.place(int(board.open[row]))
                if place in candidates.reposts:
                    why = "Shared by {author}"
                elif not self._people.is_friend(candidates.source):
                    why = "You follow {author}"
                score = float(scores[row])
                name = self._people.label(candidates.source)
                yield _Pick(
                    candidates.ids[place],
                    score if math.isfinite(score) else 0.0,
                    why.replace("{author}", name),
                )

    def _newest(self, selection: Selection) -> Iterator[_Pick]:
        held = ((post.date, post.id) for post in self._held(selection, seen=None, own=True))
        for date, post in heapq.merge(held, self._shared(selection), key=lambda dated: -dated[0]):
            yield _Pick(post, date, "Newest first")

    def _held(self, selection: Selection, seen: bool | None, own: bool) -> Iterator[HeldPost]:
        """Strangers' public posts that we only looked at are left out."""
        known, me = self._people.known, self._context.me
        return self._archive.newest(
            audiences=None if selection.circle is None else [selection.circle],
            content_type=selection.content_type,
            seen=seen,
            hidden=[*known.blocked(), *known.having("muted"), *([] if own else [me])],
            public_by=[me, *known.members(), *known.having("followed")],
        )

    def _shared(self, selection: Selection) -> Iterator[tuple[float, str]]:
        """Strangers' posts, each at the time when a friend shared it."""
        known = self._people.known
        for share in self._shares.newest() if selection.circle is None else ():
            heard = (
                share.author == self._context.me
                or known.is_friend(share.author)
                or share.author in known.having("followed")
            )
            if not heard and known.is_friend(share.sharer) and share.sharer not in known.having("muted"):
                post = self._archive.get(share.post)
                if post and post.author == share.author and post.post.public and selection.admits(post):
                    yield share.shared, share.post

    def _item(self, pick: _Pick) -> Item | None:
        """None if the post has gone, or its author was muted or blocked, since the list was made."""
        post, known = self._archive.get(pick.post), self._people.known
        if post is None or known.is_blocked(post.author) or post.author in known.having("muted"):
            return None
        if self._items.is_muted(post):
            return None
        item = self._items.of(post)
        item.score, item.why = pick.score, pick.why
        return item

    def _state(self) -> Floats:
        saved = self._db.setting(self._state_name)
        return self.ranker.initial_state() if saved is None else np.frombuffer(saved, "<f8").copy()

    def _learn(self, post: str) -> None:
        """We are about to like a post, so let the ranker adapt to our choosing it over the others."""
        board = (
            self._boards.remembering(post) if self.ranker.studies(self._state()) else self._boards.current()
        )
        row = board.row_of(post)
        if row is not None:
            state = self.ranker.learn(board.inbox, row, self._context.clock(), self._state())
            self._db.set_setting(self._state_name, np.asarray(state, "<f8").tobytes())


def _once(picks: Iterable[_Pick]) -> Iterator[_Pick]:
    listed: set[str] = set()
    for pick in picks:
        if pick.post not in listed:
            listed.add(pick.post)
            yield pick
