"""Each peer here breaks one rule, and the case for that rule must fail on it. All pass on ours."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from overlay import open_peer
from overlay.conformance.case import collect
from overlay.conformance.control import LOOPBACK
from overlay.conformance.runner import run_cases
from overlay.net import libp2p_transport, records
from overlay.social.friends import Friends
from overlay.wire import envelope
from overlay.wire.cards import Card, open_card
from overlay.wire.errors import Code, Violation
from overlay.wire.frames import Splitter, encode
from overlay.wire.identity import verify
from overlay.wire.records import parse
from overlay.wire.rules import ANYONE, TABLE
from overlay.wire.rules.core import AUDIENCE, AUTHOR, DEPOSITOR, INVITEE
from overlay.wire.schema.core_pb2 import Ask, Letter, Signed
from overlay.wire.schema.history_pb2 import RosterChange
from tests.conformance.faults import Faults, expect_caught, nothing

breaks = Faults()


def careless_opening(peer, patch, skipped):
    def read(identity, data, sender, verified=b""):
        if identity is not peer.context.identity:
            return careful(identity, data, sender, verified)
        signed = parse(Signed, data)
        letter = parse(Letter, signed.body)
        if skipped != "signature":
            verify(letter.sender, "letter", signed.body, signed.signature)
        wrong = {"recipient": letter.recipient != peer.peer_id, "sender": letter.sender != sender}
        if any(is_wrong for check, is_wrong in wrong.items() if check != skipped):
            raise Violation(Code.BAD_SIGNATURE, "misaddressed")
        return letter

    careful = envelope.read
    patch.setattr(envelope, "read", read)


def rewrite(peer, patch, sql, other):
    """Change one clause wherever the peer's queries have it."""
    for name in ("write", "write_many", "row", "rows", "value", "column"):
        real = getattr(peer.context.db, name)
        patch.setattr(
            peer.context.db, name, lambda query, *values, real=real: real(query.replace(sql, other), *values)
        )


@breaks("2.1")
def checks_no_signature(peer, patch):
    careless_opening(peer, patch, "signature")


@breaks("5.3")
def reads_letters_to_others(peer, patch):
    careless_opening(peer, patch, "recipient")


@breaks("5.4")
def takes_relayed_letters(peer, patch):
    careless_opening(peer, patch, "sender")


@breaks("5.7")
def replies_under_the_wrong_label(peer, patch):
    patch.setattr("overlay.delivery.envelopes.REPLY", envelope.REQUEST)


@breaks("5.8")
def trusts_whatever_is_under_the_key(peer, patch):
    careless_opening(peer, patch, "signature")


@breaks("3.3.1")
def takes_anyones_card(peer, patch):
    patch.setattr(peer.delivery.directory, "learn", lambda signed, sender=None: open_card(signed))


@breaks("4.2")
def cuts_ids_to_32_bits(peer, patch):
    def cut(frame):
        frame.id %= 2**32
        return encode(frame)

    patch.setattr("overlay.delivery.replies.encode", cut)


@breaks("4.3")
def expects_a_frame_per_read(peer, patch):
    class Forgetful(Splitter):
        def feed(self, data):
            self.held = 0
            super().feed(data)

    patch.setattr("overlay.delivery.listener.Splitter", Forgetful)


@breaks("4.6.2")
def waits_for_any_length(peer, patch):
    patch.setattr("overlay.wire.frames.limits", SimpleNamespace(MAX_FRAME=2**32))


@breaks("6.1")
def answers_strangers(peer, patch):
    patch.setitem(TABLE, "Ask", replace(TABLE["Ask"], sender=ANYONE))


@breaks("6.2")
def forgets_blocks(peer, patch):
    patch.setattr(peer.delivery.gate, "is_blocked", lambda other: False)


@breaks("6.4")
def tells_which_posts_exist(peer, patch):
    def in_audience(other, message):
        if not peer.archive.get(message.post):
            raise Violation(Code.NOT_FOUND, "no such post")

    peer.delivery.resolve(AUDIENCE, in_audience)


@breaks("6.5")
def asks_former_friends(peer, patch):
    patch.setitem(TABLE, "Ask", replace(TABLE["Ask"], recipient=ANYONE))
    patch.setattr(peer.people.known, "sources", lambda: [(each, 0) for each in peer.people.known.everyone()])
    patch.setattr(peer.people, "is_friend", lambda other: True)


