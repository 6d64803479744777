"""Runs the model test for a long time: python -m tests.model MINUTES."""

import os
import sys
import time
from collections import Counter
from itertools import count

import click
import structlog

from tests.model.machine import explore
from tests.model.plants import PLANTS

_BATCH = 12  # examples from one seed


@click.command(help=__doc__)
@click.argument("minutes", type=click.FloatRange(0), default=0)
@click.option("--seed", default=0, help="The first seed. Each batch of examples takes the next.")
@click.option("--examples", type=click.IntRange(1), default=_BATCH, help="Examples in a batch.")
@click.option("--shrink", is_flag=True, help="Make a failing example short, which takes minutes.")
@click.option("--plant", type=click.Choice(list(PLANTS)), help="Plant a bug, to see how soon it is caught.")
def main(minutes, seed, examples, shrink, plant):
    # The order of a set of peer ids decides who is called first, and only this variable seeds it.
    if "PYTHONHASHSEED" not in os.environ:
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONHASHSEED": "0"})
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("error"))
    if plant:
        PLANTS[plant].plant(setattr)
    counts, start = Counter(), time.monotonic()
    for number in count(seed):
        try:
            explore(number, examples, counts, shrink)
        finally:
            passed = (time.monotonic() - start) / 60
            totals = f"{counts['examples']:,} examples and {counts['steps']:,} steps in {passed:.1f} minutes"
            print(f"Up to seed {number}: {totals}", flush=True)
        if passed >= minutes:
            return


main()
