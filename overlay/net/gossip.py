"""Servers' announcements. Servers form a gossipsub mesh; a client only listens.

py-libp2p's router needs a thread and several timers per host. So a client subscribes in floodsub, which
every gossipsub router also serves, and needs neither.
"""

import math
from collections import deque
from collections.abc import Callable
from weakref import WeakKeyDictionary, WeakValueDictionary

import trio
from libp2p.abc import INetStream, ISubscriptionAPI
from libp2p.peer.id import ID
from libp2p.pubsub import floodsub, gossipsub
from libp2p.pubsub.pb.rpc_pb2 import RPC, Message
from libp2p.pubsub.pubsub import Pubsub
from libp2p.pubsub.rpc_queue import RpcQueue

from overlay.net import patches
from overlay.net.dialler import exchange
from overlay.net.host import Host, libp2p_id, peer_text
from overlay.net.limits import ANNOUNCEMENT_BURST, ANNOUNCEMENTS_PER_SECOND
from overlay.net.messages import receive_message, send_message
from overlay.net.tasks import contained
from overlay.net.yamux import Connection, Stream
from overlay.wire.allowance import Allowance
from overlay.wire.cards import open_card
from overlay.wire.errors import Violation

TOPIC = "/p2pcf/servers/1.0.0"

_HEARTBEAT_SECONDS = 30
_MESH_SHARES = 4
_SUBSCRIBE = RPC.SubOpts(subscribe=True, topicid=TOPIC)


def is_announcement(message: Message) -> bool:
    """A server's valid card, published by that server."""
    try:
        card = open_card(message.data)
    except Violation:
        return False
    return card.server and list(message.topicIDs) == [TOPIC] and libp2p_id(card.peer_id) == message.from_id


def _allowance(shares: int = 1) -> Allowance:
    """The rate limit is on whoever forwards announcements, since their signers can make up new ids."""
    return Allowance(shares * ANNOUNCEMENTS_PER_SECOND, shares * ANNOUNCEMENT_BURST)


