import trio

from tests.kit.world import stored_bytes, texts


async def test_post_timeline_react(world):
    await world.start("server", server=True)
    alice, bob, carol = await world.star("alice", "bob", "carol")
    post = alice.posts.publish("שלום 🌍\nsecond line")
    [item] = await bob.timeline.fetch()
    assert (item.id, item.author, item.text) == (post, alice.peer_id, "שלום 🌍\nsecond line")
    assert "alice" in item.why
    bob.reactions.add(post[:6], "comment", "only for the author")
    await world.settle()
    assert [(r.peer_id, r.kind) for r in alice.ratings.of(post)] == [(bob.peer_id, "comment")]
    assert await texts(bob) == []
    assert await texts(carol) == [item.text]
    assert b"only for the author" not in stored_bytes(carol)
    assert bob.peer_id.encode() not in stored_bytes(carol)
    await trio.sleep(100000)
    assert len(alice.delivery.outbox) == 0
