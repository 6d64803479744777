"""Predictions that only the asker can read, by exponential ElGamal on secp256k1.

A number m is sent as the points (kG, kY + mG). Adding ciphertexts adds their numbers, so the holder
of the model can weigh ratings that it cannot read. The asker takes a small discrete logarithm.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from coincurve import PrivateKey, PublicKey
from coincurve.utils import GROUP_ORDER_INT

from recsys.items.similarity import gram_neighbours
from recsys.pooling.floors import Items, Refusal
from recsys.pooling.predictions import NEIGHBOURS, Floats, NeighbourSums, dense_ratings, item_means
from recsys.pooling.scale import Scale
from recsys.pooling.sums import Sums

POINT_BYTES = 33
WEIGHT_UNIT = 1023
"""A similarity of 1, as a whole number."""


class Asker:
    """One query, under a key of its own. Every paired item is encrypted, rated or not."""

    def __init__(self, items: int, paired: Items, ratings: Mapping[int, int], scale: Scale) -> None:
        self._items, self._paired, self._key = items, paired, PrivateKey()
        self._top = scale.steps(scale.high)
        flags, steps = dense_ratings(items, ratings)
        self._rated = int(flags[paired].sum())
        self.query = b"".join(self._encrypt(int(number)) for number in (*flags[paired], *steps[paired]))

    def read(self, answer: bytes) -> NeighbourSums:
        ciphertexts = _ciphertexts(answer, 3 * len(self._paired))
        largest = min(self._rated, NEIGHBOURS) * WEIGHT_UNIT * self._top
        logarithm = _Logarithms(largest, len(ciphertexts))
        undo = (GROUP_ORDER_INT - self._key.to_int()).to_bytes(32)
        numbers = []
        for ciphertext in ciphertexts:
            # A sum over no neighbours is the point at infinity, which travels as zero bytes.
            if any(ciphertext):
                first, second = _points(ciphertext)
                numbers.append(logarithm.of(first.multiply(undo), second))
            else:
                numbers.append(0)
        sums = np.zeros((3, self._items))
        sums[:, self._paired] = np.reshape(numbers, (-1, 3)).T / WEIGHT_UNIT
        return NeighbourSums(*sums)

    def _encrypt(self, number: int) -> bytes:
        # The asker knows y, so kY + mG is (ky + m)G, and multiples of G are the fast ones.
        nonce = PrivateKey()
        second = _times_generator((nonce.to_int() * self._key.to_int() + number) % GROUP_ORDER_INT)
        return nonce.public_key.format() + second.format()


def answer_query(query: bytes, sums: Sums, scale: Scale) -> bytes:
    """The three neighbour sums of each paired item, encrypted."""
    count = len(sums.paired)
    points = [point for ciphertext in _ciphertexts(query, 2 * count) for point in _points(ciphertext)]
    flags, ratings = points[: 2 * count], points[2 * count :]
    neighbours = gram_neighbours(sums.products, NEIGHBOURS)
    means = item_means(sums.raters, sums.totals, scale)[sums.paired]
    mean_bits = (WEIGHT_UNIT * math.ceil(max(means.max(initial=1), 1))).bit_length()
    try:
        flag_tables = [_Doublings(flags[half::2], mean_bits) for half in (0, 1)]
        rating_tables = [_Doublings(ratings[half::2], WEIGHT_UNIT.bit_length()) for half in (0, 1)]
        answer = []
        for item in range(count):
            row = slice(neighbours.indptr[item], neighbours.indptr[item + 1])
            others = neighbours.indices[row].astype(np.intp)
            weights = np.rint(neighbours.data[row].astype(np.float64).clip(0, 1) * WEIGHT_UNIT)
            weighed_means = np.rint(weights * means[others])
            for tables, factors in (
                (flag_tables, weights),
                (rating_tables, weights),
                (flag_tables, weighed_means),
            ):
                answer += [table.weigh(others, factors) for table in tables]
    except ValueError:
        raise Refusal("the query's points cancel each other out") from None
    return b"".join(answer)


class _Doublings:
    """P, 2P, 4P… for each point, so that a weighted sum is one call that only adds."""

    def __init__(self, points: Sequence[PublicKey], bits: int) -> None:
        self._table = np.empty((len(points), bits), object)
        for row, point in enumerate(points):
            for bit in range(bits):
                self._table[row, bit] = point
                point = PublicKey.combine_keys([point, point])

    def weigh(self, rows: Items, factors: Floats) -> bytes:
        bits = factors.astype(np.int64)[:, None] >> np.arange(self._table.shape[1]) & 1
        terms = self._table[rows][bits.astype(bool)].tolist()
        return PublicKey.combine_keys(terms).format() if terms else bytes(POINT_BYTES)


class _Logarithms:
    """Baby steps and giant steps, with a table sized for `count` numbers from 0 to `largest`."""

    def __init__(self, largest: int, count: int) -> None:
        # Most sums are far below the bound, so the table is smaller than the textbook's.
        self._size = min(largest, math.isqrt(largest * count // 16)) + 1
        self._giant_steps = largest // self._size + 1
        self._back = _times_generator(GROUP_ORDER_INT - self._size)
        # libsecp256k1 has no point for zero, so every number is looked up one higher.
        self._one = point = _times_generator(1)
        self._table = {}
        for number in range(self._size):
            self._table[point.format()] = number
            point = PublicKey.combine_keys([point, self._one])

    def of(self, *terms: PublicKey) -> int:
        try:
            point = PublicKey.combine_keys([*terms, self._one])
            for giant in range(self._giant_steps):
                if (number := self._table.get(point.format())) is not None:
                    return giant * self._size + number
                point = PublicKey.combine_keys([point, self._back])
        except ValueError:
            pass
        raise Refusal("the answer holds a number that no ratings could give")


def _times_generator(number: int) -> PublicKey:
    return PublicKey.from_valid_secret(number.to_bytes(32))


def _ciphertexts(data: bytes, count: int) -> list[bytes]:
    size = 2 * POINT_BYTES
    if len(data) != count * size:
        raise Refusal(f"expected {count} ciphertexts of {size} bytes, but got {len(data)} bytes")
    return [data[start : start + size] for start in range(0, len(data), size)]


def _points(ciphertext: bytes) -> tuple[PublicKey, PublicKey]:
    try:
        return PublicKey(ciphertext[:POINT_BYTES]), PublicKey(ciphertext[POINT_BYTES:])
    except ValueError:
        raise Refusal("not a point on secp256k1") from None
