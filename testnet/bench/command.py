"""`overlay-testnet bench`."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import click

from recsys.errors import UserError
from testnet.bench.parts import PARTS, Figures

_SLOW = [name for name, part in PARTS.items() if part.slow]
_USUAL = [name for name in PARTS if name not in _SLOW]


@click.command(epilog="Example: overlay-testnet bench --only crowd --peers 1000")
@click.option(
    "--only",
    multiple=True,
    type=click.Choice(list(PARTS)),
    help=f"What to measure. Default: {', '.join(_USUAL)}.",
)
@click.option("--all", "everything", is_flag=True, help=f"Also the slow ones: {', '.join(_SLOW)}.")
@click.option("--peers", default=1000, show_default=True, type=click.IntRange(2), help="The crowd's size.")
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder that keeps the homes of 'million' and 'interfaces', 2 GB each, for the next run.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    help="How long each 'flood' lasts (default: 20), and how long 'resting' watches (default: 600).",
)
@click.option(
    "--rounds",
    type=click.IntRange(1),
    help="How often 'browser' starts each side (default: 5), and 'interfaces' repeats an action (3).",
)
@click.option("--match", metavar="REGEX", help="'interfaces' times only the actions with such a name.")
@click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
def bench(only: tuple[str, ...], everything: bool, as_json: bool, **options: object) -> None:
    """Measure speed, traffic and memory. Both sides of each ratio run here, in turns."""
    names = list(PARTS if everything else only or _USUAL)
    for name in list(names):
        if problem := PARTS[name].obstacle():
            if only:
                raise UserError(f"Cannot measure {name}: {problem}.")
            click.echo(f"Leaving out {name}: {problem}.", err=True)
            names.remove(name)
    figures: dict[str, float | Mapping[str, float]] = {}
    for name in names:
        click.echo(f"Measuring {name}", err=True)
        figures |= (measured := PARTS[name].measure(options))
        if not as_json:
            click.echo("\n".join(_lines(measured)))
    if as_json:
        click.echo(json.dumps(figures))


def _lines(figures: Figures, prefix: str = "") -> Iterator[str]:
    for name, value in figures.items():
        if isinstance(value, Mapping):
            yield from _lines(value, f"{name}/")
        else:
            yield f"{prefix + name:<54}{value:>12,.2f}"
