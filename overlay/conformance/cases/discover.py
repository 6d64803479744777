"""Section 15: Discover."""

import os
import time
from typing import Any

from overlay.conformance.case import case, expect, expect_equal
from overlay.conformance.spaces import hosted
from overlay.conformance.tester import Tester
from overlay.conformance.visitor import Visitor, expect_error
from overlay.wire import limits
from overlay.wire.discover import (
    MAX_LINKS,
    MAX_LOAD,
    MAX_RECHECKED,
    MAX_WANTED,
    VECTOR_BYTES,
    open_listing,
    sign_listing,
)
from overlay.wire.errors import Code
from overlay.wire.identity import Identity
from overlay.wire.kinds import Sort
from overlay.wire.records import content_id
from overlay.wire.schema.core_pb2 import Ack, Signed
from overlay.wire.schema.discover_pb2 import (
    Find,
    Found,
    Hosted,
    HostLink,
    Listing,
    Place,
    Recheck,
    Rechecked,
    Swap,
    Withdraw,
)
from overlay.wire.schema.social_pb2 import Edit, Post
from recsys.describers.vectors import describer, unpack


async def _visitor(t: Tester) -> Visitor:
    await t.once("discover", lambda: t.control("discover", "on"))
    return await t.stranger()


def _link(visitor: Visitor, **changes: Any) -> HostLink:
    fields: dict[str, Any] = {"host": visitor.peer_id, "card": visitor.card, "summary": bytes(VECTOR_BYTES)}
    return HostLink(**fields | changes)


def _listing(author: Identity, public: bool = True, days: float = 0.01, **changes: Any) -> Listing:
    """Its vector is random, so that askers discard it and the target's users never see it."""
    body = Post(
        author=author.peer_id, nonce=os.urandom(16), text="Conformance", public=public
    ).SerializeToString()
    fields: dict[str, Any] = {
        "author": author.peer_id, "post": content_id(body), "version": 1, "body": body,
        "expires": int((time.time() + days * limits.DAY) * 1000), "vector": os.urandom(VECTOR_BYTES),
    }  # fmt: skip
    return Listing(**fields | changes)


async def _placed(visitor: Visitor, **changes: Any) -> Listing:
    listing = _listing(visitor.identity, **changes)
    await visitor.tell(Place(listing=sign_listing(visitor.identity, listing)))
    return listing


async def _near(visitor: Visitor, listing: Listing, wanted: int = MAX_WANTED) -> list[Listing]:
    find = Find(describer=describer(unpack([listing.vector])[0]), wanted=wanted)
    return [open_listing(signed) for signed in (await visitor.request(find, Found)).listings]


@case("15.1")
async def swap(t: Tester) -> None:
    """A Swap gets the host's own link, and no more links than allowed."""
    visitor = await _visitor(t)
    reply = await visitor.request(Swap(own=_link(visitor)), Swap)
    expect_equal("the own link", (t.target.peer_id, VECTOR_BYTES), (reply.own.host, len(reply.own.summary)))
    expect(len(reply.links) <= MAX_LINKS, f"at most {MAX_LINKS} links", len(reply.links))


@case("15.2", each={
    "names another peer": {"host": Identity(bytes(32)).peer_id},
    "has a short summary": {"summary": b"short"},
    "has a weight of NaN": {"weight": float("nan")},
    "has too great a load": {"load": MAX_LOAD + 1},
})  # fmt: skip
async def bad_link(t: Tester, changes: dict[str, Any]) -> None:
    """A Swap whose own link {} gets MALFORMED."""
    visitor = await _visitor(t)
    await visitor.refused(Swap(own=_link(visitor, **changes)), Code.MALFORMED)


@case("15.2")
async def many_links(t: Tester) -> None:
    """A Swap with too many links gets TOO_LARGE."""
    visitor = await _visitor(t)
    await visitor.refused(Swap(own=_link(visitor), links=[_link(visitor)] * (MAX_LINKS + 1)), Code.TOO_LARGE)


@case("15.3")
async def placed(t: Tester) -> None:
    """A placed listing is returned to a Find that is close to it."""
    listing = await _placed(await _visitor(t))
    found = await _near(await t.stranger(), listing)
    expect(listing in found, "the listing", f"{len(found)} others")


@case("15.4", each={
    "is of a post for friends": ({"public": False}, Code.FORBIDDEN),
    "has expired": ({"days": -3}, Code.MALFORMED),
    "lasts a month": ({"days": 30}, Code.MALFORMED),
    "has a zero vector": ({"vector": bytes(VECTOR_BYTES)}, Code.MALFORMED),
    "has a short vector": ({"vector": b"short"}, Code.MALFORMED),
    "has an edit that is no Edit": ({"edit": b"\xff"}, Code.MALFORMED),
    "has an edit past MAX_TEXT": (
        {"edit": Edit(text="t" * (limits.MAX_TEXT + 1)).SerializeToString()}, Code.TOO_LARGE),
    "has a card past MAX_CARD": ({"card": bytes(limits.MAX_CARD + 1)}, Code.TOO_LARGE),
    "names another post": ({"post": "0" * 32}, Code.MALFORMED),
})  # fmt: skip
async def bad_listing(t: Tester, fault: tuple[dict[str, Any], Code]) -> None:
    """A listing that {} is refused."""
    visitor = await _visitor(t)
    signed = sign_listing(visitor.identity, _listing(visitor.identity, **fault[0]))
    await visitor.refused(Place(listing=signed), fault[1])


