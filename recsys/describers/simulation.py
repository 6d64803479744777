"""Many hosts in one loop, running the steps that a peer runs, with no network between them."""

from collections.abc import Collection, Iterator
from random import Random

import numpy as np

from recsys.describers.host import RETURNED, Host, Key
from recsys.describers.vectors import Floats, describer, pack, unpack
from recsys.describers.walks import Placement, Search, Walk

JOINING_ROUNDS = 5


class Simulation:
    """Post i is by host i mod `hosts`. Each host starts out knowing one host that joined before it."""

    def __init__(self, vectors: Floats, hosts: int, seed: int) -> None:
        self.hosts = {str(number): Host(str(number)) for number in range(hosts)}
        self._random = Random(seed)
        self._now = 0.0
        self._posts = [(Key(str(i % hosts), str(i)), pack(vector)) for i, vector in enumerate(vectors)]
        self._holders: dict[Key, list[str]] = {}
        self._turn = 0
        for number in range(1, hosts):
            self.hosts[str(number)].learn([self.hosts[str(self._random.randrange(number))].link(0)])
        for _ in range(JOINING_ROUNDS):
            for host in self.hosts.values():
                self._swap(host)

    def round(self) -> None:
        """Each host swaps links, then places one post: a new one while it has any, then the old in turn."""
        for _ in self.hosts:
            key, vector = self._posts[self._turn % len(self._posts)]
            self._turn += 1
            self._swap(self.hosts[key.author])
            self._place(key, vector)

    def search(self, vector: Floats, dead: Collection[str] = ()) -> Iterator[tuple[int, list[int]]]:
        """A search from a random living host: after each wave, the hosts contacted and the posts in order."""
        asker = self.hosts[self._random.choice([name for name in self.hosts if name not in dead])]
        search = Search(asker.name, vector, asker.view.links.values())
        search.heard(asker.answer(asker.name, describer(vector), RETURNED, self._now))
        for _ in self._walk(asker, search, dead):
            yield len(search.contacted) - 1, [int(key.post) for key, _ in search.ranked()]

    def loads(self) -> Floats:
        return np.array([len(host.held) for host in self.hosts.values()], np.float32)

    def _swap(self, host: Host) -> None:
        self._now += 1
        for link in host.view.partners(self._random):
            partner, own = self.hosts[link.host], host.link(self._now)
            given, taken = host.view.offer(link, self._random), partner.view.offer(own, self._random)
            partner.learn([own, *given])
            host.learn([partner.link(self._now), *taken])

    def _place(self, key: Key, vector: bytes) -> None:
        author, before = self.hosts[key.author], self._holders.get(key, [])
        author.own[key] = vector
        placement = Placement(author.name, unpack([vector])[0], author.view.links.values(), before)
        for _ in self._walk(author, placement):
            pass
        self._holders[key] = [name for name in placement.chosen() if self.hosts[name].admits(key)]
        for name in self._holders[key]:
            self.hosts[name].hold(key, vector)
        for name in before:
            if name not in self._holders[key]:
                self.hosts[name].release(key)
        author.learn(placement.answered.values())

    def _walk(self, asker: Host, walk: Walk, dead: Collection[str] = ()) -> Iterator[None]:
        for wave in walk.waves():
            for link in wave:
                if link.host not in dead:
                    host = self.hosts[link.host]
                    walk.heard(host.answer(asker.name, walk.query(link), walk.wanted, self._now))
            yield
