"""The recovery words bring a person back, and outrank every device."""

import shutil

import pytest

from overlay.devices.words import new_words
from overlay.store.home import is_new
from overlay.wire import limits
from overlay.wire.schema.core_pb2 import Ack, Deposit
from recsys.errors import UserError
from tests.history.reading import held, names, replies, told
from tests.kit.world import stored_bytes


async def test_the_words_bring_back_everything_with_all_friends_offline(world, choir):
    alice, bob, carol = choir
    words = alice.devices.words()
    phone = await world.link(alice, "phone")
    post = phone.posts.publish("from the phone")
    await world.settle(5)
    bob.replies.add(post, "a reply")
    await phone.devices.revoke("alice")
    phone.posts.publish("after the revocation", circle="Choir")
    await world.settle(30)
    before = sorted(held(phone))
    await world.stop(alice, phone, bob, carol)
    for peer in (alice, phone):
        shutil.rmtree(peer.home)
    new = await world.recover(words, "new")
    await world.settle(30)
    assert (new.peer_id, new.profile.name) == (alice.peer_id, "alice")
    assert (sorted(held(new)), names(new)) == (before, ["alice", "carol"])
    assert await replies(new, post) == ["a reply"]
    assert [each.name for each in new.devices.all()] == ["new"]
    assert new.devices.words_state == "saved"
    new.posts.publish("back")
    new.posts.publish("back in the choir", circle="Choir")
    await world.settle(30)
    await world.stop(new)
    bob, carol = await world.start("bob"), await world.start("carol")
    await world.settle(30)
    assert {"back", "from the phone", "alice, to friends"} <= set(held(bob))
    assert {"back in the choir", "after the revocation"} <= set(held(carol))


async def test_the_words_win_against_a_thief_who_revoked_the_owner(world, choir):
    alice, bob, carol = choir
    words = alice.devices.words()
    alice.devices.confirm_words()
    phone = await world.link(alice, "phone")
    await phone.devices.revoke("alice")
    accomplice = await world.link(phone, "accomplice")
    await world.settle(30)
    assert alice.devices.revoked
    await world.stop(alice)
    alice = await world.recover(words, "alice")
    await world.settle(30)
    alice.posts.publish("SECRET")
    carol.posts.publish("SECRET of carol's", circle="Choir")
    await world.settle(600)
    assert "SECRET" in held(bob)
    assert "SECRET of carol's" in held(alice)
    for device in (phone, accomplice):
        assert device.devices.revoked
        assert b"SECRET" not in stored_bytes(device)


async def test_the_words_stay_only_until_they_are_saved(world, choir):
    alice, _, _ = choir
    words = alice.devices.words()
    phone = await world.link(alice, "phone")
    assert words.encode() in stored_bytes(alice, words=True)
    assert words.encode() not in stored_bytes(phone, words=True)
    assert (alice.devices.words_state, phone.devices.words_state) == ("here", "elsewhere")
    alice.devices.confirm_words()
    await world.settle(30)
    assert words.encode() not in stored_bytes(alice, words=True)
    assert alice.devices.words_state == phone.devices.words_state == "saved"
    with pytest.raises(UserError, match="this device does not keep them"):
        alice.devices.words()


async def test_words_work_however_they_were_copied(world, choir):
    words = choir[0].devices.words().split()
    typed = "\r\n".join(f"{place}. {word.title()}," for place, word in enumerate(words, 1))
    assert (await world.recover(typed, "new")).peer_id == choir[0].peer_id


async def test_bad_words_get_one_line_and_change_nothing(world, choir):
    alice, _, _ = choir
    words = alice.devices.words().split()
    for typed, cause in [
        (" ".join([*words[:4], "xyzzy", *words[5:]]), "Word 5, 'xyzzy'"),
        (" ".join(words[1:]), "are 12, and that is 11"),
        ("abandon " * 12, "do not fit together"),
        (new_words(), "No server there holds anything"),
    ]:
        with pytest.raises(UserError, match=cause):
            await world.recover(typed, "new")
        assert is_new(world.folder / "new")
    with pytest.raises(UserError, match="address of a server"):
        await world.recover(" ".join(words), "new", bootstrap=[])
    assert not alice.devices.revoked


async def test_a_backup_beside_a_running_copy_is_a_second_device(world, choir):
    alice, bob, _ = choir
    world.restore(world.copy_home(alice, "backup"), "twin")
    twin = await world.start("twin", name=None)
    await world.settle(30)
    alice.posts.publish("from the first")
    twin.posts.publish("from the twin")
    await world.settle(600)
    assert twin.context.device != alice.context.device
    assert len(alice.devices.all()) == len(twin.devices.all()) == 2
    for peer in (alice, twin, bob):
        assert {"from the first", "from the twin"} <= set(held(peer))


async def test_a_revoked_devices_backup_opens_but_does_not_act(world, choir):
    alice, bob, _ = choir
    backup = world.copy_home(alice, "backup")
    phone = await world.link(alice, "phone")
    await phone.devices.revoke("alice")
    phone.posts.publish("SECRET")
    await world.stop(alice)
    world.restore(backup, "thief")
    thief = await world.start("thief", name=None)
    await world.settle(600)
    assert thief.devices.revoked
    assert "alice, to friends" in held(thief)
    assert b"SECRET" not in stored_bytes(thief)
    with pytest.raises(UserError, match="revoked"):
        thief.posts.publish("forged")
    assert len(phone.devices.all()) == 1
    assert "SECRET" in held(bob)


async def test_friends_keep_the_first_words_and_warn_of_a_second(world, server, monkeypatch):
    with monkeypatch.context() as before_words:
        before_words.setattr("overlay.devices.service.OwnDevices._make_words", lambda self: None)
        alice, bob = await world.star("alice", "bob")
        backup = world.copy_home(alice, "backup")
        await world.stop(alice)
    alice = await world.start("alice")
    words = alice.devices.words()
    await world.settle(30)
    await world.stop(alice, server)
    shutil.copytree(backup, world.folder / "thief")
    thief = await world.start("thief", name=None)
    await world.settle(900)
    assert thief.devices.words() != words
    assert "new recovery words, which were ignored" in told(bob)
    await world.start("server", server=True)
    new = await world.recover(words, "new")
    new.posts.publish("back")
    await world.settle(900)
    assert "back" in held(bob)


async def test_mail_that_waits_for_a_lost_device_never_fills_the_mailbox(world, server, choir):
    alice, bob, _ = choir
    await world.stop(alice)
    world.restore(world.copy_home(alice, "backup"), "alice")
    alice = await world.start("alice")
    token, letter = bob.delivery.directory.token(alice.peer_id), bytes(limits.TOKEN_QUOTA // 40)
    for number in range(60):
        await bob.delivery.request(
            server.peer_id, Deposit(token=token, slot=bytes([number]), envelope=letter), Ack
        )
        await alice.delivery.mail.collect()
    assert server.delivery.mailbox.fates["evicted"]


@pytest.mark.parametrize("by_words", [True, False])
async def test_a_revoked_devices_backup_acts_again_with_the_words_or_by_consent(world, choir, by_words):
    alice, bob, _ = choir
    words, backup = alice.devices.words(), world.copy_home(alice, "backup")
    phone = await world.link(alice, "phone")
    await phone.devices.revoke("alice")
    await world.stop(alice)
    world.restore(backup, "again")
    again = await (world.recover(words, "again") if by_words else world.link(phone, "again"))
    await world.settle(30)
    again.posts.publish("back")
    await world.settle(30)
    assert {"back", "alice, to friends"} <= set(held(bob)) & set(held(again))
