"""The arguments that `items` and `evaluate-items` share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from recsys.datasets.columns import column_option

FILE = click.Path(path_type=Path, dir_okay=False)


def item_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
        column_option,
        click.option(
            "--order",
            "orders",
            multiple=True,
            metavar="NAME=LOW,...,HIGH",
            help="The order of an attribute's words, as in spice=mild,medium,hot. Repeatable.",
        ),
        click.option(
            "--prefer",
            multiple=True,
            metavar="NAME=WEIGHT,...",
            help="Priorities, as in price=-2,quiet=1. A negative weight means that less is better.",
        ),
        click.option("--attributes", type=FILE, help="A column of items, and a column for each attribute."),
        click.argument("ratings", type=FILE),
    ):
        command = option(command)
    return command
