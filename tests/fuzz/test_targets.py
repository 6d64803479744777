"""A short, seeded pass over the fuzzer's targets, which needs no atheris."""

import random

import pytest

from overlay.wire import identity
from tests.fuzz.targets import Frames, Messages, Records
from tests.pools.conftest import no_threads  # noqa: F401


def mutants(seeds, count):
    rng = random.Random(1)
    yield from seeds
    for _ in range(count):
        data = bytearray(rng.choice(seeds))
        start = rng.randrange(len(data))
        data[start : start + rng.randrange(3)] = rng.choice([b"", b"\xff" * 9 + b"\x01", rng.randbytes(1)])
        yield bytes(data)


@pytest.mark.parametrize("target", [Records, Messages, Frames])
async def test_damaged_input_is_taken_or_refused(world, monkeypatch, target):
    target = target()
    seeds = await target.start(world)
    assert len(seeds) > 20
    monkeypatch.setattr(identity, "crypto_sign_open", lambda signed, key: None)
    for data in mutants(seeds, 500):
        await target.feed(data)  # a bug raises here, or ends the strict peer
