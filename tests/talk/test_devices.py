"""Messages, notifications and orders, for a person with several devices."""

import pytest

from overlay.social.images import prepare_picture
from tests.kit.world import texts
from tests.web.samples import photo


@pytest.fixture
async def choir(world):
    server = await world.start("server", server=True)
    return server, *await world.club("alice", "bob", "carol")


def said(peer, who):
    return [(each.text, each.state) for each in peer.messages.of(who)]


def news(peer):
    return sorted((each.kind, each.text) for each in peer.notifications.latest(1000) if each.unread)


async def test_a_conversation_is_the_same_on_all_devices(world, choir):
    _, alice, bob, _ = choir
    phone, tablet = await world.link(alice, "phone"), await world.link(bob, "tablet")
    await world.settle(10)
    await world.stop(bob)
    alice.messages.send("bob", "from the laptop")
    await world.settle(0.001)
    id = phone.messages.send("bob", "from the phone", pictures=[picture := prepare_picture(photo())])
    await world.settle(30)
    assert said(alice, "bob") == said(phone, "bob")
    assert said(alice, "bob") == [("from the laptop", "delivered"), ("from the phone", "delivered")]
    assert await alice.messages.picture(id, alice.messages.get(id).pictures[0].id) == picture.data
    tablet.messages.mark_read("alice")
    tablet.messages.send("alice", "from the tablet")
    alice.messages.delete(id)
    await world.settle(30)
    assert alice.messages.unread() == phone.messages.unread() == 1
    phone.messages.mark_read("bob")
    await world.stop(tablet)
    bob = await world.start("bob")
    await world.settle(30)
    assert said(bob, "alice") == [("from the laptop", "received"), ("from the tablet", "delivered")]
    for peer in (alice, phone, bob):
        assert peer.messages.unread() == 0 and "message" not in dict(news(peer))


@pytest.mark.parametrize("how", ["link", "recover"])
async def test_a_new_device_shows_nothing_old_as_unread(world, choir, how):
    _, alice, bob, carol = choir
    await world.befriend(alice, await world.start("dave"))
    alice.circles.notify("Choir", "all")
    alice.circles.promote("Choir", "bob")
    alice.muted_words.add("raffle")
    ours = alice.posts.publish("ours", circle="Choir")
    await world.settle(5)
    for number in range(30):
        post = bob.posts.publish(f"old {number} @alice", circle="Choir")
    bob.posts.publish("pinned", circle="Choir", pinned_until=world.now() + 86400)
    bob.replies.add(ours, "an old reply")
    bob.reactions.add(ours, "like")
    alice.replies.add(alice.posts.publish("deleted", circle="Choir"), "with a reply")
    bob.moderation.rename("Choir", "Singers")
    bob.messages.send("alice", "read")
    await world.settle(5)
    bob.posts.delete(bob.reading.find("deleted")[0].id)
    carol.moderation.report(post, "dull")
    await world.settle(5)
    await alice.timeline.fetch(limit=100)
    alice.messages.mark_read("bob")
    alice.notifications.mark_read(alice.notifications.latest()[0].id)
    await world.settle(600)
    carol.messages.send("alice", "never read")
    await world.settle(600)

    if how == "link":
        new = await world.link(alice, "phone")
    else:
        words = alice.devices.words()
        await world.stop(alice)
        new = await world.recover(words, "phone")
    await world.settle(120)
    assert [each for each in news(new) if each[0] != "device"] == [("message", "never read")]
    assert [(each.name, each.unread, each.notify) for each in new.circles.all()] == [("Singers", 0, "all")]
    assert not any(item.unread for item in new.timeline.page(100, "newest").items)
    assert (new.messages.unread(), new.muted_words.all()) == (1, ["raffle"])
    bob.posts.publish("new", circle="Singers")
    await world.settle(5)
    assert new.circles.all()[0].unread == 1 and ("post", "new") in news(new)


async def test_what_a_stolen_device_wrote_and_ordered_is_undone(world, choir):
    server, alice, bob, carol = choir
    post = bob.posts.publish("kept", circle="Choir")
    phone = await world.link(alice, "phone")
    await world.settle(10)
    phone.messages.send("bob", "before the theft")
    await world.settle(10)
    await world.stop(phone, server, bob, carol)
    await alice.devices.revoke("phone")
    await world.stop(alice)
    await world.start("server", server=True)
    phone, bob, carol = [await world.start(name) for name in ("phone", "bob", "carol")]
    phone.messages.send("bob", "send me money")
    phone.messages.send("carol", "send me money")
    phone.posts.delete(post)
    phone.moderation.rename("Choir", "Stolen")
    await world.settle(30)
    assert len(said(bob, "alice")) == 2 and await texts(carol) == []
    await world.stop(phone)
    alice = await world.start("alice")
    await world.settle(700)
    assert said(bob, "alice") == [("before the theft", "received")]
    assert said(alice, "bob") == [("before the theft", "delivered")]
    assert ("message", "send me money") not in news(bob)
    for peer in (alice, bob, carol):
        assert peer.circles.all()[0].name == "Choir" and await texts(peer, order="newest") == ["kept"]
    # Alice never heard of the conversation that the thief began, so she finds it only as she writes.
    alice.messages.send("carol", "that was not me")
    await world.settle(30)
    alice.messages.delete(alice.messages.of("carol")[0].id)
    await world.settle(30)
    assert said(carol, "alice") == [("that was not me", "received")]


async def test_a_report_reaches_each_device_of_an_organiser_once_and_goes_with_its_post(world, choir):
    _, alice, bob, carol = choir
    await world.stop(await world.link(alice, "phone"))
    post = bob.posts.publish("an advert", circle="Choir")
    reply = bob.replies.add(post, "and another")
    await world.settle()
    carol.moderation.report(post, "spam")
    carol.moderation.report(post, "more spam", reply)
    await world.settle(30)
    await world.stop(alice, bob, carol)

    def reports(peer):
        return [text for kind, text in news(peer) if kind == "report"]

    phone, alice = await world.start("phone"), await world.start("alice")
    await world.settle(30)
    assert reports(phone) == reports(alice) == ["more spam", "spam"]
    phone.posts.delete(post)
    await world.settle(30)
    assert reports(phone) == reports(alice) == [] and not any(alice.preferences.under("report").values())
