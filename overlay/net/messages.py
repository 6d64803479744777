"""Length-prefixed messages on a pipe, and the choice of a protocol (multistream-select) made with them."""

from typing import TypeVar

from google.protobuf.message import DecodeError, Message
from libp2p.abc import IMultiselectCommunicator
from libp2p.exceptions import BaseLibp2pError
from libp2p.protocol_muxer.multiselect import MULTISELECT_PROTOCOL_ID
from libp2p.utils.varint import encode_delim, encode_varint_prefixed, read_varint_prefixed_bytes_limited

from overlay.net.limits import MAX_MESSAGE_BYTES
from overlay.net.pipes import Pipe
from overlay.wire.errors import Unreachable

M = TypeVar("M", bound=Message)

_LONGEST_PROTOCOL = 1024
_MAX_PROPOSALS = 16


def send_message(pipe: Pipe, message: Message) -> None:
    pipe.push(encode_varint_prefixed(message.SerializeToString()))


async def receive_message(pipe: Pipe, kind: type[M]) -> M:
    try:
        return kind.FromString(await _receive(pipe, MAX_MESSAGE_BYTES))
    except DecodeError:
        raise Unreachable("it sent a malformed message") from None


def propose(pipe: Pipe, protocol: str) -> None:
    """Both lines go at once, which saves a round trip."""
    pipe.push(encode_delim(MULTISELECT_PROTOCOL_ID.encode()) + encode_delim(protocol.encode()))


async def confirm(pipe: Pipe, protocol: str) -> None:
    """Read the answer to `propose`."""
    for expected in (MULTISELECT_PROTOCOL_ID, protocol):
        if await _receive(pipe, _LONGEST_PROTOCOL) != expected.encode() + b"\n":
            raise Unreachable(f"it does not speak {protocol}")


class Proposals(IMultiselectCommunicator):
    """The lines of a negotiation, for py-libp2p's `Multiselect`, whose own reader takes any length."""

    def __init__(self, pipe: Pipe) -> None:
        self._pipe = pipe
        self._count = 0

    async def write(self, msg_str: str) -> None:
        self._pipe.push(encode_delim(msg_str.encode()))

    async def read(self) -> str:
        self._count += 1
        if self._count > _MAX_PROPOSALS:
            raise Unreachable("it proposed too many protocols")
        return (await _receive(self._pipe, _LONGEST_PROTOCOL)).decode(errors="replace").removesuffix("\n")


async def _receive(pipe: Pipe, limit: int) -> bytes:
    try:
        return await read_varint_prefixed_bytes_limited(pipe, limit)  # type: ignore[arg-type]
    except BaseLibp2pError:
        raise Unreachable("it hung up, or is not a libp2p peer") from None
