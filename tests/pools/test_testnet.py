"""The testnet's pool, on real sockets."""

import numpy as np

from overlay.delivery.gate import Passage
from overlay.wire.schema.pools_pb2 import PoolUpload
from recsys.pooling import rounds
from recsys.pooling.scale import Scale
from testnet.pool.audit import ITEM_PREFIX, RatingWatch
from testnet.pool.command import run_round, tastes
from tests.pools.community import films, gather, random_rows, rate, until


async def test_real_peers_reach_the_plaintext_sums_and_picks_though_some_leave():
    rng = np.random.default_rng(0)
    figures = await run_round(tastes(17, 60, rng), 60, Scale(), 0.3, rng)
    assert (figures["left_after_contributing"], figures["max_error_vs_plaintext"]) == (5, 0)
    assert figures["picks_equal_to_plaintext"] == figures["picks_compared"] == 12
    assert figures["encrypted_query_max_error"] < 0.01
    assert figures["messages"] > 100 and not any(figures["ratings_found"].values())


async def test_the_search_finds_ratings_when_masks_are_switched_off(world, monkeypatch):
    monkeypatch.setattr(rounds, "add_masks", lambda cells, seeds: None)
    peers, rows = await gather(world, 11), random_rows(10, 20)
    watch = RatingWatch({peer.peer_id: row for peer, row in zip(peers[1:], rows, strict=True)}, 20)
    for peer in peers:
        peer.delivery.gate.taps.append(watch.tap)
    rate(peers[1:], rows)
    await until(peers[1], lambda status: status.contributed)
    await world.settle(2)
    assert watch.found["messages"] == 10
    watch.tap(Passage(True, "", PoolUpload(data=f"{ITEM_PREFIX}1=5".encode()), 0))
    films(peers[0]).rate("0001", 5)
    watch.search_home(peers[0].peer_id, peers[0].home)
    watch.search_logs([{"event": "rated", "item": f"{ITEM_PREFIX}1"}, {"row": [1, 5]}, {"event": "failed"}])
    assert watch.found["messages"] == 11 and watch.found["homes"] >= 1 and watch.found["logs"] == 2
