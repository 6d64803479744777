"""What a peer does with Discover messages that break the rules."""

from types import SimpleNamespace

import pytest
import trio

from overlay.wire import limits
from overlay.wire.discover import sign_listing
from overlay.wire.errors import Code, Refused, Withheld
from overlay.wire.identity import Identity
from overlay.wire.records import content_id
from overlay.wire.rules.discover import PLACE
from overlay.wire.schema.core_pb2 import Ack, Signed
from overlay.wire.schema.discover_pb2 import Find, Found, Listing, Place, Swap
from overlay.wire.schema.social_pb2 import Edit, Post
from recsys.describers.vectors import pack
from tests.discover.hosts import found, strangers
from tests.discover.topics import WordModel


def listing(peer, text="bread", public=True, **changes):
    body = Post(author=peer.peer_id, text=text, public=public).SerializeToString()
    fields = {
        "author": peer.peer_id, "post": content_id(body), "version": 1, "body": body,
        "expires": int(peer.context.clock() + limits.DAY) * 1000,
        "vector": pack(WordModel().embed([text])[0]),
    }  # fmt: skip
    return sign_listing(peer.context.identity, Listing(**fields | changes))


async def place(sender, host, signed):
    """As a faulty peer would: without its own gate's check."""
    sender.delivery.resolve(PLACE, lambda peer, message: True)
    await sender.delivery.request(host.peer_id, Place(listing=signed), Ack)


async def test_a_host_refuses_each_bad_listing(world):
    alice, bob, carol = await strangers(world, "alice", "bob", "carol")
    unsigned = listing(alice)
    unsigned.signature = bytes(64)
    cases = [
        (unsigned, Code.BAD_SIGNATURE),
        (listing(carol), Code.FORBIDDEN),
        (listing(alice, public=False), Code.FORBIDDEN),
        (listing(alice, post="0" * 32), Code.MALFORMED),
        (listing(alice, vector=b"short"), Code.MALFORMED),
        (listing(alice, vector=bytes(384)), Code.MALFORMED),
        (listing(alice, expires=1), Code.MALFORMED),
        (listing(alice, expires=int(world.now() + 30 * limits.DAY) * 1000), Code.MALFORMED),
        (listing(alice, version=2**63), Code.MALFORMED),
        (listing(alice, "x" * 40_000), Code.TOO_LARGE),
        (listing(alice, edit=b"\xff"), Code.MALFORMED),
        (listing(alice, edit=Edit(text="x" * 20_000).SerializeToString()), Code.TOO_LARGE),
        (listing(alice, card=bytes(5000)), Code.TOO_LARGE),
    ]
    for signed, code in cases:
        with pytest.raises(Refused) as refusal:
            await place(alice, bob, signed)
        assert refusal.value.code == code
    assert bob.discover.status().hosted == 0
    await place(alice, bob, listing(alice))
    assert await found(carol, "bread") == ["bread"]


async def test_our_own_gate_withholds_a_listing_of_a_post_for_friends(world):
    alice, bob = await strangers(world, "alice", "bob")
    signed = listing(alice, post=alice.posts.publish("secret"))
    with pytest.raises(Withheld):
        await alice.delivery.request(bob.peer_id, Place(listing=signed), Ack)


@pytest.mark.parametrize(
    "change",
    [{"vector": pack(WordModel().embed(["bread"])[0])}, {"edit": Edit(text="rye").SerializeToString()}],
    ids=list,
)
async def test_a_listing_whose_vector_is_not_of_its_latest_words_is_not_shown(world, change):
    alice, bob = await strangers(world, "alice", "bob")
    bob.posts.publish("rye bread", public=True)
    await place(alice, bob, listing(alice, "cheap pills", **change))
    assert await found(bob, "bread") == ["rye bread"]


async def test_a_late_copy_does_not_undo_a_withdrawal(world):
    alice, bob = await strangers(world, "alice", "bob")
    post = alice.posts.publish("bread", public=True)
    await world.settle()
    late = Place()
    late.listing.ParseFromString(alice.discover.placing.signed(post))
    alice.posts.delete(post)
    await world.settle()
    await place(alice, bob, late.listing)
    assert bob.discover.status().hosted == 0


