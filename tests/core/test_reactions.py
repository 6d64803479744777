import io

import PIL.Image
import pytest

from overlay.social.images import prepare_picture
from overlay.wire.errors import Withheld
from overlay.wire.kinds import Kind
from overlay.wire.schema.core_pb2 import Ack, React
from recsys.errors import UserError
from tests.kit.world import stored_bytes, texts


def kinds(peer, post):
    return [(received.name, received.kind) for received in peer.ratings.of(post)]


async def posted(world, author, text="hello", **options):
    post = author.posts.publish(text, **options)
    await world.settle()
    return post


async def test_a_reaction_reaches_its_author_and_nobody_else(world):
    server = await world.start("server", server=True)
    alice, bob, carol = await world.star("alice", "bob", "carol")
    post = await posted(world, alice)
    bob.reactions.add(post[:6].upper(), "comment", "only for the author")
    bob.reactions.add(post, "like")
    bob.reactions.add(post, "like")
    await world.settle()
    assert kinds(alice, post) == [("bob", "comment"), ("bob", "like")]
    assert (await texts(bob), await texts(carol)) == ([], ["hello"])
    assert bob.peer_id.encode() not in stored_bytes(carol)
    assert b"only for the author" not in stored_bytes(carol) + stored_bytes(server)
    bob.reactions.remove(post, "comment")
    await world.settle()
    assert kinds(alice, post) == [("bob", "like")]
    assert [notice.kind for notice in alice.notifications.latest()] == ["like", "friend", "friend"]
    bob.reactions.remove(post)
    await world.settle()
    assert (kinds(alice, post), await texts(bob)) == ([], ["hello"])


async def test_the_gate_lets_a_reaction_go_to_the_author_alone(world):
    bob, alice, carol = await world.star("bob", "alice", "carol")
    react = React(version=1, post=await posted(world, alice), reactions=[{"kind": "like"}])
    with pytest.raises(Withheld, match="only to the author"):
        await bob.delivery.request(carol.peer_id, react, Ack)


async def test_repeats_and_reordering_change_nothing(world):
    alice, bob = await world.star("alice", "bob")
    post = await posted(world, alice)
    like, unlike = React(version=1, post=post, reactions=[{"kind": "like"}]), React(version=2, post=post)
    acks = [await bob.delivery.request(alice.peer_id, react, Ack) for react in (unlike, like, unlike, like)]
    assert (kinds(alice, post), [ack.version for ack in acks]) == ([], [0, 2, 2, 2])


async def test_a_rejected_write_is_shown_to_its_sender(world):
    """ssbc/patchwork 785"""
    alice, bob = await world.star("alice", "bob")
    post = await posted(world, alice)
    bob.reactions.add(post)
    alice.posts.delete(post)
    await world.settle()
    notice = bob.notifications.latest()[0]
    assert notice.kind == "refused" and "not delivered" in notice.text


async def test_mistakes_name_their_cause(world):
    alice, bob = await world.star("alice", "bob")
    post = await posted(world, alice)
    for mistake, cause in [
        (lambda: bob.reactions.add(post, "share"), "Only a public post"),
        (lambda: bob.reactions.add(post, "Love it"), "like, comment, share"),
        (lambda: bob.reactions.add(post, "comment"), "comment is empty"),
        (lambda: bob.reactions.add("zz"), "No post has an id"),
        (lambda: bob.reactions.add(""), "id is empty"),
        (lambda: bob.posts.delete(post), "No post of yours"),
        (lambda: alice.reactions.add(post), "your own"),
        (lambda: alice.posts.publish(" \n"), "post is empty"),
        (lambda: alice.posts.publish("\udcff"), "not valid text"),
        (lambda: alice.friends.unfriend("zed"), "nobody called"),
    ]:
        with pytest.raises(UserError, match=cause):
            mistake()
    assert await texts(bob) == ["hello"]


async def shared(world):
    """Alice's public post, shared by her friends Bob and Carol, who are also Dave's."""
    await world.start("server", server=True)
    alice, bob, carol = await world.star("alice", "bob", "carol")
    dave = await world.start("dave")
    await world.befriend(dave, bob, carol)
    post = await posted(world, alice, public=True)
    bob.reactions.add(post, "share")
    carol.reactions.add(post, "share")
    await world.settle()
    return alice, bob, carol, dave, post


async def test_a_post_and_its_shares_appear_once(world):
    """bluesky-social/social-app 5876"""
    alice, _, _, dave, post = await shared(world)
    [item] = await dave.timeline.fetch()
    assert (item.author, sorted(item.shared_by), item.why) == (
        alice.peer_id,
        ["bob", "carol"],
        "Shared by bob",
    )
    assert await texts(alice) == []
    await world.befriend(alice, dave)
    assert await texts(dave) == ["hello"]
    dave.reactions.add(post)
    assert await texts(dave) == []


