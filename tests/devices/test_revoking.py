"""A revoked device reads nothing new, and nobody takes what it writes."""

from contextlib import suppress

import pytest
import trio

from overlay.history.visits import Visits
from overlay.wire import primitives
from recsys.errors import UserError
from tests.history.reading import held, names, replies, told
from tests.kit.thief import deafen, smuggle
from tests.kit.world import stored_bytes


@pytest.mark.parametrize("stolen_first", [True, False])
@pytest.mark.parametrize("deaf", [True, False])
async def test_a_revoked_device_neither_reads_nor_writes(world, choir, stolen_first, deaf):
    alice, bob, carol = choir
    phone = await world.link(alice, "phone")
    stolen, kept = (alice, phone) if stolen_first else (phone, alice)
    earlier = stolen.posts.publish("before the theft")
    stolen.posts.publish("choir, before the theft", circle="Choir")
    await world.settle(5)
    if deaf:
        deafen(stolen)
    revoked = await kept.devices.revoke(stolen.home.name)
    assert revoked.told
    await world.settle(30)
    kept.posts.publish("SECRET of alice's")
    kept.posts.publish("SECRET for the choir", circle="Choir")
    bob.posts.publish("SECRET of bob's")
    bob.replies.add(earlier, "SECRET reply")
    carol.posts.publish("SECRET of carol's", circle="Choir")
    for circle in (None, "Choir"):
        if deaf:
            stolen.posts.publish("forged", circle=circle)
        else:
            with pytest.raises(UserError, match="revoked"):
                stolen.posts.publish("forged", circle=circle)
    smuggle(stolen, bob, carol, kept)
    await world.settle(600)
    assert b"SECRET" not in stored_bytes(stolen)
    assert sum("SECRET" in text for text in held(kept)) == 4
    assert await replies(kept, earlier) == ["SECRET reply"]
    assert {"before the theft", "SECRET of alice's"} <= set(held(bob))
    assert {"choir, before the theft", "SECRET for the choir"} <= set(held(carol))
    assert "forged" not in {*held(bob), *held(carol), *held(kept)}
    assert [each.this for each in kept.devices.all()] == [True]
    assert deaf or (stolen.devices.revoked and "This device was revoked" in told(stolen))


async def test_what_a_thief_writes_for_a_friend_who_has_not_heard_is_taken_back(world, server, choir):
    alice, bob, carol = choir
    phone = await world.link(alice, "phone")
    await world.settle(5)
    await world.stop(alice, bob, carol)
    await phone.devices.revoke("alice")
    await world.stop(phone, server)
    world.skew["alice"] = -3600  # so that it is dated before the revocation
    alice, bob, carol = [await world.start(name) for name in ("alice", "bob", "carol")]
    deafen(alice)
    alice.posts.publish("forged")
    alice.posts.publish("forged", circle="Choir")
    alice.posts.delete(
        next(each.id for each in bob.timeline.page(9, "newest").items if each.text == "alice, to friends")
    )
    alice.profile.update(name="mallory")
    smuggle(alice, bob, carol)
    await world.settle()
    assert "forged" in set(held(bob)) & set(held(carol))
    assert "alice, to friends" not in held(bob)
    alice.circles.remove("Choir", "carol")
    smuggle(alice, bob, carol)
    await world.settle(600)
    await world.start("server", server=True)
    phone = await world.start("phone")
    await world.settle(900)
    assert "forged" not in {*held(bob), *held(carol), *held(phone)}
    assert names(phone) == names(carol) == ["alice", "carol"]
    assert "alice, to friends" in set(held(bob)) & set(held(phone))
    assert [(each.name, each.state) for each in bob.friends.all()] == [("alice", "friend")]
    assert phone.people.is_friend(bob.peer_id)


async def test_mail_is_for_the_devices_that_are_in(world, choir):
    alice, bob, _ = choir
    phone = await world.link(alice, "phone")
    post = phone.posts.publish("a post")
    await world.settle(5)
    deafen(alice)
    await phone.devices.revoke("alice")
    await world.settle(30)
    await world.stop(phone)
    bob.reactions.add(post, "comment", "SECRET comment")
    await world.settle(3600)
    assert b"SECRET" not in stored_bytes(alice)
    await world.stop(bob)
    phone = await world.start("phone")
    await world.settle(30)
    assert [each.text for each in phone.ratings.of(post)] == ["SECRET comment"]


async def test_revoking_ends_the_invites_that_the_device_knew(world, choir):
    alice, _, _ = choir
    invites = alice.friends.invite(), alice.circles.invite("Choir")
    phone = await world.link(alice, "phone")
    await phone.devices.revoke("alice")
    mallory = await world.start("mallory")
    for invite in invites:
        with suppress(UserError):
            await mallory.friends.accept(invite)
        await world.settle(60)
    assert (held(mallory), phone.people.is_friend(mallory.peer_id)) == ([], False)
    assert "invite" in told(mallory)
    assert names(phone) == ["alice", "carol"]


