"""Each peer here breaks one rule of circles or history, and the case for that rule must fail on it."""

from hashlib import sha256

import pytest

from overlay.history import admission, roster
from overlay.history.erasing import Erasing
from overlay.history.holders import Holders
from overlay.history.intake import Intake
from overlay.history.keys import Keys
from overlay.history.needs import Needs
from overlay.history.rounds import Rounds
from overlay.wire.kinds import RECORDS, Kind, Sort
from overlay.wire.schema.history_pb2 import SpaceState
from overlay.wire.spaces import Parsed
from tests.conformance.faults import Faults, expect_caught, nothing

breaks = Faults()


@breaks("17.7")
def ranks_personal_posts_for_members(peer, patch):
    audiences = peer.people.audiences
    patch.setattr(peer.people, "audiences", lambda other: (*audiences(other), "friends"))


@breaks("17.8")
def seals_without_syncing(peer, patch):
    sync = Rounds.run

    async def hastily(syncing, held, *options):
        syncing._ready(held, True)
        return await sync(syncing, held, *options)

    patch.setattr(Rounds, "run", hastily)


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
    patch.setattr(Intake, "erase", nothing)


@breaks("18.7.2")
def takes_a_body_that_was_deleted_before(peer, patch):
    patch.setattr(Erasing, "erased", lambda *arguments: set())


@breaks("18.8.1")
def lets_anyone_delete(peer, patch):
    patch.setattr("overlay.history.erasing.erased_mark", lambda deletion: deletion.header.marks[0])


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


@pytest.mark.parametrize("name", breaks)
async def test_the_matching_case_fails(world, monkeypatch, name):
    await expect_caught(world, monkeypatch, *breaks[name])