async def _receive(stream: Stream) -> RPC:
    rpc = await receive_message(stream, RPC)
    await stream.connection.allowance.spend(1 + rpc.ByteSize() // 1024)
    await trio.lowlevel.checkpoint()
    return rpc


class _Pubsub(Pubsub):
    async def handle_sending_messages(self, peer_id: ID, stream: INetStream, queue: RpcQueue) -> None:
        """Reset the stream at the end. py-libp2p leaves it open and opens another, so they pile up."""
        await super().handle_sending_messages(peer_id, stream, queue)
        await stream.reset()


class Listener:
    def __init__(self, host: Host, deliver: Callable[[bytes], None]) -> None:
        self._deliver = deliver
        self._sources: dict[str, Allowance] = {}
        self._recent: deque[int] = deque(maxlen=ANNOUNCEMENT_BURST)
        host.serve(floodsub.PROTOCOL_ID, self._hear)

    async def link(self, server: Connection) -> None:
        """Listen to `server` until it goes away. The open stream also tells it to keep the connection."""
        self._sources[server.peer] = _allowance(_MESH_SHARES)
        try:
            async with exchange(server, floodsub.PROTOCOL_ID, math.inf) as stream:
                send_message(stream, RPC(subscriptions=[_SUBSCRIBE]))
                await server.closed.wait()
        finally:
            self._sources.pop(server.peer, None)

    async def _hear(self, stream: Stream) -> None:
        while allowance := self._sources.get(stream.connection.peer):
            for message in (await _receive(stream)).publish:
                if hash(message.data) not in self._recent and allowance.take() and is_announcement(message):
                    self._recent.append(hash(message.data))
                    self._deliver(message.data)


class Mesh:
    def __init__(self, host: Host, deliver: Callable[[bytes], None]) -> None:
        self._host = host
        self._deliver = deliver
        self._allowances: WeakKeyDictionary[Connection, Allowance] = WeakKeyDictionary()
        self._overall = _allowance(_MESH_SHARES)
        self._subscribers: set[Connection] = set()
        self._linking: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        protocols = [gossipsub.PROTOCOL_ID_V11, floodsub.PROTOCOL_ID]
        self._router = gossipsub.GossipSub(
            protocols,
            degree=6,
            degree_low=6,
            degree_high=12,
            heartbeat_interval=_HEARTBEAT_SECONDS,
            adaptive_gossip_enabled=False,
            # We have rate limits of our own, and these would silently drop messages that are within them.
            spam_protection_enabled=False,
            eclipse_protection_enabled=False,
        )
        self._pubsub = _Pubsub(host.libp2p, self._router)
        self._pubsub.set_topic_validator(TOPIC, self._validate, False)
        # Remove the listener that Pubsub has just added, which opens a stream to every peer that connects.
        host.swarm.notifees.pop()
        patches.run_in(self._pubsub, host.tasks)
        for protocol in protocols:
            host.serve(protocol, self._hear)

    async def start(self) -> None:
        subscription = await self._pubsub.subscribe(TOPIC)
        self._host.tasks.run_task(self._router.heartbeat)
        self._host.tasks.run_task(self._pass_up, subscription)

    def close(self) -> None:
        self._pubsub.seen_messages.stop()

    async def announce(self, card: bytes) -> None:
        await self._pubsub.publish(TOPIC, card)

    async def link(self, server: Connection) -> None:
        async with self._linking.setdefault(server.peer, trio.Lock()):
            await self._pubsub.ensure_peer_stream(server.peer_id)

    async def _hear(self, stream: Stream) -> None:
        """In place of the router's own reader, which starts a task for every entry that a stranger sends."""
        connection = stream.connection
        if connection not in self._allowances:
            self._allowances[connection] = _allowance()
            self._host.tasks.run_task(self._forget_when_closed, connection)
            await self.link(connection)
        while True:
            rpc = await _receive(stream)
            if connection.is_closed:
                return  # its sender may have been forgotten already
            if _SUBSCRIBE in rpc.subscriptions and connection not in self._subscribers:
                self._subscribers.add(connection)
                self._pubsub.handle_subscription(connection.peer_id, _SUBSCRIBE)
            for message in rpc.publish[:ANNOUNCEMENT_BURST]:
                is_new = not self._pubsub.seen_messages.has(self._pubsub.get_message_id(message))
                # For any other kind of id, py-libp2p would parse the sender's key (see `handshake`).
                is_ours = list(message.topicIDs) == [TOPIC] and peer_text(message.from_id)
                if is_new and is_ours and self._allowances[connection].take():
                    await contained(self._pubsub.push_msg, connection.peer_id, message)
            if rpc.HasField("control"):
                await self._router.handle_rpc(_on_our_topic(rpc), connection.peer_id)

    async def _forget_when_closed(self, connection: Connection) -> None:
        await connection.closed.wait()
        self._subscribers.discard(connection)
        patches.drop_subscriber(self._pubsub, connection.peer_id)
        # The router keeps these for ever, and its mesh keeps a peer that refused our stream.
        self._router.back_off.get(TOPIC, {}).pop(connection.peer_id, None)
        self._router.remove_peer(connection.peer_id)
        if self._subscribers.intersection(self._host.connections(connection.peer)):
            self._pubsub.handle_subscription(connection.peer_id, _SUBSCRIBE)

    def _validate(self, forwarder: ID, message: Message) -> bool:
        return is_announcement(message) and (forwarder == self._pubsub.my_id or self._overall.take())

    async def _pass_up(self, subscription: ISubscriptionAPI) -> None:
        async for message in subscription:
            if message.from_id != self._pubsub.my_id:
                self._deliver(message.data)


def _on_our_topic(rpc: RPC) -> RPC:
    """The router would keep state for any topic, and dial any peer, that a stranger names."""
    kept = RPC()
    for kind in ("graft", "prune", "ihave"):
        ours = [entry for entry in getattr(rpc.control, kind) if entry.topicID == TOPIC]
        getattr(kept.control, kind).extend(ours[:1])
    for prune in kept.control.prune:
        prune.ClearField("peers")
    for wanted in rpc.control.iwant[:1]:
        kept.control.iwant.add(messageIDs=list(dict.fromkeys(wanted.messageIDs))[:ANNOUNCEMENT_BURST])
    return kept
