"""`overlay.wire.transport.Transport`, on py-libp2p."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

import trio
from libp2p.abc import IHost
from libp2p.peer.peerstore import PeerStoreError

from overlay.net import tcp, yamux
from overlay.net.addresses import Address, AddressFilter, parse_all, widest_first
from overlay.net.autonat import DialBack
from overlay.net.dht import Dht
from overlay.net.dialler import Dialler
from overlay.net.gossip import Listener, Mesh
from overlay.net.host import Host, libp2p_id
from overlay.net.limits import DIAL_SECONDS, REPLY_SECONDS
from overlay.net.options import Options, announce_address, by_peer, lan_listeners, server_address
from overlay.net.presence import Presence, Reachability
from overlay.net.relay import Relay
from overlay.net.suspend import watch_for_suspend
from overlay.net.tasks import Tasks
from overlay.wire.cards import open_card
from overlay.wire.errors import Unreachable
from overlay.wire.identity import Identity
from overlay.wire.transport import OpenTransport, Stream
from recsys.errors import UserError

if TYPE_CHECKING:
    from overlay.net.nearby import Nearby
    from overlay.net.router import Router


def libp2p_transport(
    *,
    listen: Sequence[str] | None,
    server: bool,
    port: int = 0,
    named: Sequence[str] = (),
    announce: Sequence[str] = (),
    relays: Sequence[str] = (),
    mdns: bool = False,
    upnp: bool = False,
    on_wake: Callable[[], None] | None = None,
) -> OpenTransport:
    """A network for `open_peer`.

    With no `listen`, it listens at `port` on every interface, IPv6 included. `named` are the bootstrap
    addresses that the user gave; with `listen` and `relays` they decide where the peer may dial. `announce`
    replaces the advertised addresses of a peer whose public address is not its own. `on_wake` is called
    when peers may have come into reach: the computer has been asleep, or mDNS has found one.
    """
    listening = None if listen is None else [tcp.listen_address(text) for text in listen]
    through = [server_address(text, "relay") for text in relays]
    bound = [Address("ip4", "0.0.0.0", port)] if listening is None else listening
    if (mdns or upnp) and not lan_listeners(bound):
        raise UserError(
            f"{'--mdns' if mdns else '--upnp'} needs an IPv4 address that other machines can reach. "
            "Leave --listen out, or add /ip4/0.0.0.0/tcp/0."
        )
    options = Options(
        listening=listening,
        port=port,
        announced=[announce_address(text) for text in announce],
        filter=AddressFilter.for_peer(bound, [*map(server_address, named), *through]),
        relays=by_peer(through),
        server=server,
        mdns=mdns,
        upnp=upnp,
        on_wake=on_wake,
    )
    return partial(_open, options)


@asynccontextmanager
async def _open(options: Options, identity: Identity) -> AsyncIterator["Libp2pTransport"]:
    tcp.raise_descriptor_limit()
    failure: BaseException | None = None
    with ExitStack() as stack:
        if options.listening is None:
            sockets = [(stack.enter_context(each), "") for each in tcp.listen_everywhere(options.port)]
        else:
            sockets = [(stack.enter_context(tcp.listen(asked)), asked.web) for asked in options.listening]
        async with trio.open_nursery() as nursery:
            host = Host(identity, Tasks(nursery))
            transport = Libp2pTransport(host, options, [tcp.bound_address(*each) for each in sockets])
            try:
                await transport.start()
                for listener, web in sockets:
                    nursery.start_soon(
                        tcp.accept_forever, listener, host.accept_websocket if web else host.accept
                    )
                if options.on_wake:
                    nursery.start_soon(watch_for_suspend, host, options.on_wake)
                yield transport
            except BaseException as error:
                # The caller's own error should reach it as it was, not in the nursery's group.
                failure = error
            finally:
                nursery.cancel_scope.cancel()
                transport.close()
    if failure:
        raise failure


class _PeerStream(Stream):
    def __init__(self, stream: yamux.Stream, protocol: str) -> None:
        self._stream = stream
        # Our own protocols trust only whole frames, so to them every end is the same.
        self._reports_cuts = not protocol.startswith("/p2pcf/")
        self.peer = stream.connection.peer

    async def receive(self) -> bytes:
        data = await self._stream.pull()
        if not data and self._stream.cut and self._reports_cuts:
            raise Unreachable(self._stream.cut)
        return data

    async def send(self, data: bytes) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        self._stream.push(data)
        if not await self._stream.drain():
            raise Unreachable(self._stream.cut or self._stream.connection.loss)

    async def close(self) -> None:
        self._stream.release()

    def try_send(self, data: bytes) -> bool:
        return self._stream.try_send(data)

    async def pump(self, take: Callable[[bytes], bool | None]) -> bool:
        while not await self._stream.hand_over(take):
            if not (data := await self.receive()):
                return False
            if take(data):
                break
            del data  # or each idle stream would keep its last read
        return True


class Libp2pTransport:
    def __init__(self, host: Host, options: Options, bound: list[Address]) -> None:
        self.host, self._options, self._bound = host, options, bound
        self._nearby: Nearby | None = None
        self._router: Router | None = None
        server = options.server
        # Two servers that dial each other at once from their listening ports would both lead the handshake.
        self.dialler = Dialler(host, options.filter, () if server else bound)
        self.dht = Dht(host, self.dialler, server=server)
        self._card: bytes | None = None
        self._listeners: list[Callable[[bytes], None]] = []
        self._gossip = (Mesh if server else Listener)(host, self._on_announcement)
        self._relay = Relay(host) if server else None
        if server:
            DialBack(host, self.dialler)
        self._presence = Presence(
            host,
            self.dialler,
            self.dht,
            listening=bound,
            announced=options.announced,
            relays=options.relays,
            on_link=self._on_link,
        )
        host.swarm.reach = self._reach

    async def start(self) -> None:
        if isinstance(self._gossip, Mesh):
            await self._gossip.start()
        if self._options.upnp:
            from overlay.net.router import Router

            self._router = Router(lan_listeners(self._bound)[0], self._presence.forward)
            self.host.tasks.run_task(self._router.run)
            with trio.move_on_after(REPLY_SECONDS):  # so that the ready line holds the public address
                await self._router.asked.wait()
        if self._options.mdns:
            from overlay.net.nearby import Nearby

            self._nearby = Nearby(
                self.host.peer, lan_listeners(self._bound), self._options.on_wake or (lambda: None)
            )
            self.dialler.nearby = self._nearby.addresses
            self.host.tasks.run_task(self._nearby.run)
        await self._presence.start()

    def close(self) -> None:
        self.host.close()
        if isinstance(self._gossip, Mesh):
            self._gossip.close()

    @property
    def addrs(self) -> list[str]:
        return [str(address) for address in self.host.addresses]

    @property
    def reachability(self) -> Reachability:
        return self._presence.reachability

    @property
    def libp2p_host(self) -> IHost:
        """For an app's own protocols: `set_stream_handler`, `new_stream` and `connect` work as usual."""
        return self.host.libp2p

    def health(self) -> dict[str, int | str]:
        """Counts for `doctor` and for metrics. None of them names a peer."""
        health: dict[str, int | str] = {
            "reachability": self.reachability,
            "connections": self.host.connection_count,
            "dht_servers": len(self.dht.table.servers),
            "dht_records": len(self.dht.records or ()),
            "circuits": self._relay.circuit_count if self._relay else 0,
            "buffered_bytes": self.host.buffers.total,
        }
        if nearby := self._nearby:
            health |= {"nearby": nearby.count, "nearby_problem": nearby.problem}
        if router := self._router:
            health |= {"forwarded": str(router.outside or ""), "router_problem": router.problem}
        return health

    async def addrs_changed(self) -> None:
        await self._presence.changed.wait()

    def allow(self, addrs: Sequence[str]) -> None:
        self.dialler.filter = self.dialler.filter.naming(parse_all(addrs))

    def serve(self, protocol: str, handler: Callable[[Stream], Awaitable[None]]) -> None:
        self.host.serve(protocol, lambda stream: handler(_PeerStream(stream, protocol)))

    async def open(self, peer: str, addrs: Sequence[str], protocol: str) -> Stream:
        return _PeerStream(await self.dialler.open(peer, parse_all(addrs), protocol), protocol)

    async def disconnect(self, peer: str) -> None:
        for connection in self.host.all_connections(peer):
            connection.abort()

    async def join(self, servers: Sequence[str]) -> list[str]:
        addresses = [server_address(text) for text in servers] if len(servers) == 1 else parse_all(servers)
        seeds = {seed.peer: seed for seed in by_peer(addresses) if seed.peer != self.host.peer}
        answered: set[str] = set()
        if seeds:
            try:
                answered = await self.dht.join(list(seeds.values()))
            except Unreachable as error:
                first = next(a for a in addresses if a.peer in seeds)
                raise Unreachable(self._cannot_join(first, error)) from None
            # So that the first card and the first invite already hold a circuit, if one is needed.
            with trio.move_on_after(DIAL_SECONDS):
                await self._presence.settled.wait()
        return [
            str(address.of(server.peer))
            for server in self.dht.table.servers.values()
            if server.peer in answered or any(c.dialled for c in self.host.connections(server.peer))
            for address in self._worth_keeping([*server.addresses, *seeds.get(server.peer, server).addresses])
        ]

    def _worth_keeping(self, addresses: list[Address]) -> list[Address]:
        """A server's address to rejoin by, a host name if it has one, and then the one to give to others."""
        usable = list(filter(self.dialler.filter.allows, addresses))
        usable = [address for address in usable if not address.web] or usable
        names, ips = [a for a in usable if not a.ip], [a for a in usable if a.ip]
        return list(dict.fromkeys((names or ips)[:1] + widest_first(ips)[:1]))

    async def publish(self, card: bytes) -> None:
        self._card = card
        await self.dht.publish(card)

    async def lookup(self, peer: str) -> bytes | None:
        return await self.dht.lookup(peer)

    async def announce(self, card: bytes) -> None:
        if isinstance(self._gossip, Mesh):
            await self._gossip.announce(card)

    def on_announcement(self, handler: Callable[[bytes], None]) -> None:
        self._listeners.append(handler)

    def _on_announcement(self, signed: bytes) -> None:
        card = open_card(signed)
        self.dht.hear_of(card.peer_id, parse_all(card.addrs))
        for listener in self._listeners:
            listener(signed)

    async def _on_link(self, server: yamux.Connection, lost_one: bool) -> None:
        if lost_one and self._card:
            # A server that went away took its copy of the card with it.
            self.host.tasks.run_task(self.dht.publish, self._card)
        await self._gossip.link(server)

    async def _reach(self, peer: str) -> None:
        """For py-libp2p's `new_stream` and `connect`: by the addresses it was given, else by the DHT."""
        with suppress(Unreachable, PeerStoreError):
            given = self.host.swarm.peerstore.addrs(libp2p_id(peer))
            await self.dialler.connect(peer, parse_all(map(str, given)))
            return
        card = await self.lookup(peer)
        await self.dialler.connect(peer, parse_all(open_card(card).addrs) if card else [])

    def _cannot_join(self, address: Address, error: Unreachable) -> str:
        if not self.dialler.filter.public and not self.dialler.filter.allows(address):
            return (
                f"Cannot reach {address} while listening on loopback alone. Pass --listen /ip4/0.0.0.0/tcp/0."
            )
        return (
            f"Cannot reach the server {address}: {error}. Check the address, and that the server is running."
        )
