"""What a revocation means to someone who holds only a part of a space: its beginning, or some threads."""

import pytest

from tests.history.reading import held, replies
from tests.kit.thief import deafen, smuggle


@pytest.fixture
async def robbed(world, server):
    """Carol holds a thief's post in Dave's name. The server is down, and has not heard of the revocation."""
    alice, carol, dave = await world.club("alice", "carol", "dave")
    dave.posts.publish("honest", circle="Choir")
    phone = await world.link(dave, "phone")
    await world.settle(5)
    await world.stop(phone, server)
    dave.posts.publish("forged", circle="Choir")
    await world.stop(alice)
    deafen(dave)
    smuggle(dave, carol)
    await world.stop(dave)
    assert held(carol) == ["forged", "honest"]
    await world.stop(carol)
    await world.start("server", server=True)
    alice = await world.start("alice")
    alice.circles.remove("Choir", "carol")
    await world.settle(5)
    return alice


@pytest.mark.parametrize("online", [False, True], ids=["comes back later", "is online"])
async def test_a_removed_member_lets_go_of_a_thiefs_post(world, robbed, online):
    if online:
        carol = await world.start("carol")
        await world.settle(5)
        assert held(carol) == ["forged", "honest"]
    phone = await world.start("phone")
    await phone.devices.revoke("dave")
    await world.settle(5)
    if not online:
        carol = await world.start("carol")
        await world.settle(5)
    assert held(carol) == ["honest"]


async def test_a_removed_member_hears_nothing_of_a_later_members_devices(world, robbed):
    carol, eve = await world.start("carol"), await world.start("eve")
    await eve.friends.accept(robbed.circles.invite("Choir"))
    await world.settle(5)
    eve.posts.publish("a newcomer's", circle="Choir")
    tablet = await world.link(eve, "tablet")
    await world.settle(5)
    heard = []
    carol.delivery.gate.taps.append(lambda passage: passage.outbound or heard.append(passage.message))
    await tablet.devices.revoke("eve")
    await world.settle(5)
    assert not [each for each in heard if each.DESCRIPTOR.name == "Changed"]
    await world.stop(carol)
    carol = await world.start("carol")
    await world.settle(5)
    assert not carol.delivery.rosters.of(eve.peer_id).endings


async def test_those_who_are_out_keep_old_posts_though_the_cut_names_later_ones(world, choir):
    alice, bob, carol = choir
    await world.stop(bob, carol)
    alice.friends.unfriend("bob")
    alice.circles.remove("Choir", "carol")
    await world.settle(5)
    alice.posts.publish("later")
    alice.posts.publish("later", circle="Choir")
    phone = await world.link(alice, "phone")
    await world.settle(5)
    await phone.devices.revoke("alice")
    bob, carol = await world.start("bob"), await world.start("carol")
    await world.settle(5)
    assert all(each.delivery.rosters.of(alice.peer_id).endings for each in (bob, carol))
    assert sorted(held(bob)) == ["alice, to friends", "bob, to friends"]
    assert sorted(held(carol)) == ["alice, to the choir", "carol, to the choir"]
    # The benefit of the doubt is only for what they had.
    alice.delivery.rosters.check_device = alice.history.check_device = lambda: None
    alice.history.introducing.is_known = lambda held: True
    alice.posts.publish("forged", circle="Choir")
    smuggle(alice, carol)
    assert "forged" not in held(carol)


@pytest.mark.parametrize("had_read", [False, True], ids=["comes later", "had read it"])
async def test_a_reader_of_one_thread_sees_what_was_written_on_a_revoked_device(world, choir, had_read):
    alice, bob, _ = choir
    sam = await world.start("sam")
    posts = [sam.posts.publish(text, public=True) for text in ("one", "two")]
    await world.settle(2)
    sam.replies.add(posts[0], "a reply")
    sam.posts.publish("three", public=True)
    await world.settle(2)
    await alice.reading.posts_by(sam.peer_id)

    async def share():
        alice.reactions.add(posts[0], "share")
        await world.settle(5)

    if had_read:
        await share()
        bob.timeline.mark_seen(posts[:1])
    phone = await world.link(sam, "phone")
    await world.settle(5)
    await phone.devices.revoke("sam")
    await world.settle(330)
    if not had_read:
        await share()
    assert [text for text in held(bob) if "friends" not in text] == ["one"]
    assert await replies(bob, posts[0]) == ["a reply"]
    assert bob.archive.get(posts[0]).seen == had_read
