"""Each documented call that takes text gives one clear error for anything else, and changes nothing."""

import inspect
from collections.abc import Mapping

import numpy as np
import pytest

from overlay.social.images import prepare_picture
from overlay.upkeep.backups import back_up
from recsys.errors import UserError
from recsys.items.catalogue import Catalogue
from tests.web.samples import photo

FILMS = Catalogue(["ash", "fen"], ["year"], np.array([[2004.0], [1999.0]]), ["Ash", "Fen"])


class Ratings(Mapping):
    """Unlike a dict, it can have a list for a key."""

    def __init__(self, key):
        self.keys_ = ["fen", key]

    def __iter__(self):
        return iter(self.keys_)

    def __len__(self):
        return 2

    def __getitem__(self, key):
        return 3


# Each takes the peer, the id of a friend's post, and the wrong value.
CALLS = {
    "friends.accept": lambda peer, post, bad: peer.friends.accept(bad),
    "friends.add": lambda peer, post, bad: peer.friends.add(bad),
    "friends.unfriend": lambda peer, post, bad: peer.friends.unfriend(bad),
    "friends.block": lambda peer, post, bad: peer.friends.block(bad),
    "friends.unblock": lambda peer, post, bad: peer.friends.unblock(bad),
    "people.get": lambda peer, post, bad: peer.people.get(bad),
    "people.is_friend": lambda peer, post, bad: peer.people.is_friend(bad),
    "people.mute": lambda peer, post, bad: peer.people.mute(bad),
    "profile.update": lambda peer, post, bad: peer.profile.update(name=bad),
    "posts.publish": lambda peer, post, bad: peer.posts.publish(bad),
    "posts.publish circle": lambda peer, post, bad: peer.posts.publish("a", circle=bad),
    "posts.publish type": lambda peer, post, bad: peer.posts.publish("a", content_type=bad),
    "posts.publish alt": lambda peer, post, bad: peer.posts.publish(
        "a", pictures=[prepare_picture(photo(), bad)]
    ),
    "posts.delete": lambda peer, post, bad: peer.posts.delete(bad),
    "timeline.fetch": lambda peer, post, bad: peer.timeline.fetch(order=bad),
    "timeline.page": lambda peer, post, bad: peer.timeline.page(cursor=bad),
    "timeline.mark_seen": lambda peer, post, bad: peer.timeline.mark_seen([bad]),
    "timeline.show_less": lambda peer, post, bad: peer.timeline.show_less(bad),
    "reactions.add": lambda peer, post, bad: peer.reactions.add(bad),
    "reactions.add kind": lambda peer, post, bad: peer.reactions.add(post, bad),
    "reactions.add text": lambda peer, post, bad: peer.reactions.add(post, "comment", bad),
    "reactions.remove": lambda peer, post, bad: peer.reactions.remove(bad),
    "reactions.remove kind": lambda peer, post, bad: peer.reactions.remove(post, bad),
    "replies.add": lambda peer, post, bad: peer.replies.add(bad, "a"),
    "replies.add text": lambda peer, post, bad: peer.replies.add(post, bad),
    "replies.remove": lambda peer, post, bad: peer.replies.remove(bad),
    "ratings.of": lambda peer, post, bad: peer.ratings.of(bad),
    "reading.thread": lambda peer, post, bad: peer.reading.thread(bad),
    "reading.posts_by": lambda peer, post, bad: peer.reading.posts_by(bad),
    "reading.posts_by cursor": lambda peer, post, bad: peer.reading.posts_by("alice", bad),
    "reading.picture": lambda peer, post, bad: peer.reading.picture(post, bad),
    "reading.follow": lambda peer, post, bad: peer.reading.follow(bad),
    "reading.unfollow": lambda peer, post, bad: peer.reading.unfollow(bad),
    "circles.create": lambda peer, post, bad: peer.circles.create(bad),
    "circles.members": lambda peer, post, bad: peer.circles.members(bad),
    "circles.invite": lambda peer, post, bad: peer.circles.invite(bad),
    "circles.preview": lambda peer, post, bad: peer.circles.preview(bad),
    "circles.revoke": lambda peer, post, bad: peer.circles.revoke(bad),
    "circles.remove": lambda peer, post, bad: peer.circles.remove("Choir", bad),
    "circles.leave": lambda peer, post, bad: peer.circles.leave(bad),
    "circles.close": lambda peer, post, bad: peer.circles.close(bad),
    "discover.search": lambda peer, post, bad: peer.discover.search(bad),
    "discover.similar": lambda peer, post, bad: peer.discover.similar(bad),
    "pools.create": lambda peer, post, bad: peer.pools.create(bad, FILMS),
    "pools[name]": lambda peer, post, bad: peer.pools[bad],
    "pools.leave": lambda peer, post, bad: peer.pools.leave(bad),
    "pool.items": lambda peer, post, bad: peer.pools["Films"].items(bad),
    "pool.rate": lambda peer, post, bad: peer.pools["Films"].rate(bad, 3),
    "pool.unrate": lambda peer, post, bad: peer.pools["Films"].unrate(bad),
    "pool.import_ratings": lambda peer, post, bad: peer.pools["Films"].import_ratings(Ratings(bad)),
    "pool.picks": lambda peer, post, bad: peer.pools["Films"].picks(bad),
    "pool.picks method": lambda peer, post, bad: peer.pools["Films"].picks(method=bad),
    "back_up": lambda peer, post, bad: back_up(peer.home, peer.home.parent / "backup", bad),
    "pools.join": lambda peer, post, bad: peer.pools.join(bad),
    "open_stream": lambda peer, post, bad: peer.open_stream(bad, "/recipes/1"),
}


async def outcome(call, *arguments):
    try:
        result = call(*arguments)
        return await result if inspect.isawaitable(result) else result
    except Exception as error:
        return error


@pytest.mark.parametrize(
    "bad, cause",
    [
        (b"\xff", "not bytes"),
        (b"alice", "not bytes"),
        ("a\udcff", "UTF-8"),
        (7, "not int"),
        (["a"], "not list"),
    ],
    ids=ascii,
)
async def test_what_is_not_text_gets_one_clear_error(world, bad, cause):
    alice, bob = await world.star("alice", "bob")
    post = alice.posts.publish("hello")
    bob.circles.create("Choir")
    films = await bob.pools.create("Films", FILMS)
    await world.settle()
    errors = {name: await outcome(call, bob, post, bad) for name, call in CALLS.items()}
    assert {
        name: error
        for name, error in errors.items()
        if not (isinstance(error, UserError) and cause in str(error))
    } == {}
    await world.settle()
    assert [(item.text, item.replies) for item in await bob.timeline.fetch(order="newest")] == [("hello", [])]
    assert (bob.profile.name, len(bob.circles.all()), alice.ratings.of(post)) == ("bob", 1, [])
    assert (list(bob.pools), films.items(rated=True)) == ([films], [])


async def test_the_reverse_mistakes_are_named_too(world):
    alice = await world.start("alice")
    with pytest.raises(UserError, match="not NoneType"):
        alice.posts.publish(None)
    with pytest.raises(UserError, match="must be bytes, not str"):
        alice.profile.update(avatar="me.jpg")
    with pytest.raises(UserError, match="must be a list"):
        alice.timeline.mark_seen(alice.posts.publish("hello"))
