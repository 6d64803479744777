"""The one envelope: a letter, signed by its sender and sealed to its recipient or under a stream's key."""

import hashlib
import os

from overlay.wire import primitives
from overlay.wire.errors import Code, Violation
from overlay.wire.identity import Identity, peer_id_of, verify
from overlay.wire.primitives import NONCE_BYTES, Cipher
from overlay.wire.records import parse
from overlay.wire.schema.core_pb2 import Letter, Signed

INFO = b"p2pcf/1/envelope"
STREAM_KEY_BYTES = 32
# The associated data for each direction, so that a request cannot be sent back as its own reply.
REQUEST, REPLY = b"p2pcf/2/request", b"p2pcf/2/reply"


def address(identity: Identity, recipient: str, kind: str, body: bytes) -> Letter:
    letter = Letter(sender=identity.person, recipient=recipient, kind=kind, body=body)
    if identity.peer_id != identity.person:
        letter.device = identity.public
    return letter


def sign(identity: Identity, letter: bytes) -> bytes:
    return Signed(body=letter, signature=identity.sign("letter", letter)).SerializeToString()


def seal(identity: Identity, letter: Letter, box_key: bytes) -> bytes:
    if (envelope := primitives.seal(sign(identity, letter.SerializeToString()), box_key, INFO)) is None:
        raise Violation(Code.MALFORMED, "not a usable X25519 key")
    return envelope


def unseal(identity: Identity, envelope: bytes, device: str | None = None) -> Letter:
    """The letter inside. On a live stream, `device` is the connection's peer."""
    if (opened := identity.unseal(envelope, INFO)) is None:
        raise Violation(Code.MALFORMED, "the envelope is not sealed to this peer")
    return read(identity, opened, device)


def read(identity: Identity, data: bytes, device: str | None, verified: bytes = b"") -> Letter:
    """The letter in a Signed Letter. `verified` is one whose signature the caller knows to be good.

    Whether the device that signed it may act for its sender is for the gate to say.
    """
    signed = parse(Signed, data)
    body = signed.body
    letter = parse(Letter, body)
    signer = device_of(letter)
    if not verified or data != verified:
        verify(signer, "letter", body, signed.signature)
    if letter.recipient not in (identity.person, identity.peer_id):
        raise Violation(Code.BAD_SIGNATURE, "the letter is addressed to another peer")
    if device is not None and signer != device:
        raise Violation(Code.BAD_SIGNATURE, "the letter is not from this connection's peer")
    return letter


def lock(cipher: Cipher, direction: bytes, data: bytes) -> bytes:
    nonce = os.urandom(NONCE_BYTES)
    return nonce + cipher.encrypt(nonce, data, direction)


def unlock(cipher: Cipher | None, direction: bytes, keyed: bytes) -> bytes:
    if cipher and len(keyed) > NONCE_BYTES:
        data = cipher.decrypt(keyed[:NONCE_BYTES], keyed[NONCE_BYTES:], direction)
        if data is not None:
            return data
    raise Violation(Code.MALFORMED, "that is not under this stream's key")


def device_of(letter: Letter) -> str:
    return peer_id_of(letter.device) if letter.device else letter.sender


def digest(kind: str, body: bytes) -> bytes:
    """What a receipt calls the message that it answers."""
    return hashlib.sha256(kind.encode() + b"\0" + body).digest()[:16]
