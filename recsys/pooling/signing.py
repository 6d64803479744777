"""What a round's parties sign and seal. The caller supplies the identities."""

import hashlib
from collections.abc import Callable
from typing import Protocol

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from recsys.pooling.floors import Refusal

SEAL_OVERHEAD = 48
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_128_GCM)


class Signer(Protocol):
    peer_id: str
    box_key: X25519PrivateKey

    def sign(self, purpose: str, data: bytes) -> bytes: ...


Verify = Callable[[str, str, bytes, bytes], None]
"""Takes a signer, a purpose, data and a signature, and raises a `UserError` unless they match."""


def digest(*parts: bytes | str | int) -> bytes:
    """SHA-256 of the parts, each after its length in four bytes. Numbers count as decimal text."""
    state = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else str(part).encode()
        state.update(len(data).to_bytes(4))
        state.update(data)
    return state.digest()


def seal(secret: bytes, key: bytes, context: bytes) -> bytes:
    try:
        return _SUITE.encrypt(secret, X25519PublicKey.from_public_bytes(key), info=context)
    except ValueError:
        raise Refusal("not a usable X25519 key") from None


def unseal(sealed: bytes, key: X25519PrivateKey, context: bytes) -> bytes | None:
    try:
        return _SUITE.decrypt(sealed, key, info=context)
    except (InvalidTag, ValueError):
        return None
