"""Our own card, and the cards and mailbox tokens of others."""

from collections import OrderedDict
from contextlib import suppress

from overlay.delivery.context import Context
from overlay.delivery.events import Happened
from overlay.delivery.rosters import Rosters
from overlay.store.database import Database
from overlay.wire import limits
from overlay.wire.cards import (
    Card,
    devices_of,
    first_device,
    names_of,
    open_card,
    open_token,
    person_of,
    sign_card,
    sign_token,
)
from overlay.wire.errors import Code, Violation
from overlay.wire.records import parse
from overlay.wire.rules import PROTOCOLS
from overlay.wire.schema.core_pb2 import Signed

_PASSING_CARDS = 1024
_ONLINE_SECONDS = 300
_INVITE_ROSTER = 512  # bytes
_DESCRIPTION = "addrs", "mailboxes", "server", "speaks", "site", "devices"


def saved_card(db: Database) -> Card:
    return _unwrap(db.setting("card", b""))


def hold_card(db: Database, signed: bytes) -> None:
    """Keep the card of another device of ours."""
    card = _unwrap(signed)
    name = card.peer_id if card.person else first_device(card.peer_id)
    db.write("INSERT OR REPLACE INTO cards (peer, card) VALUES (?, ?)", name, signed)


def retire_card(db: Database) -> None:
    """For a home that takes a new key. The device that had the old one may still run."""
    if signed := db.setting("card"):
        hold_card(db, signed)
    db.set_setting("card", None)


