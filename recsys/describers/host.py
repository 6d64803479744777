"""One host's part in Discover: the describers that it holds, and its answer to a query."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from recsys.describers.vectors import DIMENSIONS, closest, direction, pack, unpack
from recsys.describers.view import Link, View

MIN_CAPACITY = 32
MAX_CAPACITY = 2048
HEADROOM = 2
AUTHOR_SHARE = 0.25
RETURNED = 16


class Key(NamedTuple):
    author: str
    post: str


class Answer(NamedTuple):
    """A host's current summary, the hosts that it refers the asker to, and its closest posts."""

    link: Link
    room: bool  # Whether it would take one more of the asker's posts.
    links: list[Link]
    posts: dict[Key, bytes]


class Host:
    """`held` are others' posts and `own` are this host's, both as packed vectors."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.view = View(name)
        self.held: dict[Key, bytes] = {}
        self.own: dict[Key, bytes] = {}
        self._shares: Counter[str] = Counter()
        self._sum = np.zeros(DIMENSIONS)
        self._summary: tuple[bytes, float] | None = None

    def link(self, now: float) -> Link:
        if self._summary is None:
            self._summary = pack(self._sum.astype(np.float32)), float(np.linalg.norm(self._sum))
        return Link(self.name, *self._summary, len(self.held), now)

    def learn(self, links: Iterable[Link]) -> None:
        self.view.learn(links, self.link(0))

    def has_room(self, author: str) -> bool:
        capacity = min(max(HEADROOM * self.view.usual_load, MIN_CAPACITY), MAX_CAPACITY)
        return len(self.held) < capacity and self._shares[author] < capacity * AUTHOR_SHARE

    def admits(self, key: Key) -> bool:
        """A post that is already here can always be renewed."""
        return key in self.held or self.has_room(key.author)

    def hold(self, key: Key, vector: bytes) -> None:
        self.release(key)
        self.held[key] = vector
        self._tally(key, vector, 1)

    def release(self, key: Key) -> None:
        if key in self.held:
            self._tally(key, self.held.pop(key), -1)

    def answer(self, asker: str, describer: bytes, wanted: int, now: float) -> Answer:
        target = direction(describer)
        posts = {}
        if wanted:
            pairs = list((self.held | self.own).items())
            posts = dict(pairs[i] for i in closest([vector for _, vector in pairs], target, wanted))
        return Answer(self.link(now), self.has_room(asker), self.view.refer(target), posts)

    def _tally(self, key: Key, vector: bytes, sign: int) -> None:
        self._shares[key.author] += sign
        if not self._shares[key.author]:
            del self._shares[key.author]
        self._sum += sign * unpack([vector])[0]
        if not self.held:
            self._sum[:] = 0  # Rounding must not leave an empty host with a direction.
        self._summary = None
