"""The `status` command."""

import click

from overlay.cli.session import Session, with_session


@click.command()
@with_session
def status(session: Session) -> None:
    """Show the running peer's id, addresses and outbox.

    Example: overlay-peer status --json
    """
    state = session.get("/status")
    rows = [
        ("Name", state["name"]),
        ("Id", state["peer_id"]),
        *(("Address", address) for address in state["addrs"]),
        ("Servers", f"{state['servers']} reached" + ", and this peer is one" * state["server"]),
        ("Friends", state["friends"]),
        ("Unread", state["unread"]),
        ("Outbox", f"{state['outbox']} waiting"),
    ]
    session.show(state, (f"{name:8} {value}" for name, value in rows))
