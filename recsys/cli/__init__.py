"""The `overlay-recsys` program."""

import click

from recsys.console import LazyGroup, run

_COMMANDS = {
    "evaluate": "recsys.cli.evaluate:evaluate",
    "rank": "recsys.cli.rank:rank",
    "items": "recsys.cli.items:items",
    "evaluate-items": "recsys.cli.evaluate_items:evaluate_items",
    "fit": "recsys.cli.fit:fit",
}


@click.group("overlay-recsys", cls=LazyGroup, lazy=_COMMANDS)
@click.version_option(package_name="p2pcf-overlay")
def program() -> None:
    """Measure and run the recommenders on files, with no network.

    Example: overlay-recsys evaluate reactions.csv --posts posts.csv
    """


def main() -> None:
    run(program)
