"""Discover as its users meet it."""

import pytest
import trio

from overlay.discover import budget, placing
from overlay.wire import limits
from overlay.wire.schema.discover_pb2 import Find, Found
from recsys.describers.vectors import describer
from recsys.describers.walks import COPIES
from recsys.errors import UserError
from tests.discover.hosts import found, holders, restart, strangers
from tests.discover.topics import WordModel
from tests.kit.world import stored_bytes, texts


def sent_by(peer):
    passages = []
    peer.delivery.gate.taps.append(lambda passage: passage.outbound and passages.append(passage))
    return passages


async def test_a_stranger_finds_a_public_post_follows_its_author_and_reacts(world):
    alice, bob = await strangers(world, "alice", "bob")
    post = alice.posts.publish("rye bread 🍞\nשלום", public=True)
    alice.posts.publish("bicycle repair", public=True)
    await world.settle()
    first, second = await bob.discover.search("bread")
    assert (first.id, first.author, first.text) == (post, alice.peer_id, "rye bread 🍞\nשלום")
    assert first.author_name.startswith("alice #")
    assert first.score > 0.4 > second.score
    bob.reactions.add(post[:8])
    await bob.reading.follow(first.author)
    await world.settle()
    assert [reaction.peer_id for reaction in alice.ratings.of(post)] == [bob.peer_id]
    assert await texts(bob) == ["bicycle repair"]


async def test_a_post_for_friends_never_enters_even_for_a_friend(world):
    alice, bob, carol = await strangers(world, "alice", "bob", "carol")
    await world.befriend(alice, bob)
    alice.posts.publish("secret bread")
    await world.settle(100)
    for peer in (alice, bob, carol):
        assert await found(peer, "secret bread") == []
    assert b"secret bread" not in stored_bytes(carol)


async def test_a_query_holds_a_describer_and_no_words_and_is_not_saved(world):
    alice, _ = await strangers(world, "alice", "bob")
    sent = sent_by(alice)
    await found(alice, "unmentionable")
    [find] = [passage.message for passage in sent if isinstance(passage.message, Find)]
    assert find == Find(describer=describer(WordModel().embed(["unmentionable"])[0]), wanted=16)
    assert b"unmentionable" not in stored_bytes(alice)


async def test_similar_leaves_the_post_out_and_does_not_describe_a_private_one(world):
    alice, bob = await strangers(world, "alice", "bob")
    public, private = alice.posts.publish("rye bread", public=True), alice.posts.publish("secret bread")
    for text in ("white bread", "bicycle repair"):
        bob.posts.publish(text, public=True)
    await world.settle()
    assert [item.text for item in await alice.discover.similar(public[:8])] == [
        "white bread",
        "bicycle repair",
    ]
    sent = sent_by(alice)
    assert {item.text for item in await alice.discover.similar(private, limit=2)} == {
        "white bread",
        "rye bread",
    }
    describers = {passage.message.describer for passage in sent if isinstance(passage.message, Find)}
    assert describers
    assert describer(WordModel().embed(["secret bread"])[0]) not in describers


async def test_a_deleted_post_leaves_every_host_and_its_disk(world):
    alice, *others = await strangers(world, *"abcdefgh")
    post = alice.posts.publish("regrettable bread", public=True)
    await world.settle()
    assert len(holders(post, others)) == COPIES
    alice.posts.delete(post)
    await world.settle()
    assert holders(post, others) == []
    assert len(alice.delivery.outbox) == 0
    for peer in (alice, *others):
        assert await found(peer, "regrettable bread") == []
        assert b"regrettable" not in stored_bytes(peer)


async def test_a_host_that_missed_a_deletion_does_not_bring_the_post_back(world):
    """nostr-protocol/nips 669"""
    alice, bob, carol = await strangers(world, "alice", "bob", "carol")
    post = alice.posts.publish("bread", public=True)
    await world.settle()
    await world.stop(bob)
    alice.posts.delete(post)
    await world.settle()
    await world.stop(alice)
    bob = await restart(world, bob)
    assert await found(bob, "bread") == await found(carol, "bread") == []
    assert holders(post, [bob]) == []
    alice = await restart(world, alice)
    await world.settle(5)
    assert len(alice.delivery.outbox) == 0


async def test_posts_are_found_while_their_author_is_away_until_they_expire(world):
    alice, bob = await strangers(world, "alice", "bob")
    alice.posts.publish("old bread", public=True)
    await world.settle()
    world.skew = dict.fromkeys(["alice", "bob"], 6 * limits.DAY)
    await world.settle(100)  # Alice renews it.
    await world.stop(alice)
    world.skew["bob"] = 12 * limits.DAY
    assert await found(bob, "bread") == ["old bread"]
    world.skew["bob"] = 14 * limits.DAY
    assert await found(bob, "bread") == []
    await world.settle(3600)
    assert bob.discover.status().hosted == 0


async def test_a_withdrawal_does_not_wait_for_ever_for_a_host_that_left(world):
    alice, bob = await strangers(world, "alice", "bob")
    post = alice.posts.publish("bread", public=True)
    await world.settle()
    await world.stop(bob)
    alice.posts.delete(post)
    await world.settle(60)
    assert len(alice.delivery.outbox) == 1
    world.skew["alice"] = 8 * limits.DAY
    await world.settle(3 * 3600)
    assert len(alice.delivery.outbox) == 0


