"""Backing a home up, and restoring it into a new one."""

import glob
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from overlay.store import home as homes
from overlay.store.backup import BackupReader, Cost, check_passphrase, write_backup
from overlay.store.caches import in_words
from overlay.store.database import Database
from overlay.store.scratch import remove_database
from overlay.upkeep.snapshot import check_home, snapshot
from overlay.wire.identity import Identity
from overlay.wire.records import check_text
from recsys.errors import UserError

if TYPE_CHECKING:
    from overlay.peer import Peer

BACKED_UP = "backed-up"  # an empty file in the home, dated by the last backup

# The text, or a function that asks for it once all else has been checked.
Passphrase = str | Callable[[], str]
AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Backup:
    file: str
    peer_id: str
    bytes: int
    damaged: str = ""  # the caches that were left out for that reason, in words


@dataclass(frozen=True)
class Restored:
    home: str
    peer_id: str
    name: str
    made: float
    posts: int
    friends: int
    server: bool


def back_up(
    home: AnyPath, file: AnyPath, passphrase: Passphrase, *, overwrite: bool = False, cost: Cost | None = None
) -> Backup:
    """Write the key and the database to `file`. The peer may be running. From trio, call it in a thread."""
    folder, target = Path(home).expanduser(), Path(file).expanduser()
    check_home(folder)
    _check_target(target, folder, overwrite)
    check_passphrase(text := _ask(passphrase))
    real = target.resolve()
    try:
        for abandoned in real.parent.glob(f".{glob.escape(real.name)}.????????.part"):
            abandoned.unlink(missing_ok=True)  # by a backup that was killed
        handle, name = tempfile.mkstemp(".part", f".{real.name}.", real.parent)
        try:
            with os.fdopen(handle, "wb") as out:
                peer_id, damaged = stream_backup(folder, out, text, cost)
                _flush(out)
            _check_target(target, folder, overwrite)
            Path(name).replace(real)
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {target}: {error.strerror}. Fix that, or name another file.") from None
    note_backup(folder)
    return Backup(str(target), peer_id, real.stat().st_size, damaged)


def stream_backup(home: Path, out: BinaryIO, passphrase: str, cost: Cost | None = None) -> tuple[str, str]:
    """Returns the peer's id, and the damaged caches in words."""
    with snapshot(home) as (copy, damaged), copy.open("rb") as database:
        identity = homes.load_identity(home)
        write_backup(out, passphrase, identity.seed, time.time(), database, cost or Cost())
    return homes.person_of(home), in_words(damaged)


def note_backup(home: Path) -> None:
    (home / BACKED_UP).touch(mode=0o600)


def restore(file: AnyPath, home: AnyPath, passphrase: Passphrase) -> Restored:
    """Make `home` the peer that was backed up. Once it runs, it fetches what it has missed."""
    source, folder = Path(file).expanduser(), Path(home).expanduser()
    _check_vacant(folder)
    try:
        with source.open("rb") as sealed:
            reader = BackupReader(sealed, str(source))
            existed = folder.exists()
            try:
                with homes.locked(folder):
                    _check_vacant(folder)
                    return _fill(folder, reader, passphrase)
            except Exception:
                if not existed and folder.is_dir() and list(folder.iterdir()) == [folder / homes.LOCK]:
                    with suppress(OSError):
                        (folder / homes.LOCK).unlink()
                        folder.rmdir()
                raise
    except OSError as error:
        raise UserError(f"Nothing was restored: {error.filename or folder}: {error.strerror}.") from None


def _fill(home: Path, reader: BackupReader, passphrase: Passphrase) -> Restored:
    if (home / homes.KEY).exists():
        seed, made = reader.unlock(_ask(passphrase))
        return _unpack(reader, home, Identity(seed), made, homes.person_of(home))
    was_new = homes.is_new(home)
    try:
        # Asking for the passphrase and unlocking take most of the time, so the home is marked first.
        with homes.key_last(home, homes.RESTORING):
            seed, made = reader.unlock(_ask(passphrase))
            restored = _unpack(reader, home, Identity(seed), made)
            (home / homes.CREATING).unlink(missing_ok=True)
            homes.write_private(home / homes.RESTORING, seed)
        return restored
    except Exception:
        # The user is told of this failure, or has cancelled the prompt, so the home can be as it was.
        # After Ctrl-C at any later point it stays marked.
        if was_new and not (home / homes.KEY).exists():
            remove_database(home / homes.DATABASE)
            for name in (BACKED_UP, homes.PERSON, homes.SERVER_MARK, homes.RESTORING):
                (home / name).unlink(missing_ok=True)
        raise


def _unpack(reader: BackupReader, home: Path, identity: Identity, made: float, person: str = "") -> Restored:
    """`person` is the one whose key the home holds already."""
    # Imported here because they load the whole peer, which making a backup does not need.
    from overlay.restoring import mark_restored
    from overlay.upkeep.unplugged import with_unplugged_peer

    draft = home / homes.RESTORED_DRAFT
    try:
        remove_database(draft)
        draft.touch(mode=0o600)
        with draft.open("wb") as out:
            reader.copy_database(out)
            _flush(out)
        with closing(Database(draft)) as db:
            mark_restored(db)
            if person and person != db.setting("person", identity.peer_id):
                raise UserError(f"{home} holds the key of another peer. Restore into a new --home.")
        restored = with_unplugged_peer(identity, draft, lambda peer: _describe(peer, home, made))
        if restored.server:
            homes.write_private(home / homes.SERVER_MARK, b"")
        else:
            (home / homes.SERVER_MARK).unlink(missing_ok=True)
        homes.write_private(home / homes.PERSON, restored.peer_id.encode())
        if person:  # the home may have taken a new key since this backup
            homes.write_private(home / homes.KEY, identity.seed)
        note_backup(home)
        os.utime(home / BACKED_UP, (made, made))
        remove_database(home / homes.DATABASE)  # SQLite would apply a log that it found here to the new file
        draft.replace(home / homes.DATABASE)
        homes.sync_folder(home)
    finally:
        remove_database(draft)
    return restored


def _describe(peer: "Peer", home: Path, made: float) -> Restored:
    return Restored(
        home=str(home),
        peer_id=peer.peer_id,
        name=peer.profile.name,
        made=made,
        posts=peer.archive.count(peer.peer_id),
        friends=len(peer.people.members()),
        server=peer.server,
    )


def _check_target(target: Path, home: Path, overwrite: bool) -> None:
    if target.resolve().is_relative_to(home.resolve()):
        raise UserError(f"{target} is inside the peer's home, and would be lost with it. Name another place.")
    if not target.parent.is_dir():
        raise UserError(f"Cannot write {target}: there is no folder {target.parent}. Make it first.")
    if target.exists() and not target.is_file():
        raise UserError(f"{target} is not a file. Give the backup a name, such as peer.backup.")
    if target.exists() and not overwrite:
        raise UserError(f"{target} exists. Name a new file, or pass --overwrite.")


def _check_vacant(home: Path) -> None:
    """A home whose database is lost is vacant too, for the backup that has its key."""
    if not (homes.is_new(home) or homes.is_half_restored(home) or homes.is_blank(home)):
        raise UserError(f"{home} already holds a peer. Move that folder away, or restore into a new --home.")


def _ask(passphrase: Passphrase) -> str:
    text = passphrase() if callable(passphrase) else passphrase
    # Any str may unlock, since release 0.1.0 made backups under passphrases that were not valid UTF-8.
    if not isinstance(text, str):
        check_text("passphrase", text)
    return text


def _flush(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
