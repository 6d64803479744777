"""Discover, assembled: `peer.discover`."""

import os
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Event, Happened
from overlay.discover.authors import Authors
from overlay.discover.budget import Answering
from overlay.discover.deletions import Deletions
from overlay.discover.embedding import Embedding
from overlay.discover.gossip import Gossip
from overlay.discover.hosting import Hosting, unwrap
from overlay.discover.model import Embedder
from overlay.discover.placing import Placing
from overlay.discover.rechecking import PATIENCE_SECONDS, Rechecking
from overlay.discover.searching import Query, Searching
from overlay.discover.suggestions import Suggestion, Suggestions
from overlay.history.service import History
from overlay.social.acquaintances import PUBLIC
from overlay.social.archive import Archive
from overlay.social.people import People
from overlay.social.reactions import Reactions
from overlay.timeline.items import Item, Items
from overlay.wire import limits
from overlay.wire.discover import DESCRIBER_BYTES, MAX_FOUND, MAX_WANTED, words
from overlay.wire.errors import Code, Violation
from overlay.wire.records import check_size, check_text, parse
from overlay.wire.rules.discover import HOST, LISTER, PLACE
from overlay.wire.schema.core_pb2 import Signed
from overlay.wire.schema.discover_pb2 import Find, Found, Listing, Place, Recheck, Rechecked, Swap, Withdraw
from recsys.describers.host import Host, Key
from recsys.describers.vectors import closest
from recsys.describers.walks import HOSTS, Search, VeiledSearch
from recsys.errors import UserError

MAX_RESULTS = 100
_ON = "discover"
_JOIN_SECONDS = 3
_FIND_SECONDS = 0.5  # An asker soon moves on, so listings that are still being rechecked are left out.
_EXPIRY_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Status:
    discover: bool
    hosts: int  # known to this one
    listed: int  # our own posts
    hosted: int  # others' posts
    gossip_bytes: int  # since the peer started
    answer_bytes: int
    downloaded: float | None  # the share of the model, while it is being fetched


