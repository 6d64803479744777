"""Records that a visitor makes, right or wrong."""

import os
import time
from typing import Any

from overlay.conformance.visitor import Visitor
from overlay.wire.records import content_id, sign_record
from overlay.wire.schema.core_pb2 import Answer, Delete, Entry, Post, React, Reaction, Remark, Signed

# Fields 15 and 127, which no message has.
UNKNOWN_FIELDS = b"\x78\x01" + b"\xfa\x07\x03new"


def some_id() -> str:
    return os.urandom(16).hex()


def entry(author: Visitor, /, **changes: Any) -> Entry:
    """A new post of the visitor's."""
    fields = {"author": author.peer_id, "nonce": os.urandom(16), "created": _now(), "text": "From the tester"}
    post = Post(**fields | changes)  # type: ignore[arg-type]
    body = post.SerializeToString()
    signature = author.identity.sign("post", body) if post.public else b""
    return Entry(post=body, signature=signature, score=0.5, popularity=0, basis=0)


def remark(by: Visitor, post: str, /, **changes: Any) -> Signed:
    fields: dict[str, Any] = {"writer": by.peer_id, "post": post, "created": by.version(), "text": "A reply"}
    return sign_record(by.identity, "remark", Remark(**fields | changes))


def react(post: str, *kinds: str, text: str = "", version: int = 0) -> React:
    return React(version=version, post=post, reactions=[Reaction(kind=kind, text=text) for kind in kinds])


def deletion(author: Visitor, post: str) -> Delete:
    return Delete(post=post, author=author.peer_id, signature=author.identity.sign("deletion", post.encode()))


def by_id(answer: Answer) -> dict[str, Entry]:
    return {content_id(each.post): each for each in answer.entries}


def flipped(data: bytes, index: int = -1) -> bytes:
    changed = bytearray(data)
    changed[index] ^= 1
    return bytes(changed)


def padding(size: int) -> bytes:
    """An unknown field of exactly `size` bytes."""
    # The length is written in three bytes whatever it is, which protobuf allows.
    length = size - 4
    return bytes([0x7A, length & 0x7F | 0x80, length >> 7 & 0x7F | 0x80, length >> 14]) + bytes(length)


def _now() -> int:
    return int(time.time() * 1000)
