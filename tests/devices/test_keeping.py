"""What the list of things set aside says, and what keeping one of them brings along."""

import json

import pytest

from overlay.history import introducing
from overlay.social import settings
from overlay.social.images import prepare_picture
from overlay.social.questions import Question
from overlay.wire import limits
from overlay.wire.kinds import Kind
from overlay.wire.schema.history_pb2 import Exchange, Exchanged
from overlay.wire.schema.social_pb2 import Post, Setting
from overlay.wire.spaces import FIRST_STEP, Parsed, mark
from recsys.errors import UserError
from tests.devices.test_aside import ids, recovered_from_an_old_server, waiting
from tests.history.forging import record
from tests.history.reading import held, told
from tests.web.samples import photo


class Thief:
    """Writes with a revoked device's key. Each record reaches the owner only when it is handed over."""

    def __init__(self, stolen, owner):
        self.identity, self.owner, self.space = stolen.context.identity, owner, owner.history.public

    def post(self, text, after=None, step=0):
        topic = text.encode().ljust(16)[:16]
        body = Post(author=self.owner.peer_id, text=text, public=True, created=1).SerializeToString()
        previous = after.id if after else b""
        return self.write(Kind.POST, body, step, previous=previous, marks=[mark(self.owner.peer_id, topic)])

    def deletion(self, post, text):
        return self.write(Kind.DELETE, b"", marks=post.marks, topic=text.encode().ljust(16)[:16])

    def write(self, kind, body, step=0, **header):
        return record(self.identity, self.space, kind, body, FIRST_STEP + step, **header)

    def hand(self, *records):
        history = self.owner.history
        history.cuts._aside.take(history._store.open(self.space), [each.data for each in records])


@pytest.fixture
async def thief(world, server):
    alice = await world.start("alice")
    alice.posts.publish("hers", public=True)
    phone = await world.link(alice, "phone")
    await world.settle(5)
    await world.stop(alice)
    await phone.devices.revoke("alice")
    return Thief(alice, phone)


def hollow(whole):
    return Parsed(whole.without_body())


def warnings(peer):
    return {each.text: each.warning for each in peer.devices.aside.all() if each.warning}


async def test_the_list_says_what_each_thing_is_and_all_of_it_comes_back(world, server, choir):
    alice, bob, carol = choir
    poll = carol.posts.publish("Which day?", circle="Choir", poll=Question(choices=["Fri", "Sat"]))
    rude = carol.posts.publish("rude", circle="Choir")
    alice.messages.send("carol", "earlier")
    await world.settle(10)

    async def meanwhile():
        shown = alice.posts.publish("", pictures=[prepare_picture(photo())])
        alice.posts.publish("run it", files=[await alice.attachments.add(b"x", "a.exe")], circle="Choir")
        alice.polls.vote(poll, "Sat")
        alice.posts.delete(rude)
        alice.moderation.limit("Choir", pinning="organisers")
        alice.messages.send("carol", "later")
        alice.messages.send("bob", "the first")
        await world.settle(10)
        await bob.pictures.read(post := bob.archive.get(shown), post.post.pictures[0])

    new, _ = await recovered_from_an_old_server(world, server, choir, meanwhile)
    assert waiting(new) == [
        ("Let only organisers pin in Choir", ""),
        ("Posted among your friends, with a picture", ""),
        ("Posted in Choir, with the file a.exe", "run it"),
        ("Sent a message to carol", "later"),
        ("Took down a post or a reply in Choir", "rude"),
        ("Voted in Choir", "Which day?"),
    ]
    assert warnings(new) == {}
    assert len(new.devices.aside.keep(ids(new))) == 6
    new.messages.send("bob", "the second")
    bob, carol = await world.start("bob"), await world.start("carol")
    await world.settle(400)
    assert waiting(new) == [("Sent a message to bob", "the first")]
    assert [each.text for each in carol.messages.of("alice")] == ["earlier", "later"]
    assert "rude" not in held(carol)
    assert not carol.circles.get("Choir").may_pin
    assert carol.items.of(carol.archive.get(poll)).choices[1].voters == [new.peer_id]
    post = new.archive.get(next(e.id for e in new.timeline.page(99, "newest").items if e.pictures))
    assert await new.pictures.read(post, post.post.pictures[0])