async def test_clocks_that_are_hours_apart_break_nothing(world):
    """ssbc/ssb-db 215"""
    world.skew = {"alice": 9 * 3600, "bob": -9 * 3600}
    alice, bob = await strangers(world, "alice", "bob")
    posts = [peer.posts.publish(peer.home.name, public=True) for peer in (alice, bob)]
    await world.settle()
    assert [holders(post, [alice, bob]) for post in posts] == [[bob], [alice]]


async def test_while_off_nothing_is_sent_and_turning_on_lists_earlier_posts(world):
    [bob] = await strangers(world, "bob")
    alice = await world.start("alice")
    sent = sent_by(alice)
    alice.posts.publish("bread", public=True)
    await world.settle(600)
    assert not [passage for passage in sent if "discover" in passage.message.DESCRIPTOR.file.name]
    with pytest.raises(UserError, match="Discover is off"):
        await alice.discover.search("bread")
    for _ in range(2):
        await alice.discover.turn_on(WordModel())
        await world.settle(3)
        assert await found(bob, "bread") == ["bread"]
        alice.discover.turn_off()
        await world.settle(3)
        assert await found(bob, "bread") == []
        assert bob.discover.status().hosted == 0


async def test_a_post_made_alone_is_placed_when_a_host_appears(world):
    [alice] = await strangers(world, "alice")
    alice.posts.publish("bread", public=True)
    await world.settle(2000)
    [bob] = await strangers(world, "bob")
    await world.stop(alice)
    assert await found(bob, "bread") == ["bread"]


async def test_friends_find_each_other_s_posts_with_no_server(world):
    alice, bob = await world.star("alice", "bob")
    alice.posts.publish("bread", public=True)
    for peer in (alice, bob):
        await peer.discover.turn_on(WordModel())
    assert await found(bob, "bread") == ["bread"]


async def test_a_blocked_author_never_shows_and_is_not_hosted(world):
    """mastodon/mastodon 7299"""
    alice, bob, carol = await strangers(world, "alice", "bob", "carol")
    post = alice.posts.publish("bread", public=True)
    await world.settle()
    assert await found(bob, "bread") == ["bread"]
    bob.friends.block(alice.peer_id)
    await world.settle(100)
    assert await found(bob, "bread") == await bob.discover.people() == []
    assert holders(post, [bob, carol]) == [carol]
    bob.friends.unblock(alice.peer_id)
    assert await found(bob, "bread") == ["bread"]


async def test_one_author_cannot_fill_a_host_and_lists_only_the_newest(world, monkeypatch):
    """mastodon/mastodon 9787"""
    monkeypatch.setattr(placing, "MAX_LISTED", 12)
    alice, bob = await strangers(world, "alice", "bob")
    for number in range(14):
        alice.posts.publish(f"bread {number}", public=True)
    await world.settle()
    assert (alice.discover.status().listed, bob.discover.status().hosted) == (12, 8)
    assert len(await found(bob, "bread", limit=50)) == 12


async def test_people_you_may_like_are_strangers_with_like_posts_and_nothing_is_sent(world):
    me, baker, cyclist, friend = await strangers(world, "me", "baker", "cyclist", "friend")
    await world.befriend(me, friend)
    for peer, text in ((baker, "rye bread"), (cyclist, "bicycle repair"), (friend, "rye bread too")):
        peer.posts.publish(text, public=True)
    await world.settle()
    assert await me.discover.people() == []
    me.posts.publish("my rye bread")
    await world.settle()
    sent = sent_by(me)
    [person] = await me.discover.people()
    assert (person.peer_id, person.why, sent) == (baker.peer_id, "Has a post like yours: “my rye bread”", [])
    await me.reading.follow(baker.peer_id)
    await found(me, "bicycle")
    assert [person.peer_id for person in await me.discover.people()] == [cyclist.peer_id]


async def test_gossip_keeps_to_its_budget_and_still_places_every_post(world, monkeypatch):
    monkeypatch.setattr("overlay.discover.gossip.GOSSIP", (200, 20_000))
    alice, *others = await strangers(world, *"abc")
    began = trio.current_time()
    posts = [alice.posts.publish(f"bread {number}", public=True) for number in range(8)]
    await world.settle(30)
    one_turn = 15_000
    assert alice.discover.status().gossip_bytes < 20_000 + 200 * (trio.current_time() - began + 3) + one_turn
    assert not all(holders(post, others) for post in posts)
    await world.settle(900)
    assert all(holders(post, others) for post in posts)


async def test_an_asker_past_its_allowance_is_refused_while_others_are_answered(world, monkeypatch):
    monkeypatch.setattr(budget, "ANSWERING_ONE", (1, 30_000))
    alice, bob, carol = await strangers(world, "alice", "bob", "carol")
    find = Find(describer=bytes(48))
    with pytest.raises(UserError, match="bandwidth"):
        for _ in range(50):
            await bob.delivery.request(alice.peer_id, find, Found)
    assert (await carol.delivery.request(alice.peer_id, find, Found)).own.host == alice.peer_id


@pytest.mark.parametrize(
    ("text", "limit", "cause"),
    [(" \n", 10, "empty"), ("x" * 20_000, 10, "16,384"), ("x", 0, "between 1 and")],
)
async def test_a_bad_search_says_why(world, text, limit, cause):
    [alice] = await strangers(world, "alice")
    with pytest.raises(UserError, match=cause):
        await alice.discover.search(text, limit)


async def test_a_folder_without_the_model_is_refused_and_discover_stays_off(world, tmp_path):
    alice = await world.start("alice")
    with pytest.raises(UserError, match=r"has no tokenizer\.json"):
        await alice.discover.turn_on(tmp_path)
    assert not alice.discover.on
