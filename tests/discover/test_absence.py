"""Deletions, edits and reactions in Discover, while authors and hosts are away."""

import io

import pytest
import trio
from PIL import Image

from overlay.discover import rechecking
from overlay.social.archive import thread_mark
from overlay.social.images import prepare_picture
from overlay.wire.errors import Code, Refused
from overlay.wire.identity import public_key
from overlay.wire.kinds import Kind
from overlay.wire.schema.discover_pb2 import Find, Found, Hosted, Listing, Recheck, Rechecked
from overlay.wire.schema.history_pb2 import Header
from overlay.wire.spaces import FIRST_STEP, sign_record
from tests.discover.hosts import found, holders, restart, strangers
from tests.discover.topics import WordModel
from tests.kit.world import stored_bytes, texts


async def served(asker, host):
    reply = await asker.delivery.request(host.peer_id, Find(describer=bytes(48), wanted=16), Found)
    return [
        listing.post for listing in (Listing.FromString(each.body) for each in reply.listings) if listing.body
    ]


async def missed(world, change, *others):
    """Bob hosts two posts by alice. She changes the first while he is away, and leaves."""
    server = await world.start("server", server=True)
    alice, bob, *others = await strangers(world, "alice", "bob", *others)
    posts = [alice.posts.publish(text, public=True) for text in ("regrettable bread", "good bread")]
    await world.settle()
    assert holders(posts[0], [bob])
    await world.stop(bob)
    change(alice, posts[0])
    await world.settle(5)
    await world.stop(alice)
    return server, posts, bob, *others


async def too_late(peer, recheck):
    await trio.sleep(60)
    return Rechecked()


def delete(author, post):
    author.posts.delete(post)


def edit(author, post):
    author.posts.edit(post, "bicycle repair")


async def test_a_host_that_was_away_hears_of_a_deletion_from_the_author_s_server(world):
    _, (_, kept), bob = await missed(world, delete)
    carol = await world.start("carol")
    await carol.discover.turn_on(WordModel())
    bob = await restart(world, bob)
    assert await served(carol, bob) == [kept]
    assert await found(carol, "bread") == await found(bob, "bread") == ["good bread"]
    assert b"regrettable" not in stored_bytes(bob)
    assert await texts(bob) == bob.reading.find("bread") == []


async def test_it_hears_from_another_host_if_the_server_has_nothing(world):
    server, (_, kept), bob, carol = await missed(world, delete, "carol")
    server.delivery.handle(Recheck, lambda peer, recheck: Rechecked())
    assert await served(carol, await restart(world, bob)) == [kept]


async def test_a_host_passes_on_the_deletion_that_it_fetched(world):
    server = await world.start("server", server=True)
    alice, bob, carol = await strangers(world, "alice", "bob", "carol")
    post = alice.posts.publish("bread", public=True)
    await world.settle()
    await world.stop(bob, carol)
    alice.posts.delete(post)
    await world.settle()
    await world.stop(alice)
    bob = await restart(world, bob)
    await world.settle(5)
    server.delivery.handle(Recheck, lambda peer, recheck: Rechecked())
    assert await served(bob, await restart(world, carol)) == []


async def test_a_host_serves_nothing_while_it_asks_and_goes_on_if_nobody_answers(world):
    server, posts, bob = await missed(world, delete)
    [carol] = await strangers(world, "carol")
    answer = server.discover._recheck
    server.delivery.handle(Recheck, too_late)
    carol.delivery.handle(Recheck, too_late)
    bob = await restart(world, bob)
    assert await served(carol, bob) == []
    await world.settle(rechecking.PATIENCE_SECONDS)
    assert set(await served(carol, bob)) == set(posts)
    server.delivery.handle(Recheck, answer)
    await world.settle(400)
    assert await served(carol, bob) == posts[1:]


@pytest.mark.parametrize("slept", [True, False])
async def test_a_host_that_never_restarted_also_finds_out(world, slept):
    alice, bob = await strangers(world, "alice", "bob")
    post = alice.posts.publish("bread", public=True)
    await world.settle(100)
    alice.context.db.write("DELETE FROM copies")  # so that no withdrawal is sent
    alice.posts.delete(post)
    await world.settle()
    await world.stop(alice)
    assert await found(bob, "bread") == ["bread"]
    if slept:
        world.skew["bob"] = 3600
    else:
        await world.settle(rechecking.ROUND_SECONDS + 100)
    assert await found(bob, "bread") == []


async def test_a_recheck_costs_one_short_request_for_each_server_and_host(world):
    server, _, bob = await missed(world, delete)
    passages = []
    server.delivery.gate.taps.append(passages.append)
    await restart(world, bob)
    await world.settle(3600)
    sizes = [each.message.ByteSize() for each in passages if isinstance(each.message, Recheck | Rechecked)]
    assert len(sizes) == 2 and sum(sizes) < 400


