"""The usual alternative, as a baseline: tables of SimHash buckets, each bucket on the host a DHT gives it."""

import numpy as np

from recsys.describers.vectors import Floats

TABLES = 8


class Buckets:
    """About one bucket a host. Finding a bucket's host in the DHT is taken to be free."""

    def __init__(self, vectors: Floats, hosts: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        bits = max(round(np.log2(hosts / TABLES)), 1)
        self._planes = random.standard_normal((TABLES, bits, vectors.shape[1]), np.float32)
        self._signs = (np.arange(2**bits)[:, None] >> np.arange(bits) & 1) * 2 - 1
        self._hosts = random.integers(hosts, size=(TABLES, 2**bits))
        keys = (np.tensordot(vectors, self._planes, (1, 2)) > 0) @ (1 << np.arange(bits))
        self.places = self._hosts[np.arange(TABLES), keys]  # For each post, its host in each table.

    def probes(self, query: Floats) -> list[int]:
        """Hosts in multi-probe order: the query's own buckets, then those across its nearest planes."""
        margins = self._planes @ query
        crossed = np.maximum(-margins[:, None, :] * self._signs, 0)
        order = (crossed**2).sum(axis=2).argsort(axis=None, kind="stable")
        return list(dict.fromkeys(self._hosts.ravel()[order].tolist()))
