"""`overlay-testnet items-bench`, which gives the figures in docs/items.md."""

import os
import subprocess
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

import click

from recsys.cli.log_options import FILE
from recsys.errors import UserError

_COUNT = click.IntRange(1)
_rival = click.option(
    "--rival", default=sys.executable, help="A Python that has implicit and pandas. Default: this one."
)
_users = click.option("--users", type=_COUNT, default=74_000, show_default=True, help="How many people rate.")
_items = click.option("--items", type=_COUNT, default=10_700, show_default=True, help="How many items.")
_repeats = click.option("--repeats", type=_COUNT, default=3, show_default=True, help="The best run counts.")


@click.group("items-bench", epilog="Example: overlay-testnet items-bench speed --users 5000")
def items_bench() -> None:
    """Measure item recommendations beside the implicit library."""


@items_bench.command()
@_rival
@_users
@_items
@_repeats
def speed(rival: str, users: int, items: int, repeats: int) -> None:
    """Time top-100 neighbours, and the whole command, on synthetic ratings."""
    if not hasattr(os, "wait4"):
        raise UserError("This reads each process's peak memory, which needs Linux or macOS.")
    _require(rival, "implicit", "pandas")
    from testnet.items.speed import against_implicit

    _show(against_implicit(rival, users, items, repeats))


@items_bench.command()
@_rival
@click.argument("file", type=FILE)
def quality(rival: str, file: Path) -> None:
    """NDCG@10 on FILE's ratings, in the five splits of 'evaluate --seed 0' to 4."""
    _require(rival, "implicit")
    from testnet.items.quality import on_five_splits

    _show(on_five_splits(rival, file))


@items_bench.command()
@_rival
@click.option("--users", type=_COUNT, default=40_000, show_default=True, help="How many people rate.")
def divided(rival: str, users: int) -> None:
    """Count hidden ratings found, where each group of people has its own popular items."""
    _require(rival, "implicit")
    from testnet.items.quality import where_tastes_divide

    _show(where_tastes_divide(rival, users))


@items_bench.command()
@_users
@_items
@_repeats
@click.option("--workers", type=_COUNT, default=os.cpu_count(), help="The most one-thread workers to try.")
def dask(users: int, items: int, repeats: int, workers: int) -> None:
    """Time neighbours and picks on a local cluster, by number of workers."""
    if not find_spec("distributed"):
        raise UserError("This needs Dask. Install this package with its 'dask' extra.")
    from testnet.items.speed import by_workers

    _show(by_workers(users, items, repeats, workers))


def _require(python: str, *packages: str) -> None:
    if subprocess.run([python, "-c", f"import {', '.join(packages)}"], capture_output=True).returncode:
        raise UserError(
            f"{python} cannot import {' and '.join(packages)}. Run 'pip install {' '.join(packages)}' "
            "there, or name another Python with --rival."
        )


def _show(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(line)
