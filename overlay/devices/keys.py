"""Giving a home a new device key, so that no two homes act under one."""

from pathlib import Path

from overlay.delivery.directory import retire_card, saved_card
from overlay.delivery.rosters import save_roster, saved_roster
from overlay.history.writing import start_new_runs
from overlay.social.acquaintances import tidy_name
from overlay.store import home as homes
from overlay.store.database import Database
from overlay.store.selfhood import NEW_KEY, join_saved, keep_former, save_joined
from overlay.wire import limits
from overlay.wire.devices import Devices, Kind
from overlay.wire.errors import Unreachable
from overlay.wire.identity import Identity
from overlay.wire.records import check_text
from overlay.wire.rules.core import MAIL
from overlay.wire.transport import OpenTransport

NAME = "device_name"  # the setting that holds this device's name, until the person's own space does
CODES = "device_codes"  # the setting that holds the latest codes for linking a device
_NAME_CHARACTERS = 60
_NEXT_KEY = "next_key"


def has_room(devices: Devices) -> bool:
    """Whether one more can be linked. Room is kept for revoking each that is in."""
    return len(devices.changes) + len(devices.active) + 4 <= limits.MAX_DEVICE_CHANGES


def name_device(db: Database, name: str) -> None:
    """The name that a device starts with. Its person can change it."""
    check_text("device's name", name)
    if not db.setting(NAME) and (name := tidy_name(name)[:_NAME_CHARACTERS]):
        db.set_setting(NAME, name)


def own_name(db: Database, given: str | None, joining: bool) -> str | None:
    """The name with which a device joined is its own, and must not rename its person at any later start."""
    if joining and given:
        check_text("name", given)
        db.set_setting("joined_as", given)
    return None if given == db.setting("joined_as") else given


def want_new_key(db: Database) -> None:
    db.set_setting(NEW_KEY, True)


async def settle_key(
    home: Path, identity: Identity, db: Database, server: bool, transport: OpenTransport
) -> Identity:
    """The key under which a home runs.

    The original of a restored or copied home may still run. So that home makes a new key, links it with the
    old one, and goes on as a further device. A server's key is part of its address, so a server does this
    only if the original still answers there.
    """
    identity = finish_change(home, db) or identity
    if not db.setting(NEW_KEY):
        return identity
    join_saved(identity, db)
    devices = saved_roster(db, identity.person)
    able = identity.peer_id in devices.active and has_room(devices)
    if not able or (server and not await _still_runs(identity, db, transport)):
        db.set_setting(NEW_KEY, None)
        return identity
    new = Identity()
    new.join(identity.person, [secret.data for secret in identity.secrets], identity.deputy)
    with db.transaction():
        become(new, devices.changed(identity, Kind(kind=Kind.LINK, device=new.public)), db)
        keep_former(db, identity)
        db.set_setting("port", None)
    return finish_change(home, db) or new


def become(identity: Identity, devices: Devices, db: Database) -> None:
    """Make the database that of another device. `finish_change` then brings the key file into line."""
    with db.transaction():
        save_joined(identity, db)
        save_roster(db, devices, kept=True)
        retire_card(db)
        start_new_runs(db)
        forget_codes(db)
        for name, value in ((_NEXT_KEY, identity.seed), (NEW_KEY, None), (NAME, None)):
            db.set_setting(name, value)


def forget_codes(db: Database) -> None:
    """A code links one device, so a copy of the home that made it must not honour it again."""
    db.set_setting(CODES, None)


def finish_change(home: Path, db: Database, file: str = homes.KEY) -> Identity | None:
    """Write out the key that `become` left in the database, if any. Safe to repeat after a crash."""
    if not (seed := db.setting(_NEXT_KEY)):
        return None
    homes.write_private(home / homes.PERSON, db.setting("person").encode())
    homes.write_private(home / file, seed)
    db.set_setting(_NEXT_KEY, None)
    return Identity(seed)


async def _still_runs(identity: Identity, db: Database, transport: OpenTransport) -> bool:
    addresses = list(saved_card(db).addrs)
    async with transport(Identity()) as network:
        network.allow(addresses)
        try:
            await (await network.open(identity.peer_id, addresses, MAIL)).close()
        except Unreachable:
            return False
    return True
