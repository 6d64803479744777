"""The two walks over hosts: to find posts like a query, and to place a post's copies.

Neither does any I/O. The caller contacts each wave of hosts, and reports every answer with `heard`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np

from recsys.describers.host import RETURNED, Answer, Key
from recsys.describers.vectors import Floats, cosines, describer, unit, unpack
from recsys.describers.view import Link, keep_fresher, nearest, unknown

# A search starts narrow, while each answer still changes its course, and then widens to save round trips.
WAVES = (1, 1, 1, 2, 2, 3, 5, 5)
HOSTS = sum(WAVES)
COPIES = 5
SPREAD = 0.4  # What a host's gain loses when it lies on the same side of the post as one already chosen.
PLACING_CONTACTS = 20
_SHORTLIST = 24


class Walk(ABC):
    wanted: int  # How many posts to ask each host for.

    def __init__(self, asker: str, vector: Floats, links: Iterable[Link]) -> None:
        self.vector = vector
        self.known = {link.host: link for link in links}
        self.contacted = {asker}
        self.answered: dict[str, Link] = {}
        self._describer = describer(vector)

    @abstractmethod
    def waves(self) -> Iterator[list[Link]]:
        """The hosts to contact next, all at once."""

    def query(self, link: Link) -> bytes:
        return self._describer

    def heard(self, answer: Answer) -> None:
        self.answered[answer.link.host] = answer.link
        keep_fresher(self.known, answer.links)

    def untried(self) -> list[Link]:
        return [link for link in self.known.values() if link.host not in self.contacted]

    def _contact(self, wave: list[Link]) -> list[Link]:
        self.contacted.update(link.host for link in wave)
        return wave


class Search(Walk):
    """Best first: ask the untried hosts whose summaries are most like the query."""

    wanted = RETURNED

    def __init__(self, asker: str, vector: Floats, links: Iterable[Link], hosts: int = HOSTS) -> None:
        super().__init__(asker, vector, links)
        self._hosts = hosts
        self.posts: dict[Key, bytes] = {}

    def waves(self) -> Iterator[list[Link]]:
        for width in WAVES:
            if wave := nearest(
                self.untried(), self.vector, min(width, self._hosts + 1 - len(self.contacted))
            ):
                yield self._contact(wave)

    def heard(self, answer: Answer) -> None:
        super().heard(answer)
        self.posts |= answer.posts

    def ranked(self) -> list[tuple[Key, float]]:
        """The posts found so far and their cosines with the query, best first."""
        scores = cosines(list(self.posts.values()), self.vector).tolist()
        return sorted(zip(self.posts, scores, strict=True), key=lambda pair: (-pair[1], pair[0]))


class VeiledSearch(Search):
    """For a text that is not public. Each host is sent its own summary, and not the text's describer."""

    wanted = 4 * RETURNED

    def query(self, link: Link) -> bytes:
        return describer(unpack([link.summary])[0])


class Placement(Walk):
    """Asks the hosts that look best for a post, until the best have all answered for themselves."""

    wanted = 0

    def __init__(self, asker: str, vector: Floats, links: Iterable[Link], holders: Iterable[str]) -> None:
        super().__init__(asker, vector, links)
        self._holders = list(holders)
        self._willing: dict[str, Link] = {}

    def waves(self) -> Iterator[list[Link]]:
        if self._holders:
            yield self._contact([self.known.get(host) or unknown(host) for host in self._holders])
        while len(self.contacted) <= PLACING_CONTACTS:
            best = self._choose([*self._willing.values(), *self.untried()])
            wave = [link for link in best if link.host not in self.contacted]
            if not wave:
                return
            yield self._contact(wave[: PLACING_CONTACTS + 1 - len(self.contacted)])

    def heard(self, answer: Answer) -> None:
        super().heard(answer)
        if answer.room or answer.link.host in self._holders:
            self._willing[answer.link.host] = answer.link

    def chosen(self) -> list[str]:
        """The hosts that should hold the post from now on."""
        return [link.host for link in self._choose(list(self._willing.values()))]

    def _choose(self, links: list[Link]) -> list[Link]:
        """The hosts whose sums the post lengthens most, and that lie on different sides of it.

        A query that misses one copy, because that host's other posts lean another way, then finds the next.
        """
        post = self.vector
        weights = np.array([link.weight for link in links], np.float32)
        along = cosines([link.summary for link in links], post) * weights
        # With a sum s and a post x: ‖s + x‖ − ‖s‖ for a new host, and ‖s‖ − ‖s − x‖ for a holder.
        sign = np.array([-1 if link.host in self._holders else 1 for link in links], np.float32)
        gains = sign * (np.sqrt(np.maximum(weights**2 + 2 * sign * along + 1, 0)) - weights)
        shortlist = (-gains).argsort(kind="stable")[:_SHORTLIST]
        summaries = unpack([links[i].summary for i in shortlist])
        sides = unit(summaries - np.outer(summaries @ post, post))
        gains, overlap = gains[shortlist], np.zeros(len(shortlist), np.float32)
        chosen = []
        for _ in range(min(COPIES, len(shortlist))):
            best = (gains - SPREAD * overlap).argmax()
            chosen.append(links[shortlist[best]])
            gains[best] = -np.inf
            overlap = np.maximum(overlap, sides @ sides[best])
        return chosen
