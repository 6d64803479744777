"""Servers' announcements. Servers form a gossipsub mesh; a client only listens.

py-libp2p's router needs a thread and several timers per host. So a client subscribes in floodsub, which
every gossipsub router also serves, and needs neither.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import cast
from weakref import WeakKeyDictionary, WeakValueDictionary

import trio
from libp2p.abc import INetStream, ISubscriptionAPI
from libp2p.peer.id import ID
from libp2p.pubsub import floodsub, gossipsub
from libp2p.pubsub.pb.rpc_pb2 import RPC, Message
from libp2p.pubsub.pubsub import Pubsub

from overlay.net import patches
from overlay.net.dialler import exchange
from overlay.net.host import Host, libp2p_id
from overlay.net.limits import ANNOUNCEMENT_BURST, ANNOUNCEMENTS_PER_SECOND, MAX_MESSAGE_BYTES
from overlay.net.messages import receive_message, send_message
from overlay.net.yamux import Connection, Stream
from overlay.wire.cards import open_card
from overlay.wire.errors import Violation

TOPIC = "/p2pcf/servers/1.0.0"

_HEARTBEAT_SECONDS = 30
_MESH_SHARES = 4


def is_announcement(message: Message) -> bool:
    """A server's valid card, published by that server."""
    try:
        card = open_card(message.data)
    except Violation:
        return False
    return card.server and list(message.topicIDs) == [TOPIC] and libp2p_id(card.peer_id) == message.from_id


class _Allowance:
    """Ids cost nothing, so whoever forwards announcements is held to a rate."""

    def __init__(self, shares: int = 1) -> None:
        self._shares = shares
        self._full_at = 0.0

    def take(self) -> bool:
        now = trio.current_time()
        full_at = max(self._full_at, now) + 1 / (ANNOUNCEMENTS_PER_SECOND * self._shares)
        if allowed := full_at - now <= ANNOUNCEMENT_BURST / ANNOUNCEMENTS_PER_SECOND:
            self._full_at = full_at
        return allowed


class Listener:
    def __init__(self, host: Host, deliver: Callable[[bytes], None]) -> None:
        self._deliver = deliver
        self._sources: dict[str, _Allowance] = {}
        self._recent: deque[int] = deque(maxlen=ANNOUNCEMENT_BURST)
        host.serve(floodsub.PROTOCOL_ID, self._hear)

    async def link(self, server: Connection) -> None:
        """Listen to `server` until it goes away. The open stream also tells it to keep the connection."""
        self._sources[server.peer] = _Allowance(_MESH_SHARES)
        try:
            async with exchange(server, floodsub.PROTOCOL_ID, math.inf) as stream:
                send_message(stream, RPC(subscriptions=[RPC.SubOpts(subscribe=True, topicid=TOPIC)]))
                await server.closed.wait()
        finally:
            self._sources.pop(server.peer, None)

    async def _hear(self, stream: Stream) -> None:
        while allowance := self._sources.get(stream.connection.peer):
            for message in (await receive_message(stream, RPC)).publish:
                if hash(message.data) not in self._recent and allowance.take() and is_announcement(message):
                    self._recent.append(hash(message.data))
                    self._deliver(message.data)
            await trio.lowlevel.checkpoint()


class _Router(gossipsub.GossipSub):
    async def handle_rpc(self, rpc: RPC, sender_peer_id: ID) -> None:
        # The router would keep state for any topic, and dial any peer, that a stranger names here.
        kept = RPC()
        for kind in ("graft", "prune", "ihave"):
            getattr(kept.control, kind).extend(
                [c for c in getattr(rpc.control, kind) if c.topicID == TOPIC][:1]
            )
        for prune in kept.control.prune:
            prune.ClearField("peers")
        kept.control.iwant.extend(rpc.control.iwant[:1])
        await super().handle_rpc(kept, sender_peer_id)


class Mesh:
    def __init__(self, host: Host, deliver: Callable[[bytes], None]) -> None:
        self._host = host
        self._deliver = deliver
        self._allowances: WeakKeyDictionary[Connection, _Allowance] = WeakKeyDictionary()
        self._overall = _Allowance(_MESH_SHARES)
        self._linking: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        protocols = [gossipsub.PROTOCOL_ID_V11, floodsub.PROTOCOL_ID]
        self._router = _Router(
            protocols,
            degree=6,
            degree_low=6,
            degree_high=12,
            heartbeat_interval=_HEARTBEAT_SECONDS,
            adaptive_gossip_enabled=False,
            # It drops silently what the validator has already accepted.
            spam_protection_enabled=False,
            eclipse_protection_enabled=False,
        )
        self._pubsub = Pubsub(
            host.libp2p, self._router, max_inbound_rpc_size=MAX_MESSAGE_BYTES, allowed_topics={TOPIC}
        )
        self._pubsub.set_topic_validator(TOPIC, self._validate, False)
        # Left alone, it would open a stream to every peer that connects.
        host.swarm.notifees.pop()
        for protocol in protocols:
            host.libp2p.set_stream_handler(protocol, self._on_stream)
        for service in (self._router, self._pubsub):
            patches.run_in(service, host.tasks)

    async def start(self) -> None:
        subscription = await self._pubsub.subscribe(TOPIC)
        self._host.tasks.run_task(self._router.heartbeat)
        self._host.tasks.run_task(self._relay_upward, subscription)

    def close(self) -> None:
        self._pubsub.seen_messages.stop()

    async def announce(self, card: bytes) -> None:
        await self._pubsub.publish(TOPIC, card)

    async def link(self, server: Connection) -> None:
        async with self._linking.setdefault(server.peer, trio.Lock()):
            await self._pubsub.ensure_peer_stream(server.peer_id)

    async def _on_stream(self, stream: INetStream) -> None:
        connection = cast(Connection, stream.muxed_conn)
        try:
            await self.link(connection)
            await self._pubsub.continuously_read_stream(stream)
        finally:
            patches.drop_subscriber(self._pubsub, connection.peer_id)

    def _validate(self, forwarder: ID, message: Message) -> bool:
        via = self._host.connections(str(forwarder))
        if via and not self._allowances.setdefault(via[0], _Allowance()).take():
            return False
        return is_announcement(message) and (not via or self._overall.take())

    async def _relay_upward(self, subscription: ISubscriptionAPI) -> None:
        async for message in subscription:
            if message.from_id != libp2p_id(self._host.peer):
                self._deliver(message.data)
