import numpy as np
import pytest

from overlay.timeline.entries import Entries
from overlay.wire.schema.core_pb2 import Answer, Entry
from recsys.p2pcf import Offer


@pytest.mark.parametrize(("posts", "offered"), [(0, 0), (1, 1), (300, 0), (300, 50), (300, 70)])
def test_entries_have_the_bytes_that_protobuf_would_give_them(posts, offered):
    rng = np.random.default_rng(posts + offered)
    ids, recent, visitors = [rng.bytes(15) + b"\0" for _ in range(posts)], *rng.normal(size=(2, posts))
    entries = Entries(ids, recent, visitors)
    for _ in range(3):  # no asker may get the numbers of the one before
        columns = rng.permutation(posts)[:offered], rng.random(offered), *rng.integers(0, 4, (2, offered))
        rows = sorted(zip(*(column[:50].tolist() for column in columns), strict=True), reverse=True)
        expected = Answer()
        for row, score, popularity, basis in rows:
            entry = Entry(post=ids[row], score=score, popularity=popularity, basis=basis)
            entry.recent, entry.visitors = recent[row], visitors[row]
            expected.entries.append(entry)
        assert entries.encode(Offer(*columns, 0), 50) == expected.SerializeToString()


async def test_an_answer_follows_the_askers_reactions_and_the_authors_posts(world):
    author, asker = await world.star("author", "asker", cover=False)

    async def offered():
        await world.settle()
        return {entry.post.hex() for entry in author.answers.compose(asker.peer_id).entries}

    first, second = (author.posts.publish(text) for text in "12")
    assert await offered() == {first, second}
    asker.reactions.add(second)
    assert await offered() == {first}
    asker.reactions.remove(second)
    assert await offered() == {first, second}
    asker.reactions.add(second)
    assert await offered() == {first}
    author.posts.delete(second)
    third = author.posts.publish("3")
    assert await offered() == {first, third}