async def test_only_the_author_s_deletion_of_that_post_counts(world):
    server = await world.start("server", server=True)
    alice, bob = await strangers(world, "alice", "bob")
    post = alice.posts.publish("bread", public=True)
    await world.settle()
    await world.stop(alice)

    def deletion(signer, space=alice.history.public, topic=bytes.fromhex(post)):  # noqa: B008
        marks = [thread_mark(alice.peer_id, post)]
        header = Header(space=space.id, kind=Kind.DELETE, step=FIRST_STEP, topic=topic, marks=marks)
        return sign_record(signer.context.identity, header, b"")

    real = deletion(alice)
    false = [
        b"\xff",
        deletion(server),
        deletion(alice, alice.history.friends),
        deletion(alice, topic=bytes(16)),
    ]
    for record in [*false, real[:-1] + bytes([real[-1] ^ 1]), real]:
        server.delivery.handle(Recheck, lambda peer, recheck, record=record: Rechecked(records=[record]))
        await world.stop(bob)
        bob = await restart(world, bob)
        assert await found(bob, "bread") == ([] if record == real else ["bread"])


async def test_a_bad_recheck_is_refused_and_a_follower_does_not_show_whom_it_follows(world):
    alice, bob, carol = await strangers(world, "alice", "bob", "carol")
    alice.discover.turn_off()
    post = alice.posts.publish("bread", public=True)
    await bob.reading.follow(alice.peer_id)
    alice.posts.delete(post)
    await world.settle(5)
    assert bob.archive.is_deleted(alice.peer_id, post)
    asked = Hosted(author=public_key(alice.peer_id), post=bytes.fromhex(post))
    assert await carol.delivery.request(bob.peer_id, Recheck(listings=[asked]), Rechecked) == Rechecked()
    for listings, code in (([asked] * 257, Code.TOO_LARGE), ([Hosted(author=b"x")], Code.MALFORMED)):
        with pytest.raises(Refused) as refusal:
            await carol.delivery.request(bob.peer_id, Recheck(listings=listings), Rechecked)
        assert refusal.value.code == code


async def test_a_restored_author_does_not_list_a_deleted_post_again(world):
    server = await world.start("server", server=True)
    alice, bob = await strangers(world, "alice", "bob")
    post = alice.posts.publish("bread", public=True)
    await world.settle()
    backup = world.copy_home(alice, "backup")
    alice.posts.delete(post)
    await world.settle()
    await world.stop(alice, server)
    world.restore(backup, "alice")
    alice = await restart(world, alice)
    alice.discover.gossip.learn(alice.discover.gossip.read_links([bob.discover.gossip.own()]))
    await world.settle(700)
    assert await found(bob, "bread") == []
    await world.start("server", server=True)
    await world.settle(700)
    assert alice.discover.status().listed == bob.discover.status().hosted == 0


async def test_an_edited_post_is_found_by_its_new_words_and_marked(world):
    alice, *others = await strangers(world, *"abcdefgh")
    post = alice.posts.publish("rye bread", public=True)
    await world.settle()
    edit(alice, post)
    await world.settle(5)
    await world.stop(alice)
    for peer in others:
        [item] = await peer.discover.search("bicycle repair")
        assert (item.id, item.text, bool(item.edited)) == (post, "bicycle repair", True) and item.score > 0.9
        assert "rye bread" not in await found(peer, "rye bread")
    others[0].reactions.add(post)
    assert others[0].archive.get(post).text == "bicycle repair"


async def test_a_host_that_missed_an_edit_gets_it_from_another_host(world):
    _, _, bob, carol = await missed(world, edit, "carol")
    bob = await restart(world, bob)
    await world.settle(5)
    await world.stop(carol)
    assert await found(bob, "bicycle repair") == ["bicycle repair", "good bread"]


async def test_a_host_that_missed_an_edit_and_cannot_get_it_stops_showing_the_old_text(world):
    _, _, bob = await missed(world, edit)
    assert await found(await restart(world, bob), "bread") == ["good bread"]


async def test_a_result_can_be_liked_answered_shared_and_shown_while_its_author_is_away(world):
    server = await world.start("server", server=True)
    alice, bob, carol = await strangers(world, "alice", "bob", "carol")
    friend = await world.start("friend")
    await world.befriend(bob, friend)
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "PNG")
    post = alice.posts.publish("bread", public=True, pictures=[prepare_picture(file.getvalue())])
    await world.settle(5)
    await world.stop(alice, server)
    await world.start("server", server=True)
    await world.settle(100)

    [item] = await bob.discover.search("bread")
    assert not bob.delivery.directory.token(alice.peer_id)
    assert await bob.reading.picture(post, item.pictures[0].id)
    bob.reactions.add(post)
    bob.reactions.add(post, "share")
    bob.replies.add(post, "tasty")
    await world.settle(5)
    assert (bob.delivery.outbox.untaken(), bob.history.waiting()) == (0, 0)
    await world.stop(bob)

    assert await texts(friend) == ["bread"]
    await carol.discover.search("bread")
    assert [reply.text for reply in (await carol.reading.thread(post)).replies] == ["tasty"]
    alice = await restart(world, alice)
    await world.settle(5)
    assert {"like", "share"} <= {each.kind for each in alice.ratings.of(post)}
