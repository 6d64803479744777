"""The other hosts that one host knows: a fresh random sample, and those that hold posts like its own."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from random import Random
from statistics import median
from typing import NamedTuple

from recsys.describers.vectors import DIMENSIONS, Floats, closest, unpack

NEAR = 48
SAMPLE = 128
SWAPPED = 12
REFERRED = 12


class Link(NamedTuple):
    """A host's latest summary of what it holds, which dates from `seen` by the local clock."""

    host: str
    summary: bytes  # The direction of the sum of its posts' vectors, packed.
    weight: float  # That sum's length.
    load: int
    seen: float
    address: bytes = b""  # How to reach it, in the network's own terms.


def unknown(host: str) -> Link:
    """A link to a host of which only the name is known."""
    return Link(host, bytes(DIMENSIONS), 0, 0, 0)


def nearest(links: Sequence[Link], target: Floats, count: int) -> list[Link]:
    return [links[i] for i in closest([link.summary for link in links], target, count)]


def keep_fresher(known: dict[str, Link], links: Iterable[Link]) -> None:
    for link in links:
        if link.seen >= known.setdefault(link.host, link).seen:
            known[link.host] = link


class View:
    """Near links gather as in Vicinity. The sample keeps the freshest, so hosts that left fade from it."""

    def __init__(self, host: str) -> None:
        self.host = host
        self.links: dict[str, Link] = {}
        self.usual_load = 0.0  # The median, which a few hosts cannot move by lying.
        self._near: list[str] = []
        self._sample: list[str] = []

    def partners(self, random: Random) -> list[Link]:
        """Whom to swap links with this round: the near host heard of longest ago, and a random one."""
        near, sample = self._present(self._near), self._present(self._sample)
        chosen = [min(near, key=attrgetter("seen"))] if near else []
        return chosen + random.sample(sample, min(1, len(sample)))

    def offer(self, partner: Link, random: Random) -> list[Link]:
        """The links to give in a swap: half that suit the partner, and half at random."""
        others = [link for link in self.links.values() if link.host != partner.host]
        suited = nearest(others, unpack([partner.summary])[0], SWAPPED)
        drawn = random.sample(others, min(SWAPPED, len(others)))
        return list({link.host: link for link in suited + drawn}.values())

    def refer(self, target: Floats) -> list[Link]:
        return nearest(list(self.links.values()), target, REFERRED)

    def learn(self, links: Iterable[Link], own: Link) -> None:
        keep_fresher(self.links, (link for link in links if link.host != self.host))
        known = sorted(self.links.values(), key=attrgetter("seen"), reverse=True)
        near = {link.host: link for link in nearest(known, unpack([own.summary])[0], NEAR)}
        sample = [link for link in known if link.host not in near][:SAMPLE]
        self.links = near | {link.host: link for link in sample}
        self._near, self._sample = list(near), [link.host for link in sample]
        self.usual_load = median([link.load for link in known] or [0])

    def forget(self, host: str) -> None:
        self.links.pop(host, None)

    def _present(self, hosts: list[str]) -> list[Link]:
        return [self.links[host] for host in hosts if host in self.links]
