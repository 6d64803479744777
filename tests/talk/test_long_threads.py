"""Reading part of a thread, for which the peer reads only that part."""

from itertools import product


async def thread(world):
    """Alice's post, with six replies by Bob and Carol in turn."""
    await world.start("server", server=True)
    alice, bob, carol = await world.club("alice", "bob", "carol")
    post, replies = alice.posts.publish("Who can come?", circle="Choir"), []
    for number in range(6):
        await world.settle()
        replies.append((bob, carol)[number % 2].replies.add(post, str(number)))
    await world.settle()
    return alice, post, replies


async def test_a_part_is_a_slice_of_the_replies_that_are_shown(world):
    alice, post, _ = await thread(world)
    for shown in ("012345", "024"):
        for first, limit in product((-(10**30), -7, -2, 0, 2, 6, 10**30), (None, 0, 1, 3, 10**30)):
            item = await alice.reading.thread(post, first=first, limit=limit)
            assert "".join(reply.text for reply in item.replies) == shown[first:][:limit]
            assert item.reply_count == len(shown)
        alice.friends.block("carol")


async def test_a_matching_reply_is_shown_only_under_its_post_and_unless_blocked(world):
    alice, post, replies = await thread(world)
    other = alice.posts.publish("Another", circle="Choir")

    def shown(id, matching):
        return "".join(reply.text for reply in alice.reading.held(id, matching=matching).replies)

    assert shown(post, replies[0]) == "012345"
    assert shown(post, replies[0][:8]) == shown(post, None) == "12345"
    assert shown(other, replies[0]) == ""
    alice.friends.block("bob")
    assert shown(post, replies[0]) == "135"
