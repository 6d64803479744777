"""Staying reachable: the servers and relays that a peer keeps, and the addresses that it advertises."""

import math
import random
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import trio
from libp2p.relay.circuit_v2.protocol import STOP_PROTOCOL_ID as STOP

from overlay.net import tcp
from overlay.net.addresses import Address, for_browsers, unpack_all, widest_first
from overlay.net.autonat import dialled_back
from overlay.net.dht import Dht
from overlay.net.dialler import Dialler
from overlay.net.holepunch import HolePuncher
from overlay.net.host import Host
from overlay.net.identify import identify
from overlay.net.interfaces import interface_addresses
from overlay.net.limits import DIAL_SECONDS, MAX_ADDRESSES, MAX_OFFERED, REPLY_SECONDS
from overlay.net.records import card_key
from overlay.net.relay import Reserved, accept_circuit, reserve
from overlay.net.routing import Server
from overlay.net.tasks import contained, log, within
from overlay.net.yamux import Connection, Stream
from overlay.wire.errors import Unreachable

Reachability = Literal["local", "unknown", "direct", "relayed", "unreachable"]

RELAYS = 2
_SERVER_LINKS = 4
PING_SECONDS = 10.0
_REFRESH_SECONDS = 600.0
RECHECK_SECONDS = 1800.0
# A peer gives up its circuit only once two servers have dialled it back: a firewall may admit just one.
_VERDICTS = 2
RESOLVE_SECONDS = 300.0


@dataclass
class _Link:
    """What one server or relay has shown about this peer."""

    connection: Connection | None = None
    seen: Address | None = None  # this peer's end of the connection, from outside
    server_addresses: tuple[Address, ...] = ()
    checked: bool = False
    reached_at: Address | None = None
    reserved: Reserved | None = None
    circuit: Address | None = None
    web_circuit: Address | None = None


def needs_circuit(
    reached_at: Address | None, own: list[Address], server_addresses: Sequence[Address]
) -> bool:
    """Whether some of a server's other clients may be unable to dial where the server did.

    A forwarded port often fails from inside the same home, IPv6 from a home without it, and a local address
    from anywhere else. A browser can dial no client at all.
    """
    if not reached_at or reached_at not in own or for_browsers(server_addresses):
        return True
    if reached_at.reaches_far:
        return reached_at.kind != "ip4"
    return any(address.reaches_far for address in server_addresses)


