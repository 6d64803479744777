"""Recall@10 against exact search, by the number of hosts contacted: ours, and three other ways."""

from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate, islice
from random import Random

import numpy as np
from numpy.typing import NDArray

from recsys.describers.lsh import Buckets
from recsys.describers.paper import PaperNetwork
from recsys.describers.simulation import Simulation
from recsys.describers.vectors import Floats
from recsys.describers.walks import WAVES
from recsys.evaluation.progress import with_progress

TOP = 10
CONTACTS = tuple(accumulate(WAVES))
DEAD_SHARE = 0.2
_PAPER_BITS = 6  # the longest describer in the paper
_PAPER_STEPS = 100

Curve = dict[int, float]
# One search: after each wave, how many hosts it has contacted and the posts found, best first.
Progress = Iterable[tuple[int, Sequence[int]]]


class Benchmark:
    """Post i is by host i mod `hosts`. The queries are texts that nobody posted."""

    def __init__(self, posts: Floats, queries: Floats, hosts: int, seed: int) -> None:
        self.posts, self.queries, self.hosts, self.seed = posts, queries, hosts, seed
        self._exact = [(-(posts @ query)).argsort()[:TOP].tolist() for query in queries]

    def curve(self, searches: Iterable[Progress]) -> Curve:
        """The mean share of each query's true ten that its search ranks in its first ten."""
        found = np.zeros((len(self._exact), len(CONTACTS)))
        for row, exact, progress in zip(found, self._exact, searches, strict=True):
            for contacted, ranked in progress:
                row[np.array(CONTACTS) >= contacted] = len(set(ranked[:TOP]) & set(exact)) / len(exact)
        return dict(zip(CONTACTS, found.mean(axis=0).round(4).tolist(), strict=True))

    def settle(self, rounds: int) -> Simulation:
        simulation = Simulation(self.posts, self.hosts, self.seed)
        for _ in with_progress(range(rounds), "Simulated rounds"):
            simulation.round()
        return simulation

    def ours(self, simulation: Simulation, dead: Collection[str] = ()) -> Curve:
        return self.curve(simulation.search(query, dead) for query in self.queries)

    def ours_with_dead_hosts(self, simulation: Simulation) -> Curve:
        """Nothing is repaired, a dead host counts as contacted, and its own posts are still to be found."""
        dead = Random(self.seed).sample(list(simulation.hosts), round(self.hosts * DEAD_SHARE))
        return self.ours(simulation, set(dead))

    def random_hosts(self) -> tuple[Curve, Floats]:
        """Every post stays with its author."""
        random = np.random.default_rng(self.seed)
        places = np.arange(len(self.posts)) % self.hosts
        return self._probing(places[:, None], (random.permutation(self.hosts).tolist() for _ in self.queries))

    def lsh(self) -> tuple[Curve, Floats]:
        buckets = Buckets(self.posts, self.hosts, self.seed)
        return self._probing(buckets.places, map(buckets.probes, self.queries))

    def paper_walk(self) -> tuple[Curve, Floats]:
        random = np.random.default_rng(self.seed)
        planes = random.standard_normal((self.posts.shape[1], _PAPER_BITS))
        network = PaperNetwork(self.posts @ planes > 0, self.hosts, self.seed)
        for _ in range(_PAPER_STEPS):
            network.step()
        means = network.representatives()
        walks = (network.walk(int(random.integers(self.hosts)), q @ planes > 0, means) for q in self.queries)
        return self._probing(network.places[:, None], walks)

    def _probing(self, places: NDArray[np.int64], routes: Iterable[Iterable[int]]) -> tuple[Curve, Floats]:
        """Recall and loads. These rivals get every post of each host they contact, and rank it exactly."""
        searches = []
        for exact, route in zip(self._exact, routes, strict=True):
            hosts = list(islice(route, CONTACTS[-1]))
            held = [np.isin(places[exact], hosts[:count]).any(axis=1) for count in CONTACTS]
            searches.append([(n, np.array(exact)[at].tolist()) for n, at in zip(CONTACTS, held, strict=True)])
        return self.curve(searches), np.bincount(places.ravel(), minlength=self.hosts).astype(np.float32)