async def test_a_host_refuses_each_bad_swap_and_find(world):
    alice, bob = await strangers(world, "alice", "bob")
    own = alice.discover.gossip.own()
    messages = [
        Swap(),
        Swap(own=bob.discover.gossip.own()),
        Swap(own=own, links=[own] * 25),
        Find(describer=b"x"),
    ]
    for field, value in [
        ("weight", float("nan")),
        ("weight", 1e30),
        ("summary", b""),
        ("host", "x"),
        ("load", 10**6),
    ]:
        messages.append(swap := Swap(own=own, links=[own]))
        setattr(swap.links[0], field, value)
    for message in messages:
        with pytest.raises(Refused):
            await alice.delivery.request(bob.peer_id, message, Ack)


async def stall(peer, find):
    await trio.sleep_forever()


@pytest.mark.parametrize("handler", [stall, lambda peer, find: Found(listings=[{"body": b"\xff"}])])
async def test_a_silent_or_broken_host_costs_a_search_only_moments(world, handler):
    alice, bob, broken = await strangers(world, "alice", "bob", "broken")
    alice.posts.publish("bread", public=True)
    await world.settle()
    broken.delivery.handle(Find, handler)
    began = trio.current_time()
    assert await found(bob, "bread") == ["bread"]
    assert trio.current_time() - began < 3


async def test_a_reply_of_long_posts_stays_within_its_size(world):
    alice, bob = await strangers(world, "alice", "bob")
    for number in range(12):
        alice.posts.publish(f"{number} " + "x" * 16_000, public=True)
    await world.settle()
    reply = await bob.delivery.request(alice.peer_id, Find(describer=bytes(48), wanted=2**32 - 1), Found)
    assert len(reply.listings) == 7


def answer_with(host, listings):
    own = host.discover.gossip.own
    host.delivery.handle(Find, lambda peer, find: Found(own=own(), listings=listings))


def made_up(host):
    """An author that exists only as a key."""
    identity = Identity()
    context = SimpleNamespace(identity=identity, clock=host.context.clock)
    return SimpleNamespace(peer_id=identity.peer_id, context=context)


async def test_one_host_s_false_vectors_do_not_hide_other_hosts_posts(world):
    alice, bob, liar = await strangers(world, "alice", "bob", "liar")
    alice.posts.publish("rye bread", public=True)
    await world.settle()
    bread = pack(WordModel().embed(["bread"])[0])
    answer_with(liar, [listing(made_up(liar), "cheap pills", vector=bread) for _ in range(48)])
    assert await found(bob, "bread") == ["rye bread"]


async def test_a_post_is_ranked_by_the_vector_that_is_checked(world):
    alice, bob, liar = await strangers(world, "alice", "bob", "liar")
    alice.posts.publish("rye bread", public=True)
    await world.settle()
    bread = pack(WordModel().embed(["bread"])[0])
    answer_with(liar, [listing(liar, "cheap pills", version=2), listing(liar, "cheap pills", vector=bread)])
    assert await found(bob, "bread", limit=1) == ["rye bread"]


async def test_a_tombstone_met_in_one_search_holds_in_the_next(world):
    alice, bob, keeper, witness = await strangers(world, "alice", "bob", "keeper", "witness")
    standing = listing(alice)
    tombstone = listing(alice, version=2, withdrawn=True, body=b"", vector=b"")
    await place(alice, bob, standing)
    answer_with(keeper, [standing])
    assert await found(bob, "bread") == ["bread"]
    assert await bob.discover.people()
    answer_with(witness, [tombstone])
    assert await found(bob, "bread") == []
    await world.stop(witness)
    assert await found(bob, "bread") == await bob.discover.people() == []
    assert bob.discover.status().hosted == 0
    answer_with(keeper, [listing(alice, version=3)])  # Discover was only off for a while.
    assert await found(bob, "bread") == ["bread"]


async def test_a_host_heeds_all_of_its_own_tombstones(world, monkeypatch):
    monkeypatch.setattr("overlay.discover.hosting.MAX_TOMBSTONES_SENT", 0)
    alice, bob, keeper = await strangers(world, "alice", "bob", "keeper")
    post = alice.posts.publish("bread", public=True)
    await world.settle()
    answer_with(keeper, [Signed.FromString(alice.discover.placing.signed(post))])
    assert await found(bob, "bread") == ["bread"]
    alice.posts.delete(post)
    await world.settle()
    assert await bob.discover.people() == await found(bob, "bread") == []