async def test_a_stranger_can_react_to_a_shared_post(world):
    alice, _, _, dave, post = await shared(world)
    dave.reactions.add(post)
    await world.settle()
    assert (dave.peer_id, "like") in [(got.peer_id, got.kind) for got in alice.ratings.of(post)]
    assert dave.peer_id not in [peer for peer, _, _ in alice.ratings.matrix()]


async def test_a_deleted_post_does_not_come_back(world):
    """nostr-protocol/nips 669, nostria-app/nostria 381"""
    alice, bob, carol, dave, post = await shared(world)
    late = bob.context.db.column("SELECT data FROM records WHERE kind = ?", Kind.POST)
    alice.posts.delete(post)
    await world.settle()
    for peer in (alice, bob, carol, dave):
        peer.history._intake.take(peer.history._store.open(alice.history.public), late, "a slow holder")
        assert b"hello" not in stored_bytes(peer)
    for peer in (alice, bob, carol, dave):
        assert peer.timeline.page(order="newest").items == []


async def test_a_blocked_author_does_not_come_back_through_a_share(world):
    """mastodon/mastodon 7299"""
    alice, _, _, dave, _ = await shared(world)
    dave.friends.block(alice.peer_id)
    assert dave.timeline.page().items == await dave.timeline.fetch() == []
    dave.friends.unblock(alice.peer_id)
    assert await texts(dave) == ["hello"]


async def test_replies_reach_the_audience_and_can_be_removed(world):
    alice, bob, carol = await world.star("alice", "bob", "carol")
    post = await posted(world, alice)

    async def thread():
        await world.settle()
        return [reply.text for reply in (await carol.reading.thread(post)).replies]

    replies = [bob.replies.add(post, f"reply {number}") for number in range(8)]
    assert all(reply.waiting for reply in (await bob.reading.thread(post)).replies)
    assert await thread() == [f"reply {number}" for number in range(8)]
    assert [(peer, rating > 0) for peer, _, rating in alice.ratings.matrix(private=False)] == [
        (bob.peer_id, True)
    ]
    alice.replies.remove(replies[0])
    bob.replies.remove(replies[1])
    assert await thread() == [f"reply {number}" for number in range(2, 8)]
    alice.replies.add(post, "thanks")
    assert (await thread())[-1] == "thanks"


async def test_another_apps_kinds_have_their_own_weights(world):
    alice, bob = await world.star("alice", "bob", kinds={"cooked": 0.9})
    post = await posted(world, alice, "{}", content_type="application/recipe+json")
    assert bob.timeline.page().items[0].content_type == "application/recipe+json"
    bob.reactions.add(post, "cooked")
    await world.settle()
    assert [rating for _, _, rating in alice.ratings.matrix()] == [0.9]


async def test_a_picture_is_shrunk_stripped_and_fetched_from_a_server(world):
    server = await world.start("server", server=True)
    alice, bob = await world.star("alice", "bob")
    exif = PIL.Image.Exif()
    exif[0x010F], exif[0x0112] = "secret camera", 6  # the maker, and a quarter turn
    PIL.Image.new("RGB", (3200, 1600), "teal").save(file := io.BytesIO(), "JPEG", exif=exif)
    image = prepare_picture(file.getvalue(), "a teal field")
    post = await posted(world, alice, pictures=[image])
    await world.stop(alice)
    [picture] = bob.timeline.page().items[0].pictures
    data = await bob.reading.picture(post, picture.id)
    assert (picture.alt, PIL.Image.open(io.BytesIO(data)).size) == ("a teal field", (800, 1600))
    assert data == image.data and b"secret camera" not in data and data not in stored_bytes(server)
    alice = await world.start("alice")
    alice.posts.delete(post)
    await world.settle()
    assert not any(peer.history.files.has(bytes.fromhex(picture.id)) for peer in (server, bob))


@pytest.mark.parametrize("file", [b"", b"<svg/>", b"\x89PNG\r\n\x1a\n" + bytes(40), b"\xff\xd8\xff\xe0junk"])
def test_a_broken_picture_is_refused(file):
    with pytest.raises(UserError, match="damaged, or is no picture"):
        prepare_picture(file)


async def test_a_strangers_replies_reach_friends_at_no_cost_to_the_author(world):
    await world.start("server", server=True)
    alice, bob = await world.star("alice", "bob")
    post = await posted(world, alice, public=True)
    await (carol := await world.start("carol")).reading.follow(alice.peer_id)
    sent = []
    alice.delivery.gate.taps.append(sent.append)
    for number in range(10):
        carol.replies.add(post, str(number))
        await world.settle()
    await world.settle(300)
    assert not [each for each in sent if each.outbound and each.peer == bob.peer_id]
    assert bob.timeline.page().items[0].reply_count == 10


async def test_a_deleted_post_does_not_linger_through_a_sharer_who_is_away(world):
    alice, bob, carol, dave, post = await shared(world)
    await world.stop(bob, carol)
    assert await texts(dave) == ["hello"]
    alice.posts.delete(post)
    await world.settle()
    assert await texts(dave) == []
