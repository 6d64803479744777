"""What an answer costs its author, as friends and posts grow."""

import time
from itertools import cycle
from statistics import median

from overlay.peer import Peer
from overlay.wire.rules.core import RECOMMEND
from overlay.wire.schema.core_pb2 import Letter
from testnet.bench.asks import cpu_seconds
from testnet.bench.large_home import Rewindable, fill
from testnet.network import open_testnet

_REACTIONS_PER_POST = 10
_ROUNDS = 9


async def answer_costs(small: int = 100, large: int = 10_000) -> dict[str, float]:
    async with open_testnet(servers=0) as net:
        authors = []
        for size in (small, large):
            clock = Rewindable(time.time())
            author = await net.start(f"author of {size}", clock=clock)
            authors.append(_Author(author, await fill(author, clock, size, size, size * _REACTIONS_PER_POST)))
        for each in authors:
            await cpu_seconds(each.answer, 20)
        rounds = [[await cpu_seconds(each.answer, 200) for each in authors] for _ in range(_ROUNDS)]
    return {
        "answer_ms_100_friends": 1000 * median(few for few, _ in rounds),
        "answer_ms_10000_friends": 1000 * median(many for _, many in rounds),
        "answer_cost_10000_vs_100_friends": median(many / few for few, many in rounds),
    }


class _Author:
    def __init__(self, peer: Peer, friends: list[str]) -> None:
        self._peer, self._askers = peer, cycle(friends)

    async def answer(self) -> None:
        """From the gate's check to the reply, scored afresh for the next friend."""
        peer, asker = self._peer, next(self._askers)
        peer.answers.forget(asker)
        await peer.delivery.gate.admit(Letter(sender=asker, kind="Ask"), RECOMMEND)
