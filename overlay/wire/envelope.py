"""The one envelope: a letter, signed by its sender and sealed to its recipient."""

import hashlib

from overlay.wire import primitives
from overlay.wire.errors import Code, Violation
from overlay.wire.identity import Identity
from overlay.wire.records import open_record, parse, sign_record
from overlay.wire.schema.core_pb2 import Letter, Signed

INFO = b"p2pcf/1/envelope"


def seal(identity: Identity, letter: Letter, box_key: bytes) -> bytes:
    signed = sign_record(identity, "letter", letter).SerializeToString()
    if (envelope := primitives.seal(signed, box_key, INFO)) is None:
        raise Violation(Code.MALFORMED, "not a usable X25519 key")
    return envelope


def unseal(identity: Identity, envelope: bytes, sender: str | None = None) -> Letter:
    """The letter inside. On a live stream, `sender` is the connection's peer."""
    if (signed := identity.box.open(envelope, INFO)) is None:
        raise Violation(Code.MALFORMED, "the envelope is not sealed to this peer")
    letter = open_record(Letter, "letter", parse(Signed, signed), "sender")
    if letter.recipient != identity.peer_id:
        raise Violation(Code.BAD_SIGNATURE, "the letter is addressed to another peer")
    if sender is not None and letter.sender != sender:
        raise Violation(Code.BAD_SIGNATURE, "the letter is not from this connection's peer")
    return letter


def digest(kind: str, body: bytes) -> bytes:
    """What a receipt calls the message that it answers."""
    return hashlib.sha256(kind.encode() + b"\0" + body).digest()[:16]
