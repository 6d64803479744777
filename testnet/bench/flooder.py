"""One stranger and one friend, who send the measured peer all that it will read."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import trio

from overlay.conformance.case import Failure, Skip
from overlay.conformance.control import LOOPBACK
from overlay.conformance.line import framed
from overlay.conformance.records import flipped, padding, react
from overlay.conformance.tester import Tester, acceptance
from overlay.conformance.visitor import Target, Visitor
from overlay.net import libp2p_transport
from overlay.social.archive import thread_mark
from overlay.wire import limits
from overlay.wire.errors import Unreachable
from overlay.wire.invites import read_invite
from overlay.wire.kinds import Kind, Sort
from overlay.wire.rules.core import RECOMMEND, SOCIAL
from overlay.wire.rules.history import HISTORY
from overlay.wire.schema.core_pb2 import Frame
from overlay.wire.schema.history_pb2 import Exchange, Header, Range, Watch
from overlay.wire.spaces import END, FIRST_POSITION, FIRST_STEP, ID_BYTES, Space, sign_record
from overlay.wire.transport import Stream

_ROOM = limits.MAX_FRAME - 1024  # for a frame's body
# Bytes are sent once. A function is called, and its bytes are sent, for as long as the flood lasts.
_Data = bytes | Callable[[], bytes]
_Flood = Iterator[tuple[int, str, _Data]]  # how many streams, their protocol, and what each one sends


def public(visitor: Visitor, **fields: Any) -> Exchange:
    """An exchange in the measured peer's public space, which is open to strangers too."""
    return Exchange(space=Space(Sort.PUBLIC, visitor.target.peer_id).name(), **fields)


def junk(visitor: Visitor, post: str) -> _Flood:
    yield 5, RECOMMEND, lambda: b"".join(framed(Frame(id=1, envelope=os.urandom(600))) for _ in range(100))
    yield 5, RECOMMEND, lambda: framed(b"\xff") * 5000
    yield 5, SOCIAL, lambda: os.urandom(4096)  # a bad length, so the stream ends and another is opened


def idle(visitor: Visitor, post: str) -> _Flood:
    """More streams than are allowed. Some hold all but the last byte of a maximal frame."""
    yield 12, RECOMMEND, framed(bytes(limits.MAX_FRAME))[:-1]
    yield 40, SOCIAL, b""


def maximal(visitor: Visitor, post: str) -> _Flood:
    sound = framed(visitor.frame(Watch(), body=padding(_ROOM)))
    swollen = framed(visitor.frame(public(visitor, give=[b""] * (_ROOM // 2 - 500))))
    garbage = framed(Frame(id=1, envelope=os.urandom(_ROOM)))
    for data in (sound, swollen, garbage):
        yield 5, HISTORY, partial(bytes, data)


def requests(visitor: Visitor, post: str) -> _Flood:
    """Valid requests: the costliest read, and a write."""
    reads = framed(visitor.frame(public(visitor, ranges=[Range(end=END)]))) * 100
    yield 8, HISTORY, lambda: reads
    yield 8, SOCIAL, lambda: b"".join(framed(visitor.frame(react(post, "like"))) for _ in range(5))


def history(visitor: Visitor, post: str) -> _Flood:
    """Signed records that fill a thread, wrongly signed ones, comparisons of that thread, and watches."""
    space, thread = Space(Sort.PUBLIC, visitor.target.peer_id), thread_mark(visitor.target.peer_id, post)

    def records(count: int) -> list[bytes]:
        header = Header(space=space.id, kind=Kind.REPLY, step=FIRST_STEP + 1000, marks=[thread])
        return [sign_record(visitor.identity, header, os.urandom(100)) for _ in range(count)]

    part, first = (1 << 32) // limits.MAX_RANGES, FIRST_POSITION + (1000 << 32)
    starts = range(first, first + (1 << 32), part)
    ranges = [Range(start=start, end=start + part, digest=bytes(ID_BYTES)) for start in starts]
    # A Record's signature follows its header, and this turns over a bit of it.
    forged = [flipped(each, len(each) - 110) for each in records(2000)]
    watch = Watch(spaces=[os.urandom(ID_BYTES) for _ in range(limits.MAX_WATCHED)])
    yield 3, HISTORY, lambda: framed(visitor.frame(public(visitor, give=records(200))))
    for message in (public(visitor, give=forged), public(visitor, thread=thread, ranges=ranges), watch):
        data = framed(visitor.frame(message))
        yield 3, HISTORY, partial(bytes, data)


def mixed(visitor: Visitor, post: str) -> _Flood:
    for flood in (maximal, junk, requests, history):
        for _, protocol, data in flood(visitor, post):
            yield 1, protocol, data
    yield from idle(visitor, post)


# The last two leave records behind, which would weigh on any flood that came after them.
FLOODS = {flood.__name__: flood for flood in (junk, idle, maximal, requests, history, mixed)}


async def pour(visitor: Visitor, protocol: str, data: _Data) -> None:
    """Send `data()` without end, or `data` once. If the stream ends, open another."""

    async def send(stream: Stream) -> None:
        with suppress(Unreachable):
            while callable(data):
                await stream.send(data())
                await trio.lowlevel.checkpoint()
            await stream.send(data)

    while True:
        with suppress(Failure, Skip):
            stream = (await visitor.open(protocol)).stream
            async with trio.open_nursery() as nursery:
                nursery.start_soon(send, stream)
                while await stream.receive():
                    pass
                nursery.cancel_scope.cancel()
            await stream.close()
        await trio.lowlevel.checkpoint()


async def main(name: str, address: str, invite: str, post: str) -> None:
    async with trio.open_nursery() as nursery:
        t = Tester(Target.at(address), libp2p_transport(listen=[LOOPBACK], server=False), None, nursery)
        stranger, friend = await t.stranger(), await t.stranger()
        t.target.card = await stranger.fetch_card()
        await friend.tell(acceptance(friend, read_invite(invite)[0].secret))
        streams = [(visitor, *kind) for visitor in (stranger, friend) for kind in FLOODS[name](visitor, post)]
        print("flooding", flush=True)
        for visitor, count, protocol, data in streams:
            for _ in range(count):
                nursery.start_soon(pour, visitor, protocol, data)
            await trio.sleep(0.01)  # so that the first in line get their streams


if __name__ == "__main__":
    trio.run(main, *sys.argv[1:])
