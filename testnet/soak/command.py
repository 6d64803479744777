"""`overlay-testnet soak`."""

import json
import time

import click

from recsys.errors import UserError
from testnet.process import run
from testnet.soak.receipts import KINDS
from testnet.soak.trial import Sample, keep_busy
from testnet.soak.verdict import ALLOWED, faults, growth, thirds

_POSITIVE = click.FloatRange(0, min_open=True)


@click.command(epilog="Example: overlay-testnet soak --peers 100 --minutes 30")
@click.option("--peers", default=100, show_default=True, type=click.IntRange(10), help="A tenth are away.")
@click.option("--minutes", default=30.0, show_default=True, type=_POSITIVE, help="How long, after the start.")
@click.option("--rate", default=3.0, show_default=True, type=_POSITIVE, help="Deeds a second, at most.")
@click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
def soak(peers: int, minutes: float, rate: float, as_json: bool) -> None:
    """Keep peers busy with posts, circles, files and restarts, and check that what they hold stays level.

    It fails if memory, open files or tasks grow, or if anything that was sent does not arrive.
    """
    headed = False

    def show(sample: Sample) -> None:
        nonlocal headed
        if not headed:
            click.echo("  ".join(sample), err=as_json)
        headed = True
        cells = (f"{value:>{len(key)},.{int(key == 'minute')}f}" for key, value in sample.items())
        click.echo("  ".join(cells), err=as_json)

    outcome = run(keep_busy, peers, minutes, rate, show)
    grown, found, cpu = growth(outcome.samples), faults(outcome), time.process_time()
    if as_json:
        click.echo(json.dumps(vars(outcome) | {"growth": grown, "faults": found, "cpu_seconds": cpu}))
    else:
        for kind in KINDS:
            arrived = outcome.arrived[kind]
            click.echo(f"{kind}: {arrived:,} of {arrived + outcome.missing[kind]:,} arrived")
        for key, (middle, last) in thirds(outcome.samples).items():
            click.echo(
                f"{key}: {middle:,.0f} in the middle third and {last:,.0f} in the last, "
                f"{grown[key]:+.1%} (limit {ALLOWED[key]:.0%})"
            )
        click.echo(f"CPU, with the start: {cpu:,.0f} s")
    if found:
        raise UserError(f"The soak failed: {'; '.join(found)}.")
    click.echo("Level, and everything arrived.", err=as_json)
