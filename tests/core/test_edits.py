"""Editing and unpinning, and what an app can do with its own keys, dates and cursors."""

import pytest
import trio

from overlay.social.images import prepare_picture
from recsys.errors import UserError
from tests.history.reading import held, replies
from tests.kit.world import stored_bytes
from tests.web.samples import photo


async def test_an_edit_keeps_the_id_the_replies_and_the_likes(world):
    await world.start("server", server=True)
    alice, bob = await world.star("alice", "bob")
    post = alice.posts.publish("at sevne", pinned_until=world.now() + 3600)
    await world.settle()
    bob.reactions.add(post)
    bob.replies.add(post, "when?")
    await world.settle()
    await world.stop(bob)
    assert alice.posts.edit(post[:8], "at seven") == alice.posts.edit(post, "at eleven") == post
    await world.settle()
    await world.stop(alice)
    bob = await world.start("bob")
    item = await bob.reading.thread(post)
    assert (item.text, await replies(bob, post), len(item.my_reactions)) == ("at eleven", ["when?"], 1)
    assert item.edited == pytest.approx(world.now(), abs=5)
    assert [each.text for each in bob.notifications.latest(1)] == ["at eleven"]
    assert ([each.id for each in bob.reading.find("eleven")], bob.reading.find("sevne")) == ([post], [])
    with pytest.raises(UserError, match="No post of yours"):
        bob.posts.edit(post, "not mine")
    alice = await world.start("alice")
    with pytest.raises(UserError, match="empty"):
        alice.posts.edit(post, " ")
    alice.posts.delete(post)
    await world.settle()
    assert not any(word in stored_bytes(peer) for word in (b"sevne", b"eleven") for peer in (alice, bob))


async def test_unpinning_takes_a_post_off_everyones_top(world):
    alice, bob = await world.club("alice", "bob")
    post = alice.posts.publish("pinned", circle="Choir", pinned_until=world.now() + 3600)
    await world.settle(60)
    alice.posts.publish("newer", circle="Choir")
    await world.settle()
    assert held(bob) == ["pinned", "newer"]
    alice.posts.unpin(post)
    await world.settle()
    assert held(bob) == ["newer", "pinned"]
    with pytest.raises(UserError, match="not pinned"):
        alice.posts.unpin(post)


async def test_a_key_makes_publishing_safe_to_repeat_even_after_a_restore(world):
    await world.start("server", server=True)
    alice, bob = await world.star("alice", "bob")
    backup, then = world.copy_home(alice, "backup"), world.now() - 86400
    post, gone = (alice.posts.publish(key, key=key, created=then) for key in ("one", "two"))
    assert alice.posts.publish("one", key="one") == post
    alice.posts.delete(gone)
    await world.settle()
    await world.stop(alice)
    world.restore(backup, "alice")
    alice = await world.start("alice")
    assert (alice.posts.publish("mended", key="one"), alice.posts.publish("two", key="two")) == (post, gone)
    await world.settle()
    [item] = bob.timeline.page(order="newest").items
    assert (item.text, item.created) == ("mended", pytest.approx(then))
    for date in (world.now() + 86400, -1, float("nan"), "yesterday"):
        with pytest.raises(UserError, match="cannot be dated"):
            alice.posts.publish("never", created=date)


async def test_a_timeline_can_be_limited_to_a_circle_or_a_content_type(world):
    alice, bob = await world.club("alice", "bob")
    await world.befriend(alice, bob)
    for number in range(120):
        kind, circle = "application/x-recipe" * (number % 3 == 0), "Choir" * (number % 2)
        alice.posts.publish(str(number), content_type=kind, circle=circle)
    await world.settle()
    for order in ("ranked", "newest"):
        for options, wanted in (
            ({"circle": "choir"}, lambda number: number % 2),
            ({"content_type": "application/x-recipe"}, lambda number: number % 3 == 0),
            ({"content_type": "text/plain", "circle": "Choir"}, lambda number: number % 2 and number % 3),
        ):
            items = await bob.timeline.fetch(1000, order, **options)
            assert sorted(int(item.text) for item in items) == list(filter(wanted, range(120)))


async def read(peer, after):
    events = []
    with peer.events(after) as stream, trio.move_on_after(1):
        async for event in stream:
            events.append(event)
    return events


async def test_events_resume_from_a_cursor_and_miss_nothing(world, monkeypatch):
    monkeypatch.setattr("overlay.delivery.events.BACKLOG", 4)
    await world.start("server", server=True)
    alice, bob = await world.star("alice", "bob")
    backup, cursor = world.copy_home(bob, "backup"), bob.events.cursor
    await world.stop(bob)
    posts = [alice.posts.publish(str(number)) for number in range(300)]
    await world.settle()
    bob = await world.start("bob")
    alice.posts.edit(posts[0], "changed")
    alice.posts.delete(posts[1])
    events = await read(bob, cursor)
    assert [event.post for event in events if event.kind == "post"] == posts
    assert sorted(event.kind for event in await read(bob, events[299].cursor)) == ["deleted", "edited"]
    with pytest.raises(UserError, match="not a cursor"):
        await read(bob, events[-1].cursor + 1)
    # A cursor from after a backup does not skip what the restored peer learns.
    await world.stop(bob)
    world.restore(backup, "bob")
    last = alice.posts.publish("since")
    await world.settle()
    assert last in [event.post for event in await read(await world.start("bob"), events[-1].cursor)]


async def test_pictures_are_a_cache_with_a_limit_and_text_is_not(world):
    await world.start("server", server=True)
    alice, bob = await world.star("alice", "bob")
    for number in range(3):
        alice.posts.publish(str(number), pictures=[prepare_picture(photo())])
    items = await bob.timeline.fetch()
    await world.stop(alice)
    images = [await bob.reading.picture(item.id, item.pictures[0].id) for item in items]
    size = bob.pictures.storage().cached // 3
    assert bob.pictures.set_limit(size + 1).cached == size
    assert await bob.reading.picture(items[0].id, items[0].pictures[0].id) == images[0]
    assert (bob.pictures.set_limit(0).cached, len(held(bob))) == (0, 3)
    with pytest.raises(UserError, match="whole number"):
        bob.pictures.set_limit(-1)
