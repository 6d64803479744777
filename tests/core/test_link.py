import pytest
import trio

from overlay.delivery.deadlines import Deadlines
from overlay.delivery.envelopes import Opener
from overlay.delivery.link import Link
from overlay.delivery.timers import Timers
from overlay.wire.errors import Unreachable
from overlay.wire.frames import encode
from overlay.wire.identity import Identity
from overlay.wire.schema.core_pb2 import Frame
from overlay.wire.transport import Stream


class Slow(Stream):
    """Replies to a request after as many seconds as its `card` has bytes."""

    def __init__(self, nursery, sending):
        self._nursery, self._sending = nursery, sending
        self._replies, self._arrived = trio.open_memory_channel(10)

    async def send(self, data):
        await trio.sleep(self._sending)
        self._nursery.start_soon(self._reply, Frame.FromString(data[4:]))

    async def _reply(self, frame):
        await trio.sleep(len(frame.card))
        self._replies.send_nowait(encode(frame))

    async def receive(self):
        return await self._arrived.receive()


def start(nursery, sending=0):
    link = Link(Slow(nursery, sending), Opener(Identity(), ""), Deadlines(Timers(nursery)))
    nursery.start_soon(link.read_replies)
    return link


async def test_each_request_has_its_own_time_and_a_quiet_stream_stays_open(nursery, autojump_clock):
    link = start(nursery)
    async with trio.open_nursery() as asking:
        asking.start_soon(link.exchange, Frame(card=bytes(20)), 30)
        asking.start_soon(link.exchange, Frame(card=bytes(1)), 2)
    with trio.move_on_after(1):
        await link.exchange(Frame(card=bytes(9)), 5)
    await trio.sleep(100)
    assert (await link.exchange(Frame(card=b"x"), 2)).card == b"x"


@pytest.mark.parametrize(("sending", "replying"), [(0, 9), (9, 0)])
async def test_an_overdue_reply_ends_the_stream(nursery, autojump_clock, sending, replying):
    link = start(nursery, sending)
    with pytest.raises(Unreachable, match="in time"):
        await link.exchange(Frame(card=bytes(replying)), 5)
    assert (trio.current_time(), link.closed) == (5, True)
