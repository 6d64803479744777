"""Sections 2 and 5: signatures and the envelope."""

from collections.abc import Callable
from typing import Any

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.records import flipped
from overlay.conformance.tester import Tester
from overlay.conformance.visitor import expect_error
from overlay.wire import primitives
from overlay.wire.cards import open_card, open_token
from overlay.wire.envelope import INFO, seal, unseal
from overlay.wire.errors import Code
from overlay.wire.identity import Identity
from overlay.wire.records import parse
from overlay.wire.schema.core_pb2 import Frame, React, Signed, Welcome
from overlay.wire.schema.history_pb2 import Watch, Watched


def _sealed(t: Tester, plain: bytes) -> Frame:
    return Frame(id=1, envelope=primitives.seal(plain, t.target.card.box_key, INFO) or b"")


_FORGERIES: dict[str, Callable[[Identity, bytes], bytes]] = {
    "has one bit changed": lambda me, body: flipped(me.sign("letter", body), 0),
    "is by another key": lambda me, body: Identity().sign("letter", body),
    "is for another purpose": lambda me, body: me.sign("card", body),
    "is over other bytes": lambda me, body: me.sign("letter", body + b"\x78\x01"),
    "is missing": lambda me, body: b"",
    "has a 65th byte": lambda me, body: me.sign("letter", body) + b"\0",
}


@case("2.1", each=_FORGERIES)
async def forged(t: Tester, sign: Callable[[Identity, bytes], bytes]) -> None:
    """A letter whose signature {} gets BAD_SIGNATURE."""
    visitor = await t.stranger()
    body = visitor.letter(Watch()).SerializeToString()
    signed = Signed(body=body, signature=sign(visitor.identity, body))
    expect_error(await visitor.exchange(_sealed(t, signed.SerializeToString())), Code.BAD_SIGNATURE)


@case("2.1")
async def exact_bytes(t: Tester) -> None:
    """A signature is checked over the bytes as sent, even if their fields are out of order."""
    visitor = await t.stranger()
    body = b"\x1a\x05Watch" + visitor.letter(Watch(), kind="").SerializeToString()
    signed = Signed(body=body, signature=visitor.identity.sign("letter", body))
    visitor.expect_reply(await visitor.exchange(_sealed(t, signed.SerializeToString())), Watched)


@case("2.2", each={"empty": "", "not base58": "0" * 52, "an RSA peer's id": "Qm" + "Y" * 44})
async def bad_signer(t: Tester, sender: str) -> None:
    """A letter whose sender is {} gets MALFORMED or BAD_SIGNATURE."""
    await (await t.stranger()).refused(Watch(), Code.MALFORMED, Code.BAD_SIGNATURE, sender=sender)


@case("5.1")
async def reply_key(t: Tester) -> None:
    """A reply is signed, addressed to the asker and sealed to `reply_key`, whatever key that is."""
    visitor, reader = await t.stranger(), Identity()
    reader.peer_id = visitor.peer_id
    frame = await visitor.exchange(visitor.frame(Watch(), reply_key=reader.box_public))
    expect_equal("the reply's kind", "Watched", unseal(reader, frame.envelope, t.target.peer_id).kind)


_DAMAGE: dict[str, Callable[[bytes], bytes]] = {
    "is empty": lambda envelope: b"",
    "is cut short": lambda envelope: envelope[:-1],
    "has its key changed": lambda envelope: flipped(envelope, 0),
    "has its ciphertext changed": lambda envelope: flipped(envelope, 40),
    "has a key of low order": lambda envelope: bytes(32) + envelope[32:],
}


@case("5.2", each=_DAMAGE)
async def damaged(t: Tester, damage: Callable[[bytes], bytes]) -> None:
    """An envelope that {} gets MALFORMED."""
    visitor = await t.stranger()
    frame = Frame(id=1, envelope=damage(visitor.frame(Watch()).envelope))
    expect_error(await visitor.exchange(frame), Code.MALFORMED)


@case("5.2")
async def sealed_to_another(t: Tester) -> None:
    """An envelope sealed to another key gets MALFORMED."""
    visitor = await t.stranger()
    envelope = seal(visitor.identity, visitor.letter(Watch()), Identity().box_public)
    expect_error(await visitor.exchange(Frame(id=1, envelope=envelope)), Code.MALFORMED)


@case("5.2")
async def no_letter(t: Tester) -> None:
    """An envelope that opens to something other than a Signed gets MALFORMED."""
    expect_error(await (await t.stranger()).exchange(_sealed(t, b"\xff" * 40)), Code.MALFORMED)


@case("5.3", each={"another peer": Identity(bytes(32)).peer_id, "nobody": ""})
async def misaddressed(t: Tester, recipient: str) -> None:
    """A letter addressed to {} gets BAD_SIGNATURE."""
    await (await t.stranger()).refused(Watch(), Code.BAD_SIGNATURE, recipient=recipient)


@case("5.4")
async def replayed_by_another(t: Tester) -> None:
    """One peer's good envelope, replayed on another's connection, gets BAD_SIGNATURE."""
    writer, thief = await t.stranger(), await t.stranger()
    expect_error(await thief.exchange(writer.frame(Watch())), Code.BAD_SIGNATURE)


@case(
    "5.5",
    each={
        "no reply key": {"reply_key": b""},
        "a reply key of 31 bytes": {"reply_key": b"\x09" * 31},
        "a reply key of low order": {"reply_key": bytes(32)},
        "a body that is no message": {"body": b"\xff\xff"},
    },
)
async def bad_letter(t: Tester, changes: dict[str, Any]) -> None:
    """A request with {} gets MALFORMED."""
    await (await t.stranger()).refused(Watch(), Code.MALFORMED, **changes)


@case("5.5")
async def bad_text(t: Tester) -> None:
    """A request with text that is not UTF-8 gets MALFORMED."""
    await (await t.friend()).refused(React(), Code.MALFORMED, body=b"\x12\x02\xc3\x28")


@case("5.6")
async def durable_request(t: Tester) -> None:
    """The target's durable requests have a version, its card, and no token but its own."""
    friend = await t.friend()
    await friend.receive(Welcome)
    letter = next(letter for letter in friend.inbox if letter.kind == "Welcome")
    expect(parse(Welcome, letter.body).version, "a version", "none")
    expect_equal("the card's peer", t.target.peer_id, open_card(letter.card).peer_id)
    if letter.token:
        token = open_token(letter.token)
        expect_equal(
            "the token's owner and holder", (letter.sender, friend.peer_id), (token.owner, token.holder)
        )