class Discover:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        history: History,
        people: People,
        archive: Archive,
        reactions: Reactions,
        items: Items,
    ) -> None:
        self._context, self._delivery, self._archive, self._people = context, delivery, archive, people
        self.on = bool(context.db.setting(_ON))
        self._running = trio.CancelScope()
        self._embedding, self._answering = Embedding(context.db), Answering()
        embed = self._embedding.embed
        self.host = host = Host(context.me)
        self.gossip = gossip = Gossip(context, delivery, host, people.members)
        self.placing = Placing(context, delivery, history, archive, host, gossip, embed)
        self._hosting = Hosting(context, host)
        self._deletions = deletions = Deletions(self._hosting, archive)
        self._rechecking = Rechecking(context, delivery, history, archive, host, self._hosting, gossip)
        authors = Authors(context.me, delivery.directory, archive)
        self._searching = Searching(context, people, archive, items, gossip, deletions, authors, embed)
        self._suggestions = Suggestions(context, people, archive, reactions.own, deletions, embed)
        self.placing.met.listen(self._meet)

        delivery.resolve(HOST, lambda peer, message: self.on)
        delivery.resolve(LISTER, lambda peer, place: parse(Listing, place.listing.body).author == peer)
        delivery.resolve(PLACE, self._may_place)
        delivery.handle(Swap, self._swap)
        delivery.handle(Find, self._find)
        delivery.handle(Place, self._place)
        delivery.handle(Withdraw, self._withdraw)
        delivery.handle(Recheck, self._recheck)
        context.events.on(self._written, Happened.POSTED, Happened.POST, Happened.EDITED)
        context.events.on(lambda event: self.placing.wake(), Happened.CAUGHT_UP)
        context.events.on(self._deleted, Happened.DELETED)
        context.events.on(self._blocked, Happened.FRIENDSHIP)

    def start(self) -> None:
        """Call once the peer has joined."""
        self.placing.withdraw(everything=not self.on)  # In case the peer stopped just after a deletion.
        self._context.every(_EXPIRY_SECONDS, self._expire, first=0)
        if self.on:
            self._context.spawn(self._run, self._running)

    async def turn_on(self, model: str | os.PathLike[str] | Embedder | None = None) -> None:
        """List our public posts, host others', and allow searches.

        `model` is a folder with the embedding model. Without it, the model is downloaded the first time.
        """
        await self._embedding.load(Path(model) if isinstance(model, str | os.PathLike) else model)
        if not self.on:
            self._context.db.set_setting(_ON, True)
            self.on, self._running = True, trio.CancelScope()
            self._context.spawn(self._run, self._running)
            self._context.emit(Happened.DISCOVER)
        self.placing.wake()
        await self._join()

    def turn_off(self) -> None:
        """Withdraw our listings, and drop those that we host."""
        with self._context.db.transaction():
            self._context.db.set_setting(_ON, False)
            self.placing.withdraw(everything=True)
            self._hosting.clear()
            self._context.emit(Happened.DISCOVER)
        self.on = False
        self._running.cancel()
        self._suggestions.clear()
        self._embedding.unload()

    def status(self) -> Status:
        host, spent = self.host, (self.gossip.budget.spent, self._answering.total.spent)
        known = len(self.gossip.links()) if self.on else 0
        return Status(self.on, known, len(host.own), len(host.held), *spent, self._embedding.downloaded)

    async def search(self, text: str, limit: int = 10, hosts: int = HOSTS) -> list[Item]:
        """Public posts that mean something like `text`, best first, from at most `hosts` hosts."""
        check_text("search", text)
        self._check(limit)
        if not (text := text.strip()):
            raise UserError("The search is empty. Say what you are looking for.")
        check_size("search", text, limits.MAX_TEXT)
        found = await self._search(Search, text, limit, hosts, "Matches your search")
        self._suggestions.searches.append(text)
        return found

    async def similar(self, prefix: str, limit: int = 10) -> list[Item]:
        """Public posts like one that we hold. Hosts get no describer of a post that is not public."""
        check_text("id", prefix)
        self._check(limit)
        held = self._archive.find(prefix)
        post_id, post = held.id, held.post
        if not (text := words(post, held.edit)):
            raise UserError("That post has no words to compare. Choose another, or search for some words.")
        kind = Search if post.public else VeiledSearch
        return await self._search(kind, text, limit, HOSTS, "Like the post that you chose", post_id)

    async def people(self, limit: int = 10) -> list[Suggestion]:
        """Strangers who write about what we write, react to and search for. Nothing is sent."""
        self._check(limit)
        unchecked = await self._rechecking.held_back(PATIENCE_SECONDS)
        hosted = self._hosting.listings()
        self._suggestions.meet(each for each in hosted if Key(each.author, each.post) not in unchecked)
        return await self._suggestions.people(limit)

    async def _search(
        self, kind: type[Search], text: str, limit: int, hosts: int, why: str, left_out: str = ""
    ) -> list[Item]:
        query = await self._searching.query(text)
        if not (query.wording.readable or query.wording.terms):
            return []
        await self.placing.list_new()
        await self._join()
        unchecked = await self._rechecking.held_back(PATIENCE_SECONDS)
        local = self._signed([key for key in await self._best_here(query) if key not in unchecked])
        search = kind(self._context.me, query.route, self.gossip.links(), hosts)
        found = await self._searching.walk(search, query, local)
        self._suggestions.meet(each.listing for each in found)
        others = [each for each in found if each.listing.post != left_out]
        return await self._searching.show(others, query, limit, why)

    async def _best_here(self, query: Query) -> list[Key]:
        if not query.wording.terms:
            here = list((self.host.held | self.host.own).items())
            return [here[i][0] for i in closest([packed for _, packed in here], query.meaning, MAX_RESULTS)]
        listings = self._hosting.listings() + [unwrap(self.placing.signed(key.post)) for key in self.host.own]
        best = (listings[i] for i in (await self._searching.rank(query, listings))[:MAX_RESULTS])
        keys = (Key(each.author, each.post) for each in best)
        # One may have been withdrawn during the ranking.
        return [key for key in keys if key in self.host.held or key in self.host.own]

    def _meet(self, listings: list[Listing]) -> None:
        self._deletions.meet(listings)
        self._suggestions.meet(listings)

    def _check(self, limit: int) -> None:
        if not self.on:
            raise UserError("Discover is off. Turn it on with 'discover on'.")
        if not 1 <= limit <= MAX_RESULTS:
            raise UserError(f"Ask for between 1 and {MAX_RESULTS} results.")

    async def _join(self) -> None:
        if self.gossip.is_sparse():
            with trio.move_on_after(_JOIN_SECONDS):
                await self.gossip.introduce()

    async def _run(self, scope: trio.CancelScope) -> None:
        with scope:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self.gossip.run)
                nursery.start_soon(self.placing.run)
                nursery.start_soon(self._rechecking.run)

    def _expire(self) -> None:
        self._hosting.expire()
        self.placing.expire()

    def _written(self, event: Event) -> None:
        if event.peer == self._context.me:
            self.placing.wake()

    def _deleted(self, event: Event) -> None:
        if event.peer == self._context.me:
            self.placing.withdraw(everything=False)
        elif (key := Key(event.peer, event.post)) in self.host.held and self._archive.is_deleted(*key):
            self._hosting.drop_post(key)

    def _blocked(self, event: Event) -> None:
        if self._people.is_blocked(event.peer):
            self._hosting.drop_author(event.peer)
            self.gossip.forget(event.peer)

    def _may_place(self, peer: str, place: Any) -> bool:
        post = self._archive.get(parse(Listing, place.listing.body).post)
        return bool(self.on and post and post.author == self._context.me and post.audience == PUBLIC)

    def _admit(self, peer: str, despite_off: bool = False) -> None:
        if not (self.on or despite_off):
            raise Violation(Code.UNKNOWN_MESSAGE, "Discover is off on this peer")
        self._answering.check(peer)

    def _swap(self, peer: str, swap: Swap) -> Swap:
        self._admit(peer, despite_off=self._delivery.directory.own.server)
        reply = self.gossip.answer(peer, swap, hosting=self.on)
        self._answering.spend(peer, swap.ByteSize() + reply.ByteSize())
        return reply

    async def _find(self, peer: str, find: Find) -> Found:
        self._admit(peer)
        if len(find.describer) != DESCRIBER_BYTES:
            raise Violation(Code.MALFORMED, f"a describer has {DESCRIBER_BYTES} bytes")
        unchecked = await self._rechecking.held_back(_FIND_SECONDS) if find.wanted else set()
        answer = self.host.answer(peer, find.describer, min(find.wanted, MAX_WANTED), self._context.clock())
        found = Found(own=self.gossip.own(), room=answer.room, links=self.gossip.write_links(answer.links))
        listings = self._signed([key for key in answer.posts if key not in unchecked]) if find.wanted else []
        for signed, total in zip(listings, accumulate(map(len, listings)), strict=True):
            if total <= MAX_FOUND:
                found.listings.append(Signed.FromString(signed))
        self._answering.spend(peer, found.ByteSize())
        return found

    def _place(self, peer: str, place: Place) -> None:
        self._admit(peer)
        self._answering.spend(peer, place.ByteSize())
        self._hosting.place(peer, place)

    def _recheck(self, peer: str, recheck: Recheck) -> Rechecked:
        server = self._delivery.directory.own.server
        self._admit(peer, despite_off=server)
        if not server and self._people.is_blocked(peer):
            raise Violation(Code.FORBIDDEN, "Recheck is taken only from: anyone")
        reply = self._rechecking.answer(recheck)
        self._answering.spend(peer, recheck.ByteSize() + reply.ByteSize())
        return reply

    def _withdraw(self, peer: str, withdraw: Withdraw) -> None:
        if self.on:
            self._hosting.withdraw(peer, withdraw)

    def _signed(self, keys: list[Key]) -> list[bytes]:
        """Our tombstones, and then these listings."""
        me = self._context.me
        listings = (
            self.placing.signed(key.post) if key.author == me else self._hosting.signed(key) for key in keys
        )
        return [*self._hosting.tombstones(), *listings]
