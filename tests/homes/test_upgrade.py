"""A club upgrades from format 1, in any order, and its old backups undo nothing."""

import random
import shutil

import pytest

from overlay.store.backup import Cost
from overlay.store.home import DATABASE
from overlay.upkeep.backups import back_up, restore
from overlay.upkeep.exporting import export
from recsys.errors import UserError
from tests.homes.club import NAMES, PASSPHRASE, Club, held, members, personal, records, states
from tests.kit.world import stored_bytes
from tests.upkeep.accidents import damage, root_pages
from tests.upkeep.test_export import table

ORDERS = [NAMES, NAMES[::-1], *(random.Random(seed).sample(NAMES, len(NAMES)) for seed in range(2))]


@pytest.fixture
def club(world):
    return Club(world)


@pytest.mark.parametrize("order", ORDERS, ids=" ".join)
async def test_any_order_of_upgrades_ends_the_same(world, club, order):
    await club.start(*order)
    await world.settle(700)
    club.check_settled()
    assert not club.peers["alice"].context.db.value("SELECT 1 FROM backlog WHERE kind != 'seen'")


async def test_nobody_but_the_server_need_be_online_with_another(world, club):
    await club.start("server")
    for name in NAMES[:0:-1] * 4:
        await club.start(name)
        await world.settle(30)
        await club.stop(name)
    await club.start(*NAMES[1:])
    club.check_settled()


async def test_an_upgrade_is_no_news(world, club):
    export(world.folder / "alice", before := world.folder / "before")
    alice = await club.start("alice")
    assert alice.events.cursor == 0
    told = [(each.kind, each.text) for each in alice.notifications.latest()][::-1]
    assert told == table(before, "notifications", "kind", "text") and ("reply", "under the oldest") in told
    alice.notifications.mark_read(alice.notifications.latest()[0].id)
    await club.start("server", "bob", "carol")
    await world.settle(400)
    assert sorted(each.text for each in alice.notifications.latest() if each.unread) == [
        "frank joined Choir.",
        "in the mail",
        "in the outbox",
        "never sent",
    ]


async def test_invites_and_bars_stand(world, club):
    dave = await club.start("server", "alice", "dave")
    with pytest.raises(UserError, match="you were removed"):
        await dave.friends.accept(club.ids["invite"])
    erin = await club.start("erin")
    await world.settle(10)
    for peer in (erin, await club.start("newcomer")):
        await peer.friends.accept(club.ids["invite"])
        assert "rehearsal" in held(peer, circle="Choir")
    await club.start("bob")
    with pytest.raises(UserError, match="has been used"):
        await erin.friends.accept(club.ids["friend invite"])


async def test_a_member_goes_on_before_the_organiser_has_upgraded(world, club):
    bob = await club.start("server", "carol", "bob")
    assert members(bob) == ["alice", "bob", "carol", "erin"]
    bob.posts.publish("early", circle="Choir")
    bob.posts.delete(club.ids["score"])
    assert held(bob, circle="Choir") == ["early", "rehearsal", "the last"]
    await club.stop("bob")
    await club.start("bob", "alice")
    await world.settle(400)
    for name in ("alice", "bob", "carol"):
        assert held(club.peers[name], circle="Choir") == ["early", "rehearsal", "the last"]


async def test_a_reply_can_be_taken_back_before_the_posts_author_has_upgraded(world, club):
    alice = await club.start("server", "alice")
    alice.replies.remove(alice.threads.under(alice.archive.get(club.ids["view"]))[0].id)
    assert club.replies("alice", "view") == []
    await club.start("carol")
    await world.settle(400)
    assert club.replies("carol", "view") == [] and alice.history.waiting() == 0


async def test_a_server_gives_its_pictures_before_their_authors_upgrade_and_erases_them_after(world, club):
    server, alice, post = await club.start("server"), await club.start("alice"), club.ids["view"]
    [picture] = (await alice.reading.thread(post)).pictures
    assert await alice.reading.picture(post, picture.id)
    carol = await club.start("carol")
    await world.settle(10)
    carol.posts.delete(post)
    await world.settle(10)
    assert not any(peer.history.files.has(bytes.fromhex(picture.id)) for peer in (server, alice, carol))


