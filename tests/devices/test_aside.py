"""What a cut leaves out is set aside, and its person says whether it counts."""

import shutil

import pytest

from overlay.wire import limits
from overlay.wire.kinds import Kind
from recsys.errors import UserError
from tests.history.reading import held, later, names, replies, told
from tests.kit.thief import deafen, smuggle
from tests.kit.world import stored_bytes


def waiting(peer):
    return sorted((each.deed, each.text) for each in peer.devices.aside.all())


def ids(peer, text=""):
    return [each.id for each in peer.devices.aside.all() if text in each.text]


def rows(*peers):
    return sum(peer.context.db.value("SELECT count(*) FROM aside") for peer in peers)


async def set_back(world, server, copy):
    await world.stop(server)
    shutil.rmtree(server.home)
    shutil.copytree(copy, server.home)
    return await world.start("server", server=True)


async def recovered_from_an_old_server(world, server, choir, meanwhile):
    """Alice loses her device, and the server goes back to before `meanwhile`. Only her friends have that."""
    alice, bob, carol = choir
    words, copy = alice.devices.words(), world.copy_home(server, "old server")
    await meanwhile()
    await world.settle(30)
    await world.stop(alice, bob, carol)
    server = await set_back(world, server, copy)
    new = await world.recover(words, "new")
    await world.settle(30)
    await world.stop(new)
    bob, carol = await world.start("bob"), await world.start("carol")
    await world.settle(30)
    await world.stop(bob, carol)
    new = await world.start("new")
    await world.settle(30)
    return new, server


async def test_what_only_friends_held_comes_back_though_they_are_never_online_with_her(world, server, choir):
    alice, bob, _ = choir
    world.cover = True  # so that a like goes again with each note
    bobs = bob.posts.publish("a question")
    deleted = alice.posts.publish("to be deleted")
    await world.settle(5)

    async def meanwhile():
        liked = alice.posts.publish("newer")
        alice.posts.delete(alice.posts.publish("came and went"))
        alice.posts.publish("newer, to the choir", circle="Choir")
        alice.replies.add(bobs, "an answer")
        alice.posts.delete(deleted)
        alice.messages.send("bob", "a private word")
        await world.settle(5)
        bob.reactions.add(liked, "like")

    new, server = await recovered_from_an_old_server(world, server, choir, meanwhile)
    assert "hidden until you keep them" in told(new)
    assert {
        ("Posted among your friends", "newer"),
        ("Posted in Choir", "newer, to the choir"),
        ("Replied at bob's", "an answer"),
        ("Deleted this among your friends", "to be deleted"),
    } <= set(waiting(new))
    assert "newer" not in held(new)
    before = waiting(new)
    assert len(new.devices.aside.keep(ids(new))) == len(before)
    await world.settle(30)
    bob, carol = await world.start("bob"), await world.start("carol")
    await world.settle(600)
    for peer in (new, bob):
        assert "newer" in held(peer)
        assert not {"to be deleted", "came and went"} & set(held(peer))
        assert await replies(peer, bobs) == ["an answer"]
    assert "newer, to the choir" in set(held(new)) & set(held(carol))
    liked = next(each.id for each in new.timeline.page(99, "newest").items if each.text == "newer")
    assert [each.kind for each in new.ratings.of(liked)] == ["like"]
    assert (waiting(new), rows(carol)) == ([], 0)
    # They outlast the next revocation too, and reach someone who was not there.
    phone = await world.link(new, "phone")
    await phone.devices.revoke("new")
    dave = await world.start("dave")
    await dave.friends.accept(phone.circles.invite("Choir"))
    await world.settle(30)
    assert "newer, to the choir" in held(dave)


async def test_what_a_silent_server_held_comes_back_when_it_does(world, server):
    second = await world.start("second", server=True)
    alice, bob, carol = await world.club("alice", "bob", "carol")
    words = alice.devices.words()
    await world.settle(30)
    await world.stop(server)
    dave, erin = [await world.start(name, bootstrap=second.addrs) for name in ("dave", "erin")]
    await dave.friends.accept(alice.friends.invite())
    await erin.friends.accept(alice.circles.invite("Choir"))
    alice.friends.block("carol")
    for number in range(100):  # more than a page
        alice.posts.publish(f"post {number} " + "x" * 8000)
    await world.settle(60)
    await world.stop(alice, bob, carol, dave, erin, second)
    await world.start("server", server=True)
    new = await world.recover(words, "new")
    await world.settle(60)
    assert held(new) == []
    await world.start("second", server=True)
    await world.settle(700)
    deeds = [deed for deed, _ in waiting(new)]
    assert "Blocked carol" in deeds
    assert deeds.count("Posted among your friends") == 100
    new.devices.aside.keep(ids(new))
    await world.settle(60)
    new.posts.publish("back")
    await world.settle(60)
    dave = await world.start("dave")
    await world.settle(60)
    assert len(held(new)) == len(held(dave)) == 101
    assert new.people.is_blocked(carol.peer_id)
    assert "erin" in names(new)


