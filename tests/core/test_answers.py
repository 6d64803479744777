from collections import defaultdict
from dataclasses import astuple, replace
from types import SimpleNamespace

import numpy as np
import pytest

from overlay.social.ratings import Row
from overlay.timeline.entries import Entries
from overlay.timeline.window import Window
from overlay.wire.schema.core_pb2 import Answer, Entry
from recsys.p2pcf import Offer
from recsys.p2pcf.private import Private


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


@pytest.mark.parametrize("seed", range(10))
def test_a_window_gives_each_asker_their_own_row_and_only_the_others_ratings(seed):
    rng, people = np.random.default_rng(seed), ["ann", "bob", "cat", "dan"]
    given = {
        (rater, int(seq)): float(rng.choice([-1, 0.5, 1]))
        for rater in people[:3]
        for seq in rng.choice(60, 25, replace=False)
    }
    own = {who: {seq: rating for (rater, seq), rating in given.items() if rater == who} for who in people}
    rows = {who: Row(0, np.array([*own[who]], dtype=int), np.array([*own[who].values()])) for who in people}
    for _ in range(3):  # the same rows serve windows of other posts
        seqs = rng.choice(60, rng.integers(1, 40), replace=False).tolist()
        posts = [SimpleNamespace(seq=seq, id=f"{seq:032x}", date=float(at)) for at, seq in enumerate(seqs)]
        triples = [(*key, rating) for key, rating in given.items()]
        window = Window(posts, triples, rng.random((len(seqs), 5)) * 9, str, sees_private=False)
        for who in people * 2:
            matrix = window.matrix(who, rows[who], 0)
            assert matrix.own.tolist() == [own[who].get(seq, 0) for seq in seqs]
            found = defaultdict(dict)
            for rater, post, rating in zip(matrix.rater, matrix.post, matrix.rating, strict=True):
                found[rater][seqs[post]] = rating
            others = [
                {seq: own[each][seq] for seq in seqs if seq in own[each]} for each in people if each != who
            ]
            assert [found[rater] for rater in sorted(found)] == [each for each in others if each]
            offers = [Private().answer(each, 9, 0, rng) for each in (matrix, replace(matrix, common=None))]
            assert np.array_equal(*(np.array(astuple(offer)[:4]) for offer in offers))
            matrix.own[:] = 9  # a careless ranker spoils no later answer
