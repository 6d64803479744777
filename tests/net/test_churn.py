"""Peers that come and go, rudely too, leave nothing behind."""

import pytest
import trio
from libp2p.pubsub import floodsub, gossipsub
from libp2p.pubsub.pb.rpc_pb2 import RPC
from libp2p.utils.varint import encode_uvarint

from overlay.net import gossip, tcp, yamux
from overlay.net.addresses import parse
from overlay.net.messages import propose, send_message
from tests.net.hosts import card, until


async def test_hanging_up_just_after_the_handshake_leaves_nothing(hosts, nursery):
    server, caller = await hosts.start(server=True), await hosts.start()
    address = parse(server.address)
    await trio.sleep(0.05)
    tasks = len(server.host.tasks.nursery.child_tasks)
    for attempt in range(60):
        pipe, _ = await caller.host.secure(caller.host.pipe(await tcp.connect(address)), address, True)
        propose(pipe, yamux.PROTOCOL)
        for _ in range(attempt % 6):
            await trio.lowlevel.checkpoint()
        pipe.abort()
    await until(lambda: len(server.host.tasks.nursery.child_tasks) <= tasks)
    assert (server.host.swarm.connections, server.health()["connections"]) == ({}, 0)


@pytest.mark.parametrize("kind", ["graft", "prune"])
async def test_the_mesh_forgets_a_peer_that_refused_its_stream(hosts, kind):
    server, caller = await hosts.start(server=True), await hosts.start()
    router = server._gossip._router
    caller.libp2p_host.remove_stream_handler(floodsub.PROTOCOL_ID)
    rpc = RPC()
    getattr(rpc.control, kind).add(topicID=gossip.TOPIC)
    send_message(
        await caller.dialler.open(server.id, [parse(server.address)], gossipsub.PROTOCOL_ID_V11), rpc
    )

    def remembered():
        return router.mesh[gossip.TOPIC] or router.back_off.get(gossip.TOPIC)

    await until(remembered)
    await caller.stop()
    await until(lambda: not remembered(), 5)


async def test_a_subscribers_passing_connections_leave_no_streams_on_its_lasting_one(hosts):
    server = await hosts.start(server=True)
    alice = await hosts.start(server)
    await until(lambda: server._gossip._pubsub.peers)
    [lasting] = server.host.swarm.get_connections()
    for _ in range(8):
        twin = await hosts.start(identity=alice.identity)
        await twin.open(server.id, server.addrs, floodsub.PROTOCOL_ID)
        await twin.stop()
        await until(lambda: server.health()["connections"] == 1 and server._gossip._pubsub.peers)
    await until(lambda: len(lasting.get_streams()) <= 2, 5)
    heard = []
    alice.on_announcement(heard.append)
    await server.announce(card(server, server=True))
    await until(lambda: heard)


async def test_an_endless_answer_to_the_routers_proposal_is_cut_off(hosts):
    server, caller = await hosts.start(server=True), await hosts.start()
    refused = trio.Event()

    async def answer(wrapped):
        wrapped.muxed_stream.push(encode_uvarint(2**30))
        while await wrapped.muxed_stream.pull():
            pass
        refused.set()

    caller.host.swarm.set_stream_handler(answer)
    await caller.open(server.id, server.addrs, floodsub.PROTOCOL_ID)
    with trio.fail_after(5):
        await refused.wait()
