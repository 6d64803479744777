"""Section 5: requests and replies under a stream's key."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from overlay.conformance.case import Skip, case, expect
from overlay.conformance.line import Line, show
from overlay.conformance.records import flipped
from overlay.conformance.tester import Tester
from overlay.conformance.visitor import Visitor, expect_error
from overlay.wire.envelope import REPLY, REQUEST, STREAM_KEY_BYTES, lock, sign, unlock
from overlay.wire.errors import Code
from overlay.wire.identity import Identity
from overlay.wire.primitives import Cipher
from overlay.wire.records import parse
from overlay.wire.schema.core_pb2 import Frame
from overlay.wire.schema.history_pb2 import Watch, Watched


@dataclass
class _Keyed:
    """A stream on which the target has taken up a key."""

    visitor: Visitor
    line: Line
    cipher: Cipher

    def request(self, signer: Identity | None = None, label: bytes = REQUEST, **changes: str) -> bytes:
        letter = self.visitor.letter(Watch(), reply_key=b"", **changes).SerializeToString()
        return lock(self.cipher, label, sign(signer or self.visitor.identity, letter))

    async def send(self, keyed: bytes) -> Frame:
        return await self.line.exchange(Frame(id=2, keyed=keyed))

    def expect_reply(self, frame: Frame) -> None:
        expect(frame.keyed, "a reply under the stream's key", show(frame))
        parse(Watched, unlock(self.cipher, REPLY, frame.keyed))


async def _agree(t: Tester) -> _Keyed:
    visitor, key = await t.stranger(), os.urandom(STREAM_KEY_BYTES)
    keyed = _Keyed(visitor, await visitor.open(), Cipher(key))
    reply = await keyed.line.exchange(visitor.frame(Watch(), stream_key=key))
    if not reply.HasField("keyed"):
        visitor.expect_reply(reply, Watched)
        raise Skip("the target does not take up a stream's key")
    keyed.expect_reply(reply)
    return keyed


@case("5.7")
async def keyed_requests(t: Tester) -> None:
    """Once a reply has come under a stream's key, requests under it get replies under it."""
    keyed = await _agree(t)
    keyed.expect_reply(await keyed.send(keyed.request()))


@case("5.7")
async def envelopes_go_on(t: Tester) -> None:
    """On such a stream, a letter that names no key still gets its reply in an envelope."""
    keyed = await _agree(t)
    keyed.visitor.expect_reply(await keyed.line.exchange(keyed.visitor.frame(Watch())), Watched)
    keyed.expect_reply(await keyed.send(keyed.request()))


_FORGERIES: dict[str, Callable[[_Keyed], bytes]] = {
    "is signed by another key": lambda keyed: keyed.request(Identity()),
    "is addressed to another peer": lambda keyed: keyed.request(recipient=Identity().peer_id),
    "is another peer's": lambda keyed: keyed.request(other := Identity(), sender=other.peer_id),
}


@case("5.8", each=_FORGERIES)
async def forged(t: Tester, forge: Callable[[_Keyed], bytes]) -> None:
    """A letter under the stream's key that {} gets BAD_SIGNATURE, also after a good one."""
    keyed = await _agree(t)
    keyed.expect_reply(await keyed.send(keyed.request()))
    expect_error(await keyed.send(forge(keyed)), Code.BAD_SIGNATURE)


_DAMAGE: dict[str, Callable[[_Keyed], bytes]] = {
    "is empty": lambda keyed: b"",
    "has its ciphertext changed": lambda keyed: flipped(keyed.request(), 20),
    "has a reply's associated data": lambda keyed: keyed.request(label=REPLY),
}


@case("5.9", each=_DAMAGE)
async def damaged(t: Tester, damage: Callable[[_Keyed], bytes]) -> None:
    """A `keyed` that {} gets MALFORMED."""
    keyed = await _agree(t)
    expect_error(await keyed.send(damage(keyed)), Code.MALFORMED)


@case("5.9")
async def another_stream(t: Tester) -> None:
    """A request under one stream's key gets MALFORMED on another stream."""
    keyed = await _agree(t)
    keyed.line = await keyed.visitor.open()
    expect_error(await keyed.send(keyed.request()), Code.MALFORMED)


@case("5.9")
async def short_key(t: Tester) -> None:
    """A letter whose `stream_key` has 31 bytes gets MALFORMED."""
    await (await _agree(t)).visitor.refused(Watch(), Code.MALFORMED, stream_key=bytes(31))