@case("15.4")
async def not_the_author(t: Tester) -> None:
    """A listing must be signed by its author, and sent by them."""
    visitor, other = await _visitor(t), Identity()
    unsigned = Signed(body=_listing(visitor.identity).SerializeToString(), signature=bytes(64))
    await visitor.refused(Place(listing=unsigned), Code.BAD_SIGNATURE)
    await visitor.refused(Place(listing=sign_listing(other, _listing(other))), Code.FORBIDDEN)


@case("15.5")
async def share(t: Tester) -> None:
    """One author gets QUOTA while the host still has room for another."""
    visitor, posts = await _visitor(t), []
    for _ in range(MAX_LOAD):
        listing = _listing(visitor.identity)
        outcome = await visitor.outcome(Place(listing=sign_listing(visitor.identity, listing)))
        if not isinstance(outcome, Ack):
            break
        posts.append(listing.post)
    expect_error(outcome, Code.QUOTA)
    await _placed(await t.stranger())
    for post in posts:
        await visitor.tell(Withdraw(post=post))


@case("15.6")
async def find(t: Tester) -> None:
    """A Find needs a whole describer, and gets only the closest listings that it wants."""
    visitor = await _visitor(t)
    await visitor.refused(Find(describer=b"short"), Code.MALFORMED)
    listing, _ = await _placed(visitor), await _placed(visitor)
    for wanted in (0, 1):
        posts = [found.post for found in await _near(visitor, listing, wanted) if not found.withdrawn]
        expect_equal("the posts", [listing.post] * wanted, posts)


@case("15.7")
async def withdrawn(t: Tester) -> None:
    """Only its author's Withdraw, of no lower a version, removes a listing."""
    visitor, other = await _visitor(t), await t.stranger()
    listing = await _placed(visitor, version=5)
    for sender, version, stays in ((other, 9, True), (visitor, 4, True), (visitor, 5, False)):
        await sender.tell(Withdraw(version=version, post=listing.post))
        expect_equal("whether the listing is returned", stays, listing in await _near(other, listing))


@case("15.7", should=True)
async def tombstone(t: Tester) -> None:
    """A tombstone is returned, and a late copy of its listing is not."""
    visitor = await _visitor(t)
    listing = await _placed(visitor)
    stone = Listing(
        author=visitor.peer_id, post=listing.post, version=2, expires=listing.expires, withdrawn=True
    )
    await visitor.tell(
        Withdraw(version=2, post=listing.post, tombstone=sign_listing(visitor.identity, stone))
    )
    await visitor.tell(Place(listing=sign_listing(visitor.identity, listing)))
    found = [each.withdrawn for each in await _near(visitor, listing) if each.post == listing.post]
    expect_equal("whether each listing of the post is a tombstone", [True], found)


@case("15.8")
async def author(t: Tester) -> None:
    """An author lists a public post and no other, and sends its host a tombstone when it is deleted."""
    visitor = await _visitor(t)
    # An empty host is the best place for any post.
    visitor.answers["Find"] = lambda find: Found(own=_link(visitor), room=True)
    visitor.answers["Swap"] = lambda swap: Swap(own=_link(visitor))
    await visitor.request(Swap(own=_link(visitor)), Swap)
    private, public = await t.post(public=False), await t.new_post(public=True)
    place = await visitor.receive(Place, lambda place: open_listing(place.listing).post == public)
    listed = [found.post for found in await _near(visitor, open_listing(place.listing))]
    listed += [open_listing(place.listing).post for place in visitor.received(Place)]
    expect(private not in listed, "no listing of a post for friends", private)
    await t.control("delete", public)
    withdraw = await visitor.receive(
        Withdraw, lambda sent: sent.post == public and sent.HasField("tombstone")
    )
    expect(open_listing(withdraw.tombstone).withdrawn, "a tombstone", "a listing")


@case("15.9")
async def rechecked(t: Tester) -> None:
    """A server answers a Recheck with a post's later EDIT, and once there is one, with its DELETE."""
    author, host = await hosted(t, Sort.PUBLIC), await t.stranger()
    post = author.writer.post()

    async def news(edited: int) -> list[bytes]:
        entry = Hosted(author=author.visitor.identity.public, post=bytes.fromhex(post.id), edited=edited)
        return list((await host.request(Recheck(listings=[entry]), Rechecked)).records)

    await author.give(post, edit := author.writer.edit(post, "Edited"))
    expect_equal("the records", [edit.data], await news(0))
    expect_equal("the records for a host with that edit", [], await news(Edit.FromString(edit.body).edited))
    await author.give(deletion := author.writer.delete(post))
    expect_equal("the records", [deletion.data], await news(0))


@case("15.10", each={
    "past MAX_RECHECKED gets TOO_LARGE": (32, MAX_RECHECKED + 1, Code.TOO_LARGE),
    "with a key of 31 bytes gets MALFORMED": (31, 1, Code.MALFORMED),
})  # fmt: skip
async def bad_recheck(t: Tester, fault: tuple[int, int, Code]) -> None:
    """A Recheck {}."""
    entries = [Hosted(author=bytes(fault[0]), post=bytes(16))] * fault[1]
    await (await _visitor(t)).refused(Recheck(listings=entries), fault[2])
