"""Small things that a visitor makes, right or wrong."""

import os

from overlay.wire.schema.core_pb2 import Answer, React, Reaction

# Fields 15 and 127, which no message has.
UNKNOWN_FIELDS = b"\x78\x01" + b"\xfa\x07\x03new"


def some_id() -> str:
    return os.urandom(16).hex()


def react(post: str, *kinds: str, text: str = "", version: int = 0) -> React:
    reactions = [Reaction(kind=kind, text=text) for kind in kinds]
    return React(version=version, post=post, reactions=reactions, uncounted=False)


def offered(answer: Answer) -> list[str]:
    return [entry.post.hex() for entry in answer.entries]


def flipped(data: bytes, index: int = -1) -> bytes:
    changed = bytearray(data)
    changed[index] ^= 1
    return bytes(changed)


def padding(size: int) -> bytes:
    """An unknown field of exactly `size` bytes."""
    # The length is written in three bytes whatever it is, which protobuf allows.
    length = size - 4
    return bytes([0x7A, length & 0x7F | 0x80, length >> 7 & 0x7F | 0x80, length >> 14]) + bytes(length)
