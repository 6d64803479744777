"""The one interface between a peer and a network. `overlay.net` implements it on libp2p."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from overlay.wire.identity import Identity


class Stream(Protocol):
    """Authenticated, ordered bytes. One task may send while another receives."""

    peer: str  # the other end's peer id, as the connection proved it

    async def send(self, data: bytes) -> None:
        """Raises `Unreachable` once the stream is broken. Cancelling spoils this stream alone."""

    async def receive(self) -> bytes:
        """Some bytes, or none once the stream has ended.

        On an app's own protocol, raises `Unreachable` if the stream was reset or its connection lost.
        """

    async def close(self) -> None:
        """Release the stream. Prompt, repeatable, never raises, and works in a cancelled task."""

    # A transport can do the next two without the timers and task switches that `send` and `receive` cost.

    def try_send(self, data: bytes) -> bool:
        """Send all of `data` if that takes no waiting, and otherwise none."""
        return False

    async def pump(self, take: Callable[[bytes], bool | None]) -> bool:
        """Give `take` what arrives, until it returns True or the stream ends. Returns False at the end.

        `take` may run in the task that reads the connection, so it must not raise.
        """
        while data := await self.receive():
            if take(data):
                return True
        return False


class Transport(Protocol):
    """Addresses are multiaddrs as text. A peer's own carry no trailing /p2p/ID; a server's do."""

    @property
    def addrs(self) -> list[str]:
        """Where others can dial this peer now, relay circuits included."""

    async def addrs_changed(self) -> None:
        """Wait until `addrs` next changes."""

    def serve(self, protocol: str, handler: Callable[[Stream], Awaitable[None]]) -> None:
        """Give each inbound stream of `protocol` to `handler`, and close it when that returns."""

    async def open(self, peer: str, addrs: Sequence[str], protocol: str) -> Stream:
        """A new stream, over the existing connection or else by dialling `addrs`.

        The addresses are untrusted. Raises `Unreachable`, within a few seconds.
        """

    async def disconnect(self, peer: str) -> None:
        """Drop every connection to `peer`, and forget its addresses."""

    def allow(self, addrs: Sequence[str]) -> None:
        """The user named these addresses, so networks of their kind may be dialled."""

    async def join(self, servers: Sequence[str]) -> list[str]:
        """Join the DHT through any of `servers`. Returns the servers now known to answer.

        Repeatable. Raises `Unreachable` if none answers.
        """

    async def publish(self, card: bytes) -> None:
        """Store this peer's signed card in the DHT. Raises `Unreachable` if no server took it."""

    async def lookup(self, peer: str) -> bytes | None:
        """The newest signed card that the DHT holds for `peer`."""

    def health(self) -> dict[str, int | str]:
        """Counts and states for `doctor` and metrics. They name no peer."""

    async def announce(self, card: bytes) -> None:
        """Gossip this server's signed card."""

    def on_announcement(self, handler: Callable[[bytes], None]) -> None:
        """Give each valid card that a server gossips to `handler`."""


OpenTransport = Callable[[Identity], AbstractAsyncContextManager[Transport]]
