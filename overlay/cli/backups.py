"""The `backup`, `restore` and `export` commands. None needs the peer to be running."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import click

from overlay.cli.session import Session, with_session
from recsys.errors import UserError

VARIABLE = "OVERLAY_PASSPHRASE"
_LONGEST_LINE = 4096
_NO_ROOM = "Give them more room with 'overlay-peer storage', and export again."


def _passphrase(confirm: bool) -> Callable[[], str]:
    def ask() -> str:
        if given := os.environ.get(VARIABLE):
            return given
        if sys.stdin.isatty():
            return str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=confirm, err=True))
        try:
            line = sys.stdin.buffer.readline(_LONGEST_LINE).decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise UserError("Standard input is not UTF-8. Save the passphrase as UTF-8.") from None
        if not line:
            raise UserError(f"No passphrase was given. Set {VARIABLE}, or send it to standard input.")
        return line

    return ask


def _omissions(damaged: str) -> list[str]:
    return [f"Left out, since the peer's cache of them is damaged: {damaged}."] if damaged else []


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace FILE, once the new backup is whole.")
@with_session
def backup(session: Session, file: Path, overwrite: bool) -> None:
    """Save your key, posts and friends under a passphrase.

    It asks for the passphrase. A script sets OVERLAY_PASSPHRASE, or sends it as a line of standard input.

    Example: overlay-peer backup /media/stick/peer.backup
    """
    from overlay.upkeep.backups import back_up

    done = back_up(session.home, file, _passphrase(confirm=True), overwrite=overwrite)
    wrote = f"Wrote {done.file} ({done.bytes / 1e6:,.1f} MB). Nobody can reset its passphrase."
    session.show(asdict(done), [*_omissions(done.damaged), wrote])


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@with_session
def restore(session: Session, file: Path) -> None:
    """Bring a peer back from a backup, into a new home or one that has lost its database.

    The passphrase is given as for 'backup'. Once the peer runs, it fetches all that has happened since.

    Example: overlay-peer restore /media/stick/peer.backup
    """
    from overlay.upkeep import backups

    done = backups.restore(file, session.home, _passphrase(confirm=False))
    made = time.strftime("%Y-%m-%d %H:%M", time.localtime(done.made))
    lines = [
        f"Restored {done.name} into {done.home}, as of {made}.",
        f"Posts: {done.posts:,}. Friends: {done.friends:,}.",
        "It is a server. Start it with the command that ran the old one."
        if done.server
        else "Start it with 'overlay-peer'. If the old device is lost, run 'overlay-peer device revoke'.",
    ]
    session.show(asdict(done), lines)


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--no-fetch", is_flag=True, help="Leave out the pictures and files that this device lacks.")
@with_session
def export(session: Session, folder: Path, no_fetch: bool) -> None:
    """Write everything that your peer holds for you as CSV, JSON and WebP.

    DIR must be new or empty. The files are not encrypted, and hold no key. A peer that is running first
    fetches the pictures and files that you never opened here.

    Example: overlay-peer export my-feed
    """
    from overlay.upkeep import exporting

    advice = "A running peer fetches them first."
    if not no_fetch:
        with suppress(UserError):  # an export needs no running peer
            full = session.post("/export/gather")["no_room"]
            advice = _NO_ROOM if full else "They cannot be fetched now."
    done = exporting.export(session.home, folder)
    counts = [f"{count:>9,}  {table}" for table, count in done.rows.items() if count]
    wrote = f"Wrote {done.folder}. Its README.txt explains the files."
    lacking = [f"Pictures and files left out: {done.lacking:,}. {advice}"] * bool(done.lacking)
    session.show(asdict(done), [*counts, *_omissions(done.damaged), *lacking, wrote])
