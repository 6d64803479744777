"""A post's embedding, as it is stored, and the describer that stands for it in a query."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

DIMENSIONS = 384
_SIGNS: Floats = np.array([-1, 1], np.float32) / DIMENSIONS**0.5


def unit(vectors: Floats) -> Floats:
    """Scaled to length one along the last axis. Zero stays zero."""
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return scaled


def describer(vector: Floats) -> bytes:
    """A SimHash whose planes are the embedding's axes: one bit for the sign of each coordinate."""
    return np.packbits(vector > 0).tobytes()


def direction(bits: bytes) -> Floats:
    """The unit vector that a describer stands for."""
    return _SIGNS[np.unpackbits(np.frombuffer(bits, np.uint8))]


def pack(vector: Floats) -> bytes:
    """A vector's direction in one signed byte a coordinate."""
    rounded: Floats = np.rint(vector * (127 / max(float(np.abs(vector).max()), 1e-12)))
    return rounded.astype(np.int8).tobytes()


def unpack(packed: Sequence[bytes]) -> Floats:
    """One unit vector a row."""
    rows, lengths = _rows(packed)
    rows /= lengths[:, None]
    return rows


def cosines(packed: Sequence[bytes], target: Floats) -> Floats:
    """How like each packed vector is to a unit vector."""
    rows, lengths = _rows(packed)
    return rows @ target / lengths


def closest(packed: Sequence[bytes], target: Floats, count: int) -> list[int]:
    """The positions of the `count` vectors most like `target`, best first."""
    order: list[int] = (-cosines(packed, target)).argsort(kind="stable")[:count].tolist()
    return order


def _rows(packed: Sequence[bytes]) -> tuple[Floats, Floats]:
    rows = np.frombuffer(b"".join(packed), np.int8).reshape(-1, DIMENSIONS).astype(np.float32)
    return rows, np.sqrt(np.vecdot(rows, rows) + 1e-12)
