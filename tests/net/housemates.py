"""Two hosts behind one router, which `test_nat.py` runs inside its namespace."""

import sys
from types import SimpleNamespace

import trio

from tests.net.hosts import ECHO, Hosts, round_trip


async def main(server):
    async with trio.open_nursery() as nursery:
        alice, bob = [await Hosts(nursery).start(server, listen=["/ip4/0.0.0.0/tcp/0"]) for _ in range(2)]
        assert await round_trip(await alice.open(bob.id, bob.addrs, ECHO)) == b"hello"
        assert [bool(each.remote.relay) for each in alice.host.connections(bob.id)] == [True]
        nursery.cancel_scope.cancel()


if __name__ == "__main__":
    trio.run(main, SimpleNamespace(address=sys.argv[1]))
