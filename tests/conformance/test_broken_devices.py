"""Peers that each break one rule about devices."""

import pytest

from overlay.delivery.mailbox import Mailbox
from overlay.delivery.rosters import Rosters
from overlay.history.aside import Aside
from overlay.history.keys import Keys
from overlay.history.signers import Signers
from overlay.wire.devices import read_devices
from tests.conformance.faults import Faults, expect_caught

breaks = Faults()


@breaks("23.2")
def believes_any_device(peer, patch):
    patch.setattr(peer.delivery.gate, "check_device", lambda device, person: None)


@breaks("23.3")
def takes_the_last_roster_that_it_saw(peer, patch):
    def learn(person, data, keep=False):
        rosters.save(rosters.of(person), read_devices(person, data))
        return rosters.of(person)

    rosters: Rosters = peer.delivery.rosters
    patch.setattr(rosters, "learn", learn)


@breaks("23.6")
def keeps_its_key_after_a_revocation(peer, patch):
    patch.setattr(Keys, "_readers_with_revocations", lambda self, held: [])


@breaks("23.8")
def ignores_cuts(peer, patch):
    patch.setattr(Signers, "accepts", lambda self, record: True)


@breaks("23.11")
def drops_mail_once_one_device_has_it(peer, patch):
    def finish(self, owner, device, item):
        return self._db.write("DELETE FROM mail WHERE id = ?", item)

    patch.setattr(Mailbox, "_finish", finish)


@breaks("23.12")
def forgets_what_a_cut_leaves_out(peer, patch):
    patch.setattr(Aside, "_add", lambda self, held, records: None)


@pytest.mark.parametrize("name", breaks)
async def test_the_matching_case_fails(world, monkeypatch, name):
    await expect_caught(world, monkeypatch, *breaks[name])