async def test_what_can_no_longer_count_is_not_called_kept(world, server, choir):
    alice = choir[0]
    alice.circles.promote("Choir", "carol")
    await world.settle(5)

    async def meanwhile():
        alice.circles.remove("Choir", "carol", keep_invite=True)

    new, _ = await recovered_from_an_old_server(world, server, choir, meanwhile)
    new.circles.leave("Choir")
    await world.settle(30)
    with pytest.raises(UserError, match="can no longer count"):
        new.devices.aside.keep(ids(new))
    assert waiting(new) == [("Removed carol in Choir", "")]


async def test_a_thief_cannot_hide_a_post_behind_one_that_looks_earlier(thief):
    owner, hidden = thief.owner, thief.post("the thief's", step=9)
    thief.hand(hidden, thief.post("looks like hers", hidden, step=1))
    assert [each.text for each in owner.devices.aside.all()] == ["the thief's", "looks like hers"]
    owner.devices.aside.discard(ids(owner, "thief"))
    with pytest.raises(UserError, match="something that you discarded"):
        owner.devices.aside.keep(ids(owner))


async def test_the_list_warns_of_what_it_cannot_show(thief, monkeypatch):
    owner, first = thief.owner, thief.post("first")
    second = thief.post("second", first, 1)
    thief.hand(second, third := thief.post("third", second, 2))
    assert list(warnings(owner)) == ["second", "third"]
    thief.hand(hollow(first))
    assert "unseen" in warnings(owner)["second"]
    thief.hand(first, thief.write(200, b"?", 3, previous=third.id))
    assert [each.text for each in owner.devices.aside.all()][:3] == ["first", "second", "third"]
    assert "cannot show" in owner.devices.aside.all()[3].deed
    assert warnings(owner) == {}
    monkeypatch.setattr(limits, "ASIDE_SHARE", limits.WRITER_QUOTA // limits.MAX_RECORD)
    assert "may lack some" in warnings(owner)["first"]


async def test_no_deletion_comes_along_that_would_erase_anything(thief):
    owner, post = thief.owner, thief.post("hers too")
    edit = thief.write(Kind.EDIT, b"gone", 1, previous=post.id, marks=post.marks)
    gone = thief.post("gone", step=2)
    thief.hand(post, hollow(edit), thief.deletion(post, "hers too"), hollow(gone))
    thief.hand(thief.deletion(gone, "gone"))
    assert waiting(owner) == [("Deleted this in public", "hers too"), ("Posted in public", "hers too")]
    [kept] = owner.devices.aside.keep(e.id for e in owner.devices.aside.all() if "Posted" in e.deed)
    assert kept.text == "hers too"
    assert waiting(owner) == [("Deleted this in public", "hers too")]
    cut = owner.history._store.signers(owner.history._store.open(thief.space), owner.peer_id).cut
    assert thief.deletion(gone, "gone").id not in cut


async def test_keeping_only_a_deletion_leaves_no_doubt_about_that_devices_posts(world, server):
    """A reader with a part of the space spares the posts of a device that the cut says has some."""
    alice = await world.start("alice")
    owner = await world.link(alice, "phone")
    await world.settle(5)
    await world.stop(alice)
    await owner.devices.revoke("alice")
    post = owner.posts.publish("hers", public=True)
    await world.settle(5)
    thief, store = Thief(alice, owner), owner.history._store
    space, topic = store.open(thief.space), bytes.fromhex(post)
    thief.hand(thief.write(Kind.DELETE, b"", marks=[mark(owner.peer_id, topic)], topic=topic))
    owner.devices.aside.keep(ids(owner))
    assert held(owner) == []
    assert not store.signers(space, owner.peer_id).unproven([thief.post("forged")])


async def test_she_is_told_again_after_another_device_has_decided(world, thief):
    owner, tablet = thief.owner, await world.link(thief.owner, "tablet")
    thief.hand(thief.post("one"))
    owner.notifications.mark_read(10**9)
    await world.settle(400)
    tablet.devices.aside.discard(ids(tablet))
    await world.settle(30)
    thief.hand(thief.post("two"))
    assert told(owner).count("hidden until you keep them") == 2


async def test_keeping_leaves_room_to_link_a_device(thief, monkeypatch):
    owner = thief.owner
    thief.hand(thief.post("one"), thief.post("two"))
    news = owner.history._store.news_of(owner.history._store.open(thief.space), [owner.peer_id])
    monkeypatch.setattr(introducing, "_WIDENINGS", len(news) + 1)
    owner.devices.aside.keep(ids(owner, "one"))
    with pytest.raises(UserError, match="as many times as can be"):
        owner.devices.aside.keep(ids(owner))


async def test_few_rosters_are_set_aside_since_each_is_slow_to_check(thief):
    owner = thief.owner
    thief.hand(*(record(thief.identity, thief.space, Kind.DEVICES, bytes([n]), step=1) for n in range(99)))
    assert owner.context.db.value("SELECT count(*) FROM aside") == 2 * limits.MAX_DEVICES


async def test_nobody_writes_with_a_key_that_a_revoked_device_made(world, choir, monkeypatch):
    alice = choir[0]
    phone = await world.link(alice, "phone")
    keys, space = phone.history._keys, phone.history._store.open(phone.history.friends)
    theirs = keys.get(space, keys.current(space))
    # As if the thief had foreseen the note that is due after the revocation.
    monkeypatch.setattr(keys, "_outsiders", lambda held: theirs.note.outsiders)
    await phone.devices.revoke("alice")
    phone.posts.publish("not for the thief")
    await world.settle(5)
    assert "not for the thief" in held(choir[1])
    assert keys.current(space) not in (None, theirs.id)


async def test_settings_that_a_thief_made_up_do_not_stop_her_recovering(world, server, choir):
    alice, bob, _ = choir
    words, circle = alice.devices.words(), alice.circles.get("Choir").id
    alice.history._statements._takers[Kind.SETTING].clear()  # the thief's program does not act on them
    odd = 5, -1, 2**70, "a", "\ud800", [[]], {"name": 1, "keys": 2, "founder": "x", "at": "", "by": 0}, None
    texts = [*(json.dumps(each).encode() for each in odd), b"NaN", b"[" * 5000, b"\xff"]
    names = [f"{subject}/{key}" for subject in settings._VALUES for key in ("x", server.peer_id)]
    names += [*settings._VALUES, f"circle/{circle}"]
    bodies = [Setting(name=name, value=text).SerializeToString() for name in names for text in texts]
    with alice.context.db.transaction():
        for number, body in enumerate([b"\xff", *bodies]):
            alice.history.write(alice.history.own, Kind.SETTING, body, topic=number.to_bytes(16))
    await world.settle(30)
    await world.stop(alice)
    new = await world.recover(words, "new")
    await world.settle(30)
    assert [each.name for each in new.devices.all()] == ["new"]
    assert [each.id for each in new.circles.all()] == [circle]
    new.posts.publish("back")
    await world.settle(30)
    assert "back" in held(bob)


async def test_a_server_does_not_claim_what_it_cannot_explain(world, server, choir):
    alice, bob, _ = choir
    space = bob.history._store.find(alice.history.friends.id)
    post = record(alice.context.identity, space.space, Kind.POST, b"?")
    exchange = Exchange(space=space.space.name(), proof=space.pass_, aside=[post.data])
    assert (await bob.delivery.request(server.peer_id, exchange, Exchanged)).full


async def test_she_asks_again_for_what_was_in_a_space_that_she_did_not_hold(world, server, thief):
    owner, stranger = thief.owner, await world.start("stranger")
    stranger.posts.publish("a question", public=True)
    await world.settle(5)
    thief.space = stranger.history.public
    reply = thief.write(Kind.REPLY, b"", marks=[bytes(16)])
    server.history.cuts._aside.take(server.history._store.find(thief.space.id), [reply.data])
    await world.settle(400)
    assert waiting(owner) == []
    owner.history.follow(thief.space)
    await world.settle(400)
    assert waiting(owner) == [("Replied in public", "")]
