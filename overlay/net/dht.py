"""Kademlia in libp2p's messages (github.com/libp2p/specs, kad-dht), on a network of our own.

py-libp2p's `KadDHT` takes its protocol id from module globals, puts clients in its table, answers lookups
from stale copies, does not say whether a put was stored, and keeps whatever strangers send it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import trio
from libp2p.kad_dht.pb.kademlia_pb2 import Message, Record

from overlay.net.addresses import Address, pack, unpack_all
from overlay.net.dialler import Dialler
from overlay.net.host import Host, libp2p_id, peer_text
from overlay.net.identify import identify
from overlay.net.limits import IDLE_SECONDS, MAX_ADDRESSES, REPLY_SECONDS
from overlay.net.messages import receive_message, send_message
from overlay.net.origins import origin
from overlay.net.records import Records, card_key, validated
from overlay.net.routing import BUCKET_SIZE, RoutingTable, Server, nearest, point
from overlay.net.tasks import within
from overlay.net.yamux import Connection, Stream
from overlay.wire.cards import latest, names_of, open_card
from overlay.wire.errors import Unreachable

PROTOCOL = "/p2pcf/kad/1.0.0"
# How many servers hold each card. A peer's joining cost depends on this, not on the size of the network.
REPLICAS = 4

_MAX_QUERIES = 60
_WALK_SECONDS = 20.0
# A walk goes on without a server that takes longer than this, once others have answered.
_PATIENCE_SECONDS = 3.0
_SHUN_SECONDS = 300.0
_MAX_SHUNNED = 256


@dataclass(frozen=True, slots=True)
class Answer:
    server: Server
    reply: Message


def _dialable(addresses: Sequence[Address]) -> tuple[Address, ...]:
    """A server is reached directly, by an IP address. Browsers need the name on its certificate."""
    return tuple(a.of(None) for a in addresses if (a.ip or a.web) and not a.relay)[:MAX_ADDRESSES]


def _put(key: bytes, card: bytes) -> Message:
    return Message(type=Message.PUT_VALUE, key=key, record=Record(key=key, value=card))


class Dht:
    def __init__(self, host: Host, dialler: Dialler, *, server: bool) -> None:
        self._host = host
        self._dialler = dialler
        self.table = RoutingTable(host.peer)
        self.records = Records() if server else None
        # Servers that the user named or that once answered: where to start again after a time offline.
        self._seeds: dict[str, Server] = {}
        self._shunned: dict[Server, float] = {}
        self._turns: WeakKeyDictionary[Connection, trio.Lock] = WeakKeyDictionary()
        dialler.locate = self._locate
        if server:
            host.serve(PROTOCOL, self._serve)

    async def join(self, seeds: Sequence[Server]) -> set[str]:
        """Returns the servers that answered. Raises the first seed's failure if none did."""
        earlier = [seed for seed in self._seeds.values() if all(seed.peer != new.peer for new in seeds)]
        self._seeds = {seed.peer: seed for seed in [*seeds, *earlier[:BUCKET_SIZE]]}
        return await self.refresh(also=seeds[:BUCKET_SIZE])

    @property
    def absent(self) -> list[Server]:
        return [seed for seed in self._seeds.values() if seed.peer not in self.table.servers]

    async def refresh(self, also: Sequence[Server] = ()) -> set[str]:
        """Contact `also`, and the nearest servers, retrying lost ones. Returns those that answered."""
        seeds = list(dict.fromkeys([*self._seeds.values(), *self.table.servers.values()]))
        failures: dict[Server, Unreachable] = {}
        # A server searches for its own id, which is how the others notice it.
        key = card_key(self._host.peer) if self.records is None else libp2p_id(self._host.peer).to_bytes()
        width = REPLICAS if self.records is None else BUCKET_SIZE
        answers = await self._walk(Message(type=Message.FIND_NODE, key=key), width, seeds, failures, also)
        if seeds and not answers:
            raise failures.get(seeds[0], Unreachable(f"no answer in {_WALK_SECONDS:g} s"))
        return {answer.server.peer for answer in answers}

    async def refresh_buckets(self) -> None:
        """Contact distant servers too, which a search for this peer's own id does not pass."""
        for key in self.table.keys_to_refresh():
            await self._walk(Message(type=Message.FIND_NODE, key=key), BUCKET_SIZE)

    def hear_of(self, peer: str, addresses: Sequence[Address]) -> None:
        """A server has announced itself. Anyone can, so it enters the table only once it has answered."""
        server, known = Server(peer, _dialable(addresses)), self.table.servers.get(peer)
        if not (known and set(server.addresses) <= set(known.addresses)):
            self._host.tasks.run_task(self._try, server)

    async def _try(self, server: Server) -> None:
        await self._ask(server, Message(type=Message.FIND_NODE, key=libp2p_id(server.peer).to_bytes()))
        self._admit(server)

    async def find_servers(self, key: bytes, count: int) -> list[Server]:
        """The nearest to `key` that answer."""
        answers = await self._walk(Message(type=Message.FIND_NODE, key=key), count)
        return nearest((answer.server for answer in answers), point(key), count)

    async def _locate(self, peer: str) -> tuple[Address, ...]:
        if peer not in self.table.servers:
            found = await self.find_servers(libp2p_id(peer).to_bytes(), 1)
        else:
            found = [self.table.servers[peer]]
        return next((server.addresses for server in found if server.peer == peer), ())

    async def publish(self, card: bytes) -> None:
        *others, own = names_of(open_card(card))
        await self._publish(card_key(own), card)
        for name in others:
            with suppress(Unreachable):  # another of the person's devices may have a later card there
                await self._publish(card_key(name), card)

    async def _publish(self, key: bytes, card: bytes) -> None:
        stored = self.records is not None and self.records.put(key, card, None, trio.current_time())

        async def store(server: Server) -> None:
            nonlocal stored
            with suppress(Unreachable):
                stored = (await self._ask(server, _put(key, card))).record.value == card or stored

        servers = await self.find_servers(key, REPLICAS)
        async with trio.open_nursery() as nursery:
            for server in servers:
                nursery.start_soon(store, server)
        if not stored:
            raise Unreachable("No server took this peer's address. Check the connection and --bootstrap.")

    async def lookup(self, peer: str) -> bytes | None:
        key = card_key(peer)
        local = self.records.get(key, trio.current_time()) if self.records is not None else None
        # Servers that joined since the card was stored may now be the nearest, so a miss looks wider.
        for width in (REPLICAS, BUCKET_SIZE):
            answers = await self._walk(Message(type=Message.GET_VALUE, key=key), width)
            values = {local, *(answer.reply.record.value for answer in answers)}
            cards = {value: card for value in values if value and (card := validated(key, value))}
            if cards or len(answers) < width:
                break
        if best := latest(cards):
            self._repair(key, best, local, answers)
        return best

    def _repair(self, key: bytes, best: bytes, local: bytes | None, answers: list[Answer]) -> None:
        """Give `best` to each server that had an older card, and to each of the nearest that had none."""
        if self.records is not None and local not in (None, best):
            self.records.put(key, best, None, trio.current_time())
        keepers = nearest((answer.server for answer in answers), point(key), REPLICAS)
        for answer in answers:
            held = answer.reply.record.value
            if held != best and (held or answer.server in keepers):
                self._host.tasks.run_task(self._ask, answer.server, _put(key, best))

    async def _walk(
        self,
        request: Message,
        width: int,
        seeds: Sequence[Server] = (),
        failures: dict[Server, Unreachable] | None = None,
        also: Sequence[Server] = (),
    ) -> list[Answer]:
        """Ask ever nearer servers, until `also` and the `width` nearest that are alive have answered."""
        target = point(request.key)
        start = seeds or self.table.nearest(request.key) or list(self._seeds.values())
        waiting, asked = set(start), set[Server]()
        pending: dict[Server, float] = {}
        answers: dict[str, Answer] = {}
        progress = trio.lowlevel.ParkingLot()

        async def ask(server: Server) -> None:
            try:
                reply = await self._ask(server, request)
            except Unreachable as error:
                if failures is not None:
                    failures[server] = error
                self.shun(server)
            else:
                answers[server.peer] = Answer(server, reply)
                self._admit(server)
                waiting.update(
                    s for s in self._servers_in(reply) if s not in asked and not self._is_shunned(s)
                )
            pending.pop(server, None)
            progress.unpark_all()

        with trio.move_on_after(_WALK_SECONDS):
            while True:
                now = trio.current_time()
                prompt = {server for server, since in pending.items() if now < since + _PATIENCE_SECONDS}
                alive = {s for s in waiting | prompt if s.peer not in answers}
                front = nearest(alive | {answer.server for answer in answers.values()}, target, width)
                front += alive.intersection(also)
                for server in waiting.intersection(front):
                    waiting.remove(server)
                    if len(asked) < _MAX_QUERIES:
                        asked.add(server)
                        pending[server] = now
                        # The request outlives the walk, so that its result still updates the table.
                        self._host.tasks.run_task(ask, server)
                awaited = [pending[server] for server in front if server in pending]
                if not awaited and (answers or not pending):
                    break
                with trio.move_on_at(min(awaited, default=float("inf")) + _PATIENCE_SECONDS):
                    await progress.park()
        return list(answers.values())

    async def _ask(self, server: Server, request: Message) -> Message:
        stream = await self._dialler.open(server.peer, server.addresses, PROTOCOL, server=True)
        try:
            with within(REPLY_SECONDS):
                send_message(stream, request)
                return await receive_message(stream, Message)
        finally:
            stream.release()

    def _servers_in(self, reply: Message) -> list[Server]:
        found = (self._server(entry.id, entry.addrs) for entry in reply.closerPeers[:BUCKET_SIZE])
        return [server for server in found if server]

    def _server(self, peer_id: bytes, packed: Sequence[bytes]) -> Server | None:
        addresses = _dialable(unpack_all(packed[:MAX_ADDRESSES]))
        peer = peer_text(peer_id)
        return Server(peer, addresses) if addresses and peer and peer != self._host.peer else None

    def _admit(self, server: Server) -> None:
        # The addresses that we were given may be stale, or a name that others will not resolve.
        dialled = [c.remote for c in self._host.connections(server.peer) if c.dialled and not c.remote.relay]
        addresses = tuple(dict.fromkeys([*dialled[:1], *server.addresses]))
        if dialled or server.peer not in self.table.servers:
            self.table.add(Server(server.peer, addresses[:MAX_ADDRESSES]))
        self._shunned.pop(server, None)

    def shun(self, server: Server) -> None:
        """Take a failed server out of the table, and for a while ignore other servers' referrals to it."""
        if self.table.servers.get(server.peer) == server:
            self.table.remove(server.peer)
            if len(self._seeds) < 2 * BUCKET_SIZE:
                self._seeds.setdefault(server.peer, server)
        self._shunned[server] = trio.current_time() + _SHUN_SECONDS
        if len(self._shunned) > _MAX_SHUNNED:
            del self._shunned[next(iter(self._shunned))]

    def _is_shunned(self, server: Server) -> bool:
        return self._shunned.get(server, 0) > trio.current_time() and not self._host.connections(server.peer)

    async def _serve(self, stream: Stream) -> None:
        asker = stream.connection
        # One request at a time from each connection, however many streams it opens.
        turn = self._turns.setdefault(asker, trio.Lock())
        while True:
            with within(IDLE_SECONDS):
                if await stream.ended():
                    return
                request = await receive_message(stream, Message)
                async with turn:
                    await asker.allowance.spend()
                    if request.type == Message.FIND_NODE and request.key == asker.peer_id.to_bytes():
                        with suppress(Unreachable):
                            await self._meet(asker)
                    if (reply := self._answer(request, asker)) is None:
                        return stream.abort()
                send_message(stream, reply)
                await stream.drain()

    async def _meet(self, connection: Connection) -> None:
        """Only a peer that itself serves the DHT enters the table."""
        said = await identify(connection)
        if PROTOCOL in said.protocols and (
            server := self._server(connection.peer_id.to_bytes(), said.listen_addrs)
        ):
            self.table.add(server)

    def _answer(self, request: Message, asker: Connection) -> Message | None:
        assert self.records is not None
        now, reply = trio.current_time(), Message(type=request.type, key=request.key)
        if request.type == Message.PUT_VALUE:
            record = Record(key=request.key, value=request.record.value)
            reply.record.CopyFrom(record)
            return reply if self.records.put(record.key, record.value, origin(asker.remote), now) else None
        if request.type == Message.PING:  # the spec lets us answer it, but not send it
            return reply
        if request.type == Message.GET_VALUE and (value := self.records.get(request.key, now)):
            reply.record.CopyFrom(Record(key=request.key, value=value))
        elif request.type not in (Message.GET_VALUE, Message.FIND_NODE):
            return None
        for server in self.table.nearest(request.key):
            if server.peer != asker.peer:
                reply.closerPeers.add(id=libp2p_id(server.peer).to_bytes(), addrs=map(pack, server.addresses))
        return reply
