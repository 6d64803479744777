"""A peer's keys, and the id that names it."""

import os
from functools import cached_property, lru_cache

import base58

from overlay.wire import primitives
from overlay.wire.errors import Code, Violation

# An identity multihash around libp2p's protobuf encoding of an Ed25519 public key.
_ID_PREFIX = bytes.fromhex("002408011220")
_ID_CHARACTERS = 52


class Identity:
    """All of one peer's secrets, derived from a 32-byte seed that is also its Ed25519 key."""

    def __init__(self, seed: bytes | None = None) -> None:
        self.seed = seed or os.urandom(32)
        self._signer = primitives.Signer(self.seed)
        self.public = self._signer.public
        self.peer_id = peer_id_of(self.public)
        self.box = primitives.Box(self.derive("box"))
        self.box_key, self.box_public = self.box.key, self.box.public

    @cached_property
    def device_box(self) -> primitives.Box:
        """Opens the copies of keys, which are sealed to our id because their giver may hold no card
        of ours.
        """
        return self._signer.box()

    def derive(self, purpose: str) -> bytes:
        """A 32-byte secret for `purpose` that survives a restore."""
        return primitives.derive(self.seed, labelled(purpose, b""))

    def sign(self, purpose: str, data: bytes) -> bytes:
        return self._signer.sign(labelled(purpose, data))


def verify(peer_id: str, purpose: str, data: bytes, signature: bytes) -> None:
    """Raises `Violation` unless `peer_id` signed `data` for `purpose`."""
    if len(signature) != primitives.SIGNATURE_BYTES:
        raise Violation(Code.BAD_SIGNATURE, "a signature has 64 bytes")
    if not primitives.is_signed(public_key(peer_id), labelled(purpose, data), signature):
        raise Violation(Code.BAD_SIGNATURE, "the signature does not match")


@lru_cache(maxsize=16384)
def public_key(peer_id: str) -> bytes:
    """The Ed25519 key inside a peer id. Raises `Violation` for any other text."""
    try:
        raw = base58.b58decode(peer_id) if len(peer_id) == _ID_CHARACTERS else b""
    except ValueError:
        raw = b""
    if raw[:-32] != _ID_PREFIX:
        raise Violation(Code.MALFORMED, "not an Ed25519 peer id")
    return raw[-32:]


@lru_cache(maxsize=16384)
def peer_id_of(key: bytes) -> str:
    if len(key) != 32:
        raise Violation(Code.MALFORMED, "an Ed25519 key has 32 bytes")
    return base58.b58encode(_ID_PREFIX + key).decode()


def labelled(purpose: str, data: bytes) -> bytes:
    return b"p2pcf/1/" + purpose.encode() + b"\0" + data