async def test_what_was_seen_or_replied_to_is_known_when_it_comes_again(world, club):
    bob, oldest = await club.start("server", "bob"), club.ids["oldest"]
    assert not bob.archive.get(oldest)
    export(bob.home, out := world.folder / "out")
    assert ("under the oldest",) in table(out, "replies", "text")
    await club.start("alice")
    await world.settle(10)
    assert bob.archive.get(oldest).seen and bob.reactions.reacted([oldest])
    assert [bool(reply.record) for reply in bob.threads.under(bob.archive.get(oldest))] == [True]


@pytest.mark.parametrize("how", ["restored", "copied by hand"])
async def test_an_old_backup_undoes_nothing_that_came_after_it(world, club, how):
    if how == "copied by hand":
        shutil.copytree(world.folder / "alice", world.folder / "copy")
    await club.start(*NAMES)
    await world.settle(700)
    alice = club.peers["alice"]
    alice.circles.remove("Choir", "carol")
    alice.friends.block("carol")
    alice.posts.delete(club.ids["oldest"])
    alice.profile.update(counted=False)
    await world.settle(60)
    written = records(alice)
    await club.stop("alice")
    shutil.rmtree(alice.home)
    if how == "restored":
        restore(world.folder / "alice.backup", alice.home, PASSPHRASE)
    else:
        shutil.move(world.folder / "copy", alice.home)
    alice = await club.start("alice")
    await world.settle(700)
    assert records(alice) == written
    assert members(alice) == members(club.peers["bob"]) == ["alice", "bob", "frank"]
    assert states(alice) == {"Choir": "member", "Hikers": "left"}
    assert personal(alice) == ["bob"] and not alice.profile.counted
    assert sorted(person.name for person in alice.people.all("blocked")) == ["carol", "mallory"]
    assert not any(person.muted for person in alice.people.all())
    assert alice.context.db.column("SELECT post FROM shares") == [club.ids["news"]]
    assert alice.archive.count(alice.peer_id) == club.peers["bob"].archive.count(alice.peer_id) == 302
    assert club.replies("alice", "rehearsal") == [] and b"regrettable" not in stored_bytes(alice)
    alice.posts.publish("afterwards", circle="Choir"), alice.posts.publish("afterwards")
    await world.settle(60)
    assert [name for name, peer in club.peers.items() if peer.reading.find("afterwards")] == [
        "bob",
        "frank",
        "alice",
    ]


async def test_an_old_backup_that_is_all_there_is_gets_published(world, club):
    shutil.rmtree(world.folder / "alice")
    assert restore(world.folder / "alice.backup", world.folder / "alice", PASSPHRASE).posts == 3
    alice = await club.start("alice")
    assert members(alice) == ["alice", "bob", "carol", "dave", "erin"] and not records(alice)
    frank = await club.start("server", "bob", "newcomer")
    await world.settle(700)
    await frank.friends.accept(alice.circles.invite("Choir"))
    await world.settle(10)
    assert held(frank, circle="Choir") == ["rehearsal", "the score"]
    assert not alice.context.db.value("SELECT 1 FROM tallies WHERE step_end IS NOT NULL")


async def test_open_steps_of_tallies_stay_open(world, club):
    alice = await club.start("server", "alice")
    await club.start("bob", "carol")
    await world.settle(400)
    assert alice.context.db.value("SELECT count(*) FROM tallies WHERE step_end IS NOT NULL") == 303


@pytest.mark.parametrize("cache", ["shelves", "seen", "notifications"])
async def test_a_damaged_cache_does_not_stop_an_upgrade_or_a_backup_before_it(world, club, cache):
    damage(home := world.folder / "alice", root_pages(home, cache)[0])
    before = (home / DATABASE).read_bytes()
    assert back_up(home, world.folder / "file", PASSPHRASE, cost=Cost(1, 1)).damaged
    assert (home / DATABASE).read_bytes() == before
    alice = await club.start("alice")
    assert alice.archive.count(alice.peer_id) == 303
