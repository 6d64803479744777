"""A host that listens nowhere stands for one behind a NAT. `test_nat.py` has real ones."""

import os

import pytest
import trio

from overlay.net import holepunch, presence, relay
from overlay.net.addresses import parse_all
from overlay.wire.errors import Unreachable
from tests.net.hosts import ECHO, round_trip, until


def circuit(server):
    return f"{server.address}/p2p-circuit"


async def test_an_undiallable_peer_is_reached_through_a_relay(hosts):
    server = await hosts.start(server=True)
    alice, bob = await hosts.start(server, listen=()), await hosts.start(server, listen=())
    assert (bob.addrs, bob.reachability) == ([circuit(server)], "relayed")
    stream = await alice.open(bob.id, bob.addrs, ECHO)
    data = os.urandom(600_000)
    assert stream.peer == bob.id
    assert await round_trip(stream, data) == data
    assert server.health()["circuits"] == 1


async def test_one_caller_hanging_up_leaves_the_other_circuits(hosts):
    """There are more callers than one connection may have streams."""
    server = await hosts.start(server=True)
    bob = await hosts.start(server, listen=())
    callers = [await hosts.start(listen=(), identity=None) for _ in range(70)]
    for caller in callers:
        caller.allow([server.address])
    streams = [await caller.open(bob.id, bob.addrs, ECHO) for caller in callers]
    await callers[0].stop()
    await until(lambda: server.health()["circuits"] == 69)
    assert [await round_trip(stream) for stream in streams[1:]] == [b"hello"] * 69


async def test_a_peer_holds_two_circuits_and_moves_on_when_a_relay_dies(hosts):
    first = await hosts.start(server=True)
    servers = [first, await hosts.start(first, server=True), await hosts.start(first, server=True)]
    bob = await hosts.start(first, listen=())
    await until(lambda: len(bob.addrs) == 2)
    doomed = next(server for server in servers if circuit(server) in bob.addrs)
    servers.remove(doomed)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(bob.addrs_changed)
        await trio.lowlevel.checkpoint()
        nursery.start_soon(doomed.stop)
    await until(lambda: set(bob.addrs) == set(map(circuit, servers)))
    alice = await hosts.start(servers[0], listen=())
    assert await round_trip(await alice.open(bob.id, [circuit(doomed), *bob.addrs], ECHO))


async def test_a_reservation_is_renewed(hosts, monkeypatch):
    for module in (relay, presence):
        monkeypatch.setattr(module, "RESERVATION_SECONDS", 1)
    server = await hosts.start(server=True)
    bob, alice = await hosts.start(server, listen=()), await hosts.start(server)
    await trio.sleep(1.2)
    assert await round_trip(await alice.open(bob.id, bob.addrs, ECHO))


async def test_a_relay_carries_nothing_to_a_peer_that_did_not_reserve(hosts):
    server = await hosts.start(server=True)
    alice, bob = await hosts.start(server), await hosts.start(server)
    with pytest.raises(Unreachable, match="not connected to its relay"):
        await alice.open(bob.id, [circuit(server)], ECHO)


async def test_a_circuit_gives_way_to_a_direct_connection(hosts, monkeypatch):
    monkeypatch.setattr(holepunch, "QUIET_SECONDS", 0.3)
    server = await hosts.start(server=True)
    alice, bob = await hosts.start(server), await hosts.start(server, listen=())
    await alice.open(bob.id, bob.addrs, ECHO)
    await until(lambda: [c.remote.relay for c in alice.host.connections(bob.id)] == [None])
    await server.stop()
    assert await round_trip(await alice.open(bob.id, [], ECHO))


async def test_a_direct_address_is_tried_before_a_circuit(hosts):
    server = await hosts.start(server=True)
    alice, bob = await hosts.start(server), await hosts.start(server)
    await alice.open(bob.id, [circuit(server), *bob.addrs], ECHO)
    assert [c.remote.relay for c in alice.host.connections(bob.id)] == [None]


async def test_a_full_relay_makes_room_for_a_newcomer(hosts, monkeypatch):
    monkeypatch.setattr(relay, "MAX_CIRCUITS", 2)
    server = await hosts.start(server=True)
    bob, *callers = [await hosts.start(server, listen=()) for _ in range(4)]
    streams = [await caller.open(bob.id, bob.addrs, ECHO) for caller in callers]
    assert await streams[0].receive() == b""
    assert [await round_trip(stream) for stream in streams[1:]] == [b"hello"] * 2
    assert server.health()["circuits"] == 2


async def test_a_machine_past_its_rate_gets_no_new_connection_or_circuit(hosts):
    server = await hosts.start(server=True)
    alice, bob = await hosts.start(server), await hosts.start(server, listen=())
    server.host.arrivals.admit = lambda _: False
    with pytest.raises(Unreachable, match="busy"):
        await alice.open(bob.id, bob.addrs, ECHO)
    with pytest.raises(Unreachable):
        await hosts.start(server)


async def test_a_peer_beside_its_server_publishes_a_circuit_that_outsiders_can_use(hosts):
    """The name is only advertised: the server is reached on loopback."""
    server = await hosts.start(server=True)
    [name] = server.host.addresses = parse_all(["/dns4/feed.example.org/tcp/4001"])
    bob = await hosts.start()
    bob._presence._local = False
    await bob.join([server.address])
    assert (bob.addrs[1:], bob.reachability) == ([f"{name}/p2p/{server.id}/p2p-circuit"], "direct")