async def test_her_own_posts_are_kept_and_the_thiefs_later_ones_are_not(world, server, choir):
    alice, bob, _ = choir

    async def meanwhile():
        for text in ("hers, first", "hers, second", "the thief's", "the thief's next"):
            alice.posts.publish(text)
        alice.posts.delete(next(e.id for e in bob.timeline.page(9, "newest").items if "alice" in e.text))

    new, _ = await recovered_from_an_old_server(world, server, choir, meanwhile)
    phone = await world.link(new, "phone")
    await world.settle(400)
    assert waiting(phone) == waiting(new)
    kept = new.devices.aside.keep(ids(new, "hers, second"))
    assert [each.text for each in kept] == ["hers, first", "hers, second"]
    new.devices.aside.discard([each.id for each in new.devices.aside.all() if each.text == "the thief's"])
    with pytest.raises(UserError, match="something that you discarded"):
        new.devices.aside.keep(ids(new, "next"))
    new.devices.aside.discard(ids(new))
    bob = await world.start("bob")
    await world.settle(600)
    assert waiting(new) == waiting(phone) == []
    for peer in (new, phone, bob):
        assert {"hers, first", "hers, second", "alice, to friends"} <= set(held(peer))
        assert not [text for text in held(peer) if "thief" in text]


async def test_with_no_server_a_friend_hands_it_to_her(world):
    alice, bob, carol = await world.star("alice", "bob", "carol")
    alice.posts.publish("earlier")
    phone = await world.link(alice, "phone")
    await world.settle(30)
    await world.stop(phone)
    world.network.silent = {carol.peer_id}
    alice.posts.publish("while the phone was off")
    await world.settle(30)
    await world.stop(alice)
    world.network.silent = {bob.peer_id}
    phone = await world.start("phone")
    await phone.devices.revoke("alice")
    phone.posts.publish("from the phone")
    await world.settle(300)
    world.network.silent.clear()
    await world.settle(900)
    assert waiting(phone) == [("Posted among your friends", "while the phone was off")]
    phone.devices.aside.keep(ids(phone))
    await world.settle(600)
    assert {"while the phone was off", "from the phone"} <= set(held(bob)) & set(held(phone))


async def test_a_deletion_and_a_year_each_end_what_a_server_keeps(world, server, choir):
    alice, _, carol = choir
    question = carol.posts.publish("a question", circle="Choir")
    await world.settle(5)

    async def meanwhile():
        alice.replies.add(question, "an answer")

    new, server = await recovered_from_an_old_server(world, server, choir, meanwhile)
    assert waiting(new) == [("Replied in Choir", "an answer")]
    body = next(each.record.body for each in new.history.cuts.uncut() if each.record.kind == Kind.REPLY)
    assert body in stored_bytes(server)
    carol = await world.start("carol")
    carol.posts.delete(question)
    await world.settle(30)
    assert waiting(new) == []
    assert all(body not in stored_bytes(peer) for peer in (new, server, carol))
    await world.stop(new, carol)
    assert rows(server)
    await later(world, limits.ASIDE_SECONDS + 1)
    await world.stop(server)
    server = await world.start("server", server=True)
    await world.settle(90)
    assert not rows(server)


async def test_a_thief_cannot_fix_a_setting_for_good(world, choir, monkeypatch):
    alice = choir[0]
    phone = await world.link(alice, "phone")
    monkeypatch.setattr(alice.history._writing, "_next_version", lambda *record: limits.MAX_VERSION)
    for name in range(8):  # equal versions are settled by chance
        alice.preferences.set(f"muted words/{name}", "theirs")
    await world.settle(5)
    await phone.devices.revoke("alice")
    for name in range(8):
        phone.preferences.set(f"muted words/{name}", "hers")
    await world.settle(30)
    tablet = await world.link(phone, "tablet")
    assert set(tablet.preferences.under("muted words").values()) == {"hers"}
    assert waiting(phone) == []


async def test_nothing_is_set_aside_when_the_cut_has_everything(world, server, choir):
    alice, bob, carol = choir
    phone = await world.link(alice, "phone")
    deafen(alice)
    await phone.devices.revoke("alice")
    await world.settle(30)
    alice.posts.publish("forged")
    smuggle(alice, bob)
    await world.settle(600)
    assert rows(phone, bob, carol, server) == 0
    for chosen, cause in (([], "Nothing was chosen"), (["abc"], 'id "abc"')):
        with pytest.raises(UserError, match=cause):
            phone.devices.aside.keep(chosen)


async def test_what_she_wrote_as_a_thief_revoked_her_comes_back_with_her_words(world, server, choir):
    alice, bob, _ = choir
    words, thief = alice.devices.words(), await world.link(alice, "thief")
    await world.stop(alice)
    await thief.devices.revoke("alice")
    await world.stop(thief, server, *choir[1:])
    alice = await world.start("alice")
    alice.posts.publish("never sent")
    await world.start("server", server=True)
    await world.settle(600)
    assert alice.devices.revoked
    await world.stop(alice)
    alice = await world.recover(words, "alice", keep_unsent=True)
    await world.settle(30)
    bob = await world.start("bob")
    await world.settle(30)
    assert "never sent" in held(bob)
