"""Section 12: a server's mailboxes."""

import os

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.line import show
from overlay.conformance.records import UNKNOWN_FIELDS, flipped
from overlay.conformance.tester import Tester
from overlay.conformance.visitor import Visitor, expect_error
from overlay.wire import limits
from overlay.wire.cards import sign_token
from overlay.wire.errors import Code
from overlay.wire.schema.core_pb2 import Ack, Collect, Deposit, Mail, Receipt


async def _owner(t: Tester) -> Visitor:
    owner = await t.stranger()
    await owner.request(Collect(), Mail)
    return owner


async def _pair(t: Tester) -> tuple[Visitor, Visitor, bytes]:
    """An owner, a sender, and the sender's token."""
    owner, sender = await _owner(t), await t.stranger()
    return owner, sender, sign_token(owner.identity, sender.peer_id)


def _deposit(token: bytes, envelope: bytes = b"sealed", slot: bytes = b"") -> Deposit:
    return Deposit(token=token, slot=slot or os.urandom(limits.MAX_SLOT), envelope=envelope)


async def _waiting(owner: Visitor, *done: int) -> list[bytes]:
    return [item.envelope for item in (await owner.request(Collect(done=done), Mail)).items]


async def _empty(owner: Visitor) -> int:
    """Collect everything, which also leaves the target no litter. Returns how many items there were."""
    count, done = 0, list[int]()
    while done := [item.id for item in (await owner.request(Collect(done=done), Mail)).items]:
        count += len(done)
    return count


@case("12.1")
async def keeps_until_done(t: Tester) -> None:
    """Mail comes oldest first, and comes again until it is named as done."""
    owner, sender, token = await _pair(t)
    for envelope in (b"first", b"second"):
        await sender.tell(_deposit(token, envelope))
    items = (await owner.request(Collect(), Mail)).items
    expect_equal("the mail", [b"first", b"second"], await _waiting(owner))
    expect_equal("the mail that is left", [b"second"], await _waiting(owner, items[0].id))


@case("12.1")
async def owner_alone(t: Tester) -> None:
    """Another peer can neither collect an owner's mail nor remove it."""
    owner, sender, token = await _pair(t)
    await sender.tell(_deposit(token))
    ids = [item.id for item in (await owner.request(Collect(), Mail)).items]
    expect_equal("the other peer's mail", [], await _waiting(sender))
    await _waiting(sender, *ids, 2**64 - 1)
    expect_equal("the owner's mail", [b"sealed"], await _waiting(owner))


@case("12.1")
async def batches(t: Tester) -> None:
    """One item more than MAIL_BATCH takes a second Collect."""
    owner, sender, token = await _pair(t)
    for _ in range(limits.MAIL_BATCH + 1):
        await sender.tell(_deposit(token))
    expect(len(batch := await _waiting(owner)) <= limits.MAIL_BATCH, "at most MAIL_BATCH items", len(batch))
    expect_equal("items in all", limits.MAIL_BATCH + 1, await _empty(owner))


@case("12.2")
async def open_token(t: Tester) -> None:
    """Anyone may deposit with a token that names no holder."""
    await (await t.stranger()).tell(_deposit(sign_token((await _owner(t)).identity, nonce=b"invite")))


@case(
    "12.2",
    each={
        "is forged": "forged",
        "names another holder": "held",
        "is from a peer with no mailbox": "homeless",
    },
)
async def bad_token(t: Tester, which: str) -> None:
    """A deposit whose token {} gets FORBIDDEN."""
    owner, sender, token = await _pair(t)
    tokens = {
        "forged": flipped(token),
        "held": sign_token(owner.identity, owner.peer_id),
        "homeless": sign_token(sender.identity),
    }
    await sender.refused(_deposit(tokens[which]), Code.FORBIDDEN)


@case("12.3")
async def slots(t: Tester) -> None:
    """A deposit replaces the one in its slot, but not one under another token."""
    owner, sender, token = await _pair(t)
    await sender.tell(_deposit(token, b"old", b"slot"))
    await sender.tell(_deposit(sign_token(owner.identity), b"other", b"slot"))
    await sender.tell(_deposit(token, b"new", b"slot"))
    expect_equal("the mail", [b"new", b"other"], sorted(await _waiting(owner)))


@case("12.4")
async def revoked(t: Tester) -> None:
    """A revoked token gets FORBIDDEN, also when it is encoded another way."""
    owner, sender, token = await _pair(t)
    await sender.tell(_deposit(token))
    ids = [item.id for item in (await owner.request(Collect(), Mail)).items]
    await owner.request(Collect(done=ids, revoke=ids), Mail)
    for encoding in (token, token + UNKNOWN_FIELDS):
        await sender.refused(_deposit(encoding), Code.FORBIDDEN)


