"""Section 13: streams, rates, nesting and storage."""

import trio

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.line import Line, framed, show
from overlay.conformance.records import react
from overlay.conformance.tester import Tester
from overlay.conformance.visitor import Visitor, expect_error
from overlay.wire import limits
from overlay.wire.errors import Code
from overlay.wire.schema.core_pb2 import Ack, Frame
from overlay.wire.schema.history_pb2 import Watch, Watched


async def _all_streams(visitor: Visitor) -> list[Line]:
    lines = [await visitor.open() for _ in range(limits.MAX_PEER_STREAMS)]
    for line in lines:
        reply = await line.exchange(Frame(id=1, card=b""))
        expect(reply.card, "the card", show(reply))
    return lines


@case("13.1")
async def most_streams(t: Tester) -> None:
    """MAX_PEER_STREAMS streams from one peer are all served."""
    await _all_streams(await t.stranger())


@case("13.1", should=True)
async def one_stream_more(t: Tester) -> None:
    """One stream past MAX_PEER_STREAMS gets RATE_LIMITED and is ended."""
    await _all_streams(visitor := await t.stranger())
    line = await visitor.open()
    expect_error(await line.reply(), Code.RATE_LIMITED)
    await line.ends()


@case("13.2")
async def burst(t: Tester) -> None:
    """REQUEST_BURST requests at once are served. Each one past that gets a reply, and so do other peers."""
    line, count = await (await t.stranger()).open(), limits.REQUEST_BURST + 200
    async with trio.open_nursery() as nursery:
        nursery.start_soon(line.send, b"".join(framed(Frame(id=n + 1, card=b"")) for n in range(count)))
        replies = sorted([await line.reply() for _ in range(count)], key=lambda reply: reply.id)
    expect_equal("distinct ids", count, len({reply.id for reply in replies}))
    for reply in replies:
        slowed = reply.id > limits.REQUEST_BURST and reply.error.code == Code.RATE_LIMITED
        expect(reply.card or slowed, f"the card in reply {reply.id}", show(reply))
    await (await t.stranger()).request(Watch(), Watched)


def _nested(depth: int) -> bytes:
    """Groups in field 15."""
    return b"\x7b" * depth + b"\x7c" * depth


@case("13.3")
async def deepest(t: Tester) -> None:
    """Unknown groups nested MAX_NESTING deep are ignored."""
    await (await t.stranger()).request(Watch(), Watched, body=_nested(limits.MAX_NESTING))


@case("13.3", each={"one level deeper": limits.MAX_NESTING + 1, "400,000 deep": 400_000})
async def too_deep(t: Tester, depth: int) -> None:
    """Unknown groups nested {} are ignored or get MALFORMED, and the stream goes on."""
    visitor = await t.stranger()
    if not isinstance(outcome := await visitor.outcome(Watch(), body=_nested(depth)), Watched):
        expect_error(outcome, Code.MALFORMED)
    await visitor.request(Watch(), Watched)


@case("13.4")
async def storage(t: Tester) -> None:
    """A stranger's comments are taken up to STRANGER_STORAGE. Taking some back makes room."""
    visitor, size, posts = await t.stranger(), limits.MAX_REACTIONS * limits.MAX_REMARK, list[str]()
    kinds = [f"kind-{number}" for number in range(limits.MAX_REACTIONS)]
    while len(posts) * size <= limits.STRANGER_STORAGE:
        comments = react(await t.new_post(public=True), *kinds, text="t" * limits.MAX_REMARK)
        if not isinstance(outcome := await visitor.outcome(comments), Ack):
            expect_error(outcome, Code.QUOTA)
            most = (len(posts) + 1) * (size + 1024)
            expect(most > limits.STRANGER_STORAGE, "room up to the limit", f"QUOTA at {most:,} bytes")
            await visitor.tell(react(posts[0]))
            await visitor.tell(comments)
            return
        posts.append(comments.post)
    expect(False, "error QUOTA", f"{len(posts) * size:,} bytes taken")
