"""A py-libp2p host that speaks Noise and Yamux only, and the connections that it holds."""

import logging
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import cast

import trio
from libp2p.abc import IMultiselectCommunicator, INetConn, INetStream, IRawConnection
from libp2p.crypto.ed25519 import create_new_key_pair
from libp2p.crypto.x25519 import X25519PrivateKey
from libp2p.custom_types import TProtocol
from libp2p.host import ping
from libp2p.host.basic_host import BasicHost
from libp2p.identity.identify_push import ID_PUSH
from libp2p.io.abc import Reader
from libp2p.io.utils import read_exactly
from libp2p.network.config import ConnectionConfig
from libp2p.network.exceptions import SwarmException
from libp2p.network.stream.net_stream import NetStream
from libp2p.network.swarm import Swarm
from libp2p.peer.id import ID
from libp2p.peer.peerstore import PeerStore, PeerStoreError
from libp2p.protocol_muxer.exceptions import MultiselectClientError
from libp2p.protocol_muxer.multiselect import Multiselect
from libp2p.protocol_muxer.multiselect_client import MultiselectClient
from libp2p.protocol_muxer.multiselect_communicator import MultiselectCommunicator
from libp2p.security.noise.exceptions import PeerIDMismatchesPubkey
from libp2p.security.noise.io import NoiseTransportReadWriter
from libp2p.security.noise.transport import PROTOCOL_ID as NOISE
from libp2p.security.secure_session import SecureSession
from libp2p.transport.upgrader import TransportUpgrader
from multiaddr import Multiaddr

from overlay.net import patches, yamux
from overlay.net.addresses import Address, pack
from overlay.net.buffers import Buffers
from overlay.net.handshake import Handshake
from overlay.net.limits import HANDSHAKE_SECONDS, MAX_CONNECTIONS_PER_PEER, MAX_HANDSHAKES
from overlay.net.messages import Proposals, confirm, propose
from overlay.net.origins import Arrivals, most_crowded, origin
from overlay.net.pipes import NoisePipe, Pipe, SocketPipe
from overlay.net.tasks import Tasks, contained, within
from overlay.net.websocket import WebSocketPipe
from overlay.net.yamux import Connection, Stream
from overlay.wire.errors import Unreachable, Violation
from overlay.wire.identity import Identity, public_key
from overlay.wire.limits import MAX_CONNECTIONS

libp2p_id = lru_cache(maxsize=16384)(ID.from_base58)

_PEER_ID_BYTES = 38
_ANOTHER_PEER = "another peer is at that address now"


class _Swarm(Swarm):
    """Whatever in py-libp2p wants a connection gets it from our dialler, and so through the filter."""

    reach: Callable[[str], Awaitable[object]]

    async def dial_peer(self, peer_id: ID) -> list[INetConn]:
        try:
            await self.reach(str(peer_id))
        except Unreachable as error:
            raise SwarmException(str(error)) from None
        return self.get_connections(peer_id)

    async def notify_disconnected(self, conn: INetConn) -> None:
        await super().notify_disconnected(conn)
        # The auto-connector never runs here, but would remember every peer that ever left.
        self.auto_connector.clear_cooldown(conn.muxed_conn.peer_id)


class _Chooser(MultiselectClient):
    """For the streams that py-libp2p opens. Its own reader takes an answer of any length."""

    async def select_one_of(
        self,
        protocols: Sequence[TProtocol],
        communicator: IMultiselectCommunicator,
        negotiate_timeout: int = int(HANDSHAKE_SECONDS),
    ) -> TProtocol:
        stream = _muxed(cast(INetStream, cast(MultiselectCommunicator, communicator).read_writer))
        try:
            return await super().select_one_of(protocols, Proposals(stream), negotiate_timeout)
        except Unreachable as error:
            raise MultiselectClientError(str(error)) from None


