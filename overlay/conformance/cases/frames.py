"""Section 4: frames."""

import trio

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.line import PATIENCE, framed
from overlay.conformance.records import padding
from overlay.conformance.tester import Tester
from overlay.conformance.visitor import REQUIRED, expect_error
from overlay.wire import limits
from overlay.wire.cards import open_card
from overlay.wire.errors import Code
from overlay.wire.schema.core_pb2 import Error, Frame
from overlay.wire.schema.history_pb2 import Watch, Watched

_CARD_REQUEST = Frame(id=1, card=b"").SerializeToString()


@case("4.1", each={protocol: protocol for protocol in REQUIRED})
async def gives_its_card(t: Tester, protocol: str) -> None:
    """A stranger's request for the card is answered on {}."""
    frame = await (await t.stranger()).exchange(Frame(id=1, card=b""), protocol)
    expect_equal("the card's peer", t.target.peer_id, open_card(frame.card).peer_id)


@case("4.2", each={"1": 1, "past 32 bits": 2**32 + 5, "the highest": 2**64 - 1})
async def repeats_the_id(t: Tester, number: int) -> None:
    """A reply has its request's id when that is {}."""
    visitor = await t.stranger()
    await visitor.exchange(Frame(id=number, envelope=visitor.frame(Watch()).envelope))


@case("4.2")
async def error_has_the_id(t: Tester) -> None:
    """An error reply has its request's id."""
    await (await t.stranger()).exchange(Frame(id=77, envelope=b"junk"))


@case("4.2")
async def pipelined(t: Tester) -> None:
    """Forty requests sent without waiting get one reply each."""
    visitor = await t.stranger()
    line, requests = await visitor.open(), [visitor.frame(Watch()) for _ in range(40)]
    for request in requests:
        await line.send(framed(request))
    expect_equal("ids", [r.id for r in requests], sorted([(await line.reply()).id for _ in requests]))


@case("4.3", each={"a byte at a time": 1, "three bytes at a time": 3, "joined in one write": 2**16})
async def split_and_joined(t: Tester, step: int) -> None:
    """Three frames that come {} are all answered."""
    line = await (await t.stranger()).open()
    data = b"".join(framed(Frame(id=number, card=b"")) for number in (1, 2, 3))
    for start in range(0, len(data), step):
        await line.send(data[start : start + step])
        await trio.sleep(0.002)
    expect_equal("ids", [1, 2, 3], sorted([(await line.reply()).id for _ in range(3)]))


@case(
    "4.4",
    each={
        "is not protobuf": (b"\xff\xff\xff", 0),
        "is empty": (b"", 0),
        "holds only an id": (Frame(id=5).SerializeToString(), 5),
        "holds an error": (Frame(id=6, error=Error(code=1)).SerializeToString(), 6),
    },
)
async def not_a_request(t: Tester, pair: tuple[bytes, int]) -> None:
    """A frame that {} gets MALFORMED."""
    reply = await (await (await t.stranger()).open()).exchange(pair[0])
    expect_error(reply, Code.MALFORMED)
    expect_equal("the reply's id", pair[1], reply.id)


@case("4.5")
async def survives_errors(t: Tester) -> None:
    """A good request after three bad ones on the same stream is answered."""
    visitor = await t.stranger()
    line = await visitor.open()
    await line.exchange(b"\xff")
    await line.exchange(Frame(id=8, envelope=b"junk"))
    await line.exchange(visitor.frame(Watch(), kind="Unheard"))
    visitor.expect_reply(await line.exchange(visitor.frame(Watch())), Watched)


@case("4.6")
async def largest_frame(t: Tester) -> None:
    """A frame of MAX_FRAME bytes is answered."""
    line = await (await t.stranger()).open()
    reply = await line.exchange(_CARD_REQUEST + padding(limits.MAX_FRAME - len(_CARD_REQUEST)))
    expect(reply.card, "the card", reply.error)


@case("4.6", each={"MAX_FRAME + 1": limits.MAX_FRAME + 1, "4 GiB": 2**32 - 1})
async def too_long(t: Tester, length: int) -> None:
    """A length of {} ends the stream at once."""
    line = await (await t.stranger()).open()
    await line.send(length.to_bytes(4))
    await line.ends()


@case("4.6", should=True)
async def says_too_long(t: Tester) -> None:
    """A length past MAX_FRAME gets TOO_LARGE before the stream ends."""
    line = await (await t.stranger()).open()
    await line.send((limits.MAX_FRAME + 1).to_bytes(4))
    expect_error(await line.reply(), Code.TOO_LARGE)


@case("4.7")
async def unfinished(t: Tester) -> None:
    """While one stream holds half a frame, another from the same peer is answered."""
    visitor = await t.stranger()
    await (await visitor.open()).send(framed(_CARD_REQUEST)[:5])
    await visitor.request(Watch(), Watched)


@case("4.7", should=True)
async def never_finished(t: Tester) -> None:
    """A stream whose frame trickles in for longer than FRAME_SECONDS is ended."""
    line = await (await t.stranger()).open()

    async def trickle() -> None:
        for byte in framed(bytes(1000)):
            await line.send(bytes([byte]))
            await trio.sleep(2)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(trickle)
        await line.ends(limits.FRAME_SECONDS + PATIENCE)
        nursery.cancel_scope.cancel()
