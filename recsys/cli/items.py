"""`overlay-recsys items`: unrated items for every user."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from recsys.cli.item_options import FILE, item_options
from recsys.console import printable
from recsys.datasets.output import as_cell, check_target, write_lines
from recsys.items.workers import Threads, Workers

if TYPE_CHECKING:
    from recsys.cli.item_inputs import ItemInputs
    from recsys.items.ranking import Formula, Picks


@click.command()
@item_options
@click.option("--top", type=click.IntRange(1), default=10, show_default=True, help="Picks for each user.")
@click.option("--out", type=FILE, required=True, help="The CSV to write, user,rank,item,score; - prints it.")
@click.option("--why", is_flag=True, help="Add each pick's title, and why it is there.")
@click.option(
    "--user", "only", multiple=True, metavar="ID", help="Pick for this user only, who may be new. Repeatable."
)
@click.option(
    "--formula",
    type=click.Choice(["sum", "paper", "traditional"]),
    default="sum",
    show_default=True,
    help="paper is the predicted rating × closeness; traditional is the predicted rating alone.",
)
@click.option(
    "--neighbours", type=click.IntRange(1, 1000), help="For each item. [default: 20 for sum, else 100]"
)
@click.option("--scheduler", metavar="ADDR", help="Run on the Dask cluster whose scheduler is there.")
def items(
    ratings: Path,
    attributes: Path | None,
    prefer: Sequence[str],
    orders: Sequence[str],
    columns: Mapping[str, str],
    as_json: bool,
    top: int,
    out: Path,
    why: bool,
    only: Sequence[str],
    formula: "Formula",
    neighbours: int | None,
    scheduler: str | None,
) -> None:
    """Recommend items that each user has not rated, bent to your priorities.

    RATINGS has the columns user,item,rating. MovieLens's and Yelp's files are read as they are.

    Example: overlay-recsys items ratings.csv --attributes cafes.csv --prefer price=-2,quiet=1 --out picks.csv
    """
    from recsys.cli.item_inputs import read_inputs
    from recsys.items.model import ItemModel

    if prefer and formula == "traditional":
        raise click.UsageError(
            "--formula traditional takes no priorities. Use --formula paper with --prefer."
        )
    check_target(out, [ratings, attributes], as_json=as_json)
    with _workers(scheduler) as workers:
        inputs = read_inputs(ratings, columns, attributes, prefer, orders)
        model = ItemModel(inputs.ratings, inputs.attributes, k=neighbours, formula=formula, workers=workers)
        users, rows = inputs.of_users(only) if only else (inputs.users, inputs.ratings)
        picks = model.recommend(rows, top, closeness=inputs.closeness, explain=why)

    header = ["user", "rank", "item", "score"]
    reasons: Iterable[str] = itertools.repeat("")
    if why:
        header += ["title", "why"]
        reasons = _reasons(inputs, picks, (model.popularity == 0).tolist(), formula)
    write_lines(out, header, _lines(users, inputs.catalogue.items, picks, iter(reasons)))

    count = int((picks.item >= 0).sum())
    if as_json:
        sizes = {"users": len(users), "items": len(inputs.catalogue.items), "ratings": inputs.ratings.nnz}
        click.echo(json.dumps({**sizes, "picks": count, "out": str(out)}))
    else:
        amount = f"{count:,} pick{'s' * (count != 1)} for {len(users):,} user{'s' * (len(users) != 1)}"
        target = "standard output" if out == Path("-") else out
        click.echo(printable(f"Wrote {amount} to {target}."), err=True)


def _workers(scheduler: str | None) -> AbstractContextManager[Workers]:
    if scheduler is None:
        return nullcontext(Threads())
    from recsys.items.cluster import open_cluster

    return open_cluster(scheduler)


def _lines(users: Sequence[str], items: Sequence[str], picks: "Picks", ends: Iterator[str]) -> Iterator[str]:
    cells = [as_cell(item) for item in items]
    for user, codes, scores in zip(map(as_cell, users), picks.item, picks.score, strict=True):
        yield "".join(
            [
                f"{user},{rank},{cells[code]},{score:.7g}{next(ends)}\n"
                for rank, code, score in zip(itertools.count(1), codes.tolist(), scores.tolist())
                if code >= 0
            ]
        )


def _reasons(inputs: "ItemInputs", picks: "Picks", new: Sequence[bool], formula: str) -> Iterator[str]:
    """The last two cells of each pick's line."""
    from recsys.items.priorities import strengths

    catalogue = inputs.catalogue
    strong = strengths(catalogue, inputs.weights)
    listed = picks.item >= 0
    for item, because in zip(picks.item[listed].tolist(), picks.because[listed].tolist(), strict=True):
        if because >= 0:
            rated = f"{catalogue.titles[because] or catalogue.items[because]}, which you rated"
            taste = f"new, and resembles {rated}" if new[item] else f"goes with {rated}"
        elif formula == "sum":
            taste = "new" if new[item] else "popular"
        else:
            taste = "not like anything that you rated well"
        why = "; ".join(filter(None, [taste, strong[item]]))
        yield f",{as_cell(catalogue.titles[item])},{as_cell(why)}"
