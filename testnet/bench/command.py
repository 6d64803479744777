"""`overlay-testnet bench` and `soak`."""

import json
from collections.abc import Callable

import click

from testnet.bench.answers import answer_costs
from testnet.bench.asks import ask_rates, timeline_times
from testnet.bench.crowd import crowd_costs
from testnet.bench.interfaces import interface_times, status_ratio
from testnet.bench.soak import keep_busy
from testnet.process import run

_PARTS: dict[str, Callable[[int], dict[str, float]]] = {
    "asks": lambda peers: run(ask_rates),
    "timeline": lambda peers: run(timeline_times),
    "answers": lambda peers: run(answer_costs),
    "status": lambda peers: run(status_ratio),
    "crowd": crowd_costs,
    "interfaces": lambda peers: run(interface_times),
}
_QUICK = ("asks", "timeline", "answers", "status")


@click.command(epilog="Example: overlay-testnet bench --only crowd --peers 1000")
@click.option(
    "--only",
    multiple=True,
    type=click.Choice(list(_PARTS)),
    help=f"What to measure. Default: {', '.join(_QUICK)}.",
)
@click.option("--all", "everything", is_flag=True, help="Also crowd and interfaces, which take minutes.")
@click.option("--peers", default=1000, show_default=True, type=click.IntRange(2), help="The crowd's size.")
@click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
def bench(only: tuple[str, ...], everything: bool, peers: int, as_json: bool) -> None:
    """Measure speed and memory. Both sides of each ratio run here, in turns."""
    figures: dict[str, float] = {}
    for part in _PARTS if everything else only or _QUICK:
        click.echo(f"Measuring {part}", err=True)
        figures |= _PARTS[part](peers)
    lines = (f"{name:<42}{value:>12,.2f}" for name, value in figures.items())
    click.echo(json.dumps(figures) if as_json else "\n".join(lines))


@click.command(epilog="Example: overlay-testnet soak --peers 100 --minutes 30")
@click.option("--peers", default=100, show_default=True, type=click.IntRange(10), help="A tenth are away.")
@click.option(
    "--minutes", default=30.0, show_default=True, type=click.FloatRange(0, min_open=True), help="How long."
)
@click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
def soak(peers: int, minutes: float, as_json: bool) -> None:
    """Keep peers posting, reading, stopping and restarting, and report what they hold as time passes."""
    samples = run(keep_busy, peers, minutes)
    rows = [samples[0].keys(), *([f"{value:,.0f}" for value in sample.values()] for sample in samples)]
    table = (
        "".join(f"{cell:>{len(key) + 2}}" for key, cell in zip(samples[0], row, strict=True)) for row in rows
    )
    click.echo(json.dumps({"samples": samples}) if as_json else "\n".join(table))
