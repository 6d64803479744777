"""The command's options, and what it prints."""

import json
from pathlib import Path

import click

MAX_REAL = 100


@click.command(epilog="Example: overlay-testnet discover --hosts 2500 --report discover-report")
@click.option("--hosts", type=click.IntRange(3, 50_000), default=2500, show_default=True,
              help=f"Up to {MAX_REAL} are real peers; more are simulated.")  # fmt: skip
@click.option("--simulate", is_flag=True, help="Start no real peers, however few the hosts.")
@click.option("--texts", type=click.Path(exists=True, dir_okay=False, path_type=Path),
              help="A UTF-8 file with one post a line. Default: installed docstrings.")  # fmt: skip
@click.option(
    "--queries",
    type=click.IntRange(1),
    help="Texts held back to search for. Default: 500, or 100 on real peers.",
)
@click.option("--rounds", type=click.IntRange(15), default=30, show_default=True,
              help="Rounds of gossip. In each, a host places one of its 15 posts.")  # fmt: skip
@click.option("--model", type=click.Path(exists=True, file_okay=False, path_type=Path),
              help="Read the embedding model from this folder, and download nothing.")  # fmt: skip
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--report", type=click.Path(file_okay=False, path_type=Path),
              help="Write a page here that plots recall, and redraws the paper's Figures 1-4.")  # fmt: skip
@click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
def discover(
    hosts: int,
    simulate: bool,
    texts: Path | None,
    queries: int | None,
    rounds: int,
    model: Path | None,
    seed: int,
    report: Path | None,
    as_json: bool,
) -> None:
    """Measure how well search finds posts, by the hosts it contacts."""
    from recsys.evaluation.report import prepare_folder
    from testnet.discover.experiment import Plan, measure

    if report:
        prepare_folder(report)
    real = hosts <= MAX_REAL and not simulate
    outcome = measure(Plan(hosts, real, queries or (100 if real else 500), rounds, seed, texts, model))
    if report:
        click.echo(f"Report: {outcome.write(report)}", err=True)
    click.echo(json.dumps(outcome.record) if as_json else outcome.summary())
