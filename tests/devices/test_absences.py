"""Devices, when somebody is away, or is also the server."""

import shutil
from contextlib import closing
from dataclasses import replace

import trio

from overlay.social.images import prepare_picture
from overlay.store.database import Database
from overlay.store.home import DATABASE
from overlay.wire import limits
from tests.history.reading import held, later, names
from tests.kit.world import stored_bytes
from tests.web.samples import photo


async def test_a_friend_who_slept_through_a_revocation_and_a_recovery(world, choir):
    alice, bob, carol = choir
    words = alice.devices.words()
    await world.stop(bob, carol)
    phone = await world.link(alice, "phone")
    phone.posts.publish("from the phone")
    await phone.devices.revoke("alice")
    await world.stop(phone)
    new = await world.recover(words, "new")
    await world.settle(30)
    await world.stop(new)
    await later(world, 60 * limits.DAY)
    await world.settle(3700)  # in which the server drops all mail
    bob, carol = await world.start("bob"), await world.start("carol")
    bob.posts.publish("SECRET of bob's")
    carol.posts.publish("SECRET of carol's", circle="Choir")
    await world.settle(30)
    assert "from the phone" in held(bob)
    phone = await world.start("phone")
    await world.settle(30)
    await world.stop(bob, carol)
    new = await world.start("new")
    await world.settle(30)
    assert {"SECRET of bob's", "SECRET of carol's"} <= set(held(new))
    assert b"SECRET" not in stored_bytes(alice) + stored_bytes(phone)


async def test_a_revocation_made_offline_says_so_and_leaves_later(world, server, choir):
    alice, bob, carol = choir
    phone = await world.link(alice, "phone")
    await world.stop(phone)
    alice.posts.publish("while the phone was off")
    await world.settle(30)
    await world.stop(alice, bob, carol, server)
    phone = await world.start("phone")
    assert not (await phone.devices.revoke("alice")).told
    phone.posts.publish("SECRET")
    await world.start("server", server=True)
    await world.settle(600)
    alice, bob = await world.start("alice"), await world.start("bob")
    await world.settle(30)
    assert {"SECRET", "while the phone was off"} <= set(held(bob)) & set(held(phone))
    assert alice.devices.revoked
    assert b"SECRET" not in stored_bytes(alice)


async def test_two_devices_that_revoke_each_other_unseen_leave_it_to_the_words(world, server, choir):
    alice, bob, carol = choir
    words = alice.devices.words()
    phone = await world.link(alice, "phone")
    await world.stop(bob, carol, server, phone)
    await alice.devices.revoke("phone")
    await world.stop(alice)
    phone = await world.start("phone")
    await phone.devices.revoke("alice")
    await world.start("server", server=True)
    await world.settle(600)
    alice, bob = await world.start("alice"), await world.start("bob")
    await world.settle(600)
    assert alice.devices.revoked and phone.devices.revoked
    new = await world.recover(words, "new")
    await world.settle(30)
    new.posts.publish("back")
    await world.settle(30)
    assert {"back", "alice, to friends", "bob, to friends"} <= set(held(bob)) & set(held(new))
    assert names(new) == ["alice", "carol"]


async def test_a_newcomer_and_a_member_who_has_changed_devices_read_each_other_unmet(world, choir):
    alice, _, carol = choir
    phone = await world.link(carol, "phone")
    await phone.devices.revoke("carol")
    phone.posts.publish("from carol's phone", circle="Choir")
    await world.settle(30)
    await world.stop(phone)
    dave = await world.start("dave")
    await dave.friends.accept(alice.circles.invite("Choir"))
    await world.stop(alice)
    dave.posts.publish("SECRET of dave's", circle="Choir")
    await world.settle(30)
    assert {"from carol's phone", "carol, to the choir"} <= set(held(dave))
    await world.stop(dave)
    phone = await world.start("phone")
    await world.settle(30)
    assert "SECRET of dave's" in held(phone)
    assert b"SECRET" not in stored_bytes(carol)


async def test_an_organiser_whose_first_device_is_the_clubs_server(world):
    alice = await world.start("alice", server=True, admit="invited")
    alice.circles.create("Choir")
    bob = await world.start("bob")
    await bob.friends.accept(alice.circles.invite("Choir"))
    words = bob.devices.words()
    phone = await world.link(alice, "phone", bootstrap=[])
    post = phone.posts.publish("from the phone", circle="Choir", pictures=[prepare_picture(photo())])
    await world.settle(30)
    await world.stop(phone, bob)
    shutil.rmtree(bob.home)
    bob = await world.recover(words, "new")
    await world.settle(30)
    assert held(bob) == ["from the phone"]
    assert await bob.reading.picture(post, (await bob.reading.thread(post)).pictures[0].id)
    bob.posts.publish("from bob", circle="Choir")
    await world.settle(30)
    backup, address = world.copy_home(alice, "backup"), alice.addrs
    await world.stop(alice, bob)
    world.restore(backup, "alice")
    alice, phone = await world.start("alice", server=True), await world.start("phone")
    await world.settle(600)
    assert alice.context.device in address[0]
    assert sorted(held(phone)) == sorted(held(alice)) == ["from bob", "from the phone"]


