"""What the network alone costs, without the signing and sealing above it. Every end is in this process."""

import random
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import psutil
import trio

from overlay.net import libp2p_transport
from overlay.wire.cards import Card, sign_card
from overlay.wire.identity import Identity
from overlay.wire.transport import Stream, Transport
from testnet.bench.stock_libp2p import request_response_rate

_ASK = "/bench/ask/1"


class _Host:
    def __init__(self, identity: Identity, transport: Transport) -> None:
        self.id, self.transport = identity.peer_id, transport
        self.address = f"{transport.addrs[0]}/p2p/{self.id}"
        self.card = sign_card(identity, Card(version=1, addrs=transport.addrs))

    async def open(self, other: "_Host") -> Stream:
        return await self.transport.open(other.id, other.transport.addrs, _ASK)


async def _answer(stream: Stream) -> None:
    while await stream.receive():
        await stream.send(bytes(4096))


async def _ask(stream: Stream) -> None:
    await stream.send(bytes(200))
    await stream.receive()


async def _start(nursery: trio.Nursery, servers: Sequence[_Host] = (), server: bool = False) -> _Host:
    async def run(task_status: Any) -> None:
        identity, named = Identity(), [each.address for each in servers[:1]]
        async with libp2p_transport(listen=["/ip4/127.0.0.1/tcp/0"], server=server)(identity) as transport:
            transport.serve(_ASK, _answer)
            await transport.join(named)
            task_status.started(_Host(identity, transport))
            await trio.sleep_forever()

    host: _Host = await nursery.start(run)
    return host


async def _cpu_us(count: int, work: Callable[[], Awaitable[object]]) -> float:
    began = time.process_time()
    for _ in range(count):
        await work()
    return 1e6 * (time.process_time() - began) / count


async def pair_costs(requests: int = 20_000) -> dict[str, float]:
    """Microseconds of CPU for both ends. A request is 200 B out and 4 KB back."""

    async def new_stream() -> None:
        await (await alice.open(bob)).close()

    async def new_connection() -> None:
        await alice.transport.disconnect(bob.id)
        await alice.open(bob)

    async with trio.open_nursery() as nursery:
        alice, bob = await _start(nursery), await _start(nursery)
        stream = await alice.open(bob)
        figures = {
            "request_us": await _cpu_us(requests, lambda: _ask(stream)),
            "request_response_us": 1e6 / await request_response_rate(requests // 60),
            "new_stream_us": await _cpu_us(requests // 20, new_stream),
            "new_connection_us": await _cpu_us(requests // 60, new_connection),
        }
        nursery.cancel_scope.cancel()
    return figures


async def dht_costs(peers: int) -> dict[str, float]:
    """With four servers and `peers` clients, each of which then connects to ten friends."""
    hosts: list[_Host] = []

    async def join() -> None:
        hosts.append(peer := await _start(nursery, servers))
        await peer.transport.publish(peer.card)

    async def look_up() -> None:
        if not await hosts[0].transport.lookup(random.choice(hosts).id):
            raise RuntimeError("A lookup missed a card that was published.")

    async with trio.open_nursery() as nursery:
        servers = [await _start(nursery, server=True)]
        servers += [await _start(nursery, servers, server=True) for _ in range(3)]
        figures = {"join_us": await _cpu_us(peers, join), "lookup_us": await _cpu_us(100, look_up)}
        for index, peer in enumerate(hosts):
            for step in range(1, min(6, peers)):
                await _ask(await peer.open(hosts[index - step]))
        figures["transports_mb"] = psutil.Process().memory_info().rss / 2**20
        await trio.sleep(25)  # until the connections that nobody uses have closed
        figures["idle_us_per_second"] = await _cpu_us(1, lambda: trio.sleep(10)) / 10 / peers
        nursery.cancel_scope.cancel()
    return figures