class Presence:
    def __init__(
        self,
        host: Host,
        dialler: Dialler,
        dht: Dht,
        *,
        listening: list[Address],
        announced: list[Address],
        relays: Sequence[Server],
        on_link: Callable[[Connection, bool], Awaitable[None]],
    ) -> None:
        """`relays` offer circuits and nothing else.

        `on_link` runs for as long as each link to a server lasts, and is told if an earlier link was lost.
        """
        self._host = host
        self._dialler = dialler
        self._dht = dht
        self._listening = listening
        self._announced = announced
        self._resolved: dict[Address, list[Address]] = {
            name: [] for name in announced if not (name.ip or name.web)
        }
        self._on_link = on_link
        self._local = bool(listening) and not dialler.filter.public
        self._links: dict[str, _Link] = {}
        self._relays = {relay: _Link() for relay in relays}
        self._forwarded: list[Address] = []
        self._new_verdict = trio.Event()
        self._lost_one = False
        self._retry_seconds = 1.0
        self._wake = trio.Event()
        self._puncher = HolePuncher(host, dialler, listening, self._outside)
        self.changed = trio.Event()
        self.settled = trio.Event()
        dht.table.on_added = lambda: self._wake.set()
        host.serve(STOP, self._on_circuit)
        self._advertise()

    @property
    def reachability(self) -> Reachability:
        links = self._links.values()
        if self._local:
            return "local"
        if any(link.circuit and not link.reached_at for link in links):
            return "relayed"
        if any(link.reached_at for link in links):
            return "direct"
        if any(link.circuit for link in self._relays.values()):
            return "relayed"
        return "unreachable" if any(link.checked for link in links) else "unknown"

    async def start(self) -> None:
        if self._resolved:
            await self._resolve_names()
            self._host.tasks.run_task(self._follow_names)
        self._host.tasks.nursery.start_soon(self._keep_links)
        tried = [trio.Event() for _ in self._relays]
        for relay, event in zip(self._relays, tried, strict=True):
            self._host.tasks.run_task(self._keep_relay, relay, event)
        # So that the first card and the first invite already hold their circuits.
        with trio.move_on_after(DIAL_SECONDS):
            for event in tried:
                await event.wait()

    def forward(self, outside: Address | None) -> None:
        """The router now forwards that address to this peer, or none."""
        self._forwarded = [outside] if outside else []
        self._advertise()

    async def _resolve_names(self) -> None:
        """Others resolve only names that their users gave, so each name's IP addresses are advertised too."""
        for name in self._resolved:
            try:
                with within(REPLY_SECONDS):
                    found = [Address.at(ip, name.port) for ip in await tcp.resolve(name)]
                self._resolved[name] = list(filter(self._dialler.filter.allows, found))
            except Unreachable:
                log.warning("the name in --announce was not found; check its DNS record", name=name.host)
        self._advertise()

    async def _follow_names(self) -> None:
        while True:
            await trio.sleep(RESOLVE_SECONDS)
            await self._resolve_names()

    def _direct(self) -> list[Address]:
        resolved = [address for found in self._resolved.values() for address in found]
        return self._forwarded + (self._announced + resolved or interface_addresses(self._listening))

    async def _keep_links(self) -> None:
        is_server = self._dht.records is not None
        wanted = _SERVER_LINKS if is_server else RELAYS
        while True:
            self._wake = trio.Event()
            # A client stays with servers that hold its card, and so notices when they lose it. Servers
            # choose at random, which keeps their mesh in one piece.
            known = self._dht.table.nearest(random.randbytes(8) if is_server else card_key(self._host.peer))
            for server in [each for each in known if each.peer not in self._links][
                : wanted - len(self._links)
            ]:
                self._links[server.peer] = _Link()
                self._host.tasks.run_task(self._keep, server)
            short = len(self._links) < wanted and self._dht.absent
            pause = self._retry_seconds if short else _REFRESH_SECONDS if is_server else math.inf
            with trio.move_on_after(pause * random.uniform(1, 1.25)):
                await self._wake.wait()
                continue
            self._retry_seconds = min(2 * self._retry_seconds, 300 if self._links else 15)
            with suppress(Unreachable):
                await self._dht.refresh()
                if is_server and not short:
                    await self._dht.refresh_buckets()

    async def _keep(self, server: Server) -> None:
        link, began = self._links[server.peer], trio.current_time()
        try:
            connection = link.connection = await self._dialler.connect(
                server.peer, server.addresses, direct=True, server=True
            )
            connection.keep_for(math.inf)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(contained, self._on_link, connection, self._lost_one)
                nursery.start_soon(contained, self._stay_reachable, server, link, connection)
                await connection.closed.wait()
                nursery.cancel_scope.cancel()
        finally:
            del self._links[server.peer]
            self._lost_one = True
            if trio.current_time() - began > PING_SECONDS:
                self._retry_seconds = 1.0
            self._dht.shun(server)
            self._on_verdict()
            self._wake.set()

    async def _keep_relay(self, relay: Server, tried: trio.Event) -> None:
        pause, warned = 1.0, False
        while True:
            link = self._relays[relay]
            try:
                connection = await self._dialler.connect(
                    relay.peer, relay.addresses, direct=True, server=True
                )
                link.connection = connection
                connection.keep_for(math.inf)
                await self._observe(link, connection)
                while not connection.is_closed:
                    await self._hold_circuit(relay, link, connection)
                    tried.set()
                    await connection.ping(PING_SECONDS)
                    if not connection.is_closed:
                        pause, warned = 1.0, False
            except Unreachable as error:
                if not warned:
                    log.warning(
                        "a relay holds no circuit for this peer; trying again",
                        relay=relay.peer,
                        cause=str(error),
                    )
                warned = True
            tried.set()
            self._relays[relay] = _Link()
            self._advertise()
            await trio.sleep(pause)
            pause = min(2 * pause, 300)

    async def _stay_reachable(self, server: Server, link: _Link, connection: Connection) -> None:
        try:
            while not connection.is_closed:
                with suppress(Unreachable):  # the last dial-back's result stands
                    await self._observe(link, connection)
                    if candidates := self._candidates(link):
                        link.reached_at = await dialled_back(self._host, connection, candidates)
                link.checked = True
                self._on_verdict()
                recheck_at = math.inf if self._local else trio.current_time() + RECHECK_SECONDS
                while trio.current_time() < recheck_at and not connection.is_closed:
                    await self._follow_verdicts(server, link, connection, recheck_at)
        except Unreachable:
            connection.abort()

    async def _follow_verdicts(
        self, server: Server, link: _Link, connection: Connection, until: float
    ) -> None:
        if self._wants_circuit(link):
            await self._hold_circuit(server, link, connection)
            self.settled.set()
            # Nobody can reach this peer while the link is dead, so it cannot wait for TCP to notice.
            await connection.ping(PING_SECONDS)
        else:
            link.reserved = link.circuit = link.web_circuit = None
            self._advertise()
            self.settled.set()
            with trio.move_on_at(until):
                await self._new_verdict.wait()

    def _on_verdict(self) -> None:
        self._new_verdict.set()
        self._new_verdict = trio.Event()
        self._advertise()

    def _wants_circuit(self, link: _Link) -> bool:
        if self._dht.records is not None:  # a server is only ever dialled directly, if it can be
            return not (link.reached_at or self._local)
        if self._local:
            return bool(for_browsers(link.server_addresses))
        confirmations = sum(bool(each.reached_at) for each in self._links.values())
        own = interface_addresses(self._listening) if confirmations >= _VERDICTS else []
        return needs_circuit(link.reached_at, own, link.server_addresses)

    async def _hold_circuit(self, server: Server, link: _Link, connection: Connection) -> None:
        """Reserve one, unless the reservation has long enough to run."""
        if link.reserved and trio.current_time() < link.reserved.renew_at:
            return
        link.reserved = await reserve(connection)
        # A connection that the server opened comes from a port that nobody listens on.
        via = (
            connection.remote
            if connection.dialled
            else max(server.addresses, key=self._dialler.filter.allows)
        )
        if via.web or via.kind == "ip6" or not via.reaches_far:
            via = widest_first([via, *link.server_addresses])[0]
        web = for_browsers(link.server_addresses)
        link.circuit = replace(via, relay=server.peer, peer=None)
        link.web_circuit = web and replace(web, relay=server.peer, peer=None)
        self._advertise()

    async def _observe(self, link: _Link, connection: Connection) -> None:
        said = await identify(connection)
        link.server_addresses = tuple(
            [a for a in unpack_all(said.listen_addrs[:MAX_OFFERED]) if not a.relay][:MAX_ADDRESSES]
        )
        if not self._local:
            link.seen = next(iter(unpack_all([said.observed_addr])), None)

    def _candidates(self, link: _Link) -> list[Address]:
        """This peer's ports, at the IP address that the server sees."""
        if not (seen := link.seen):
            return []
        ports = [a.port for a in self._direct() + self._listening if a.kind == seen.kind and not a.web]
        return [Address(seen.kind, seen.host, port) for port in dict.fromkeys(ports)]

    def _every_link(self) -> list[_Link]:
        return [*self._links.values(), *self._relays.values()]

    def _outside(self) -> list[Address]:
        """Our addresses for a hole punch. First come those at which servers saw our listening port."""
        links = self._every_link()
        mapped = [link.seen for link in links if link.seen and link.connection in self._dialler.from_listener]
        guessed = [address for link in links for address in self._candidates(link)]
        return list(dict.fromkeys(mapped + guessed + [a for a in self._host.addresses if not a.relay]))

    def _advertise(self) -> None:
        direct = self._direct()
        confirmed = [link.reached_at for link in self._links.values() if link.reached_at]
        holding = [link for link in self._every_link() if link.circuit]
        # Callers take the first circuit that opens, so one that its relay will cut short is a last resort.
        relays = ([link for link in holding if link.reserved and not link.reserved.limited] or holding)[
            :RELAYS
        ]
        both = [link.circuit for link in relays] + [link.web_circuit for link in relays]
        circuits = list(dict.fromkeys(filter(None, both)))
        addresses = list(dict.fromkeys(direct + confirmed))[: MAX_ADDRESSES - 2 * RELAYS] + circuits
        if addresses != self._host.addresses:
            self._host.addresses = addresses
            self.changed.set()
            self.changed = trio.Event()

    async def _on_circuit(self, stream: Stream) -> None:
        reserved = any(link.connection is stream.connection for link in self._every_link())
        circuit = await accept_circuit(self._host, stream, reserved=reserved)
        try:
            await contained(self._puncher.upgrade, circuit)
            await circuit.closed.wait()
        finally:
            circuit.abort()
