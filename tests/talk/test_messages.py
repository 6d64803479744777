"""Messages between friends and fellow members, most of them while the other is away."""

import os

import pytest

from overlay.social.images import prepare_picture
from overlay.upkeep.exporting import export
from overlay.wire import limits
from recsys.errors import UserError
from tests.kit.world import stored_bytes
from tests.upkeep.test_export import table
from tests.web.samples import photo


async def choir(world, *members):
    server = await world.start("server", server=True)
    return server, *await world.club("alice", *(members or ("bob", "carol")))


def said(peer, who):
    return [(each.text, each.state) for each in peer.messages.of(who)]


def told(peer):
    return [(each.text, each.unread) for each in peer.notifications.latest() if each.kind == "message"]


async def test_two_members_talk_without_ever_being_online_together(world):
    server, alice, bob, carol = await choir(world)
    await world.stop(alice, carol)
    data = os.urandom(2 * limits.PIECE + 5)
    picture, file = prepare_picture(photo(), "The hall"), await bob.attachments.add(data, "take.wav")
    id = bob.messages.send("carol", "a secret xylophone", pictures=[picture], files=[file])
    assert said(bob, "carol") == [("a secret xylophone", "waiting")]
    await world.settle(10)
    assert said(bob, "carol") == [("a secret xylophone", "sent")]
    await world.stop(bob)

    carol = await world.start("carol")
    await world.settle(10)
    assert carol.messages.unread() == 1 and told(carol) == [("a secret xylophone", True)]
    assert await carol.messages.picture(id, carol.messages.get(id).pictures[0].id) == picture.data
    assert await carol.messages.file(id).read() == data
    carol.messages.mark_read("bob")
    assert carol.messages.unread() == 0 and told(carol) == [("a secret xylophone", False)]
    carol.messages.send("bob", "thanks")
    await world.settle(10)
    await world.stop(carol)

    alice, bob = await world.start("alice"), await world.start("bob")
    await world.settle(10)
    assert said(bob, "carol") == [("a secret xylophone", "delivered"), ("thanks", "received")]
    assert alice.messages.conversations() == [] and len(bob.circles.all()) == 1
    assert not any(b"xylophone" in stored_bytes(peer) for peer in (alice, server))


async def test_friends_with_no_server_and_clocks_apart_agree_on_the_order(world):
    world.skew["bob"] = -3600
    alice, bob = await world.star("alice", "bob")
    alice.messages.send("bob", "at once")
    bob.messages.send("alice", "at once")
    for writer, reader, text in ((alice, "bob", "question"), (bob, "alice", "answer")):
        await world.settle(10)
        writer.messages.send(reader, text)
    await world.settle(10)
    assert [each.id for each in alice.messages.of("bob")] == [each.id for each in bob.messages.of("alice")]
    assert said(alice, "bob")[2:] == [("question", "delivered"), ("answer", "received")]


async def test_a_message_that_comes_late_is_new_and_can_be_marked_read(world):
    server, alice, bob = await choir(world, "bob")
    await world.stop(server, bob)
    bob = await world.start("bob", bootstrap=[])
    await world.stop(alice)
    bob.messages.send("alice", "late")
    await world.stop(bob)
    await world.settle(60)
    await world.start("server", server=True)
    alice = await world.start("alice")
    last = alice.messages.send("bob", "are you there?")
    alice.messages.mark_read("bob", last)
    await world.start("bob")
    await world.settle(30)
    assert [each.text for each in alice.messages.of("bob")] == ["late", "are you there?"]
    assert alice.messages.unread() == 1
    alice.messages.mark_read("bob", last)
    assert alice.messages.unread() == 0


async def test_deleting_erases_it_everywhere_with_its_notification(world):
    _, alice, bob = await choir(world, "bob")
    id = alice.messages.send("bob", "a secret xylophone")
    await world.settle(10)
    with pytest.raises(UserError, match="only your own"):
        bob.messages.delete(id)
    alice.messages.delete(id[:8])
    await world.settle(70)
    assert said(bob, "alice") == told(bob) == bob.messages.conversations() == []
    assert not any(b"xylophone" in stored_bytes(peer) for peer in (alice, bob))


