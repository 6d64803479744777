"""Each peer here breaks one rule, and the case for that rule must fail on it. All pass on ours."""

from dataclasses import replace
from hashlib import sha256

import pytest

from overlay import open_peer
from overlay.conformance.case import collect
from overlay.conformance.control import LOOPBACK
from overlay.conformance.runner import run_cases
from overlay.history import admission, roster
from overlay.history.holders import Holders
from overlay.history.intake import Intake
from overlay.history.keys import Keys
from overlay.history.needs import Needs
from overlay.history.syncing import Syncing
from overlay.net import libp2p_transport, records
from overlay.social.friends import Friends
from overlay.wire.cards import Card, open_card
from overlay.wire.envelope import INFO
from overlay.wire.errors import Code, Violation
from overlay.wire.frames import Splitter, encode
from overlay.wire.identity import verify
from overlay.wire.kinds import RECORDS, Kind, Sort
from overlay.wire.records import parse
from overlay.wire.rules import ANYONE, TABLE
from overlay.wire.rules.core import AUDIENCE, AUTHOR, DEPOSITOR, INVITEE
from overlay.wire.schema.core_pb2 import Letter, React, Signed
from overlay.wire.schema.history_pb2 import RosterChange, SpaceState
from overlay.wire.spaces import Parsed
from tests.conformance.targets import run_in_memory

BROKEN = {}


def breaks(section):
    def register(fault):
        BROKEN[fault.__name__] = section, fault

    return register


def nothing(*arguments, **options):
    return None


def careless_opening(peer, patch, skipped):
    def open_request(envelope, sender):
        signed = parse(Signed, peer.context.identity.box.open(envelope, INFO))
        letter = parse(Letter, signed.body)
        if skipped != "signature":
            verify(letter.sender, "letter", signed.body, signed.signature)
        wrong = {"recipient": letter.recipient != peer.peer_id, "sender": letter.sender != sender}
        if any(is_wrong for check, is_wrong in wrong.items() if check != skipped):
            raise Violation(Code.BAD_SIGNATURE, "misaddressed")
        return letter

    patch.setattr(peer.delivery.gate, "open_request", open_request)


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


@breaks("3.3.1")
def takes_anyones_card(peer, patch):
    patch.setattr(peer.delivery.directory, "learn", lambda signed, sender=None: open_card(signed))


@breaks("4.2")
def cuts_ids_to_32_bits(peer, patch):
    def cut(frame):
        frame.id %= 2**32
        return encode(frame)

    patch.setattr("overlay.delivery.listener.encode", cut)


@breaks("4.3")
def expects_a_frame_per_read(peer, patch):
    class Forgetful(Splitter):
        def feed(self, data):
            self._buffer = bytearray(data)

    patch.setattr("overlay.delivery.listener.Splitter", Forgetful)


@breaks("4.6.2")
def waits_for_any_length(peer, patch):
    patch.setattr("overlay.wire.frames._check", lambda size: size)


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
    rewrite(peer, patch, "SELECT version, tallied", "SELECT 0, tallied")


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
    patch.setattr("overlay.social.friends.read_pass", lambda *arguments: RosterChange(epoch=1))


@breaks("9.5")
def shows_posts_past_the_limits(peer, patch):
    patch.setattr("overlay.wire.posts.check_size", nothing)


@breaks("9.6")
def shows_the_first_edit(peer, patch):
    rewrite(peer, patch, "ORDER BY rank DESC", "ORDER BY rank")


@breaks("9.12")
def leaks_comments(peer, patch):
    compose = peer.answers.compose

    def with_comments(*arguments, **options):
        leaky = compose(*arguments, **options)
        for entry in list(leaky.entries):
            for reaction in peer.ratings.of(entry.post.hex()):
                leaky.entries.add(post=reaction.text.encode())
        return leaky

    patch.setattr(peer.answers, "compose", with_comments)


@breaks("10.3")
def takes_any_number_of_reactions(peer, patch):
    patch.setattr("overlay.social.ratings.check_reactions", nothing)


@breaks("10.5")
def tells_friends_of_its_comments(peer, patch):
    send = peer.delivery.send
    peer.delivery.resolve(AUTHOR, lambda other, message: True)
    patch.setattr(
        peer.delivery,
        "send",
        lambda to, message, *subject: send(
            peer.people.members() if isinstance(message, React) else to, message, *subject
        ),
    )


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


@breaks("17.7")
def ranks_personal_posts_for_members(peer, patch):
    audiences = peer.people.audiences
    patch.setattr(peer.people, "audiences", lambda other: (*audiences(other), "friends"))


@breaks("17.8")
def seals_without_syncing(peer, patch):
    sync = Syncing._round

    async def hastily(syncing, held, *options):
        syncing._ready(held)
        return await sync(syncing, held, *options)

    patch.setattr(Syncing, "_round", hastily)


@breaks("18.3")
def accepts_a_forged_record(peer, patch):
    patch.setattr(Parsed, "is_signed", lambda record: True)


