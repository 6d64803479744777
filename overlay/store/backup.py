"""The backup file: a peer's key and database, under a passphrase.

A header, then libsodium's secretstream (XChaCha20-Poly1305) under a key from Argon2id. The first message is
the peer's key and the time of the backup, and covers the header. The rest hold the database, 1 MiB in each.
"""

import os
import struct
import unicodedata
from dataclasses import dataclass
from typing import BinaryIO

from nacl import bindings as sodium
from nacl.exceptions import CryptoError
from nacl.pwhash import argon2id

from overlay.wire.records import check_text
from recsys.errors import UserError

FORMAT = 1
MIN_PASSPHRASE = 8

_MAGIC = b"overlay-peer backup\n"
_HEADER = struct.Struct(
    ">20sHHH16s24s"
)  # the magic, the format, Argon2's passes and MiB, its salt, the nonce
_LABEL = struct.Struct(">32sd")
_CHUNK = 1 << 20
_OVERHEAD = sodium.crypto_secretstream_xchacha20poly1305_ABYTES
_MORE = sodium.crypto_secretstream_xchacha20poly1305_TAG_MESSAGE
_LAST = sodium.crypto_secretstream_xchacha20poly1305_TAG_FINAL


@dataclass(frozen=True)
class Cost:
    """What one guess at the passphrase takes. The default is libsodium's "moderate"."""

    passes: int = 3
    mebibytes: int = 256


_HIGHEST = Cost(8, 1024)  # a damaged header must not stall the machine


def check_passphrase(passphrase: str) -> None:
    check_text("passphrase", passphrase)
    if len(passphrase) < MIN_PASSPHRASE:
        raise UserError(f"The passphrase has under {MIN_PASSPHRASE} characters. Use several random words.")


def write_backup(
    out: BinaryIO, passphrase: str, seed: bytes, made: float, database: BinaryIO, cost: Cost
) -> None:
    check_passphrase(passphrase)
    salt, state = os.urandom(argon2id.SALTBYTES), sodium.crypto_secretstream_xchacha20poly1305_state()
    nonce = sodium.crypto_secretstream_xchacha20poly1305_init_push(state, _key(passphrase, salt, cost))
    header = _HEADER.pack(_MAGIC, FORMAT, cost.passes, cost.mebibytes, salt, nonce)
    push = sodium.crypto_secretstream_xchacha20poly1305_push
    out.write(header + push(state, _LABEL.pack(seed, made), header))
    while len(chunk := database.read(_CHUNK)) == _CHUNK:
        out.write(push(state, chunk, None, _MORE))
    out.write(push(state, chunk, None, _LAST))


class BackupReader:
    def __init__(self, file: BinaryIO, name: str) -> None:
        """Checks the header, so that nobody types a passphrase for a file that is no backup."""
        self._file, self._name = file, name
        self._state = sodium.crypto_secretstream_xchacha20poly1305_state()
        self._header = file.read(_HEADER.size)
        if not self._header.startswith(_MAGIC):
            raise UserError(f"{name} is not a backup. Name a file that 'overlay-peer backup' wrote.")
        self._label = file.read(_LABEL.size + _OVERHEAD)
        if len(self._label) < _LABEL.size + _OVERHEAD:
            raise self._damaged()
        _, found, passes, mebibytes, self._salt, self._nonce = _HEADER.unpack(self._header)
        if found > FORMAT:
            raise UserError(f"{name} has format {found}, and this release reads {FORMAT}. Upgrade it.")
        if not (found and 0 < passes <= _HIGHEST.passes and 0 < mebibytes <= _HIGHEST.mebibytes):
            raise self._damaged()
        self._cost = Cost(passes, mebibytes)

    def unlock(self, passphrase: str) -> tuple[bytes, float]:
        """The peer's key, and when the backup was made."""
        key = _key(passphrase, self._salt, self._cost)
        sodium.crypto_secretstream_xchacha20poly1305_init_pull(self._state, self._nonce, key)
        try:
            label, _ = sodium.crypto_secretstream_xchacha20poly1305_pull(
                self._state, self._label, self._header
            )
        except CryptoError:
            raise UserError(
                f"The passphrase is wrong, or the start of {self._name} is damaged. Try again."
            ) from None
        seed, made = _LABEL.unpack(label)
        return seed, made

    def copy_database(self, out: BinaryIO) -> None:
        """After `unlock`. Nothing written to `out` may be used unless this returns."""
        tag = _MORE
        while tag != _LAST:
            sealed = self._file.read(_CHUNK + _OVERHEAD)
            try:
                chunk, tag = sodium.crypto_secretstream_xchacha20poly1305_pull(self._state, sealed)
            except CryptoError:
                raise self._damaged() from None
            out.write(chunk)

    def _damaged(self) -> UserError:
        return UserError(f"{self._name} is damaged or cut short. Use another copy, or an older backup.")


def _key(passphrase: str, salt: bytes, cost: Cost) -> bytes:
    # Keyboards on different systems spell an accented letter in different ways.
    typed = unicodedata.normalize("NFKC", passphrase).encode(errors="surrogatepass")
    try:
        return argon2id.kdf(32, typed, salt, opslimit=cost.passes, memlimit=cost.mebibytes << 20)
    except CryptoError:
        raise UserError(f"Using the passphrase takes {cost.mebibytes} MB of memory. Free some.") from None
