"""What the commands that act out a community share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from recsys.errors import UserError

if TYPE_CHECKING:
    from recsys.p2pcf import Ranker

scoring_option = click.option(
    "--scoring",
    "--ranker",
    default="private",
    show_default=True,
    metavar="NAME",
    help="private, paper, newest, popular or your own module:Class.",
)


def peer_ranker(name: str, settings: Sequence[str]) -> "Ranker":
    from recsys.evaluation.central import Central
    from recsys.evaluation.rankers import load_rankers

    (ranker,) = load_rankers([name], settings)
    if isinstance(ranker, Central):
        raise UserError(
            f"{name} needs everyone's likes, so no peer can run it. Use 'overlay-recsys evaluate'."
        )
    return ranker