class Host:
    def __init__(self, identity: Identity, tasks: Tasks) -> None:
        # Without a handler, Python prints py-libp2p's warnings. Setting LIBP2P_DEBUG still shows them.
        if not (logger := logging.getLogger("libp2p")).handlers:
            logger.addHandler(logging.NullHandler())
        self.peer = identity.peer_id
        self.tasks = tasks
        self.addresses: list[Address] = []
        keys = create_new_key_pair(identity.seed)
        noise_key = X25519PrivateKey.from_bytes(identity.derive("noise"))
        self._noise = Handshake(libp2p_id(self.peer), keys.private_key, noise_key)
        self.buffers = Buffers()
        self.arrivals = Arrivals()
        # Both map to the `origin` of the other end, so that one machine cannot take all the places.
        self._handshakes: dict[Pipe, object] = {}
        self._connections: dict[Connection, object] = {}

        peerstore = PeerStore()
        peerstore.add_key_pair(libp2p_id(self.peer), keys)
        # The swarm gets no transport and no muxer: connections reach it through `upgrade` alone.
        unlimited = ConnectionConfig(max_connections=2**20, max_connections_per_peer=64)
        self.swarm = _Swarm(libp2p_id(self.peer), peerstore, TransportUpgrader({}, {}), [], None, unlimited)
        patches.run_in(self.swarm, tasks)
        self.libp2p = BasicHost(
            self.swarm,
            addrs_factory=lambda _: [Multiaddr(pack(a)) for a in self.addresses if not a.relay],
            disable_identify_address_discovery=True,
        )
        self.libp2p.multiselect_client = _Chooser()
        # py-libp2p would run identify on every peer that connects, and store whatever that peer claims.
        self.swarm.notifees.clear()
        patches.skip_identify(self.libp2p)
        self.libp2p.remove_stream_handler(ID_PUSH)
        self.serve(ping.ID, _answer_pings)
        self.swarm.set_stream_handler(self._on_stream)

    @property
    def connection_count(self) -> int:
        return len(self._connections)

    def every_connection(self) -> list[Connection]:
        return list(self._connections)

    def connections(self, peer: str) -> list[Connection]:
        """Those that take new streams: direct ones, then circuits, limited ones last. The newest first."""
        usable = (c for c in reversed(self.all_connections(peer)) if not c.leaving)
        return sorted(usable, key=lambda c: (bool(c.remote.relay), bool(c.limit)))

    def all_connections(self, peer: str) -> list[Connection]:
        held = (cast(Connection, each.muxed_conn) for each in self.swarm.get_connections(libp2p_id(peer)))
        return [connection for connection in held if not connection.is_closed]

    def serve(self, protocol: str, handler: Callable[[Stream], Awaitable[None]]) -> None:
        async def unwrap(stream: INetStream) -> None:
            await handler(_muxed(stream))

        self.libp2p.set_stream_handler(TProtocol(protocol), unwrap)

    def pipe(self, connected: socket.socket) -> Pipe:
        return SocketPipe(connected, self.tasks.nursery, self.buffers)

    def accept(self, connected: socket.socket, remote: Address) -> None:
        if self.arrivals.admit(remote):
            self.tasks.run_task(self.upgrade, self.pipe(connected), remote, False)
        else:
            connected.close()

    def accept_websocket(self, connected: socket.socket, remote: Address) -> None:
        if self.arrivals.admit(remote):
            pipe = WebSocketPipe(self.pipe(connected), self.buffers, dialled=False)
            self.tasks.run_task(self._upgrade_websocket, pipe, replace(remote, web="ws"))
        else:
            connected.close()

    async def _upgrade_websocket(self, pipe: WebSocketPipe, remote: Address) -> None:
        self._count_handshake(pipe, remote)
        try:
            with within(HANDSHAKE_SECONDS):
                caller = await pipe.accept(remote)
                # Behind a proxy, only now is it known whose limits apply.
                if caller != remote and not self.arrivals.admit(caller):
                    raise Unreachable("it connects too often")
                await self.upgrade(pipe, caller, False)
        except BaseException:
            pipe.abort()
            raise
        finally:
            self._handshakes.pop(pipe, None)

    def _count_handshake(self, pipe: Pipe, remote: Address) -> None:
        self._handshakes[pipe] = origin(remote)
        if len(self._handshakes) > MAX_HANDSHAKES:
            oldest = most_crowded(self._handshakes)[0]
            del self._handshakes[oldest]
            oldest.abort()

    async def upgrade(self, pipe: Pipe, remote: Address, dialled: bool) -> Connection:
        """Secure and multiplex `pipe`, or abort it. The other end must be `remote.peer`, if that is set."""
        if not dialled:
            self._count_handshake(pipe, remote)
        secured = pipe
        try:
            with within(HANDSHAKE_SECONDS):
                secured, peer_id = await self.secure(pipe, remote, dialled)
                await _agree(secured, yamux.PROTOCOL, dialled)
            connection = Connection(secured, peer_id, remote.of(None), dialled=dialled, buffers=self.buffers)
            await self._admit(connection)
        except BaseException:
            secured.abort()
            raise
        finally:
            self._handshakes.pop(pipe, None)
        return connection

    def close(self) -> None:
        for each in [*self._handshakes, *self._connections]:
            cast(Pipe | Connection, each).abort()

    async def secure(self, pipe: Pipe, remote: Address, dialled: bool) -> tuple[Pipe, ID]:
        try:
            await _agree(pipe, NOISE, dialled)
            raw = cast(IRawConnection, pipe)
            # The dialler checks the peer id here, before it shows its own.
            handshake = (
                self._noise.handshake_outbound(raw, libp2p_id(remote.peer or ""))
                if dialled
                else self._noise.handshake_inbound(raw)
            )
            session = cast(SecureSession, await handshake)
            peer_id = session.get_remote_peer()
        except Unreachable:
            raise
        except Exception as error:
            # Bad handshake bytes surface as the errors of four libraries.
            wrong_peer = isinstance(error, PeerIDMismatchesPubkey)
            raise Unreachable(_ANOTHER_PEER if wrong_peer else "the handshake failed") from None
        if remote.peer not in (None, str(peer_id)):
            raise Unreachable(_ANOTHER_PEER)
        return NoisePipe(pipe, cast(NoiseTransportReadWriter, session.conn), self.buffers), peer_id

    async def _admit(self, connection: Connection) -> None:
        same_peer = self.all_connections(connection.peer)
        if len(same_peer) >= MAX_CONNECTIONS_PER_PEER:
            self._drop_quietest(same_peer)
        elif len(self._connections) >= MAX_CONNECTIONS:
            # Refusing newcomers would let one machine lock everyone out.
            self._drop_quietest(most_crowded(self._connections))
        self._connections[connection] = origin(connection.remote)
        self.tasks.run_task(self._forget_when_closed, connection)
        with trio.CancelScope(shield=True):
            try:
                added = await self.swarm.add_conn(connection, "outbound" if connection.dialled else "inbound")
            except SwarmException:
                connection.abort()
                raise Unreachable("it hung up") from None
        if added.is_closed:
            # It closed before the swarm had listed it, so nothing else will take it off the list.
            self.swarm.remove_conn(added)

    def _drop_quietest(self, among: list[Connection]) -> None:
        quietest = min(among, key=lambda each: each.last_heard)
        quietest.abort()
        self._connections.pop(quietest, None)

    async def _forget_when_closed(self, connection: Connection) -> None:
        await connection.closed.wait()
        self._connections.pop(connection, None)
        if connection.peer != self.peer and not self.connections(connection.peer):
            with suppress(PeerStoreError):
                self.swarm.peerstore.clear_peerdata(connection.peer_id)

    async def _on_stream(self, wrapped: INetStream) -> None:
        stream = _muxed(wrapped)
        try:
            await contained(self._dispatch, wrapped)
        finally:
            stream.release()
            stream.connection.counted.discard(stream)

    async def _dispatch(self, wrapped: INetStream) -> None:
        with within(HANDSHAKE_SECONDS):
            protocol, handler = await self.libp2p.get_mux().negotiate(Proposals(_muxed(wrapped)))
        if protocol and handler:
            wrapped.set_protocol(protocol)
            try:
                await handler(wrapped)
            except BaseException:
                # Reset the stream, or the other end would mistake half an answer for a complete one.
                _muxed(wrapped).abort()
                raise


async def _answer_pings(stream: Stream) -> None:
    """py-libp2p's own handler answers as fast as it is asked."""
    while True:
        with within(ping.RESP_TIMEOUT):
            if await stream.ended():
                return
            payload = await read_exactly(cast(Reader, stream), ping.PING_LENGTH)
            await stream.connection.allowance.spend()
            await stream.write(payload)


def peer_text(peer_id: bytes) -> str | None:
    """The text of a binary peer id, if it is one that this network uses."""
    return _peer_text(peer_id) if len(peer_id) == _PEER_ID_BYTES else None


@lru_cache(maxsize=16384)
def _peer_text(peer_id: bytes) -> str | None:
    try:
        public_key(text := str(ID(peer_id)))
    except Violation:
        return None
    return text


def _muxed(stream: INetStream) -> Stream:
    return cast(Stream, cast(NetStream, stream).muxed_stream)


async def _agree(pipe: Pipe, protocol: str, dialled: bool) -> None:
    if dialled:
        propose(pipe, protocol)
        await confirm(pipe, protocol)
    else:
        await Multiselect({TProtocol(protocol): None}).negotiate(Proposals(pipe))
