"""The `open` command."""

import webbrowser
from pathlib import Path

import click

from overlay.cli.client import read_address
from overlay.cli.session import Session, with_session


@click.command("open")
@click.option("--print", "only_print", is_flag=True, help="Print the address, and open no browser.")
@with_session
def open_(session: Session, only_print: bool) -> None:
    """Open the peer's page in your browser, signed in.

    Example: overlay-peer open
    """
    session.get("/status")
    url = read_address(session.home).url
    session.show({"url": url}, url)
    if not only_print and not session.json:
        # Other users can read a browser's command line, so the token goes in a file that they cannot.
        door = Path(session.home, "open.html").absolute()
        door.touch(mode=0o600)
        door.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={url}">', encoding="utf-8")
        webbrowser.open(door.as_uri())
