import threading

import trio
from libp2p.pubsub.pb.rpc_pb2 import Message

from overlay.net import gossip
from overlay.net.host import libp2p_id
from overlay.net.limits import ANNOUNCEMENT_BURST
from tests.net.hosts import card, until


def heard_by(node):
    heard = []
    node.on_announcement(heard.append)
    return heard


async def test_an_announcement_reaches_every_server_and_client(hosts):
    servers = [await hosts.start(server=True)]
    for _ in range(7):
        servers.append(await hosts.start(servers[-1], server=True))
    threads = threading.active_count()
    clients = [await hosts.start(server) for server in servers]
    assert threading.active_count() <= threads
    newcomer = await hosts.start(servers[0], server=True)
    heard = [heard_by(node) for node in servers + clients]
    await newcomer.announce(card(newcomer, server=True))
    await until(lambda: all(heard))
    assert heard == [[card(newcomer, server=True)]] * len(heard)


async def test_only_a_servers_own_card_is_an_announcement(hosts):
    server, other = await hosts.start(server=True), await hosts.start(server=True)

    def message(data):
        return Message(data=data, from_id=libp2p_id(server.id).to_bytes(), topicIDs=[gossip.TOPIC])

    bad = [card(server), card(other, server=True), b"junk"]
    assert not any(gossip.is_announcement(message(data)) for data in bad)
    heard = heard_by(await hosts.start(server))
    for data in [*bad, card(server, server=True)]:
        await server.announce(data)
    await until(lambda: heard)
    assert heard == [card(server, server=True)]


async def test_a_client_that_comes_back_hears_again(hosts):
    """Fails without `patches.drop_subscriber`."""
    server = await hosts.start(server=True)
    alice = await hosts.start(server)
    for version in (1, 2):
        heard = heard_by(alice)
        await server.announce(announcement := card(server, version, server=True))
        await until(lambda: announcement in heard)  # noqa: B023
        await alice.stop()
        alice = await hosts.start(server, identity=alice.identity)


async def test_a_flood_of_announcements_is_cut_off(hosts):
    server = await hosts.start(server=True)
    flooder = await hosts.start(server, server=True)
    heard = heard_by(server)
    for version in range(2 * ANNOUNCEMENT_BURST):
        await flooder.announce(card(flooder, version, server=True))
    await until(lambda: len(heard) >= ANNOUNCEMENT_BURST)
    await trio.sleep(0.5)
    assert len(heard) <= ANNOUNCEMENT_BURST + 2
