"""The timeline: friends' answers, merged and ranked at home, a page at a time."""

import heapq
import math
import secrets
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Literal, NamedTuple, get_args

import numpy as np

from overlay.delivery.context import Context
from overlay.social.people import People
from overlay.social.posts import Posts
from overlay.social.reactions import Reactions
from overlay.social.shelves import Shelves
from overlay.timeline.asking import DEADLINE, Asking, Round
from overlay.timeline.board import Board, Boards
from overlay.timeline.items import Item, Items
from overlay.wire import limits
from overlay.wire.records import check_text
from recsys import p2pcf
from recsys.errors import UserError
from recsys.p2pcf.arrays import Floats

Order = Literal["ranked", "newest"]

_OPEN_LISTS = 8
_SEEN_SECONDS = 365 * limits.DAY
_LESS = 1.5  # each "show less" divides an author's weight by e to this power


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


class Timeline:
    def __init__(
        self,
        context: Context,
        people: People,
        posts: Posts,
        shelves: Shelves,
        reactions: Reactions,
        boards: Boards,
        asking: Asking,
        items: Items,
        ranker: p2pcf.Ranker,
    ) -> None:
        self._context, self._db, self._people, self._posts = context, context.db, people, posts
        self._shelves, self._reactions, self._boards = shelves, reactions, boards
        self._asking, self._items, self.ranker = asking, items, ranker
        self._lists: OrderedDict[str, _List] = OrderedDict()
        self._state_name = f"ranker {ranker.name}"
        reactions.before_first = self._learn
        context.every(limits.DAY, self._forget_old, first=3600)

    async def fetch(self, limit: int = 20, order: Order = "ranked", deadline: float = DEADLINE) -> list[Item]:
        """Ask friends, wait up to `deadline` seconds, and return the first page, now counted as seen."""
        await self.refresh(deadline)
        items, _ = self._read(self._order(order), 0, limit)
        self.mark_seen(item.id for item in items)
        return items

    async def refresh(self, deadline: float = DEADLINE) -> Round:
        return await self._asking.refresh(deadline)

    def page(self, limit: int = 20, order: Order = "ranked", cursor: str | None = None) -> Page:
        """From the cache, at once.

        `ranked` holds posts not yet reacted to, those already seen last. `newest` holds all, and our own.
        """
        name, position = (secrets.token_hex(6), 0) if cursor is None else self._resume(cursor)
        listing = self._lists.get(name) or self._order(order)
        items, position = self._read(listing, position, limit)
        if position >= len(listing.picks):
            return Page(items, None)
        # A list keeps alive the answers that it was made from, so only a few are kept.
        self._lists[name] = listing
        if len(self._lists) > _OPEN_LISTS:
            self._lists.popitem(last=False)
        return Page(items, f"{name}.{position}")

    def mark_seen(self, posts: Iterable[str]) -> None:
        if isinstance(posts, str | bytes) or not isinstance(posts, Iterable):
            raise UserError(f"The ids must be a list of text (str), not {type(posts).__name__}.")
        for post in (ids := list(posts)):
            check_text("id", post)
        self._shelves.mark_seen(ids)

    def show_less(self, prefix: str) -> str:
        """Sink this post, and rank its author lower from now on. Nobody is told."""
        held = self._reactions.find(prefix)
        places = self._shelves.places(held.id)
        sources = {shelf.source for shelf, _ in places}
        with self._db.transaction():
            for source in {held.post.author} & sources or sources:
                self._people.update(source, less=self._people.field(source, "less") + 1)
            return self.dismiss(held.id)

    def dismiss(self, prefix: str) -> str:
        """Take a pinned post off the top."""
        post = self._reactions.resolve(prefix)
        self.mark_seen([post])
        self._db.write("INSERT OR REPLACE INTO seen VALUES (?, ?, 1)", post, self._context.clock())
        return post

    def _order(self, order: Order) -> _List:
        check_text("order", order)
        if order not in get_args(Order):
            raise UserError(f"'{order}' is not an order. Use ranked or newest.")
        board = self._boards.current()
        pins = self._pins(board)
        rest = self._ranked(board) if order == "ranked" else self._newest(board)
        return _List(chain(pins.values(), (pick for pick in rest if pick.post not in pins)))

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

    def _pins(self, board: Board) -> dict[str, _Pick]:
        now, pins = self._context.clock(), []
        for shelf in board.shelves:
            for until, row in shelf.pins:
                # A stranger whom we follow cannot pin, and nobody can for longer than the limit.
                if now < min(until, shelf.dates[row] + limits.PIN_SECONDS) and self._people.is_friend(
                    shelf.source
                ):
                    pins.append((shelf.dates[row], shelf.ids[row], self._people.label(shelf.source)))
        return {
            post: _Pick(post, 0.0, f"Pinned by {name}")
            for _, post, name in sorted(pins, reverse=True)
            if not self._db.value("SELECT dismissed FROM seen WHERE post = ?", post)
        }

    def _ranked(self, board: Board) -> Iterator[_Pick]:
        inbox, now, state = board.inbox, self._context.clock(), self._state()
        if not len(board.open):
            return
        scores = self.ranker.merge(inbox, now, state)
        if board.less.any():
            penalty = _LESS * board.less[inbox.author]
            # The paper's scores are products; the others' are sums of logarithms.
            scores = scores * np.exp(-penalty) if self.ranker.sees_private else scores - penalty
        order = p2pcf.feed_order(scores, inbox.author, board.seen(), min(self.ranker.per_page, 5))
        while rows := list(islice(order, 24)):
            for row, why in zip(rows, self.ranker.explain(inbox, rows, now, state), strict=True):
                shelf, place = board.place(int(board.open[row]))
                if place in shelf.reposts:
                    why = "Shared by {author}"
                elif not self._people.is_friend(shelf.source):
                    why = "You follow {author}"
                score = float(scores[row])
                name = self._people.label(shelf.source)
                yield _Pick(
                    shelf.ids[place], score if math.isfinite(score) else 0.0, why.replace("{author}", name)
                )

    def _newest(self, board: Board) -> Iterator[_Pick]:
        listed = board.listed.nonzero()[0]
        order = p2pcf.feed_order(board.dates[listed], listed, np.zeros(len(listed), dtype=bool), per_page=10)
        places = (board.place(int(listed[row])) for row in order)
        theirs = ((float(shelf.dates[row]), shelf.ids[row]) for shelf, row in places)
        for date, post in heapq.merge(theirs, self._own_newest(), key=lambda dated: -dated[0]):
            yield _Pick(post, date, "Newest first")

    def _own_newest(self) -> Iterator[tuple[float, str]]:
        before = ""
        while posts := self._posts.newest(None, 24, before):
            yield from ((post.created, post.id) for post in posts)
            before = posts[-1].id

    def _item(self, pick: _Pick) -> Item | None:
        """None if the post has gone, or its author was muted, since the list was made."""
        held = self._shelves.get(pick.post)
        if held and held.post.author != self._context.me:
            if self._people.field(held.post.author, "muted"):
                return None
            item = self._items.held(held)
        elif own := self._posts.get(pick.post):
            item = self._items.own(own)
        else:
            return None
        item.score, item.why = pick.score, pick.why
        return item

    def _state(self) -> Floats:
        saved = self._db.setting(self._state_name)
        return self.ranker.initial_state() if saved is None else np.frombuffer(saved, "<f8").copy()

    def _learn(self, post: str) -> None:
        board = self._boards.current()
        row = board.row_of(self._shelves.places(post))
        if row is not None:
            state = self.ranker.learn(board.inbox, row, self._context.clock(), self._state())
            self._db.set_setting(self._state_name, np.asarray(state, "<f8").tobytes())

    def _forget_old(self) -> None:
        old = self._db.column("SELECT post FROM seen WHERE at < ?", self._context.clock() - _SEEN_SECONDS)
        self._db.write_many(
            "DELETE FROM seen WHERE post = ?", [(post,) for post in old if not self._shelves.places(post)]
        )
