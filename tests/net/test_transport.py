import logging
import os
import socket
import sys
from dataclasses import replace
from ipaddress import ip_address

import pytest
import trio
from structlog.testing import capture_logs

from overlay.net import dialler, libp2p_transport, presence, tcp, yamux
from overlay.net.addresses import pack, parse
from overlay.net.autonat import AUTONAT, Message, dialled_back
from overlay.net.messages import receive_message, send_message
from overlay.wire.errors import Unreachable
from overlay.wire.identity import Identity
from recsys.errors import UserError
from tests.net.hosts import ECHO, LOOPBACK, round_trip, until


@pytest.fixture
def silent():
    """The address of a socket that takes connections and says nothing."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"/ip4/127.0.0.1/tcp/{listener.getsockname()[1]}"


@pytest.fixture
def closed():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"/ip4/127.0.0.1/tcp/{bound.getsockname()[1]}"


@pytest.mark.parametrize("size", [1, 65507, 65508, yamux.WINDOW, 3_000_000])
async def test_bytes_arrive_whole_and_in_order(hosts, size):
    alice, bob = await hosts.start(), await hosts.start()
    stream, data = await alice.open(bob.id, bob.addrs, ECHO), os.urandom(size)
    assert await round_trip(stream, data) == data


async def test_a_pump_gets_all_in_order_and_a_full_window_refuses_more(hosts, nursery):
    alice, bob = await hosts.start(), await hosts.start()
    stream, data, back = await alice.open(bob.id, bob.addrs, ECHO), os.urandom(3_000_000), bytearray()
    sent = 0
    while stream.try_send(data[sent : sent + 5000]):
        sent += 5000
    assert 0 < sent <= yamux.WINDOW
    await trio.sleep(0.05)  # so that some has come back before the pump starts
    nursery.start_soon(stream.pump, back.extend)
    await stream.send(data[sent:])
    await until(lambda: len(back) >= len(data))
    assert back == data
    assert alice.health()["buffered_bytes"] == bob.health()["buffered_bytes"] == 0


async def test_a_pump_that_was_told_to_stop_leaves_the_rest_unread(hosts):
    alice, bob = await hosts.start(), await hosts.start()
    stream, taken = await alice.open(bob.id, bob.addrs, ECHO), []
    await stream.send(b"first")
    assert await stream.pump(lambda data: taken.append(data) or True)
    await stream.send(b"second")
    await trio.sleep(0.05)
    assert (taken, await stream.receive()) == ([b"first"], b"second")
    await stream.close()
    assert not await stream.pump(taken.append)


async def test_a_burst_of_streams_shares_one_connection(hosts):
    alice, bob = await hosts.start(), await hosts.start()
    replies = []

    async def use():
        replies.append(await round_trip(await alice.open(bob.id, bob.addrs, ECHO)))

    async with trio.open_nursery() as nursery:
        for _ in range(40):
            nursery.start_soon(use)
    assert replies == [b"hello"] * 40
    assert bob.health()["connections"] == 1


async def test_closed_streams_leave_nothing_behind(hosts):
    alice, bob = await hosts.start(), await hosts.start()
    for _ in range(300):
        await (await alice.open(bob.id, bob.addrs, ECHO)).close()
    ends = alice.host.connections(bob.id) + bob.host.connections(alice.id)
    await until(lambda: not any(end.streams or end.counted for end in ends))
    assert len(ends) == 2


async def test_what_a_handler_sent_arrives_after_it_returns(hosts):
    alice, bob = await hosts.start(), await hosts.start()
    bob.serve("/whoami", lambda stream: stream.send(stream.peer.encode()))
    stream = await alice.open(bob.id, bob.addrs, "/whoami")
    assert [await stream.receive(), await stream.receive()] == [alice.id.encode(), b""]


async def test_cancelling_a_send_spoils_only_that_stream(hosts):
    alice, bob = await hosts.start(), await hosts.start()
    bob.serve("/deaf", lambda _: trio.sleep_forever())
    other, stuck = await alice.open(bob.id, bob.addrs, ECHO), await alice.open(bob.id, [], "/deaf")
    with trio.move_on_after(0.05) as deadline:
        try:
            await stuck.send(bytes(2_000_000))
        finally:
            await stuck.close()
    assert deadline.cancelled_caught
    assert await round_trip(other) == b"hello"


async def test_a_writer_that_filled_the_window_learns_that_the_reader_left(hosts):
    alice, bob = await hosts.start(), await hosts.start()
    bob.serve("/leaves", lambda _: until(lambda: bob.health()["buffered_bytes"] > yamux.WINDOW - 100))
    stream = await alice.open(bob.id, bob.addrs, "/leaves")
    with trio.fail_after(10), pytest.raises(Unreachable):
        await stream.send(bytes(2 * yamux.WINDOW))


async def test_closing_wakes_a_reader_and_a_lost_peer_fails_a_writer(hosts, nursery):
    alice, bob = await hosts.start(), await hosts.start()
    first, second = await alice.open(bob.id, bob.addrs, ECHO), await alice.open(bob.id, [], ECHO)
    nursery.start_soon(first.close)
    assert await first.receive() == b""
    await bob.stop()
    with pytest.raises(Unreachable, match=r"reset|lost"):
        await second.receive()
    with pytest.raises(Unreachable):
        await second.send(b"x")


async def test_a_failing_handler_resets_its_stream_and_is_logged_without_its_text(hosts):
    alice, bob = await hosts.start(), await hosts.start()

    async def fail(stream):
        raise ValueError(await stream.receive())

    bob.serve("/fail", fail)
    with capture_logs() as logs:
        stream = await alice.open(bob.id, bob.addrs, "/fail")
        await stream.send(b"secret")
        with pytest.raises(Unreachable, match="reset"):
            await stream.receive()
        await until(lambda: logs)
    assert "ValueError" in str(logs)
    assert "secret" not in str(logs)
    assert await round_trip(await alice.open(bob.id, [], ECHO)) == b"hello"


async def test_a_reset_after_a_clean_end_spoils_nothing(hosts):
    alice, bob = await hosts.start(), await hosts.start()

    async def answer(stream):
        stream.push(b"whole")
        stream.finish()
        stream.abort()

    bob.host.serve("/whole", answer)
    stream = await alice.open(bob.id, bob.addrs, "/whole")
    await until(lambda: not alice.host.connections(bob.id)[0].streams)
    assert [await stream.receive(), await stream.receive()] == [b"whole", b""]


async def test_a_peer_says_go_away_before_it_hangs_up(hosts):
    alice, bob = await hosts.start(), await hosts.start()
    await alice.open(bob.id, bob.addrs, ECHO)
    [connection] = alice.host.connections(bob.id)
    await bob.disconnect(alice.id)
    await until(lambda: connection.is_closed)
    assert connection.leaving


async def test_after_go_away_open_streams_finish_and_new_ones_take_another_connection(hosts):
    alice, bob = await hosts.start(), await hosts.start()
    stream = await alice.open(bob.id, bob.addrs, ECHO)
    [old] = alice.host.connections(bob.id)
    bob.host.connections(alice.id)[0].send_frame(yamux.GO_AWAY, 0, 0, yamux.NORMAL)
    assert await round_trip(stream) == b"hello"
    assert await round_trip(await alice.open(bob.id, bob.addrs, ECHO)) == b"hello"
    assert len(old.streams) == 1
    await stream.close()
    await until(lambda: old.is_closed)


async def test_dead_and_silent_addresses_do_not_hide_a_good_one(hosts, silent, closed):
    alice, bob = await hosts.start(), await hosts.start()
    assert await round_trip(await alice.open(bob.id, ["junk", closed, silent, *bob.addrs], ECHO))


async def test_each_way_to_fail_has_its_cause(hosts, silent, closed, monkeypatch, capfd):
    monkeypatch.setattr(dialler, "DIAL_SECONDS", 1)
    alice, bob, carol = await hosts.start(), await hosts.start(), await hosts.start()
    for peer, addrs, protocol, cause in [
        (bob.id, [closed], ECHO, "refused"),
        (bob.id, [silent], ECHO, "no answer"),
        (bob.id, carol.addrs, ECHO, "another peer"),
        (bob.id, [], ECHO, "no address"),
        (alice.id, alice.addrs, ECHO, "no address"),
        ("nonsense", bob.addrs, ECHO, "peer id"),
        (bob.id, bob.addrs, "/unknown", "does not speak /unknown"),
    ]:
        with pytest.raises(Unreachable, match=cause):
            await alice.open(peer, addrs, protocol)
    logging.getLogger("libp2p.host").error("noise")
    assert capfd.readouterr() == ("", "")


async def test_a_connection_that_went_silent_is_replaced(hosts, monkeypatch):
    alice, bob = await hosts.start(), await hosts.start()
    await alice.open(bob.id, bob.addrs, ECHO)
    monkeypatch.setattr(dialler, "REPLY_SECONDS", 0.5)
    [old] = alice.host.connections(bob.id)
    old.pipe.push = lambda _: None
    assert await round_trip(await alice.open(bob.id, bob.addrs, ECHO)) == b"hello"
    assert old.is_closed


async def test_only_a_connection_that_nobody_uses_is_closed_as_idle(hosts, monkeypatch):
    server = await hosts.start(server=True)
    second = await hosts.start(server, server=True)
    monkeypatch.setattr(yamux, "IDLE_SECONDS", 0.3)
    alice, bob, carol = await hosts.start(server), await hosts.start(), await hosts.start()
    stream = await alice.open(bob.id, bob.addrs, ECHO)
    await (await alice.open(carol.id, carol.addrs, ECHO)).close()
    links = alice.host.connections(server.id) + alice.host.connections(second.id)
    await until(lambda: carol.health()["connections"] == 0)
    await trio.sleep(0.5)
    assert [link.is_closed for link in links] == [False, False]
    assert await round_trip(stream) == b"hello"


async def test_a_connection_accepted_without_an_address_is_skipped():
    class AsOnMacos(socket.socket):
        lost = False

        def accept(self):
            accepted, source = super().accept()
            source, self.lost = source if self.lost else None, True
            return accepted, source

    taken = []
    with AsOnMacos(fileno=tcp.listen(parse(LOOPBACK)).detach()) as listener:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(tcp.accept_forever, listener, lambda sock, _: taken.append(sock.close()))
            for _ in range(2):
                (await tcp.connect(tcp.bound_address(listener))).close()
            await until(lambda: taken)
            nursery.cancel_scope.cancel()
    assert len(taken) == 1


async def test_a_busy_port_is_refused_and_is_free_again_afterwards(hosts):
    first = await hosts.start()
    with pytest.raises(UserError, match="port is in use"):
        async with libp2p_transport(listen=first.addrs, server=False)(Identity()):
            pass
    await (await hosts.start()).open(first.id, first.addrs, ECHO)
    await first.stop()
    assert (await hosts.start(listen=first.addrs)).addrs == first.addrs


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"listen": ["0.0.0.0:4001"]}, "Cannot listen on"),
        ({"named": ["/ip4/127.0.0.1/tcp/4001"]}, "not a server's address"),
        ({"relays": ["/ip4/127.0.0.1/tcp/4001"]}, "not a relay's address"),
        ({"mdns": True}, "--mdns needs an IPv4 address"),
        ({"upnp": True}, "--upnp needs an IPv4 address"),
        ({"announce": ["/ip4/0.0.0.0/tcp/4001"]}, "Cannot announce"),
    ],
)
def test_a_mistyped_address_gets_one_line(options, message):
    with pytest.raises(UserError, match=message):
        libp2p_transport(**{"listen": [LOOPBACK], "server": False} | options)


async def test_a_failed_join_names_the_server_and_reaches_the_caller_bare(closed):
    address = f"{closed}/p2p/{Identity().peer_id}"
    with pytest.raises(Unreachable, match=f"{address}: .*refused. Check"):
        async with libp2p_transport(listen=[LOOPBACK], server=False, named=[address])(Identity()) as node:
            await node.join([address])


async def test_a_server_can_be_named_by_its_host_name(hosts):
    server = await hosts.start(server=True)
    by_ip, server.address = server.address, server.address.replace("/ip4/127.0.0.1", "/dns4/localhost")
    assert (await hosts.start(server, listen=())).addrs == [f"{by_ip}/p2p-circuit"]


async def test_announced_addresses_replace_the_listening_ones(hosts, closed):
    assert (await hosts.start(server=True, announce=[closed])).addrs == [closed]


async def test_an_announced_name_is_advertised_with_the_address_that_it_has_now(hosts, monkeypatch):
    records = ["127.0.0.1"]

    async def resolve(_):
        return [ip_address(record) for record in records]

    monkeypatch.setattr(tcp, "resolve", resolve)
    monkeypatch.setattr(presence, "RESOLVE_SECONDS", 0.05)
    name = "/dns4/feed.example.org/tcp/4001"
    server = await hosts.start(server=True, announce=[name])
    assert server.addrs == [name, "/ip4/127.0.0.1/tcp/4001"]
    records[:] = ["127.0.0.2"]
    await until(lambda: server.addrs == [name, "/ip4/127.0.0.2/tcp/4001"])


async def test_a_server_given_by_name_is_remembered_by_name(hosts):
    server, alice = await hosts.start(server=True), await hosts.start()
    by_name = server.address.replace("/ip4/127.0.0.1", "/dns4/localhost")
    assert await alice.join([by_name]) == [by_name, server.address]


async def test_a_dial_back_succeeds_only_at_the_askers_own_open_port(hosts, closed):
    server, other = await hosts.start(server=True), await hosts.start()
    alice = await hosts.start(
        listen=[LOOPBACK, "/ip4/127.0.0.2/tcp/0"] if sys.platform == "linux" else [LOOPBACK]
    )
    own, *elsewhere = alice.addrs
    for address in [own, closed, *other.addrs, *elsewhere]:
        await alice.disconnect(server.id)
        link = await alice.dialler.connect(server.id, [parse(server.addrs[0])])
        assert await dialled_back(alice.host, link, [parse(address)]) == (
            parse(own) if address == own else None
        )


async def test_a_dial_back_uses_the_address_that_it_sees_and_only_three_times_a_minute(hosts):
    server, alice = await hosts.start(server=True), await hosts.start()
    link, own = await alice.dialler.connect(server.id, [parse(server.addrs[0])]), parse(alice.addrs[0])
    asked = Message.PeerInfo(addrs=[pack(replace(own, host="192.168.1.2"))])
    replies = []
    for _ in range(4):
        async with dialler.exchange(link, AUTONAT) as stream:
            send_message(stream, Message(type=Message.DIAL, dial=Message.Dial(peer=asked)))
            replies.append((await receive_message(stream, Message)).dialResponse)
    assert [(each.status, each.addr) for each in replies] == [(Message.OK, pack(own))] * 3 + [
        (Message.E_DIAL_REFUSED, b"")
    ]
