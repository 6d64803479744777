"""Streams of an app's own protocols, on which the other end is a person, whichever device they use."""

from collections.abc import Awaitable, Callable
from typing import Any

from overlay.delivery.directory import Directory
from overlay.wire.transport import Stream, Transport


class PersonStream:
    def __init__(self, stream: Stream, person: str) -> None:
        self.peer, self.send, self.receive, self.close = person, stream.send, stream.receive, stream.close
        self.try_send, self.pump = stream.try_send, stream.pump


class AppTransport:
    """The transport as apps see it. A device that we know to be revoked is turned away."""

    def __init__(self, transport: Transport, directory: Directory) -> None:
        self._transport, self._directory = transport, directory

    def serve(self, protocol: str, handler: Callable[[Stream], Awaitable[None]]) -> None:
        async def as_person(stream: Stream) -> None:
            if person := self._directory.owner(stream.peer):
                await handler(PersonStream(stream, person))

        self._transport.serve(protocol, as_person)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
