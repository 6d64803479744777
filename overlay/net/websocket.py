"""WebSocket, which is all that a browser can dial, and TLS beneath it (github.com/libp2p/specs, websockets).

A server listens without TLS, behind a proxy that holds the certificate. Noise runs inside as it does over
TCP, so the proxy learns nothing that the network does not.
"""

import ssl
from contextlib import suppress
from ipaddress import IPv6Address, ip_address

import h11
from libp2p.stream_muxer.exceptions import MuxedStreamEOF
from wsproto import ConnectionType, WSConnection, events
from wsproto.utilities import ProtocolError

from overlay.net.addresses import Address
from overlay.net.buffers import Buffers
from overlay.net.limits import MAX_UPGRADE_BYTES
from overlay.net.pipes import MANY_FRAMES, Pipe, pace
from overlay.wire.errors import Unreachable

_TLS_RECORD_BYTES = 16384


class TlsPipe(Pipe):
    """The dialling end of TLS."""

    def __init__(self, below: Pipe, context: ssl.SSLContext, host: str) -> None:
        self._below = below
        self._received, self._unsent = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._received, self._unsent, server_hostname=host)

    async def shake_hands(self) -> None:
        while True:
            try:
                self._tls.do_handshake()
                return self._flush()
            except ssl.SSLWantReadError:
                if not await self._exchange():
                    raise Unreachable("it hung up") from None
            except ssl.SSLCertVerificationError as error:
                raise Unreachable(f"its certificate was refused ({error.verify_message})") from None
            except ssl.SSLError:
                raise Unreachable("it does not offer HTTPS for that name") from None

    def push(self, data: bytes) -> None:
        try:
            self._tls.write(data)
        except ssl.SSLError:
            return self.abort()
        self._flush()

    async def drain(self) -> bool:
        return await self._below.drain()

    async def pull(self) -> bytes:
        while True:
            try:
                return self._tls.read(_TLS_RECORD_BYTES)
            except ssl.SSLWantReadError:
                if not await self._exchange():
                    return b""
            except ssl.SSLError:
                return b""

    def abort(self) -> None:
        self._below.abort()

    def _flush(self) -> None:
        if self._unsent.pending:
            self._below.push(self._unsent.read())

    async def _exchange(self) -> bool:
        """Send what TLS has to say, and give it the next bytes. False at the end."""
        self._flush()
        return bool(self._received.write(await self._below.receive()))


class WebSocketPipe(Pipe):
    """wsproto hands over a frame's bytes as they arrive, so an unfinished frame holds no memory here."""

    def __init__(self, below: Pipe, buffers: Buffers, *, dialled: bool) -> None:
        self._below = below
        self._buffers = buffers
        self._socket = WSConnection(ConnectionType.CLIENT if dialled else ConnectionType.SERVER)
        self._open = True
        self._frames: list[events.Event] = []  # those that came with the greeting

    async def request(self, address: Address) -> None:
        host = f"[{address.host}]" if address.kind == "ip6" else address.host
        port = "" if address.port == (443 if address.web == "wss" else 80) else f":{address.port}"
        self._send(events.Request(host=host + port, target="/"))
        if not isinstance(await self._greeting(), events.AcceptConnection):
            raise Unreachable("no peer answers at that web address")

    async def accept(self, remote: Address) -> Address:
        """Returns who is calling: `remote`, or whoever a proxy on this machine says that it speaks for."""
        request = await self._greeting()
        if not isinstance(request, events.Request):
            raise Unreachable("it did not ask for a WebSocket")
        self._send(events.AcceptConnection())
        forwarded = [value for name, value in request.extra_headers if name == b"x-forwarded-for"]
        if not (forwarded and remote.ip and remote.ip.is_loopback):
            return remote
        try:
            # A proxy appends the address that it saw. Whatever stands before that came from the caller.
            ip = ip_address(forwarded[-1].decode().rpartition(",")[2].strip().partition("%")[0])
        except ValueError:
            raise Unreachable("the proxy named no IP address") from None
        return Address.at((isinstance(ip, IPv6Address) and ip.ipv4_mapped) or ip, remote.port, remote.web)

    def push(self, data: bytes) -> None:
        self._send(events.BytesMessage(data))

    async def drain(self) -> bool:
        return await self._below.drain()

    async def pull(self) -> bytes:
        while self._open:
            frames, self._frames = [*self._frames, *self._socket.events()], []
            data = b"".join(map(self._on_frame, frames))
            if len(frames) > MANY_FRAMES:
                await pace(len(frames))
            if data:
                return data
            if not (more := await self._below.receive()) or not self._open:
                break
            self._socket.receive_data(more)
        return b""

    def abort(self) -> None:
        self._open = False
        self._below.abort()

    def _on_frame(self, frame: events.Event) -> bytes:
        if isinstance(frame, events.BytesMessage):
            return bytes(frame.data)
        if isinstance(frame, events.Ping):
            self._send(frame.response())
            self._buffers.shed()
        elif not isinstance(frame, events.Pong):
            # Text, a close, or a broken frame, which wsproto also reports as a close.
            if isinstance(frame, events.CloseConnection):
                self._send(frame.response())
            self.abort()
        return b""

    def _send(self, event: events.Event) -> None:
        # wsproto refuses to send once the other end has closed, which `pull` is about to notice.
        with suppress(ProtocolError):
            self._below.push(self._socket.send(event))

    async def _greeting(self) -> events.Event | None:
        """The other end's half of the HTTP upgrade, if it is well formed and within the limit."""
        room = MAX_UPGRADE_BYTES
        with suppress(MuxedStreamEOF, ProtocolError, h11.ProtocolError, ValueError):
            while room and (data := await self._below.read(room)):
                room -= len(data)
                self._socket.receive_data(data)
                self._frames = list(self._socket.events())
                if self._frames:
                    return self._frames.pop(0)
        return None
