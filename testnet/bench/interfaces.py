"""How long a user waits, through each interface, on a new home and on one with five years of use."""

import sys
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from statistics import median

import click
import trio

from overlay.browser.site import write_site
from overlay.web.server import serve
from testnet.bench.actions import coverage
from testnet.bench.actions.computer import cpu_seconds, run_command, run_program, time_on_computer
from testnet.bench.actions.timing import chosen, measure, side_by_side
from testnet.bench.five_years.homes import kept_home
from testnet.bench.five_years.sizes import SIZES, Sizes
from testnet.bench.parts import PARTS
from testnet.network import open_testnet


async def status_ratio() -> dict[str, float]:
    async with open_testnet(servers=0) as net:
        peer = await net.start("alone")
        bare, ours = partial(run_program, sys.executable, "-c", "pass"), partial(run_command, peer, "status")
        async with serve(peer):
            rounds = [[(await measure(each, cpu_seconds)).waited for each in (bare, ours)] for _ in range(15)]
    return {
        "status_ms": median(ours for _, ours in rounds),
        "status_vs_python": median(ours / bare for bare, ours in rounds),
    }


async def interface_times(
    keep: Path | None = None, match: str | None = None, rounds: int = 3, sizes: Mapping[str, Sizes] = SIZES
) -> dict[str, dict[str, float]]:
    """By "action/interface". Homes in the folder `keep` are used again, and `match` chooses actions."""
    actions, homes = chosen(match), {}
    with tempfile.TemporaryDirectory(prefix="overlay-testnet-") as scratch:
        if obstacle := PARTS["browser"].obstacle():
            click.echo(f"Leaving out the browser: {obstacle}.", err=True)
        else:
            from testnet.bench.actions.browser import time_in_browser

            await trio.to_thread.run_sync(write_site, site := Path(scratch, "site"))
        for name, size in sizes.items():
            folder = await kept_home((keep or Path(scratch)) / f"{name}-home", size)
            homes[name] = await time_on_computer(folder, actions, rounds)
            if not obstacle:
                homes[name] |= await time_in_browser(folder, site, actions, rounds)
    figures = side_by_side(homes)
    return figures | coverage.report(actions, figures.keys())
