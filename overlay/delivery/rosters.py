"""What we know of everyone's devices, our own included. It only ever gains: an old roster undoes nothing."""

from collections import OrderedDict
from dataclasses import replace

from overlay.delivery.context import Context
from overlay.delivery.events import Happened, Signal
from overlay.store.database import Database
from overlay.store.selfhood import former_identity, save_joined
from overlay.wire import limits
from overlay.wire.devices import SHORT_BYTES, Devices, SecondWords, read_devices
from overlay.wire.keyring import open_secrets, rekeyed
from recsys.errors import UserError

_CACHED = 4096
_STRANGERS_BYTES = 16 * limits.MIB  # of rosters on disk, of people whom we have only met in passing
_SAVES = 256  # between two checks of that
_ESCROW_BYTES = 256


def saved_roster(db: Database, person: str) -> Devices:
    return read_devices(person, db.value("SELECT roster FROM device_rosters WHERE person = ?", person) or b"")


def save_roster(db: Database, devices: Devices, kept: bool) -> None:
    db.write(
        """INSERT INTO device_rosters (person, words, ended, kept, roster) VALUES (?1, ?2, ?3, ?4, ?5)
           ON CONFLICT (person) DO UPDATE SET words = ?2, ended = ?3, roster = ?5""",
        devices.person, devices.words, bool(devices.endings), kept, devices.data,
    )  # fmt: skip


class Rosters:
    def __init__(self, context: Context) -> None:
        self._context, self._db, self._identity = context, context.db, context.identity
        self._cache: OrderedDict[str, Devices] = OrderedDict()
        self._with_revocations: dict[str, Devices] | None = None
        self.changed: Signal[tuple[Devices, Devices]] = Signal()  # with the roster before and after
        context.db.on_rollback(self._reload)
        self._saves = _SAVES - 1
        self._use(self.own)

    @property
    def own(self) -> Devices:
        return self.of(self._context.me)

    @property
    def revoked(self) -> bool:
        """Whether this device has been revoked."""
        return self._context.device not in self.own.active

    def check_device(self) -> None:
        """Call before anything that is meant for others."""
        if self.revoked:
            raise UserError(
                "This device was revoked, so nothing was done. Link it again, or use your recovery words."
            )

    def siblings(self) -> list[str]:
        """Our other devices."""
        return [device for device in self.own.active if device != self._context.device]

    def of(self, person: str) -> Devices:
        return self._cache.get(person) or self._remember(saved_roster(self._db, person))

    def acts_for(self, device: str, person: str) -> bool:
        return device in self.of(person).active

    def with_revocations(self) -> dict[str, Devices]:
        """The rosters of the few people who have ever revoked a device, or recovered from their words."""
        if self._with_revocations is None:
            people = self._db.column("SELECT person FROM device_rosters WHERE ended AND kept")
            self._with_revocations = {person: self.of(person) for person in people}
        return self._with_revocations

    def claiming(self, words: str) -> list[Devices]:
        """The rosters that name these recovery words, the first that we saw first."""
        sql = "SELECT person FROM device_rosters WHERE words = ? AND escrow IS NOT NULL ORDER BY n LIMIT 16"
        return [self.of(person) for person in self._db.column(sql, words)]

    def learn(self, person: str, data: bytes, keep: bool = False) -> Devices:
        """Add what a roster says. With `keep`, its person is no stranger. Raises `Violation`."""
        before = self.of(person)
        try:
            after = before.merged(given := read_devices(person, data))
        except SecondWords:
            self._note_second_words(person)
            raise
        # Two of our devices may each have made a new secret at once, and encrypted with it. The merged roster
        # keeps only one, so take the other from this copy.
        if person == self._context.me and given.rekey and given.rekey.signer in after.active:
            held = len(self._identity.secrets)
            self._identity.add_secrets(open_secrets(given, self._identity))
            after = replace(after) if len(self._identity.secrets) > held else after
        self.save(before, after)
        if keep:
            self.keep(person)
        return self.of(person)

    def keep(self, person: str) -> None:
        if self._db.value("SELECT 1 FROM device_rosters WHERE person = ? AND NOT kept", person):
            with self._db.transaction(durable=False):
                self._db.write("UPDATE device_rosters SET kept = 1 WHERE person = ?", person)
            self._with_revocations = None

    def escrow(self, person: str) -> bytes:
        return self._db.value("SELECT escrow FROM device_rosters WHERE person = ?", person) or b""

    def keep_escrow(self, person: str, escrow: bytes) -> None:
        """Keep the encrypted secret that this person's recovery words open.

        The first one is kept for good, and outside the history. So a thief who revokes the owner's devices
        cannot replace or erase it.
        """
        if 0 < len(escrow) <= _ESCROW_BYTES:
            sql = "UPDATE device_rosters SET escrow = ? WHERE person = ? AND escrow IS NULL"
            self._db.write(sql, escrow, person)

    def settle_own(self) -> None:
        """Seal our devices' shared secret to this device too, after it has taken a new key."""
        self.save(self.own, rekeyed(self.own, self._identity))

    def save(self, before: Devices, after: Devices) -> None:
        if after is before:
            return
        if self._saves >= _SAVES:
            self._forget_strangers()
        own = after.person == self._context.me
        with self._db.transaction(durable=own or after.state != before.state):
            if own:
                after = self._settle(after)
            save_roster(self._db, after, kept=own)
            self._remember(after)
            self._with_revocations, self._saves = None, self._saves + 1
            self.changed((before, after))
            if own:
                self._context.emit(Happened.ROSTER)
                self._context.emit(Happened.DEVICE)

    def _remember(self, devices: Devices) -> Devices:
        self._cache.pop(devices.person, None)
        if len(devices.data) <= SHORT_BYTES or devices.person == self._context.me:
            self._cache[devices.person] = devices
        if len(self._cache) > _CACHED:
            self._cache.popitem(last=False)
        return devices

    def _settle(self, devices: Devices) -> Devices:
        """Take the roster's secret, or give it a new one if it lacks one that is safe."""
        identity = self._identity
        # A restored device holds the key of its backup until it has caught up, and may be unknown till then.
        for holder in filter(None, (identity, former_identity(self._db))):
            identity.add_secrets(open_secrets(devices, holder))
        devices = rekeyed(devices, identity)
        identity.add_secrets(open_secrets(devices, identity))
        save_joined(identity, self._db)
        self._use(devices)
        return devices

    def _use(self, devices: Devices) -> None:
        if devices.rekey:
            self._identity.use(devices.rekey.body.box_key)

    def _note_second_words(self, person: str) -> None:
        with self._db.transaction(durable=False):
            if self._db.write(
                "UPDATE device_rosters SET doubted = 1 WHERE person = ? AND NOT doubted", person
            ):
                self._context.emit(Happened.SECOND_WORDS, person)

    def _reload(self) -> None:
        self._cache.clear()
        self._with_revocations = None

    def _forget_strangers(self) -> None:
        self._saves = 0
        sql = """DELETE FROM device_rosters WHERE n IN (SELECT n FROM (
                     SELECT n, sum(length(roster) + 256) OVER (ORDER BY ended DESC, n DESC) AS bytes
                     FROM device_rosters WHERE NOT kept) WHERE bytes > ?)"""
        if self._db.write(sql, _STRANGERS_BYTES):
            self._reload()
