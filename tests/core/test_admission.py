"""A server that admits by invitation only, or has no mailbox left."""

import pytest

from overlay import open_peer
from overlay.upkeep.metrics import metrics
from overlay.wire import limits
from overlay.wire.cards import sign_token
from overlay.wire.errors import Code, Refused
from overlay.wire.identity import Identity
from overlay.wire.schema.core_pb2 import Collect, Mail
from recsys.errors import UserError
from tests.kit.world import texts


def told(peer):
    return [each.text for each in peer.notifications.latest() if each.kind == "refused"]


async def test_the_operator_invites_an_organiser_and_the_club_s_invite_admits_the_rest(world):
    server = await world.start("server", server=True, admit="invited")
    alice, bob = [await world.start(name, bootstrap=[]) for name in ("alice", "bob")]
    await alice.friends.accept(server.friends.invite())
    alice.circles.create("Choir")
    invite = alice.circles.invite("Choir")
    alice.posts.publish("welcome", circle="Choir")
    await world.settle()
    await world.stop(alice)
    await bob.friends.accept(invite)
    await world.settle()
    assert bob.delivery.mail.server_ids() == [server.peer_id] and told(bob) == []
    await world.stop(bob)
    alice = await world.start("alice")
    await world.settle()
    await world.stop(alice)
    bob = await world.start("bob")
    await world.settle()
    assert await texts(bob) == ["welcome"]


async def test_a_stranger_is_told_once_stores_nothing_and_gets_in_with_an_invite(world):
    server = await world.start("server", server=True)
    alice = await world.start("alice")
    await world.stop(server)
    await world.stop(await world.start("server", server=True, admit="invited"))
    server = await world.start("server", server=True)  # it remembers
    carol = await world.start("carol")
    carol.posts.publish("hello", public=True)
    await world.settle(700)
    await world.stop(carol)
    carol = await world.start("carol")
    [line] = told(carol)
    assert "by invitation only" in line and line == carol.delivery.mail.problem
    assert server.delivery.mailbox.usage()["owners"] == 1 and server.history.count(carol.history.public) == 0
    shown = dict(row.rsplit(" ", 1) for row in metrics(server).splitlines())
    assert shown["overlay_server_invited_only"] == "1.0"
    assert float(shown["overlay_server_turned_away_total"]) > 0
    await carol.friends.accept(alice.friends.invite())
    await world.settle(700)
    assert carol.delivery.mail.problem == "" and server.history.count(carol.history.public) == 1


async def test_a_voucher_is_kept_for_later_and_shown_only_to_a_server_that_demands_one(world):
    await world.start("open", server=True)
    alice, bob = await world.start("alice"), await world.start("bob", bootstrap=[])
    sent = []
    bob.delivery.gate.taps.append(lambda passage: sent.append(passage.message))
    await world.befriend(alice, bob)
    assert {len(each.vouchers) for each in sent if isinstance(each, Collect)} == {0}
    await world.stop(bob)
    closed = await world.start("closed", server=True, admit="invited")
    await world.befriend(closed, alice)
    await world.settle(700)
    bob = await world.start("bob", bootstrap=closed.addrs)
    await world.settle(700)
    assert closed.peer_id in bob.delivery.mail.server_ids()


async def test_only_an_account_s_invite_vouches(world):
    server = await world.start("server", server=True)
    member = (await world.start("alice")).context.identity
    server.delivery.mailbox.accounts.admit = "invited"
    carol = await world.start("carol")
    carol.delivery.mail._trying.add(server.peer_id)
    good = sign_token(member)
    for vouchers, code in [
        ([b"junk", good[:-1], sign_token(Identity()), sign_token(carol.context.identity)], Code.BAD_INVITE),
        ([sign_token(member, carol.peer_id)], Code.BAD_INVITE),  # as comes with a like
        ([sign_token(member, published=True)], Code.BAD_INVITE),  # as is in a listing
        ([good] * 9, Code.TOO_LARGE),
    ]:
        with pytest.raises(Refused) as refusal:
            await carol.delivery.request(server.peer_id, Collect(vouchers=vouchers), Mail)
        assert refusal.value.code == code
    await carol.delivery.request(server.peer_id, Collect(vouchers=[b"junk", good]), Mail)


async def test_a_newcomer_is_told_when_no_mailbox_is_free(world, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MAILBOX_OWNERS", 1)
    server = await world.start("server", server=True)
    alice, bob = await world.start("alice"), await world.start("bob")
    assert alice.delivery.mail.server_ids() == [server.peer_id] and told(alice) == []
    [line] = told(bob)
    assert "none free" in line


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"server": True, "admit": "all"}, "'invited' or"), ({"admit": "invited"}, "Only a server")],
)
async def test_a_bad_choice_says_why(tmp_path, options, cause):
    with pytest.raises(UserError, match=cause):
        async with open_peer(tmp_path / "home", **options):
            pass
    assert not (tmp_path / "home").exists()
