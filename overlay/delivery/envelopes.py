"""Sealing and opening, without redoing the work for a short message that repeats.

Most asks, and most answers to them, say just what the last one said: that nothing has changed. The same
envelope can then go again, as a repeat is harmless and the connection's own encryption hides that it is one.
"""

from functools import lru_cache

from overlay.wire.envelope import seal, unseal
from overlay.wire.identity import Identity
from overlay.wire.schema.core_pb2 import Letter

_SHORT = 512
_KEPT = 1024


class Envelopes:
    def __init__(self, identity: Identity) -> None:
        self._identity = identity
        self._seal_again = lru_cache(_KEPT)(self._seal)
        self._open_again = lru_cache(_KEPT)(self._open)

    def seal(self, letter: Letter, key: bytes) -> bytes:
        # A letter with a token may go to a mailbox, which would see that it is a repeat.
        if letter.ByteSize() < _SHORT and not letter.token:
            return self._seal_again(letter.SerializeToString(), key)
        return seal(self._identity, letter, key)

    def open(self, envelope: bytes, sender: str | None) -> Letter:
        if len(envelope) < _SHORT:
            return Letter.FromString(self._open_again(envelope, sender))
        return unseal(self._identity, envelope, sender)

    def _seal(self, letter: bytes, key: bytes) -> bytes:
        return seal(self._identity, Letter.FromString(letter), key)

    def _open(self, envelope: bytes, sender: str | None) -> bytes:
        return unseal(self._identity, envelope, sender).SerializeToString()
