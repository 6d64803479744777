"""What one contribution costs, beside ElGamal-2048 per cell and Flower's SecAgg+ on the same vector."""

import json
import math
import secrets
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gmpy2
import numpy as np

from overlay.wire.identity import Identity, verify
from recsys.errors import UserError
from recsys.pooling.cells import Cells, plain_cells
from recsys.pooling.rounds import Round, contribute

ELGAMAL_SAMPLE = 500


def time_contribution(round: Round, ratings: Mapping[int, int], flower: Path | None = None) -> dict[str, Any]:
    """CPU time, best of three: checking the round, building the vector, masking, sealing and signing."""
    seconds = math.inf
    for _ in range(3):
        member, start = Identity(), time.process_time()
        header, masked = contribute(round, member, ratings, verify)
        seconds = min(
            seconds, max(time.process_time() - start, time.get_clock_info("process_time").resolution)
        )
    cells = plain_cells(round.items, ratings)
    elgamal = _elgamal_seconds_per_cell(cells) * len(cells)
    figures: dict[str, Any] = {
        "cells": len(cells),
        "groups": len(round.keys),
        "contribution_seconds": seconds,
        "contribution_bytes": len(header.flags) + len(header.seeds) + len(header.signature) + masked.nbytes,
        "elgamal_cells_timed": min(ELGAMAL_SAMPLE, len(cells)),
        "elgamal_seconds_extrapolated": elgamal,
        "client_speedup_vs_elgamal": elgamal / seconds,
    }
    if flower:
        # Flower's cost follows its number of shares: as many masks as ours, and a light log₂ n of them.
        for name, shares in (
            ("flower", len(round.keys)),
            ("light_flower", math.log2(len(round.roster.members))),
        ):
            rival = _time_flower(flower, cells, max(3, math.ceil(shares) | 1))
            figures |= {name: rival, f"client_speedup_vs_{name}": rival["seconds"] / seconds}
    return figures


def _elgamal_seconds_per_cell(cells: Cells) -> float:
    """Exponential ElGamal in RFC 3526's 2048-bit group, on GMP, with short (256-bit) exponents."""
    with gmpy2.context(precision=2100):
        prime = 2**2048 - 2**1984 - 1 + 2**64 * (gmpy2.mpz(gmpy2.floor(gmpy2.const_pi() * 2**1918)) + 124476)
    key = gmpy2.powmod(2, secrets.randbits(256), prime)
    sample = np.random.default_rng(0).choice(cells, min(ELGAMAL_SAMPLE, len(cells)), replace=False).tolist()
    ciphertexts = []
    start = time.process_time()
    for cell in sample:
        nonce = secrets.randbits(256)
        second = gmpy2.powmod(key, nonce, prime) * gmpy2.powmod(2, cell, prime) % prime
        ciphertexts.append((gmpy2.powmod(2, nonce, prime), second))
    return (time.process_time() - start) / len(ciphertexts)


def _time_flower(python: Path, cells: Cells, shares: int) -> dict[str, Any]:
    command = [str(python), "-I", str(Path(__file__).with_name("flower.py")), str(shares)]
    done = subprocess.run(command, input=cells.tobytes(), capture_output=True, check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise UserError(f"Flower did not run in {python} ({cause}); install flwr==1.42.0 there.")
    return {**json.loads(done.stdout), "shares": shares}