class Directory:
    def __init__(self, context: Context, rosters: Rosters) -> None:
        self._context, self._db, self._rosters = context, context.db, rosters
        # Cards of peers met in passing, which are not worth a row.
        self._passing: OrderedDict[str, bytes] = OrderedDict()
        self._heard: dict[str, float] = {}
        self._lost: set[str] = set()
        self.signed: bytes = self._db.setting("card", b"")
        self.own = _unwrap(self.signed)
        context.every(_ONLINE_SECONDS, self.save, first=_ONLINE_SECONDS)

    def describe(self, addrs: list[str], mailboxes: list[str], server: bool, site: str = "") -> None:
        """Sign a new card of our own if anything on it has changed."""
        card = Card(addrs=addrs[: limits.MAX_ADDRS], mailboxes=mailboxes, server=server, speaks=PROTOCOLS)
        card.site = site
        own = self.own
        # A revoked device may still run as a server. It keeps showing its old roster, since others refuse a
        # card whose roster leaves out the device that signed it.
        card.devices = own.devices if self._rosters.revoked else self._rosters.own.data
        if not self.signed or any(getattr(card, part) != getattr(own, part) for part in _DESCRIPTION):
            self.reissue(card, above=own.version)

    def reissue(self, card: Card, above: int) -> None:
        with self._db.transaction():
            card.version = max(self._context.next_version(), above + 1)
            signed = sign_card(self._context.identity, card)
            self._db.set_setting("card", signed)
        self.signed, self.own = signed, card
        self._context.emit(Happened.CARD)

    def token_for(self, holder: str) -> bytes:
        return sign_token(self._context.identity, holder)

    def for_invite(self) -> bytes:
        """Our card, without its roster of devices if that has grown too long for a QR code.

        Such a brief card has a lower version, so the whole one replaces it wherever both are known.
        """
        if len(self.own.devices) <= _INVITE_ROSTER:
            return self.signed
        brief = _unwrap(self.signed)
        brief.devices, brief.version = b"", brief.version - 1
        return sign_card(self._context.identity, brief)

    def card(self, peer: str) -> Card | None:
        """A person's latest, from whichever of their devices."""
        signed = self.signed_card(peer)
        return _unwrap(signed) if signed else None

    def signed_card(self, peer: str) -> bytes | None:
        return self.signed if peer == self._context.me else self._held(peer)

    def remembers(self, peer: str) -> bool:
        """Whether anything about them outlasts a restart."""
        return bool(self._db.value("SELECT 1 FROM cards WHERE peer = ?", peer))

    def kept(self) -> list[Card]:
        """The cards that outlast a restart."""
        return [_unwrap(signed) for signed in self._db.column("SELECT card FROM cards WHERE card NOT NULL")]

    def device_card(self, device: str) -> Card | None:
        for name in (device, first_device(device)):
            if (signed := self._held(name)) and (card := _unwrap(signed)).peer_id == device:
                return card
        return None

    def device_cards(self, person: str) -> list[Card]:
        """The cards of a person's devices that have not been revoked, apart from this device's own."""
        others = (each for each in self._rosters.of(person).active if each != self._context.device)
        return list(filter(None, map(self.device_card, others)))

    def owner(self, device: str) -> str:
        """The person for whom a device may act, as far as we know. Empty if it has been revoked."""
        person = person_of(card) if (card := self.device_card(device)) else device
        return person if self._rosters.acts_for(device, person) else ""

    def box_key(self, person: str) -> bytes | None:
        """The key to which to seal what all of a person's devices may read, and no revoked one."""
        if (devices := self._rosters.of(person)).endings:
            return devices.rekey.body.box_key if devices.rekey else None
        return card.box_key if (card := self.card(person)) else None

    def token(self, peer: str) -> bytes | None:
        token: bytes | None = self._db.value("SELECT token FROM cards WHERE peer = ?", peer)
        return token

    def learn(self, signed: bytes, peer: str | None = None) -> Card:
        """Check a card of `peer`, a person or a device, and use it from now on unless we hold a newer one."""
        if peer and signed == self.signed_card(peer):
            return _unwrap(signed)
        card = open_card(signed)
        person, names = person_of(card), names_of(card)
        if peer not in (None, card.peer_id, person):
            raise Violation(Code.BAD_SIGNATURE, "that is another peer's card")
        kept = person == self._context.me or bool(
            self._db.value("SELECT 1 FROM cards WHERE peer = ?", person)
        )
        self._learn_devices(card, kept)
        if not self._rosters.acts_for(card.peer_id, person):
            names = [first_device(person)] if card.peer_id == person else names[1:]
        elif not card.person and not self._rosters.of(person).simple:
            names = [person, first_device(person)]
        for name in names:
            if self._is_newer(card, name):
                self._hold(name, signed, kept and self._rosters.acts_for(card.peer_id, person))
        return card

    def _learn_devices(self, card: Card, kept: bool) -> None:
        """Save the card's roster of devices, unless it is a stranger's and lists just the one device."""
        with suppress(Violation):
            if card.devices and (kept or not devices_of(card).simple):
                self._rosters.learn(person_of(card), card.devices, keep=kept)

    def _is_newer(self, card: Card, name: str) -> bool:
        if (signed := self._held(name)) is None:
            return True
        held = _unwrap(signed)
        ousted = held.peer_id != card.peer_id and not self._rosters.acts_for(held.peer_id, person_of(held))
        return ousted or card.version > held.version

    def _held(self, name: str) -> bytes | None:
        return self._db.value("SELECT card FROM cards WHERE peer = ?", name) or self._passing.get(name)

    def _hold(self, name: str, signed: bytes, kept: bool) -> None:
        if kept or self._db.value("SELECT 1 FROM cards WHERE peer = ?", name):
            with self._db.transaction(durable=False):
                sql = "INSERT INTO cards (peer, card) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET card = ?2"
                self._db.write(sql, name, signed)
        else:
            self._passing[name] = signed
            if len(self._passing) > _PASSING_CARDS:
                self._passing.popitem(last=False)

    def keep(self, peer: str, token: bytes = b"") -> None:
        """Remember this peer's card across restarts, and a token for its mailboxes."""
        row = self._db.row("SELECT token FROM cards WHERE peer = ?", peer)
        if row and token in (b"", row[0]):
            return
        if token:
            grant = open_token(token)
            if grant.owner != peer or grant.holder not in ("", self._context.me):
                raise Violation(Code.BAD_SIGNATURE, "that token is not from this peer to us")
        with self._db.transaction(durable=False):
            self._db.write(
                "INSERT INTO cards VALUES (?, ?, ?, NULL) ON CONFLICT DO UPDATE SET token = excluded.token",
                peer, self.signed_card(peer), token or None,
            )  # fmt: skip
            if not row and (card := self.card(peer)):
                self._learn_devices(card, kept=True)

    def forget_address(self, peer: str) -> None:
        self._passing.pop(peer, None)
        self._db.write("UPDATE cards SET card = NULL WHERE peer = ?", peer)

    def heard(self, peer: str) -> None:
        self._heard[peer] = self._context.clock()
        self._lost.discard(peer)

    def lost(self, peer: str) -> None:
        if len(self._lost) < _PASSING_CARDS * 16:
            self._lost.add(peer)

    def last_seen(self, peer: str) -> float | None:
        return self._heard.get(peer) or self._db.value("SELECT seen FROM cards WHERE peer = ?", peer)

    def is_online(self, peer: str) -> bool:
        return peer not in self._lost and self._context.clock() - self._heard.get(peer, 0) < _ONLINE_SECONDS

    def save(self) -> None:
        if not self._heard:
            return
        with self._db.transaction(durable=False):
            rows = [(at, peer) for peer, at in self._heard.items()]
            self._db.write_many("UPDATE cards SET seen = ? WHERE peer = ?", rows)
        self._heard = {peer: at for peer, at in self._heard.items() if self.is_online(peer)}


def _unwrap(signed: bytes) -> Card:
    """A card whose signature was checked when it was stored."""
    return parse(Card, parse(Signed, signed).body)
