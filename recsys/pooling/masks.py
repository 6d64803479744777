"""A mask is the AES-128-CTR keystream of a seed, from counter 2, read as little-endian cells."""

from collections.abc import Iterable, Sequence

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from recsys.pooling.cells import CELL, Cells, zero_cells
from recsys.pooling.floors import Items

SEED_BYTES = 16
_CELLS_PER_BLOCK = 4
_FIRST_COUNTER = 2
# A slice of the vector and its keystream stay in the processor's cache while every mask is added.
_SLICE = 32_768


def add_masks(cells: Cells, seeds: Sequence[bytes]) -> None:
    # GCM with a zero nonce encrypts with this very keystream, and OpenSSL runs it faster than CTR.
    streams = [Cipher(algorithms.AES128(seed), modes.GCM(bytes(12))).encryptor() for seed in seeds]
    blank, keystream = zero_cells(_SLICE), zero_cells(_SLICE + _CELLS_PER_BLOCK)
    buffer = keystream.data.cast("B")
    for start in range(0, len(cells), _SLICE):
        part = cells[start : start + _SLICE]
        zeros, mask = blank[: len(part)].data.cast("B"), keystream[: len(part)]
        for stream in streams:
            stream.update_into(zeros, buffer)
            part += mask


def sum_masks(seeds: Iterable[bytes], positions: Items) -> Cells:
    """The masks' sum at `positions`. Only the blocks that hold those cells are computed."""
    blocks, block_of = np.unique(positions // _CELLS_PER_BLOCK, return_inverse=True)
    counters = np.zeros((len(blocks), 2), ">u8")
    counters[:, 1] = blocks + _FIRST_COUNTER
    plain = counters.tobytes()
    total = np.zeros(len(blocks) * _CELLS_PER_BLOCK, CELL)
    buffer = bytearray(len(plain) + 16)
    mask = np.frombuffer(buffer, CELL, len(total))
    for seed in seeds:
        # A block cipher applied to counter blocks is CTR mode, entered at any place.
        Cipher(algorithms.AES128(seed), modes.ECB()).encryptor().update_into(plain, buffer)
        total += mask
    return total.take(block_of * _CELLS_PER_BLOCK + positions % _CELLS_PER_BLOCK)