async def test_a_third_device_keeps_up_through_a_revocation_that_it_slept_through(world, choir):
    alice, bob, carol = choir
    phone, tablet = await world.link(alice, "phone"), await world.link(alice, "tablet")
    await world.stop(tablet)
    await phone.devices.revoke("alice")
    phone.posts.publish("from the phone")
    await world.settle(30)
    carol.posts.publish("from carol", circle="Choir")
    await world.settle(30)
    await world.stop(phone)
    tablet = await world.start("tablet")
    tablet.posts.publish("SECRET from the tablet")
    await world.settle(30)
    assert {"from the phone", "from carol"} <= set(held(tablet))
    assert "SECRET from the tablet" in held(bob)
    assert b"SECRET" not in stored_bytes(alice)


async def test_a_revoked_home_is_linked_again_with_its_history(world, choir):
    alice, bob, _ = choir
    phone = await world.link(alice, "phone")
    await phone.devices.revoke("alice")
    phone.posts.publish("meanwhile")
    await world.settle(30)
    assert "was revoked" in told(alice)
    await world.stop(alice)
    alice = await world.link(phone, "alice")
    await world.settle(30)
    assert "was revoked" not in told(alice)
    alice.posts.publish("back again")
    await world.settle(30)
    assert {"meanwhile", "back again", "alice, to friends"} <= set(held(alice)) & set(held(bob))


_DEEDS = {
    "post": lambda thief: thief.posts.publish("forged"),
    "message": lambda thief: thief.messages.send("bob", "forged"),
    "removal": lambda thief: thief.circles.remove("Choir", "carol"),
    "block": lambda thief: thief.friends.block("bob"),
    "comment": lambda thief: thief.reactions.add(thief.timeline.page().items[0].id, "comment", "forged"),
}


@pytest.mark.parametrize("deed", _DEEDS)
@pytest.mark.parametrize("by_words", [False, True])
async def test_what_never_left_a_revoked_home_goes_out_only_if_its_person_says_so(
    world, choir, deed, by_words
):
    alice, bob, _ = choir
    words, laptop = alice.devices.words(), await world.link(alice, "laptop")
    await world.settle(30)
    await world.stop(laptop)
    await alice.devices.revoke("laptop")
    world.network.silent = {laptop.context.device}
    laptop = await world.start("laptop")
    _DEEDS[deed](laptop)
    await world.stop(laptop)
    world.network.silent = set()
    laptop = await world.start("laptop")
    await world.settle(600)
    assert laptop.devices.revoked
    await world.stop(laptop)
    how = {"words": words} if by_words else {"link": alice.devices.add().code}
    with pytest.raises(UserError, match="never left it, and could go out as yours"):
        await world.start("laptop", **how)
    await world.settle(30)
    assert [each.name for each in alice.devices.all()] == ["alice"]
    assert "forged" not in held(bob)
    laptop = await world.start("laptop", keep_unsent=True, **how)
    await world.settle(30)
    assert not laptop.devices.revoked and ("forged" in held(bob)) == (deed == "post")


async def test_a_wrong_name_gets_one_line(world, choir):
    alice, _, _ = choir
    await world.link(alice, "phone")
    with pytest.raises(UserError, match=r"no device called tablet\. Yours are: alice, phone"):
        await alice.devices.revoke("tablet")
    with pytest.raises(UserError, match="is this device"):
        await alice.devices.revoke("ALICE")


async def test_a_newcomer_reads_a_removed_member_whose_stolen_device_wrote_on(world, choir):
    alice, _, carol = choir
    phone = await world.link(carol, "phone")
    deafen(carol)
    await phone.devices.revoke("carol")
    await world.settle(5)
    carol.posts.publish("forged", circle="Choir")
    smuggle(carol, alice)
    alice.circles.remove("Choir", "carol")
    dave = await world.start("dave")
    await dave.friends.accept(alice.circles.invite("Choir"))
    await world.settle(30)
    assert sorted(held(dave)) == ["alice, to the choir", "carol, to the choir"]


@pytest.mark.parametrize("restored", [False, True])
async def test_a_friends_new_device_seals_nothing_to_our_revoked_one(world, choir, monkeypatch, restored):
    alice, bob, _ = choir
    backup, old = world.copy_home(bob, "backup"), bob.delivery.directory.box_key(alice.peer_id)
    phone = await world.link(alice, "phone")
    await phone.devices.revoke("alice")
    await world.settle(30)
    await world.stop(alice, phone)
    sealed_to, seal = [], primitives.seal
    monkeypatch.setattr(
        primitives, "seal", lambda data, to, info: sealed_to.append(to) or seal(data, to, info)
    )
    # Alice's spaces, which also tell of the revocation, come late.
    sync = Visits.sync

    async def slow(self, space, *rest):
        await trio.sleep(20 * (space.space.owner == alice.peer_id))
        return await sync(self, space, *rest)

    monkeypatch.setattr(Visits, "sync", slow)
    if restored:
        await world.stop(bob)
        world.restore(backup, "bob")
    new = await (world.start("bob") if restored else world.link(bob, "tablet"))
    new.posts.publish("SECRET")
    await world.settle(120)
    assert phone.delivery.rosters.own.rekey.body.box_key in sealed_to
    assert old not in sealed_to
