"""A peer's keys, and the id that names it."""

import os
from functools import lru_cache

import base58
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from nacl.bindings import crypto_sign, crypto_sign_open, crypto_sign_seed_keypair
from nacl.exceptions import CryptoError

from overlay.wire.errors import Code, Violation

SIGNATURE_BYTES = 64
# An identity multihash around libp2p's protobuf encoding of an Ed25519 public key.
_ID_PREFIX = bytes.fromhex("002408011220")
_ID_CHARACTERS = 52


class Identity:
    """All of one peer's secrets, derived from a 32-byte seed that is also its Ed25519 key."""

    def __init__(self, seed: bytes | None = None) -> None:
        self.seed = seed or os.urandom(32)
        # libsodium verifies in about half the time of OpenSSL, and every message is verified.
        public, self._signing_key = crypto_sign_seed_keypair(self.seed)
        self.peer_id = base58.b58encode(_ID_PREFIX + public).decode()
        self.box_key = X25519PrivateKey.from_private_bytes(self.derive("box"))
        self.box_public = self.box_key.public_key().public_bytes_raw()

    def derive(self, purpose: str) -> bytes:
        """A 32-byte secret for `purpose` that survives a restore."""
        return HKDF(hashes.SHA256(), 32, salt=None, info=_labelled(purpose, b"")).derive(self.seed)

    def sign(self, purpose: str, data: bytes) -> bytes:
        return crypto_sign(_labelled(purpose, data), self._signing_key)[:SIGNATURE_BYTES]


def verify(peer_id: str, purpose: str, data: bytes, signature: bytes) -> None:
    """Raises `Violation` unless `peer_id` signed `data` for `purpose`."""
    if len(signature) != SIGNATURE_BYTES:
        raise Violation(Code.BAD_SIGNATURE, "a signature has 64 bytes")
    try:
        crypto_sign_open(signature + _labelled(purpose, data), public_key(peer_id))
    except CryptoError:
        raise Violation(Code.BAD_SIGNATURE, "the signature does not match") from None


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


def _labelled(purpose: str, data: bytes) -> bytes:
    return b"p2pcf/1/" + purpose.encode() + b"\0" + data
