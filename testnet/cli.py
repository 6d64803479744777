"""The `overlay-testnet` program."""

import click

from recsys.console import LazyGroup, run

_COMMANDS = {
    "discover": "testnet.discover.command:discover",
    "pool": "testnet.pool:pool",
    "pool-bench": "testnet.pool_bench:pool_bench",
}


@click.group("overlay-testnet", cls=LazyGroup, lazy=_COMMANDS)
@click.version_option(package_name="p2pcf-overlay")
def program() -> None:
    """Run many real peers on this machine."""


def main() -> None:
    run(program)
