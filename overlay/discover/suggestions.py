"""People you may like, worked out at home from listings that this peer has come across anyway."""

from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import trio

from overlay.delivery.context import Context
from overlay.discover.deletions import Deletions
from overlay.discover.wording import Wording, match, read
from overlay.social.archive import Archive
from overlay.social.own_ratings import OwnRatings
from overlay.social.people import People
from overlay.wire.discover import words
from overlay.wire.schema.discover_pb2 import Listing
from overlay.wire.schema.social_pb2 import Post
from recsys.describers.host import Key
from recsys.describers.vectors import Floats, unpack

_MET = 4096
_INTERESTS = 20  # of each kind: posts written, posts reacted to, and searches
_LEAST_SCORE = 0.3
_KEPT_CHARACTERS = 1000  # of each post met, which is about what the model reads
_QUOTED = 60


@dataclass(frozen=True, slots=True)
class Suggestion:
    peer_id: str
    name: str
    score: float
    why: str


@dataclass(frozen=True, slots=True)
class _Met:
    name: str
    text: str
    vector: bytes
    version: int
    expires: float


class Suggestions:
    def __init__(
        self,
        context: Context,
        people: People,
        archive: Archive,
        ratings: OwnRatings,
        deletions: Deletions,
        embed: Callable[[str], Awaitable[Floats]],
    ) -> None:
        self._context, self._people, self._ratings = context, people, ratings
        self._archive, self._deletions, self._embed = archive, deletions, embed
        # Neither reaches the disk.
        self._met: dict[Key, _Met] = {}
        self.searches: deque[str] = deque(maxlen=_INTERESTS)

    def meet(self, listings: Iterable[Listing]) -> None:
        for listing in listings:
            self._met.pop(key := Key(listing.author, listing.post), None)
            if not listing.withdrawn:
                post = Post.FromString(listing.body)
                text, expires = words(post, listing.edit)[:_KEPT_CHARACTERS], listing.expires / 1000
                self._met[key] = _Met(post.author_name, text, listing.vector, listing.version, expires)
        while len(self._met) > _MET:
            del self._met[next(iter(self._met))]

    def clear(self) -> None:
        self._met.clear()
        self.searches.clear()

    async def people(self, limit: int) -> list[Suggestion]:
        """Strangers, each scored by the one post of theirs that is closest to an interest of ours."""
        interests = [(text, kind) for text, kind in self._interests() if text]
        met = [(key, met) for key, met in self._met.items() if met.expires > self._context.clock()]
        if not (interests and met):
            return []
        likeness = await self._likeness([text for text, _ in interests], [post for _, post in met])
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
                why = f"Has a post like {kind}: “{_start(text)}”"
                name = self._people.label(author, post.name)
                found[author] = Suggestion(author, name, round(float(scores[row]), 4), why)
        return list(found.values())

    async def _likeness(self, interests: list[str], posts: list[_Met]) -> Floats:
        """A row for each post, and a column for each interest."""
        wordings: list[Wording] = []
        for post in posts:
            if not post.text.isascii():  # Such texts take longer, so other tasks get a turn.
                await trio.lowlevel.checkpoint()
            wordings.append(read(post.text))
        vectors, columns = unpack([post.vector for post in posts]), []
        for interest in map(read, interests):
            await trio.lowlevel.checkpoint()
            cosines = np.zeros(len(posts), np.float32)
            if interest.readable:
                cosines = vectors @ await self._embed(interest.readable)
            columns.append(match(interest, wordings, cosines))
        return np.array(columns).T

    def _interests(self) -> list[tuple[str, str]]:
        liked = filter(None, map(self._archive.get, self._ratings.favoured(_INTERESTS)))
        return [
            *(
                (words(own.post, own.edit), "yours")
                for own in islice(self._archive.newest(author=self._context.me), _INTERESTS)
            ),
            *((words(held.post, held.edit), "one you reacted to") for held in liked),
            *((text, "your search") for text in self.searches),
        ]

    def _is_stranger(self, peer: str) -> bool:
        person = self._people.get(peer)
        return peer != self._context.me and person.state == "stranger" and not person.muted


def _start(text: str) -> str:
    """Cut by length, since some scripts have no spaces to cut at."""
    line = " ".join(text.split())
    return line if len(line) <= _QUOTED else line[: _QUOTED - 1].rstrip() + "…"