@case("12.4")
async def revoked_for_one(t: Tester) -> None:
    """A token that several peers hold still works for the others after one peer's item is revoked."""
    owner, sender, _ = await _pair(t)
    await sender.tell(_deposit(token := sign_token(owner.identity)))
    ids = [item.id for item in (await owner.request(Collect(), Mail)).items]
    await owner.request(Collect(done=ids, revoke=ids), Mail)
    await sender.refused(_deposit(token), Code.FORBIDDEN)
    await (await t.stranger()).tell(_deposit(token))


@case("12.5")
async def largest_mail(t: Tester) -> None:
    """Two envelopes of MAX_MAIL bytes are taken, and can be collected."""
    owner, sender, token = await _pair(t)
    for _ in range(2):
        await sender.tell(_deposit(token, bytes(limits.MAX_MAIL)))
    expect_equal("items", 2, await _empty(owner))


@case("12.5", each={"MAX_MAIL": (limits.MAX_MAIL + 1, 1), "MAX_SLOT": (1, limits.MAX_SLOT + 1)})
async def mail_too_large(t: Tester, sizes: tuple[int, int]) -> None:
    """A deposit past {} gets TOO_LARGE."""
    _, sender, token = await _pair(t)
    await sender.refused(_deposit(token, bytes(sizes[0]), bytes(sizes[1])), Code.TOO_LARGE)


@case("12.5")
async def too_many_done(t: Tester) -> None:
    """A Collect that names MAIL_BATCH items is taken, and one more gets TOO_LARGE."""
    owner = await _owner(t)
    await _waiting(owner, *range(limits.MAIL_BATCH))
    await owner.refused(Collect(done=range(limits.MAIL_BATCH + 1)), Code.TOO_LARGE)


@case("12.6")
async def token_quota(t: Tester) -> None:
    """One sender's mail is taken up to TOKEN_QUOTA under any tokens, while another sender's still is."""
    owner, sender, token = await _pair(t)
    for _ in range(8):
        await sender.tell(_deposit(token, bytes(limits.TOKEN_QUOTA // 8 - 1024)))
    for other in (token, token + UNKNOWN_FIELDS, sign_token(owner.identity)):
        await sender.refused(_deposit(other, bytes(8 * 1024 + 1)), Code.QUOTA)
    await (await t.stranger()).tell(_deposit(sign_token(owner.identity)))
    expect_equal("items", 9, await _empty(owner))


@case("12.6")
async def guests_share(t: Tester) -> None:
    """Senders with no account leave no more than TOKEN_QUOTA under one token between them."""
    owner = await _owner(t)
    for _ in range(limits.TOKEN_QUOTA // limits.MAX_MAIL + 1):
        await (await t.stranger()).outcome(_deposit(sign_token(owner.identity), bytes(limits.MAX_MAIL)))
    expect_equal("items", limits.TOKEN_QUOTA // limits.MAX_MAIL, await _empty(owner))


@case("12.6")
async def mailbox_quota(t: Tester) -> None:
    """Many senders together fill a mailbox up to MAILBOX_QUOTA, and no further."""
    owner, size = await _owner(t), limits.MAX_MAIL
    for number in range(limits.MAILBOX_QUOTA // size + 1):
        if number % 4 == 0:
            sender = await t.stranger()
        outcome = await sender.outcome(_deposit(sign_token(owner.identity, sender.peer_id), bytes(size)))
        if number < limits.MAILBOX_QUOTA // (size + 1024):
            expect(isinstance(outcome, Ack), "Ack", show(outcome))
    if isinstance(outcome, Ack):
        count = await _empty(owner)
        expect(count * size <= limits.MAILBOX_QUOTA, "QUOTA, or that other mail is evicted", f"{count} items")
    else:
        expect_error(outcome, Code.QUOTA)


@case("12.7")
async def stray_receipt(t: Tester) -> None:
    """A Receipt for nothing gets an Ack."""
    await (await t.stranger()).tell(Receipt(digest=os.urandom(16), held=2**64 - 1))


@case("12.8")
async def many_vouchers(t: Tester) -> None:
    """A Collect with MAX_VOUCHERS vouchers is taken, and one more gets TOO_LARGE."""
    owner = await _owner(t)
    vouchers = [sign_token(owner.identity)] * (limits.MAX_VOUCHERS + 1)
    await owner.request(Collect(vouchers=vouchers[1:]), Mail)
    await owner.refused(Collect(vouchers=vouchers), Code.TOO_LARGE)
