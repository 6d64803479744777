"""The one envelope: a letter, signed by its sender and sealed to its recipient."""

import hashlib

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

from overlay.wire.errors import Code, Violation
from overlay.wire.identity import Identity
from overlay.wire.records import open_record, parse, sign_record
from overlay.wire.schema.core_pb2 import Letter, Signed

SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
INFO = b"p2pcf/1/envelope"


def seal(identity: Identity, letter: Letter, box_key: bytes) -> bytes:
    signed = sign_record(identity, "letter", letter).SerializeToString()
    try:
        return SUITE.encrypt(signed, X25519PublicKey.from_public_bytes(box_key), INFO)
    except ValueError:
        raise Violation(Code.MALFORMED, "not a usable X25519 key") from None


def unseal(identity: Identity, envelope: bytes, sender: str | None = None) -> Letter:
    """The letter inside. On a live stream, `sender` is the connection's peer."""
    try:
        signed = SUITE.decrypt(envelope, identity.box_key, INFO)
    except (InvalidTag, ValueError):
        raise Violation(Code.MALFORMED, "the envelope is not sealed to this peer") from None
    letter = open_record(Letter, "letter", parse(Signed, signed), "sender")
    if letter.recipient != identity.peer_id:
        raise Violation(Code.BAD_SIGNATURE, "the letter is addressed to another peer")
    if sender is not None and letter.sender != sender:
        raise Violation(Code.BAD_SIGNATURE, "the letter is not from this connection's peer")
    return letter


def digest(kind: str, body: bytes) -> bytes:
    """What a receipt calls the message that it answers."""
    return hashlib.sha256(kind.encode() + b"\0" + body).digest()[:16]