@breaks("7.2")
def refuses_unknown_fields(peer, patch):
    def strictly(kind, data):
        message = parse(kind, data)
        message.DiscardUnknownFields()
        if message.ByteSize() != len(data):
            raise Violation(Code.MALFORMED, "unknown field")
        return message

    patch.setattr("overlay.delivery.gate.parse", strictly)


@breaks("7.4.1")
def lets_the_last_arrival_win(peer, patch):
    rewrite(peer, patch, "SELECT version, reactions FROM ratings", "SELECT 0, reactions FROM ratings")


@breaks("8.3")
def takes_any_secret(peer, patch):
    peer.delivery.resolve(INVITEE, lambda other, accept: True)


@breaks("8.4")
def lets_an_invite_be_reused(peer, patch):
    save = peer.preferences.set
    patch.setattr(peer.preferences, "set", lambda name, value: "used_by" in str(value) or save(name, value))


@breaks("8.5.1")
def ignores_unfriend(peer, patch):
    patch.setattr(Friends, "_end", nothing)


@breaks("8.6")
def takes_any_pass(peer, patch):
    patch.setattr("overlay.social.bonds.read_pass", lambda *arguments: RosterChange(epoch=1))


@breaks("9.5")
def shows_posts_past_the_limits(peer, patch):
    patch.setattr("overlay.wire.posts.check_size", nothing)


@breaks("9.6")
def shows_the_first_edit(peer, patch):
    rewrite(peer, patch, "ORDER BY rank DESC", "ORDER BY rank")


@breaks("9.12")
def leaks_comments(peer, patch):
    def with_comments(asker, ask):
        leaky = peer.answers.compose(asker)
        for entry in list(leaky.entries):
            for reaction in peer.ratings.of(entry.post.hex()):
                leaky.entries.add(post=reaction.text.encode())
        return leaky

    peer.delivery.handle(Ask, with_comments)


@breaks("10.3")
def takes_any_number_of_reactions(peer, patch):
    patch.setattr("overlay.social.ratings.check_reactions", nothing)


@breaks("10.5")
def tells_friends_of_its_comments(peer, patch):
    peer.delivery.resolve(AUTHOR, lambda other, message: True)
    peer.reactions.changed.listen(lambda state: peer.delivery.send(peer.people.members(), state.react))


@breaks("10.11")
def takes_a_comment_with_a_gap(peer, patch):
    patch.setattr("overlay.social.notes.inbox.join", lambda pieces: b"")


@breaks("10.12")
def acknowledges_what_it_refused(peer, patch):
    take = peer.notes._inbox._take
    patch.setattr(peer.notes._inbox, "_take", lambda *arguments: take(*arguments) and (0, 0))


@breaks("10.14")
def sends_notes_only_to_react(peer, patch):
    assert not peer.notes.cover
    patch.setattr(peer.notes.rounds, "_announce_visit", nothing)


@breaks("12.1.2")
def lets_anyone_remove_mail(peer, patch):
    rewrite(peer, patch, "DELETE FROM mail WHERE owner = ?", "DELETE FROM mail WHERE length(?)")


@breaks("12.2")
def takes_any_token(peer, patch):
    peer.delivery.resolve(DEPOSITOR, lambda other, deposit: True)


@breaks("12.6.1")
def has_no_quota_for_a_sender(peer, patch):
    rewrite(peer, patch, "SELECT total(size) FROM mail", "SELECT 0 FROM mail")


@breaks("13.1.1")
def counts_streams_one_short(peer, patch):
    get = peer.delivery._listener._callers.get

    def one_ahead(*arguments):
        caller = get(*arguments)
        caller.streams = caller.streams or 1
        return caller

    patch.setattr(peer.delivery._listener._callers, "get", one_ahead)


@pytest.mark.parametrize("name", breaks)
async def test_the_matching_case_fails(world, monkeypatch, name):
    await expect_caught(world, monkeypatch, *breaks[name])


async def test_a_dht_server_that_stores_anything_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "validated", lambda key, value: Card(version=1))
    monkeypatch.setattr(records, "supersedes", lambda card, held: True)
    network = libp2p_transport(listen=[LOOPBACK], server=False)
    async with open_peer(tmp_path, listen=[LOOPBACK], server=True) as peer:
        cases = [case for case in collect() if case.within("3.5") or case.within("3.6")]
        results = await run_cases(cases, peer.addrs[0], network, None)
    assert [result.outcome for result in results] == ["failed"] * 4
