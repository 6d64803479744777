"""A peer of the first release is told to upgrade, in a way that makes it keep what it was sending."""

import pytest

from overlay.delivery.outdated import CODES
from overlay.wire.errors import Refused
from overlay.wire.frames import Splitter, encode
from overlay.wire.schema.core_pb2 import Frame


async def exchange(stream, frame):
    await stream.send(encode(frame))
    splitter = Splitter()
    while (body := splitter.next()) is None:
        data = await stream.receive()
        assert data
        splitter.feed(data)
    return Frame.FromString(body)


@pytest.mark.parametrize("has_card", [True, False])
async def test_every_old_protocol_gets_one_error(world, has_card):
    alice, old = await world.start("alice"), await world.start("old")
    for protocol in CODES:
        stream = await old.transport.open(alice.peer_id, alice.transport.addrs, protocol)
        if not has_card:
            assert (await exchange(stream, Frame(id=1, card=b""))).card == alice.delivery.directory.signed
        reply = await exchange(stream, request := Frame(id=2 - has_card, envelope=bytes(500_000)))
        assert reply.id == request.id and "Upgrade overlay-peer" in reply.error.reason
        assert Refused(reply.error.code, "").passing == ("/pool/" not in protocol)
        assert await stream.receive() == b""
