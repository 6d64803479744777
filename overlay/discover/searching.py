"""The asker's side: walking to the listings like a text, and checking them before they are shown."""

from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple

from overlay.delivery.context import Context
from overlay.discover.deletions import Deletions
from overlay.discover.gossip import Gossip
from overlay.discover.walker import Walker
from overlay.social.people import People
from overlay.social.shelves import Shelves
from overlay.timeline.items import Item, Items
from overlay.wire.discover import words
from overlay.wire.errors import Violation
from overlay.wire.identity import verify
from overlay.wire.schema.core_pb2 import Answer, Entry, Post, Signed
from overlay.wire.schema.discover_pb2 import Listing
from recsys.describers.host import Key
from recsys.describers.vectors import Floats, unpack
from recsys.describers.walks import Search

_PATIENCE = 0.75
_TRUE_VECTOR = 0.9  # The least cosine between a listing's vector and the one that we get from its words.
_FORGERS = 32  # Each costs an embedding. Past this many, only hosts that returned none are believed.


class Candidate(NamedTuple):
    listing: Listing
    hosts: set[str]  # Those that returned it.


class Searching:
    def __init__(
        self,
        context: Context,
        people: People,
        shelves: Shelves,
        items: Items,
        gossip: Gossip,
        deletions: Deletions,
        embed: Callable[[str], Awaitable[Floats]],
    ) -> None:
        self._context, self._people, self._shelves, self._items = context, people, shelves, items
        self._gossip, self._deletions, self._embed = gossip, deletions, embed

    async def walk(self, search: Search, local: Iterable[bytes]) -> list[Candidate]:
        """The standing listings that the search finds, here and on other hosts, best first."""
        walker = Walker(self._context, self._gossip, search, _PATIENCE)
        for signed in local:
            walker.take(self._context.me, Signed.FromString(signed))
        await walker.run()
        self._deletions.meet(walker.listings.values())
        # Only the highest version's vector is checked, so no other may decide the order.
        search.posts = {key: each.vector for key, each in walker.listings.items() if self._may_show(each)}
        return [Candidate(walker.listings[key], walker.sources[key]) for key, _ in search.ranked()]

    async def show(self, candidates: Iterable[Candidate], vector: Floats, limit: int, why: str) -> list[Item]:
        """Each is embedded again here, so that an author cannot rise by signing a false vector."""
        shown: list[Item] = []
        forgers: set[str] = set()
        suspects: set[str] = set()
        for listing, hosts in candidates:
            if len(shown) == limit:
                break
            if listing.author in forgers or (len(forgers) >= _FORGERS and hosts <= suspects):
                continue
            true = await self._embed(words(Post.FromString(listing.body)))
            if unpack([listing.vector])[0] @ true < _TRUE_VECTOR or not _is_signed(listing):
                forgers.add(listing.author)
                suspects |= hosts
                continue
            # Held like a browsed post, so that the reader can react to it.
            answer = Answer(entries=[Entry(post=listing.body, signature=listing.signature)])
            for held in self._shelves.remember(listing.author, answer):
                item = self._items.held(held)
                item.score, item.why = round(float(true @ vector), 4), why
                shown.append(item)
        return sorted(shown, key=lambda item: -item.score)

    def _may_show(self, listing: Listing) -> bool:
        deleted = listing.withdrawn or self._deletions.outranks(
            Key(listing.author, listing.post), listing.version
        )
        return not (deleted or self._people.is_blocked(listing.author))


def _is_signed(listing: Listing) -> bool:
    try:
        verify(listing.author, "post", listing.body, listing.signature)
    except Violation:
        return False
    return True
