"""An app's kinds of reaction can weigh against a post, or weigh nothing."""

import math
import random
from collections import Counter

import numpy as np
import pytest

from overlay import open_peer
from recsys import p2pcf
from recsys.errors import UserError
from testnet.stage import visit
from tests.discover.hosts import strangers
from tests.discover.topics import WordModel
from tests.kit.world import texts
from tests.p2pcf.cases import answer, matrix

KINDS = {"downvote": -1.0, "bookmark": 0.0}


@pytest.fixture(autouse=True)
def seeded_coin(monkeypatch):
    monkeypatch.setattr("secrets.randbits", random.Random(0).getrandbits)


def no_noise(post, step):
    return 0


def told(author, asker, field):
    return {e.post.hex(): getattr(e, field) for e in author.answers.compose(asker.peer_id).entries}


@pytest.mark.parametrize(("kind", "way"), [("like", 1), ("bookmark", 0), ("downvote", -1)])
async def test_a_reaction_moves_its_author_the_way_of_its_weight(world, kind, way):
    me, ann, ben = await world.star("me", "ann", "ben", kinds=KINDS)
    old = {peer: [peer.posts.publish(f"old {n}") for n in range(3)] for peer in (ann, ben)}
    await world.settle(3600)
    new = [peer.posts.publish("new") for peer in (ann, ben)]
    await world.settle()

    def lead(peer):
        scores = {item.id: item.score for item in peer.timeline.page().items}
        return np.sign(round(scores[new[0]] - scores[new[1]], 6))

    for mine, other in zip(old[ann], old[ben], strict=True):
        me.reactions.add(mine, kind)
        me.reactions.add(other, "bookmark")  # so that both have as many posts on offer
    await world.settle()
    assert lead(me) == way
    assert np.isfinite(me.timeline.ranker_input()[0].inbox.past.liked).sum() == 3 * (way > 0)
    assert await texts(me) == ["new", "new"]
    await world.stop(me)
    me = await world.start("me", kinds=KINDS)
    assert lead(me) == way
    for post in (*old[ann], *old[ben]):
        me.reactions.remove(post)
    await world.settle()
    await me.timeline.refresh()
    assert lead(me) == 0


@pytest.mark.parametrize("kind", ["like", "bookmark", "downvote"])
async def test_people_are_suggested_only_from_posts_that_were_rated_above_zero(world, kind):
    baker, friend = await strangers(world, "baker", "friend")
    me = await world.start("me", kinds=KINDS)
    await me.discover.turn_on(WordModel())
    await world.befriend(me, friend)
    await world.settle(3)
    baker.posts.publish("rye bread", public=True)
    post = friend.posts.publish("my rye bread")
    await world.settle(30)
    me.reactions.add(post, kind)
    assert [each.peer_id for each in await me.discover.people()] == [baker.peer_id] * (kind == "like")


async def test_a_tally_falls_with_votes_against_and_ignores_a_weight_of_zero(world):
    author, asker, *others = await world.star(*(f"p{n}" for n in range(18)), kinds=KINDS, noise=no_noise)
    posts = {kind: author.posts.publish(kind) for kind in ("like", "bookmark", "downvote")}
    await world.settle()
    for peer in others:
        for kind, post in posts.items():
            peer.reactions.add(post, kind)
    await world.settle()
    visit(author, *others)
    world.skew["p0"] = 3600
    author.tallies.close_due()
    tallies = {kind: author.tallies.of([post])[0][0] for kind, post in posts.items()}
    assert tallies["downvote"] < 0 == tallies["bookmark"] < tallies["like"]
    assert told(author, asker, "popularity")[posts["downvote"]] == 0
    for peer in others:
        peer.reactions.remove(posts["downvote"])
        peer.reactions.add(posts["downvote"], "like")
    await world.settle()
    visit(author, *others)
    world.skew["p0"] = 7200
    author.tallies.close_due()
    assert author.tallies.of([posts["downvote"]])[0][:3] == (tallies["downvote"], 0, 2)


@pytest.mark.parametrize("kinds", [p2pcf.KINDS, p2pcf.KINDS | KINDS])
def test_no_tally_tells_two_ratings_apart_by_more_than_e(kinds):
    def chances(rating):
        changes = Counter(p2pcf.tally_change(rating, kinds) for _ in range(20_000))
        return sum(times * np.exp(-abs(np.arange(-5, 6) - change)) for change, times in changes.items())

    spreads = [chances(rating) for rating in {0, *kinds.values()}]
    worst = max((one / other).max() for one in spreads for other in spreads)
    assert worst == pytest.approx(math.e, rel=0.02)


@pytest.mark.parametrize(("scoring", "kinds"), [("paper", KINDS), ("private", {"reply": -0.5, "share": 0.7})])
async def test_an_author_sets_ratings_against_a_post_off_against_those_for_it(world, scoring, kinds):
    author, asker, fan, critic = await world.star("a", "b", "c", "d", kinds=kinds, scoring=scoring)
    plain, disputed, hated = (author.posts.publish(text, public=True) for text in "xyz")
    await world.settle()
    for post in (plain, disputed):
        fan.reactions.add(post, "share")
    for post in (disputed, hated):
        critic.reactions.add(post, "downvote") if scoring == "paper" else critic.replies.add(post, "no")
    await world.settle()
    assert told(author, asker, "popularity") == {plain: 1, disputed: 0, hated: 0}


@pytest.mark.parametrize("name", ["private", "paper", "popular"])
@pytest.mark.parametrize("shared", [0, 0.3, -1])
def test_an_offer_stays_in_range_and_puts_a_disputed_post_lower(name, shared):
    others = [[shared, 0.3, 0.3, -1], [shared, 0.3, -0.2, -1]]
    offer = answer(p2pcf.load_ranker(name), matrix([shared, 0, 0, 0], others, friends=3))
    assert offer.popularity[-3:].tolist() == [2, 0, 0]
    assert offer.score[-3] >= offer.score[-2] >= offer.score[-1] == 0


def test_a_rating_stays_within_one_of_zero_and_weights_can_cancel():
    assert [p2pcf.rating(weights) for weights in ([-1, -1], [0.1, 0.2, -0.3], [2, -0.5])] == [-1, 0, 1]


@pytest.mark.parametrize("weight", [math.nan, math.inf, -math.inf, 1e308, "1", None])
async def test_a_weight_that_is_no_usable_number_is_refused(world, tmp_path, weight):
    with pytest.raises(UserError, match="'odd' cannot have the weight"):
        async with open_peer(tmp_path / "a", kinds={"odd": weight}, transport=world.network.transport(False)):
            pass
