"""A short, seeded pass over the fuzzer's targets, which needs no atheris."""

import random

import pytest
import trio
from anyio._backends import _trio as anyio_backend

from overlay.web.connections import PATIENCE_SECONDS, serve_connection
from tests.fuzz.history import History
from tests.fuzz.targets import Frames, Messages, Records, trust_signatures
from tests.fuzz.web import HOST, Client, Http
from tests.pools.conftest import no_threads  # noqa: F401
from tests.web.odd import http1, unread_chunks


def mutants(seeds, count):
    rng = random.Random(1)
    yield from seeds
    for _ in range(count):
        data = bytearray(rng.choice(seeds))
        start = rng.randrange(len(data))
        data[start : start + rng.randrange(3)] = rng.choice([b"", b"\xff" * 9 + b"\x01", rng.randbytes(1)])
        yield bytes(data)


@pytest.mark.parametrize("target", [Records, Messages, Frames, History, Http])
async def test_damaged_input_is_taken_or_refused(world, monkeypatch, target):
    # Starlette reads files through anyio, which keeps its own reference to what `no_threads` replaces.
    monkeypatch.setattr(anyio_backend, "run_sync", trio.to_thread.run_sync)
    target = target()
    seeds = await target.start(world)
    assert len(seeds) > 20
    trust_signatures(target, monkeypatch.setattr)
    for data in mutants(seeds, 500):
        await target.feed(data)  # a bug raises here, or ends the strict peer
    if isinstance(target, History):
        await target.check_recovery()


@pytest.mark.parametrize(
    ("request_bytes", "reads"),
    [(unread_chunks(HOST), True), (http1(HOST, "GET /api/status"), False)],
    ids=["unread chunks", "unread response"],
)
async def test_a_stuck_connection_is_closed_within_its_time(world, request_bytes, reads):
    await (door := Http()).start(world)
    client = Client(request_bytes, stay=10**6, reads=reads)
    with trio.fail_after(PATIENCE_SECONDS + 1):
        await serve_connection(door.app, client)
    assert client.closed.is_set()