async def test_muting_is_silent_and_blocking_hides(world):
    _, _, bob, carol = await choir(world)
    carol.people.mute("bob")
    bob.messages.send("carol", "one")
    await world.settle(10)
    assert (carol.messages.unread(), told(carol), carol.messages.conversations()[0].unread) == (0, [], 1)
    carol.friends.block("bob")
    await world.settle(10)
    bob.messages.send("carol", "two")
    await world.settle(30)
    assert said(bob, "carol") == [("one", "delivered"), ("two", "sent")]
    assert carol.messages.conversations() == []
    carol.friends.unblock("bob")
    await world.settle(30)
    assert [text for text, _ in said(carol, "bob")] == ["one", "two"]
    assert said(bob, "carol")[1] == ("two", "delivered")


async def test_a_last_word_arrives_after_its_writer_has_left(world):
    _, _, bob, carol = await choir(world)
    await world.stop(carol)
    bob.messages.send("carol", "goodbye")
    bob.circles.leave("Choir")
    await world.settle(10)
    with pytest.raises(UserError, match="neither"):
        bob.messages.send(carol.peer_id, "and another thing")
    await world.stop(bob)
    carol = await world.start("carol")
    await world.settle(30)
    assert [(each.last.text, each.may_write) for each in carol.messages.conversations()] == [
        ("goodbye", False)
    ]


async def test_a_restore_brings_back_conversations_and_what_was_read(world):
    _, alice, bob = await choir(world, "bob")
    backup = world.copy_home(bob, "backup")
    alice.messages.send("bob", "read")
    await world.settle(10)
    bob.messages.mark_read("alice")
    bob.messages.send("alice", "mine")
    await world.settle(10)
    await world.stop(bob)
    alice.messages.send("bob", "new")
    await world.settle(10)
    await world.stop(alice)
    world.restore(backup, "bob")
    bob = await world.start("bob")
    await world.settle(60)
    assert said(bob, "alice") == [("read", "received"), ("mine", "delivered"), ("new", "received")]
    assert bob.messages.unread() == 1 and told(bob) == [("new", True)]


async def test_a_first_message_arrives_after_six_weeks_away(world):
    server, alice, bob = await choir(world, "bob")
    await world.stop(bob)
    alice.messages.send("bob", "still there?")
    await world.settle(10)
    await world.stop(alice, server)
    world.skew |= dict.fromkeys(("server", "alice", "bob"), 42 * limits.DAY)
    await world.start("server", server=True)
    alice = await world.start("alice")
    await world.settle(90)
    await world.stop(alice)
    bob = await world.start("bob")
    await world.settle(30)
    assert said(bob, "alice") == [("still there?", "received")]


async def test_the_export_holds_conversations_with_what_came_with_them(world, tmp_path):
    _, alice, bob = await choir(world, "bob")
    picture, file = prepare_picture(photo(), "The hall"), await alice.attachments.add(b"notes", "alto.pdf")
    ours = alice.messages.send("bob", "=1+1", pictures=[picture], files=[file])
    alice.messages.delete(alice.messages.send("bob", "regretted"))
    await world.settle(10)
    theirs = bob.messages.send("alice", "thanks", files=[await bob.attachments.add(b"x", "unopened.txt")])
    await world.settle(10)
    alice.friends.block("bob")
    export(alice.home, out := tmp_path / "out")
    assert table(out, "messages", "message", "with_name", "author_name", "text") == [
        (ours, "bob", "alice", "=1+1"),
        (theirs, "bob", "bob", "thanks"),
    ]
    [(shown,)] = table(out, "message_pictures", "file")
    files = dict(table(out, "message_files", "name", "file"))
    assert (out / shown).read_bytes() == picture.data and (out / files["alto.pdf"]).read_bytes() == b"notes"
    assert files["unopened.txt"] is None


async def test_what_cannot_be_sent_is_refused_and_leaves_nothing(world):
    _, alice, _, carol = await choir(world)
    post = carol.posts.publish("a third person's", circle="Choir")
    await world.settle()
    for who, text, options, cause in [
        ("bob", " \n", {}, "empty"),
        ("bob", "x" * (limits.MAX_TEXT + 1), {}, "message"),
        ("bob", b"bytes", {}, "text"),
        (alice.peer_id, "myself", {}, "you"),
        ("bob", "about hers", {"about": post}, "only on a post of yours"),
        ("bob", "pictures", {"pictures": [prepare_picture(photo())] * 5}, "pictures"),
    ]:
        with pytest.raises(UserError, match=cause):
            alice.messages.send(who, text, **options)
    assert alice.messages.conversations() == []