async def test_revoking_the_device_that_is_the_clubs_server_leaves_the_club_its_server(world):
    alice = await world.start("alice", server=True)
    alice.circles.create("Choir")
    bob = await world.start("bob")
    await bob.friends.accept(alice.circles.invite("Choir"))
    phone = await world.link(alice, "phone")
    await phone.devices.revoke("alice")
    await world.settle(30)
    await world.stop(phone)
    bob.posts.publish("SECRET", circle="Choir")
    await world.settle(30)
    await world.stop(bob)
    phone = await world.start("phone")
    await world.settle(30)
    assert held(phone) == ["SECRET"]
    assert b"SECRET" not in stored_bytes(alice)


async def test_a_device_that_is_revoked_while_it_is_being_linked_loses_nobody_anything(world, choir):
    alice, bob, _ = choir
    with alice.context.db.transaction():
        for number in range(400):
            alice.posts.publish(f"note {number}")
    await world.settle(30)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(world.link, alice, "phone")
        while len(alice.devices.all()) < 2:
            await trio.sleep(0.001)
        await alice.devices.revoke("phone")
    tablet = await world.link(alice, "tablet")
    await tablet.devices.revoke("alice")  # at once, when it may not hold everything yet
    await world.settle(60)
    assert sum("note" in text for text in held(bob)) == sum("note" in text for text in held(tablet)) == 400


async def test_unfriending_on_one_device_wins_over_what_another_notes_of_that_friend(world, server, choir):
    alice, bob, _ = choir
    phone = await world.link(alice, "phone")
    await world.settle(30)
    await world.stop(bob, phone)
    alice.friends.unfriend("bob")
    await world.settle(30)
    await world.stop(alice, server)
    phone = await world.start("phone")
    bonds = phone.friends.bonds
    bonds.save(bob.peer_id, replace(bonds.get(bob.peer_id), name="as a late Welcome would rename him"))
    await world.start("server", server=True)
    alice = await world.start("alice")
    await world.settle(900)
    assert not alice.people.is_friend(bob.peer_id)
    assert not phone.people.is_friend(bob.peer_id)


async def test_a_restored_backup_catches_up_with_friends_though_its_server_has_lost_everything(
    world, server, choir
):
    alice, bob, _ = choir
    backup = world.copy_home(alice, "backup")
    alice.posts.publish("since the backup")
    await world.settle(30)
    await world.stop(alice, server)
    for file in server.home.glob(f"{DATABASE}*"):
        file.unlink()
    with closing(Database(server.home / DATABASE)) as db:
        db.set_setting("created", True)
    await world.start("server", server=True)
    await world.settle(600)
    world.restore(backup, "alice")
    alice = await world.start("alice")
    await world.settle(600)
    assert alice.history.caught_up
    alice.posts.publish("back")
    await world.settle(600)
    assert {"since the backup", "back"} <= set(held(alice)) & set(held(bob))


async def test_what_a_restored_home_deletes_before_it_has_caught_up_goes_everywhere(world, server, choir):
    alice, bob, carol = choir
    posts = [alice.posts.publish("regretted", **to) for to in ({}, {"circle": "Choir"}, {"public": True})]
    await world.settle(30)
    backup = world.copy_home(alice, "backup")
    await world.stop(alice, bob, carol, server)
    world.restore(backup, "alice")
    alice = await world.start("alice")
    for post in posts:
        alice.posts.delete(post)
    await world.start("server", server=True)
    bob, carol = await world.start("bob"), await world.start("carol")
    await world.settle(900)
    assert "regretted" not in {*held(bob), *held(carol)}


async def test_a_like_outlasts_its_authors_restore_and_then_its_givers(world, server, choir):
    alice, bob, _ = choir
    post = alice.posts.publish("liked")
    await world.settle(5)
    hers, servers = world.copy_home(alice, "hers"), world.copy_home(server, "servers")
    bob.reactions.add(post, "like")
    await world.settle(30)
    his = world.copy_home(bob, "his")
    bob.reactions.resend = lambda author: None  # this home is lost before it has sent anything again
    await world.stop(alice, server)
    world.restore(servers, "server")  # so that no slot of hers brings the like back
    await world.start("server", server=True)
    world.restore(hers, "alice")
    alice = await world.start("alice")
    await world.settle(120)
    await world.stop(bob)
    world.restore(his, "bob")
    await world.start("bob")
    await world.settle(120)
    assert [each.kind for each in alice.ratings.of(post)] == ["like"]


async def test_a_comment_outranks_a_lost_devices_though_the_clock_was_behind(world, server, choir):
    alice, bob, _ = choir
    words, post = bob.devices.words(), alice.posts.publish("a post")
    await world.settle(5)
    servers = world.copy_home(server, "servers")
    bob.reactions.add(post, "comment", "earlier")
    await world.settle(30)
    await world.stop(alice, bob, server)
    world.restore(servers, "server")  # so that no slot tells the new device of the earlier comment
    await world.start("server", server=True)
    await world.settle(600)
    world.skew["new"] = -3600
    new = await world.recover(words, "new")
    await world.settle(30)
    new.reactions.add(post, "comment", "later")
    await world.settle(5)
    world.skew["new"] = 0
    alice = await world.start("alice")
    await world.settle(900)
    assert "later" in [each.text for each in alice.ratings.of(post)]
