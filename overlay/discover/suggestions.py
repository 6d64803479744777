"""People you may like, worked out at home from listings that this peer has come across anyway."""

from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from textwrap import shorten

import numpy as np

from overlay.delivery.context import Context
from overlay.discover.deletions import Deletions
from overlay.social.people import People
from overlay.social.posts import Posts
from overlay.social.shelves import Shelves
from overlay.wire.discover import words
from overlay.wire.schema.core_pb2 import Post
from overlay.wire.schema.discover_pb2 import Listing
from recsys.describers.host import Key
from recsys.describers.vectors import Floats, unpack

_MET = 4096
_INTERESTS = 20  # of each kind: posts written, posts reacted to, and searches
_LEAST_SCORE = 0.3


@dataclass(frozen=True, slots=True)
class Suggestion:
    peer_id: str
    name: str
    score: float
    why: str


@dataclass(frozen=True, slots=True)
class _Met:
    name: str
    vector: bytes
    version: int
    expires: float


class Suggestions:
    def __init__(
        self,
        context: Context,
        people: People,
        posts: Posts,
        shelves: Shelves,
        deletions: Deletions,
        embed: Callable[[str], Awaitable[Floats]],
    ) -> None:
        self._context, self._people, self._posts = context, people, posts
        self._shelves, self._deletions, self._embed = shelves, deletions, embed
        # Neither reaches the disk.
        self._met: dict[Key, _Met] = {}
        self.searches: deque[str] = deque(maxlen=_INTERESTS)

    def meet(self, listings: Iterable[Listing]) -> None:
        for listing in listings:
            self._met.pop(key := Key(listing.author, listing.post), None)
            if not listing.withdrawn:
                name = Post.FromString(listing.body).author_name
                self._met[key] = _Met(name, listing.vector, listing.version, listing.expires / 1000)
        while len(self._met) > _MET:
            del self._met[next(iter(self._met))]

    def clear(self) -> None:
        self._met.clear()
        self.searches.clear()

    async def people(self, limit: int) -> list[Suggestion]:
        """Strangers, each scored by the one post of theirs that is closest to an interest of ours."""
        interests = [(text, kind) for text, kind in self._interests() if text]
        vectors = np.array([await self._embed(text) for text, _ in interests])
        met = [(key, met) for key, met in self._met.items() if met.expires > self._context.clock()]
        if not (interests and met):
            return []
        likeness = unpack([post.vector for _, post in met]) @ vectors.T
        scores = likeness.max(axis=1)
        found: dict[str, Suggestion] = {}
        for row in (-scores).argsort(kind="stable"):
            if len(found) == limit or scores[row] < _LEAST_SCORE:
                break
            key, post = met[row]
            author = key.author
            if author in found or self._deletions.outranks(key, post.version):
                continue
            if self._is_stranger(author):
                text, kind = interests[likeness[row].argmax()]
                why = f"Has a post like {kind}: “{shorten(text, 60, placeholder='…')}”"
                name = self._people.label(author, post.name)
                found[author] = Suggestion(author, name, round(float(scores[row]), 4), why)
        return list(found.values())

    def _interests(self) -> list[tuple[str, str]]:
        latest = "SELECT post FROM my_reactions WHERE active ORDER BY at DESC LIMIT ?"
        liked = filter(None, map(self._shelves.get, self._context.db.column(latest, _INTERESTS)))
        return [
            *((words(Post.FromString(own.body)), "yours") for own in self._posts.newest(None, _INTERESTS)),
            *((words(held.post), "one you reacted to") for held in liked),
            *((text, "your search") for text in self.searches),
        ]

    def _is_stranger(self, peer: str) -> bool:
        person = self._people.get(peer)
        return peer != self._context.me and person.state == "stranger" and not person.muted
