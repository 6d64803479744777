"""What someone who is, or was, an organiser can do with roster records of their own making."""

import pytest

from overlay.wire import limits
from overlay.wire.identity import Identity
from overlay.wire.kinds import Kind, Sort
from overlay.wire.schema.history_pb2 import Range
from overlay.wire.spaces import END, Parsed, Space
from tests.history.forging import ask, chain, change, choir, give, kept, record
from tests.history.reading import names


async def ousted(world, deed):
    """Alice, Bob and Mallory, with the circle's roster as it was while Mallory organised it too."""
    alice, bob, mallory = await world.club("alice", "bob", "mallory")
    alice.circles.promote("Choir", "mallory")
    await world.settle()
    roster = mallory.history.roster(choir(mallory))
    getattr(alice.circles, deed)("Choir", "mallory")
    await world.settle()
    return alice, bob, mallory, roster.heads, roster.organisers[mallory.peer_id]


def strangers(count):
    return [(Kind.ADD, Identity().peer_id) for _ in range(count)]


@pytest.mark.parametrize("deed", ["remove", "demote"])
async def test_a_former_organiser_changes_nothing_by_dating_back(world, server, deed):
    alice, bob, mallory, heads, term = await ousted(world, deed)
    space, before = choir(alice), names(bob)
    deeds = [(Kind.REMOVE, bob.peer_id), (Kind.DEMOTE, alice.peer_id), (Kind.CLOSE, ""), *strangers(1)]
    for holder in (server, alice, bob):
        await give(mallory, holder, space, chain(mallory.context.identity, space, heads, deeds, term=term))
    await world.settle()
    assert names(alice) == names(bob) == before
    assert bob.circles.get("Choir").organisers == [alice.peer_id]


@pytest.mark.parametrize("deed", ["remove", "demote"])
async def test_a_former_organiser_cannot_pile_up_void_records(world, server, deed):
    alice, bob, mallory, heads, term = await ousted(world, deed)
    space, forger, before = choir(alice), mallory.context.identity, len(kept(bob, choir(bob)))
    void = chain(forger, space, heads, strangers(2000), term=term)
    # A member may always step down, and what a valid record builds on is passed to everyone.
    await give(mallory, bob, space, [*void, change(forger, space, Kind.DEMOTE, void[-1:], mallory.peer_id)])
    assert len(kept(bob, space)) - before < 1000


async def test_a_void_admission_gives_room_only_for_a_few_deletions(world, server, monkeypatch):
    monkeypatch.setattr(limits, "LATE_DELETIONS", 5)
    alice, _, mallory, heads, term = await ousted(world, "demote")
    space, puppet = choir(alice), Identity()
    added = change(mallory.context.identity, space, Kind.ADD, heads, puppet.peer_id, term=term)
    written = [
        record(puppet, space, kind, topic=bytes([number]))
        for kind in (Kind.POST, Kind.DELETE)
        for number in range(20)
    ]
    await give(mallory, server, space, [added, *written])
    assert [each.kind for each in kept(server, space) if each.writer == puppet.peer_id] == [Kind.DELETE] * 5


async def test_a_void_admission_does_not_show_who_joined_later(world, server):
    alice, _, mallory, heads, term = await ousted(world, "remove")
    space, dave, puppet = choir(alice), await world.start("dave"), await world.start("puppet")
    await dave.friends.accept(alice.circles.invite("Choir"))
    alice.circles.remove("Choir", "bob")
    await world.settle()
    added = change(mallory.context.identity, space, Kind.ADD, heads, puppet.peer_id, term=term)
    await give(mallory, server, space, [added])
    shown = (await ask(puppet, server, space, ranges=[Range(end=END)])).records
    assert Kind.REMOVE in [Parsed(each).kind for each in shown]  # that of the one who added them
    assert dave.context.identity.public not in b"".join(shown)


async def test_a_founder_who_is_promoted_again_cannot_take_back_their_first_term(world, server):
    """Not even if another junior organiser builds on the resignation that they make up."""
    mallory, alice, bob = await world.club("mallory", "alice", "bob")
    space, forger = choir(mallory), mallory.context.identity
    mallory.circles.promote("Choir", "alice")
    await world.settle()
    heads = mallory.history.roster(space).heads
    mallory.circles.demote("Choir", "mallory")
    await world.settle()
    for junior in ("mallory", "bob"):
        alice.circles.promote("Choir", junior)
    await world.settle()
    made_up = chain(forger, space, heads, [(Kind.REMOVE, alice.peer_id), (Kind.DEMOTE, mallory.peer_id)])
    await give(mallory, server, space, [*made_up, change(bob.context.identity, space, Kind.REVOKE, made_up)])
    await world.settle()
    assert alice.circles.get("Choir").organisers == [alice.peer_id, mallory.peer_id, bob.peer_id]


