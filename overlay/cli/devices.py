"""Commands for phones, which reach this peer's page through an HTTPS proxy."""

import sys
from typing import Any

import click

from overlay.cli.display import ago
from overlay.cli.session import Session, shared_options, with_session


@click.group()
@shared_options
def device() -> None:
    """Open your page on a phone, through an HTTPS proxy or VPN of yours. Off by default.

    Example: overlay-peer device on https://peer.example.org
    """


@device.command()
@click.argument("origin")
@with_session
def on(session: Session, origin: str) -> None:
    """Answer under ORIGIN, the HTTPS address of your proxy. A new address signs every device out.

    Example: overlay-peer device on https://peer.example.org
    """
    phones = session.call("PUT", "/devices", {"origin": origin})
    session.show(phones, [_route(phones), "Then run 'overlay-peer device add'."])


@device.command()
@with_session
def off(session: Session) -> None:
    """Stop answering through the proxy, and sign every device out.

    Example: overlay-peer device off
    """
    session.show(session.call("PUT", "/devices", {"origin": None}), "Phones are off, and all are signed out.")


@device.command()
@with_session
def add(session: Session) -> None:
    """Show a QR code that signs in one device, within ten minutes.

    Example: overlay-peer device add
    """
    pairing = session.post("/devices/offer")
    if not session.json and sys.stdout.isatty():
        import segno

        segno.make_qr(pairing["url"]).terminal(border=2)
    session.show(
        pairing, [pairing["url"], "Open it on the phone within ten minutes. It signs in whoever is first."]
    )


@device.command("list")
@with_session
def list_(session: Session) -> None:
    """List the devices that are signed in.

    Example: overlay-peer device list
    """
    phones = session.get("/devices")
    lines = [f"{each['id']}  {each['name']} (seen {ago(each['seen'])})" for each in phones["devices"]]
    session.show(
        phones,
        [_route(phones), *(lines or ["No device yet. Run 'overlay-peer device add'."])]
        if phones["origin"]
        else "Phones are off. Name your proxy with 'overlay-peer device on'.",
    )


@device.command()
@click.argument("which", metavar="DEVICE")
@with_session
def revoke(session: Session, which: str) -> None:
    """Sign a device out, at once. DEVICE is its name or id.

    Example: overlay-peer device revoke iPhone
    """
    revoked = session.post("/devices/revoke", {"device": which})
    session.show(revoked, f"{revoked['name']} is signed out.")


def _route(phones: dict[str, Any]) -> str:
    return f"Have your proxy send {phones['origin']} to {phones['upstream']}. The peer keeps that port."
