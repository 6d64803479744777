"""Sealing at the two ends of one stream.

The opener's first letter names a random key. Replies come under that key, and so do later requests, which
saves a key exchange for each. Every request is still signed.

Most asks say just what the last one said, so each end remembers one short request, and does not sign or
check it again.
"""

import os

from overlay.wire import envelope
from overlay.wire.envelope import REPLY, REQUEST, STREAM_KEY_BYTES
from overlay.wire.errors import Code, Violation
from overlay.wire.identity import Identity
from overlay.wire.primitives import Cipher
from overlay.wire.schema.core_pb2 import Frame, Letter

_SHORT = 256


class Opener:
    """Our end of a stream that we opened to `device`."""

    __slots__ = ("_cipher", "_device", "_identity", "_key", "_last", "box_key")

    def __init__(self, identity: Identity, device: str) -> None:
        self._identity, self._device = identity, device
        self.box_key = b""  # from the device's card
        self._key = os.urandom(STREAM_KEY_BYTES)
        self._cipher: Cipher | None = None  # once a reply has come under the key. A peer need not take it up
        self._last = b"", b""  # a letter, and the same with its signature

    def seal(self, letter: Letter) -> Frame:
        if self._cipher is None:
            letter.reply_key, letter.stream_key = self._identity.box_public, self._key
            return Frame(envelope=envelope.seal(self._identity, letter, self.box_key))
        plain = letter.SerializeToString()
        before, signed = self._last
        if plain != before:
            signed = envelope.sign(self._identity, plain)
            self._last = (plain, signed) if len(signed) < _SHORT else (b"", b"")
        return Frame(keyed=envelope.lock(self._cipher, REQUEST, signed))

    def open(self, reply: Frame, kind: str) -> bytes:
        """The encoded message in a reply, which must be of `kind`."""
        if keyed := reply.keyed:
            cipher = self._cipher or Cipher(self._key)
            body, self._cipher = envelope.unlock(cipher, REPLY, keyed), cipher
            return body
        letter = envelope.unseal(self._identity, reply.envelope, self._device)
        if letter.kind != kind:
            raise Violation(Code.MALFORMED, f"the reply should be {kind}")
        return letter.body


class Replier:
    """Our end of a stream that `device` opened. It replies to each request before it opens the next."""

    __slots__ = ("_cipher", "_identity", "_last", "_reply_key", "device")

    def __init__(self, identity: Identity, device: str) -> None:
        self._identity, self.device = identity, device
        self._cipher: Cipher | None = None  # under the last key that a letter named
        self._reply_key = b""  # set if the last request uses no stream key, and so needs an envelope
        self._last = b""  # a Signed Letter whose signature was good

    def open(self, request: Frame) -> Letter:
        if request.HasField("keyed"):
            signed = envelope.unlock(self._cipher, REQUEST, request.keyed)
            letter = envelope.read(self._identity, signed, self.device, verified=self._last)
            self._reply_key, self._last = b"", signed if len(signed) < _SHORT else b""
            return letter
        letter = envelope.unseal(self._identity, request.envelope, self.device)
        if len(letter.reply_key) != 32:
            raise Violation(Code.MALFORMED, "a request needs a 32-byte reply key")
        if len(letter.stream_key) not in (0, STREAM_KEY_BYTES):
            raise Violation(Code.MALFORMED, "a stream's key has 32 bytes")
        self._reply_key = b"" if letter.stream_key else letter.reply_key
        if letter.stream_key:
            self._cipher = Cipher(letter.stream_key)
        return letter

    def seal(self, recipient: str, kind: str, body: bytes) -> Frame:
        """The reply to the request that was opened last."""
        if self._cipher and not self._reply_key:
            return Frame(keyed=envelope.lock(self._cipher, REPLY, body))
        letter = envelope.address(self._identity, recipient, kind, body)
        return Frame(envelope=envelope.seal(self._identity, letter, self._reply_key))