async def test_a_founder_who_has_resigned_cannot_make_up_another_resignation(world, server):
    mallory, alice, bob = await world.club("mallory", "alice", "bob")
    space = choir(mallory)
    mallory.circles.promote("Choir", "alice")
    await world.settle()
    heads = mallory.history.roster(space).heads
    mallory.circles.demote("Choir", "mallory")
    await world.settle()
    deeds = [(Kind.REMOVE, alice.peer_id), (Kind.DEMOTE, mallory.peer_id)]
    await give(mallory, server, space, chain(mallory.context.identity, space, heads, deeds))
    await world.settle()
    assert bob.circles.get("Choir").organisers == [alice.peer_id]


@pytest.mark.parametrize("sort", [Sort.CIRCLE, Sort.FRIENDS])
async def test_a_roster_has_a_size_even_for_its_owner(world, server, monkeypatch, sort):
    monkeypatch.setattr(limits, "MAX_CHANGES", 100)
    mallory = await world.start("mallory")
    space = Space(sort, mallory.peer_id, bytes(16) if sort is Sort.CIRCLE else b"")
    await give(mallory, server, space, chain(mallory.context.identity, space, [], strangers(300)), page=70)
    assert len(kept(server, space)) == 100


async def test_a_roster_holds_few_changes_about_one_person(world, server):
    """Resolving compares each of a person's admissions with each of their removals."""
    mallory = await world.start("mallory")
    space, puppet = Space(Sort.CIRCLE, mallory.peer_id, bytes(16)), Identity().peer_id
    deeds = [(Kind.PROMOTE, puppet), (Kind.REMOVE, puppet)] * 300
    await give(mallory, server, space, chain(mallory.context.identity, space, [], deeds))
    assert 0 < len(kept(server, space)) < 200


async def test_an_organiser_who_has_filled_the_roster_can_still_be_removed(world, server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHANGES", 50)
    alice, bob, mallory = await world.club("alice", "bob", "mallory")
    alice.circles.promote("Choir", "mallory")
    await world.settle()
    space = choir(alice)
    roster = mallory.history.roster(space)
    term = roster.organisers[mallory.peer_id]
    filling = chain(mallory.context.identity, space, roster.heads, [(Kind.REVOKE, "")] * 80, term=term)
    await give(mallory, server, space, filling)
    await world.settle()
    alice.circles.remove("Choir", "mallory")
    await world.settle()
    assert names(bob) == ["alice", "bob"]


async def test_a_full_server_takes_removals_but_no_endless_rosters(world, server, monkeypatch):
    alice, bob, _ = await world.club("alice", "bob", "carol")
    mallory = await world.start("mallory")
    forger = mallory.context.identity
    old, new = (Space(Sort.CIRCLE, mallory.peer_id, bytes([number]) * 16) for number in range(2))
    first = change(forger, old, Kind.REVOKE, [])
    await give(mallory, server, old, [first])
    monkeypatch.setattr(limits, "SERVER_QUOTA", server.delivery.mailbox.room.used())
    for space, parents in ((old, [first]), (new, [])):
        swollen = chain(
            forger, space, parents, [(Kind.REMOVE, each) for _, each in strangers(50)], cut=[bytes(16)] * 3000
        )
        await give(mallory, server, space, swollen, page=2)
    assert sum(len(each.data) for space in (old, new) for each in kept(server, space)) < limits.MIB
    alice.circles.remove("Choir", "bob")
    await world.settle(5)
    assert bob.peer_id not in server.history.roster(choir(alice)).members


async def test_writers_take_new_keys_when_a_demotion_may_have_voided_an_admission(world, server):
    """They may never see that admission, though another member did, and handed their key on."""
    alice, bob, _ = await world.club("alice", "bob", "carol")
    alice.circles.promote("Choir", "carol")
    await world.settle()
    bob.posts.publish("before", circle="Choir")
    await world.settle()
    alice.circles.demote("Choir", "carol")
    await world.settle()
    bob.posts.publish("after", circle="Choir")
    await world.settle()
    assert len({each.header.key for each in kept(server, choir(alice)) if each.kind == Kind.POST}) == 2


async def test_a_roster_holds_few_concurrent_changes_about_one_person(world, server):
    """Resolving compares each of a person's leavings with each admission and each removal."""
    mallory, puppet = await world.start("mallory"), Identity()
    space, forger = Space(Sort.CIRCLE, mallory.peer_id, bytes(16)), mallory.context.identity
    first = change(forger, space, Kind.ADD, [], puppet.peer_id)
    deeds = (forger, Kind.ADD), (forger, Kind.PROMOTE), (puppet, Kind.REMOVE)
    changes = [
        change(writer, space, kind, [first], puppet.peer_id, request=number.to_bytes(2))
        for number in range(300)
        for writer, kind in deeds
    ]
    await give(mallory, server, space, [first, *changes])
    assert 0 < len(kept(server, space)) < 200