@breaks("18.3.7")
def lets_anyone_vouch_for_a_record(peer, patch):
    def carelessly(records):
        vouched = {record.header.previous for record in records}
        return [record for record in records if record.id in vouched or record.is_signed()]

    patch.setattr(admission, "authentic", carelessly)


@breaks("18.5")
def lets_anyone_write_any_kind(peer, patch):
    patch.setattr(admission, "may_write", lambda *arguments: True)


@breaks("18.6")
def keeps_replaced_records(peer, patch):
    patch.setattr(Intake, "replace_older", lambda *arguments: True)


@breaks("18.7.1")
def keeps_a_deleted_body(peer, patch):
    patch.setattr(Intake, "_erase", nothing)


@breaks("18.7.2")
def takes_a_body_that_was_deleted_before(peer, patch):
    patch.setattr(Intake, "_erased", lambda *arguments: set())


@breaks("18.8.1")
def lets_anyone_delete(peer, patch):
    patch.setattr("overlay.history.intake._erased_mark", lambda deletion: deletion.header.marks[0])


@breaks("18.9")
def drops_unknown_kinds(peer, patch):
    may_write = admission.may_write
    patch.setattr(admission, "may_write", lambda kind, *rest: kind in RECORDS and may_write(kind, *rest))


@breaks("18.10")
def writes_past_an_unknown_roster_record(peer, patch):
    patch.setattr(roster, "RECORDS", range(Kind.KEY))


@breaks("19.1")
def serves_a_removed_member(peer, patch):
    patch.setattr(roster.Roster, "may_read", lambda self, person: person in self.known)


@breaks("19.1")
def serves_friends_spaces_to_all(peer, patch):
    may_read = Holders.may_read
    patch.setattr(
        Holders,
        "may_read",
        lambda self, who, held: held.space.sort is Sort.FRIENDS or may_read(self, who, held),
    )


@breaks("19.2.3")
def honours_an_ended_pass(peer, patch):
    patch.setattr(Holders, "_has_pass", lambda self, who, held: (who, held.space.id) in self._passes)


@breaks("19.5")
def lets_a_junior_remove_a_senior(peer, patch):
    patch.setattr(roster._Circle, "_touches_a_senior", lambda *arguments: False)


@breaks("19.6")
def ignores_the_cut(peer, patch):
    patch.setattr(roster.Roster, "standing", nothing)


@breaks("19.7")
def shows_the_removed_who_came_later(peer, patch):
    patch.setattr(roster.Roster, "farewell", lambda self, person: self.counted)


@breaks("20.2")
def never_takes_a_new_key(peer, patch):
    patch.setattr(Keys, "_outsiders", lambda *arguments: b"")


@breaks("20.5.1")
def hands_a_key_to_someone_left_out(peer, patch):
    patch.setattr("overlay.history.keys._left_out", lambda *arguments: bytes(8))


@breaks("20.5.2")
def hands_on_a_key_while_behind(peer, patch):
    seal = Keys.seal

    def unchecked(keys, held, key, readers):
        key.note.ClearField("roster")
        return seal(keys, held, key, readers)

    patch.setattr(Keys, "seal", unchecked)


@breaks("20.7.2")
def keeps_only_the_first_copy(peer, patch):
    keep = Needs.keep_copies
    patch.setattr(
        Needs, "keep_copies", lambda needs, held, giver, given: keep(needs, held, peer.peer_id, given)
    )


@breaks("21.1")
def hashes_a_space_another_way(peer, patch):
    patch.setattr("overlay.history.ranges.short_hash", lambda data: sha256(data).digest()[16:])


@breaks("21.9")
def shows_roots_to_any_watcher(peer, patch):
    def state(watchers, who, space):
        return SpaceState(space=space, root=watchers._store.find(space).root)

    patch.setattr("overlay.history.watchers.Watchers._state", state)


@breaks("22.4")
def keeps_a_deleted_picture(peer, patch):
    patch.setattr(peer.history.files, "erase", lambda *arguments: [])


@breaks("22.6")
def has_no_quota_for_a_writer(peer, patch):
    patch.setattr(admission, "quota", lambda *arguments: 2**40)


@pytest.mark.parametrize("name", BROKEN)
async def test_the_matching_case_fails(world, monkeypatch, name):
    section, fault = BROKEN[name]
    peer = await world.start("target", server=True)
    fault(peer, monkeypatch)
    failures = [result for result in await run_in_memory(world, peer, section) if result.outcome == "failed"]
    assert failures
    assert all(result.requirement and result.expected != result.actual for result in failures)


async def test_a_dht_server_that_stores_anything_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "validated", lambda key, value: Card(version=1))
    network = libp2p_transport(listen=[LOOPBACK], server=False)
    async with open_peer(tmp_path, listen=[LOOPBACK], server=True) as peer:
        cases = [case for case in collect() if case.within("3.5") or case.within("3.6")]
        results = await run_cases(cases, peer.addrs[0], network, None)
    assert [result.outcome for result in results] == ["failed"] * 4
