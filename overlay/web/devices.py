"""Phones that may open this peer's page, through an HTTPS origin that the owner names."""

import base64
import hashlib
import re
import secrets
from dataclasses import dataclass

from overlay.delivery.context import Context
from overlay.delivery.events import Happened
from overlay.social.acquaintances import tidy_name
from overlay.web.access import same_secret
from recsys.errors import UserError

PORT_SETTING = "device_port"
PAIRING_SECONDS = 600
_SEEN_SECONDS = 60  # how stale "last seen" may be, which spares a write for each request
_MAX_NAME = 60
_ORIGIN = re.compile(r"(?:https://)?([a-z0-9_.-]{1,253}|\[[0-9a-f:]{2,39}\])(?::([0-9]{1,5}))?/?")


@dataclass(frozen=True, slots=True)
class Device:
    id: str
    name: str
    added: float
    seen: float


@dataclass(frozen=True, slots=True)
class Pairing:
    url: str
    code: str  # the end of `url`, for typing
    expires: float


class Devices:
    def __init__(self, context: Context, port: int) -> None:
        self._context, self._db, self.port = context, context.db, port
        self._pairing: Pairing | None = None
        self.origin: str | None = self._db.setting("device_origin")
        if self.origin and self._db.setting(PORT_SETTING) != port:
            self._db.set_setting(PORT_SETTING, port)

    def set_origin(self, address: str | None) -> None:
        """None turns phones off. Any change signs them all out: the old name may pass to someone else."""
        origin = None if address is None else _read_origin(address)
        if origin == self.origin:
            return
        with self._db.transaction():
            self._db.set_setting("device_origin", origin)
            self._db.set_setting(PORT_SETTING, origin and self.port)  # the proxy must find us after a restart
            self._db.write("DELETE FROM devices")
            self._context.emit(Happened.DEVICE)
        self.origin, self._pairing = origin, None

    def all(self) -> list[Device]:
        return [
            Device(*row) for row in self._db.rows("SELECT id, name, added, seen FROM devices ORDER BY added")
        ]

    def offer(self) -> Pairing:
        """A code that signs in one device. It replaces any earlier one."""
        if self.origin is None:
            raise UserError("Phones are off. Name your proxy first: overlay-peer device on https://NAME")
        letters = base64.b32encode(secrets.token_bytes(10)).decode()
        code = "-".join(re.findall("....", letters))
        self._pairing = Pairing(f"{self.origin}/#pair={code}", code, self._context.clock() + PAIRING_SECONDS)
        return self._pairing

    def pair(self, code: str, name: str) -> str:
        """Trade the code for a token of the device's own."""
        pairing, now = self._pairing, self._context.clock()
        if not pairing or now > pairing.expires or not same_secret(_letters(code), _letters(pairing.code)):
            raise UserError("That code is wrong, used or too old. Make a new one on your computer.")
        token = secrets.token_urlsafe(32)
        row = secrets.token_hex(4), tidy_name(name)[:_MAX_NAME] or "Phone", _hash(token), now, now
        self._db.write("INSERT INTO devices VALUES (?, ?, ?, ?, ?)", *row)
        self._pairing = None
        self._context.emit(Happened.DEVICE)
        return token

    def revoke(self, which: str) -> Device:
        """`which` is a device's id or its name."""
        wanted = tidy_name(which).casefold()
        found = [each for each in self.all() if each.id == wanted]
        found = found or [each for each in self.all() if each.name.casefold() == wanted]
        if len(found) != 1:
            problem = "More than one device is" if found else "No device is"
            raise UserError(f"{problem} called '{which}'. Give an id from 'overlay-peer device list'.")
        self._db.write("DELETE FROM devices WHERE id = ?", found[0].id)
        self._context.emit(Happened.DEVICE)
        return found[0]

    def caller(self, token: str) -> str | None:
        row = self._db.row("SELECT id, seen FROM devices WHERE token_hash = ?", _hash(token))
        if row is None:
            return None
        device, seen = row
        if abs(self._context.clock() - seen) > _SEEN_SECONDS:
            with self._context.contained("noting a device"), self._db.transaction(durable=False):
                self._db.write("UPDATE devices SET seen = ? WHERE id = ?", self._context.clock(), device)
        return f"device {device}"


def _read_origin(address: str) -> str:
    """As a browser would write it in `Origin`."""
    found = _ORIGIN.fullmatch(address.strip().lower())
    if not found or not 0 < (port := int(found[2] or 443)) < 65536:
        raise UserError(
            f"'{address[:100]}' is not an HTTPS address without a path. Give one like https://peer.example.org"
        )
    return f"https://{found[1]}" + f":{port}" * (port != 443)


def _letters(code: str) -> str:
    """A typed code may differ in case and spacing, and base32 has no 0, 1 or 8."""
    return re.sub("[^A-Z2-7]", "", code.upper().translate(str.maketrans("018", "OIB")))


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
