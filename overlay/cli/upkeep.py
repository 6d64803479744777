"""The `doctor`, `metrics` and `autostart` commands."""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import click

from overlay.cli.session import Session, with_session
from recsys.errors import UserError


@click.command()
@with_session
def doctor(session: Session) -> None:
    """Check bootstrap, the DHT, reachability, mailboxes and the disk, and say what to fix.

    Exits with 1 if a check fails, and with 0 if there are only warnings.

    Example: overlay-peer doctor
    """
    try:
        findings = session.post("/doctor")
    except UserError as error:
        from overlay.upkeep.disk import examine_home

        found, _, fix = str(error).partition(". ")
        findings = [{"check": "peer", "state": "failed", "found": found + ".", "fix": fix}]
        findings += map(asdict, examine_home(Path(session.home)))
    healthy = all(finding["state"] != "failed" for finding in findings)
    session.show({"healthy": healthy, "checks": findings}, _finding_lines(findings))
    if not healthy:
        sys.exit(1)


def _finding_lines(findings: list[dict[str, str]]) -> Iterator[str]:
    for finding in findings:
        yield "{state:8} {check:13} {found}".format_map(finding)
        if finding["fix"]:
            yield f"{'':22} {finding['fix']}"


@click.command()
@with_session
def metrics(session: Session) -> None:
    """Print the running peer's Prometheus metrics. They hold no personal data.

    A server also offers them at http://127.0.0.1:PORT/metrics, where PORT is its --web-port.

    Example: overlay-peer metrics
    """
    text = session.get("/metrics").decode()
    samples = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    session.show({name: float(value) for name, _, value in samples}, text.rstrip())


@click.command()
@click.argument("switch", type=click.Choice(["on", "off"]), required=False)
@with_session
def autostart(session: Session, switch: str | None) -> None:
    """Keep the peer running in the background whenever you are signed in to this machine.

    It uses systemd, launchd or Windows's Run key, and the options that the peer was last started with.
    With no argument, says whether it is on.

    Example: overlay-peer autostart on
    """
    from overlay.upkeep import autostart as starting

    state = starting.autostart(session.home, None if switch is None else switch == "on")
    lines = [f"Autostart is on, through {state.entry}.", state.note] if state.on else ["Autostart is off."]
    if switch == "on":
        lines.append("If you started the peer by hand, the background one takes over when you stop it.")
    session.show(asdict(state), lines)
