"""The algorithm of Forestiero, "Self Recommendation in Peer to Peer Systems" (ECTA 2014).

It sorts short describers, but its greedy walk finds few of them, so the peer does not use it.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array

from recsys.describers.vectors import Floats, unit

Ints = NDArray[np.int64]

K1 = 0.1
K2 = 0.5
# The paper prints 2. Formula 1 then never falls below a half, so hardly a describer is sent.
ALPHA = 0.5
PRINTED_ALPHA = 2.0
JUMP = 3
# The paper gives no clock. Here a host sends once in 1,000 time units, in which a bulk can jump ten times.
STEP_TIME = 1000
JUMPS_PER_STEP = 10


def similarity(mean_cosine: Floats, alpha: float = ALPHA) -> Floats:
    """Formula 1, from a describer's mean cosine with those of a region."""
    return np.maximum(1 - (1 - mean_cosine) / alpha, 0)


def send_probability(likeness: Floats) -> Floats:
    """Formula 2."""
    return (K1 / (K1 + likeness)) ** 2


def deposit_probability(likeness: Floats) -> Floats:
    """Formula 3."""
    return (likeness / (K2 + likeness)) ** 2


def scale_free(hosts: int, random: np.random.Generator) -> "csr_array[np.float32]":
    """A Barabási–Albert graph with a mean degree of four: each host links to two earlier ones."""
    ends = [0, 1]
    for host in range(2, hosts):
        targets: set[int] = set()
        while len(targets) < 2:
            targets.add(ends[random.integers(len(ends))])
        for target in sorted(targets):
            ends += [host, target]
    edges = csr_array((np.ones(len(ends) // 2, np.float32), (ends[::2], ends[1::2])), shape=(hosts, hosts))
    return csr_array(edges + edges.T)


class PaperNetwork:
    """Describers, as rows of 0 and 1, start on host i mod `hosts`. A region is a host and its neighbours."""

    def __init__(
        self, describers: NDArray[np.bool_], hosts: int, seed: int, alpha: float = ALPHA, jump: int = JUMP
    ) -> None:
        self._random = np.random.default_rng(seed)
        self.graph = scale_free(hosts, self._random)
        self.describers = describers
        self.places = np.arange(len(describers)) % hosts
        self.held = np.ones(len(describers), np.bool_)  # The others are in a bulk on its way.
        self._hosts, self._alpha, self._jump = hosts, alpha, jump
        self._units = unit(describers.astype(np.float32))
        self._region = self.graph + eye_array(hosts, dtype=np.float32)

    def step(self) -> float:
        """Each host sends a bulk, which jumps until it is empty. Returns hops per host and time unit."""
        counts, sums = self._region_totals()
        means = sums / np.maximum(counts, 1)[:, None]

        def likeness(chosen: Ints | slice, hosts: Ints) -> Floats:
            return similarity(np.vecdot(self._units[chosen], means[hosts]), self._alpha)

        sent = np.flatnonzero(~self.held | self._draw(send_probability(likeness(slice(None), self.places))))
        bulks, hops = np.arange(self._hosts), 0
        senders = self.places[sent]
        for _ in range(JUMPS_PER_STEP):
            travelling = np.unique(senders)
            for _ in range(self._jump):
                bulks[travelling] = self._neighbours(bulks[travelling])
            hops += len(travelling) * self._jump
            self.places[sent] = bulks[senders]
            left = ~self._draw(deposit_probability(likeness(sent, self.places[sent])))
            sent, senders = sent[left], senders[left]
        self.held[:] = True
        self.held[sent] = False
        return hops / self._hosts / STEP_TIME

    def similarity_rate(self) -> float:
        """The mean, over hosts, of the mean cosine between two describers of the host's region."""
        counts, sums = self._region_totals()
        selves = self._region @ self._by_host(np.vecdot(self._units, self._units))
        pairs = counts * (counts - 1)
        return float(np.mean((np.vecdot(sums, sums) - selves)[pairs > 0] / pairs[pairs > 0]))

    def representatives(self) -> Floats:
        """The direction of each host's mean describer."""
        return unit(self._by_host(self.describers.astype(np.float32)))

    def walk(self, start: int, target: NDArray[np.bool_], representatives: Floats) -> Iterator[int]:
        """The greedy walk: on to the neighbour most like the target. It prefers those not yet visited."""
        host, visits = start, np.zeros(self._hosts)
        while True:
            near = self.graph.indices[self.graph.indptr[host] : self.graph.indptr[host + 1]]
            likeness = representatives[near] @ unit(target.astype(np.float32))
            visits[host] += 1
            host = int(near[(likeness - 2 * visits[near]).argmax()])
            yield host

    def _region_totals(self) -> tuple[Floats, Floats]:
        ones = np.ones(len(self.places), np.float32)
        return self._region @ self._by_host(ones), self._region @ self._by_host(self._units)

    def _by_host(self, values: Floats) -> Floats:
        count = len(self.places)
        at = csr_array(
            (self.held.astype(np.float32), self.places, np.arange(count + 1)), (count, self._hosts)
        )
        totals: Floats = at.T @ values
        return totals

    def _neighbours(self, hosts: Ints) -> Ints:
        starts, ends = self.graph.indptr[hosts], self.graph.indptr[hosts + 1]
        return self.graph.indices[self._random.integers(starts, ends)].astype(np.int64)

    def _draw(self, probabilities: Floats) -> NDArray[np.bool_]:
        return self._random.random(len(probabilities), np.float32) < probabilities
