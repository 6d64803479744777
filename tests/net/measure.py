"""The figures in docs/network.md: `python -m tests.net.measure [PEERS]`. Every end is in this process."""

import gc
import random
import resource
import sys
import time
from contextlib import contextmanager

import trio

from overlay.net.baseline import request_response_rate
from tests.net.hosts import ECHO, Hosts, card, round_trip

ASK = "/test/ask/1"


@contextmanager
def cpu_ms(label, count):
    began = time.process_time()
    yield
    print(f"{label}: {1000 * (time.process_time() - began) / count:.3f} ms of CPU")


async def answer(stream):
    while await stream.receive():
        await stream.send(bytes(4096))


async def one_pair(hosts):
    alice, bob = await hosts.start(), await hosts.start()
    bob.serve(ASK, answer)
    stream = await alice.open(bob.id, bob.addrs, ASK)
    with cpu_ms("request on a long-lived stream", 20_000):
        for _ in range(20_000):
            await stream.send(bytes(200))
            await stream.receive()
    print(f"py-libp2p's request_response: {1000 / await request_response_rate(300):.3f} ms of CPU")
    with cpu_ms("new stream", 1000):
        for _ in range(1000):
            await (await alice.open(bob.id, [], ASK)).close()
    with cpu_ms("new connection and stream", 300):
        for _ in range(300):
            await alice.disconnect(bob.id)
            await alice.open(bob.id, bob.addrs, ASK)


async def crowd(hosts, size):
    servers = [await hosts.start(server=True)]
    servers += [await hosts.start(servers[0], server=True) for _ in range(3)]
    peers = []
    with cpu_ms(f"joining and publishing, per peer of {size}", size):
        for _ in range(size):
            peers.append(await hosts.start(servers[0]))
            await peers[-1].publish(card(peers[-1]))
    with cpu_ms("lookup", 100):
        for wanted in random.Random(0).choices(peers, k=100):
            assert await peers[0].lookup(wanted.id)
    for index, peer in enumerate(peers):
        for step in range(1, 6):
            friend = peers[index - step]
            assert await round_trip(await peer.open(friend.id, friend.addrs, ECHO))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"memory with ten friends each: {peak:.0f} MB")
    await trio.sleep(25)
    with cpu_ms("idle, per peer and second", 10 * size):
        await trio.sleep(10)
    print("servers' connections:", [server.health()["connections"] for server in servers])


async def main():
    async with trio.open_nursery() as nursery:
        await (crowd(Hosts(nursery), int(sys.argv[1])) if sys.argv[1:] else one_pair(Hosts(nursery)))
        nursery.cancel_scope.cancel()


if __name__ == "__main__":
    # Else the collector rescans every host in the process, and that cost grows with the crowd.
    gc.set_threshold(50_000, 20, 100)
    trio.run(main)
