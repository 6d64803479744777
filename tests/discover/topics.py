"""Vectors that cluster by topic, for tests that need no model."""

import zlib

import numpy as np

from recsys.describers.vectors import DIMENSIONS, unit


def topical(count, topics, seed=0):
    """Each vector mixes two topics with noise, so its neighbours do not all fall in one cluster."""
    random = np.random.default_rng(seed)
    centres = random.standard_normal((topics, DIMENSIONS))
    first, second = centres[random.integers(topics, size=(2, count))]
    return unit((first + 0.7 * second + 0.6 * random.standard_normal((count, DIMENSIONS))).astype(np.float32))


class WordModel:
    """Stands in for the embedding model: texts are alike as far as they share words."""

    def embed(self, texts):
        def word(text):
            return np.random.default_rng(zlib.crc32(text.encode())).standard_normal(DIMENSIONS)

        sums = [sum(map(word, text.lower().split() or [""])) for text in texts]
        return unit(np.array(sums, np.float32).reshape(-1, DIMENSIONS))
