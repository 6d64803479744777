"""Section 3: cards and the DHT."""

from contextlib import suppress
from typing import Any

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.line import awaiting
from overlay.conformance.records import flipped, padding
from overlay.conformance.tester import Tester
from overlay.conformance.visitor import REQUIRED, Visitor
from overlay.net.dht import PROTOCOL, Message, Record  # type: ignore[attr-defined]
from overlay.net.host import libp2p_id
from overlay.net.records import card_key
from overlay.wire import limits
from overlay.wire.cards import Card
from overlay.wire.errors import Code, Violation
from overlay.wire.identity import Identity
from overlay.wire.records import parse, sign_record
from overlay.wire.schema.core_pb2 import Unfriend

# Nothing can be dialled at port 0, so a target that tries these addresses reaches nobody.
_ADDRESS = "/ip4/127.0.0.1/tcp/0"
_MAILBOX = f"{_ADDRESS}/p2p/{Identity(bytes(32)).peer_id}"


def _card(visitor: Visitor, size: int = 0, **changes: Any) -> bytes:
    fields: dict[str, Any] = {
        "peer_id": visitor.peer_id,
        "version": 1,
        "box_key": visitor.identity.box_public,
    }
    signed = sign_record(visitor.identity, "card", Card(**fields | changes)).SerializeToString()
    return signed + padding(size - len(signed)) if size else signed


@case("3.1")
async def own_card(t: Tester) -> None:
    """The target's card is validly signed, and names the target."""
    expect_equal("the card's peer", t.target.peer_id, (await (await t.stranger()).fetch_card()).peer_id)


@case("3.1")
async def speaks(t: Tester) -> None:
    """The target's card lists the protocols that every peer serves."""
    speaks = (await (await t.stranger()).fetch_card()).speaks
    expect(set(REQUIRED) <= set(speaks), f"{', '.join(REQUIRED)} in `speaks`", list(speaks))


@case("3.2")
async def card_at_the_limits(t: Tester) -> None:
    """A letter whose card is at every limit is taken."""
    visitor = await t.stranger()
    addrs, mailboxes = [_ADDRESS] * limits.MAX_ADDRS, [_MAILBOX] * limits.MAILBOXES
    speaks, version = ["/some/protocol"] * limits.MAX_SPOKEN, limits.MAX_VERSION
    card = _card(visitor, limits.MAX_CARD, addrs=addrs, mailboxes=mailboxes, speaks=speaks, version=version)
    await visitor.tell(Unfriend(), card=card)


@case(
    "3.2",
    each={
        "is past MAX_CARD gets TOO_LARGE": ({"size": limits.MAX_CARD + 1}, Code.TOO_LARGE),
        "is past MAX_ADDRS gets TOO_LARGE": ({"addrs": [_ADDRESS] * (limits.MAX_ADDRS + 1)}, Code.TOO_LARGE),
        "is past MAILBOXES gets TOO_LARGE": (
            {"mailboxes": [_MAILBOX] * (limits.MAILBOXES + 1)},
            Code.TOO_LARGE,
        ),
        "is past MAX_SPOKEN gets TOO_LARGE": ({"speaks": ["/x"] * (limits.MAX_SPOKEN + 1)}, Code.TOO_LARGE),
        "is past MAX_VERSION gets MALFORMED": ({"version": limits.MAX_VERSION + 1}, Code.MALFORMED),
        "has a short box key gets MALFORMED": ({"box_key": bytes(31)}, Code.MALFORMED),
        "has a mailbox with no peer id gets MALFORMED": ({"mailboxes": [_ADDRESS]}, Code.MALFORMED),
    },
)
async def bad_card(t: Tester, pair: tuple[dict[str, Any], Code]) -> None:
    """A letter whose card {}."""
    visitor, (changes, code) = await t.stranger(), pair
    await visitor.refused(Unfriend(), code, card=_card(visitor, **changes))


@case("3.3")
async def anothers_card(t: Tester) -> None:
    """A letter with another peer's card gets BAD_SIGNATURE."""
    await (await t.stranger()).refused(Unfriend(), Code.BAD_SIGNATURE, card=(await t.stranger()).card)


@case("3.3")
async def forged_card(t: Tester) -> None:
    """A letter with a wrongly signed card gets BAD_SIGNATURE."""
    visitor = await t.stranger()
    await visitor.refused(Unfriend(), Code.BAD_SIGNATURE, card=flipped(visitor.card))


async def _ask(visitor: Visitor, request: Message) -> Message:
    """An empty message if the target ends the stream."""
    stream, data = (await visitor.open(PROTOCOL)).stream, b"\x0a"
    # A varint length and then the bytes: how protobuf itself writes field 1, after the tag.
    await stream.send(Record(key=request.SerializeToString()).SerializeToString()[1:])
    try:
        with awaiting("a DHT reply, or the end of the stream"):
            while more := await stream.receive():
                data += more
                with suppress(Violation):
                    return parse(Message, parse(Record, data).key)
        return Message()
    finally:
        await stream.close()


async def _put(visitor: Visitor, value: bytes) -> bytes:
    key = card_key(visitor.peer_id)
    request = Message(type=Message.PUT_VALUE, key=key, record=Record(key=key, value=value))
    return (await _ask(visitor, request)).record.value


async def _get(t: Tester, owner: Visitor) -> bytes:
    request = Message(type=Message.GET_VALUE, key=card_key(owner.peer_id))
    return (await _ask(await t.stranger(), request)).record.value


@case("3.4")
async def stores(t: Tester) -> None:
    """A card that is put is repeated in the reply, and another peer can get it."""
    visitor = await t.stranger()
    expect_equal("the record in the reply", visitor.card, await _put(visitor, visitor.card))
    expect_equal("the stored value", visitor.card, await _get(t, visitor))


@case(
    "3.5", each={"bytes that are no card": "junk", "a forged card": "forged", "another peer's card": "other"}
)
async def validates(t: Tester, which: str) -> None:
    """A server does not store {}."""
    visitor, other = await t.stranger(), await t.stranger()
    await _put(visitor, {"junk": b"junk", "forged": flipped(visitor.card), "other": other.card}[which])
    expect_equal("the stored value", b"", await _get(t, visitor))


@case("3.6")
async def keeps_the_newest(t: Tester) -> None:
    """A server keeps the card with the highest version."""
    visitor = await t.stranger()
    for version in (1, 3, 2):
        await _put(visitor, _card(visitor, version=version))
    expect_equal("the stored value", _card(visitor, version=3), await _get(t, visitor))


@case("3.7")
async def lists_servers_only(t: Tester) -> None:
    """FIND_NODE is answered, and does not return a peer that serves no DHT."""
    client = await t.stranger()
    request = Message(type=Message.FIND_NODE, key=libp2p_id(client.peer_id).to_bytes())
    await _ask(client, request)
    reply = await _ask(await t.stranger(), request)
    expect_equal("the reply's type", Message.FIND_NODE, reply.type)
    expect(all(peer.id != request.key for peer in reply.closerPeers), "servers only", "the tester's client")
