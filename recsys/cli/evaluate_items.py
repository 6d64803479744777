"""`overlay-recsys evaluate-items`: how well the item recommenders predict hidden ratings."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from recsys.cli.item_options import item_options

if TYPE_CHECKING:
    from recsys.evaluation.report import Table
    from recsys.items.evaluation import Outcome


@click.command("evaluate-items")
@item_options
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Fixes the split.")
@click.option(
    "--report", type=click.Path(path_type=Path, file_okay=False), help="Write a page and CSVs to this folder."
)
def evaluate_items(ratings: Path, **options: Any) -> None:
    """Hide a fifth of each user's ratings, and measure how well each formula finds and predicts them.

    Example: overlay-recsys evaluate-items ratings.csv --attributes places.csv --prefer price=-1
    """
    evaluate_ratings(ratings, **options)


def evaluate_ratings(
    path: Path,
    *,
    columns: Mapping[str, str],
    seed: int,
    as_json: bool,
    report: Path | None,
    attributes: Path | None = None,
    prefer: Sequence[str] = (),
    orders: Sequence[str] = (),
) -> None:
    import numpy as np

    from recsys.cli.item_inputs import read_inputs
    from recsys.evaluation.report import Figure, Line, prepare_folder, write_report
    from recsys.items.evaluation import evaluate

    inputs = read_inputs(path, columns, attributes, prefer, orders)
    if report:
        prepare_folder(report)
    outcomes = evaluate(inputs.ratings, np.random.default_rng(seed), inputs.attributes, inputs.closeness)
    rankers = {name: _summary(outcome) for name, outcome in outcomes.items()}
    result = {"ratings": inputs.ratings.nnz, "seed": seed, "prefer": ",".join(prefer), "rankers": rankers}
    tables = _tables(outcomes)
    click.echo(json.dumps(result) if as_json else "\n\n".join(map(_as_text, tables)))
    if report:
        lines = [
            Line(name, [row.threshold for row in outcome.thresholds], [row.f1 for row in outcome.thresholds])
            for name, outcome in outcomes.items()
        ]
        files = {"ratings": path.name, "attributes": attributes and attributes.name}
        record = {"inputs": files, "columns": columns, "orders": orders, **result}
        sections: list[Table | Figure] = [*tables, Figure("F1 by threshold", "threshold", "F1", lines)]
        page = write_report(report, f"Item recommenders on {path.name}", record, sections)
        click.echo(f"Report: {page}", err=True)


def _summary(outcome: "Outcome") -> dict[str, object]:
    estimates = {"ndcg_at_10": outcome.ndcg, "recall_at_10": outcome.recall, "coverage": outcome.coverage}
    return {
        **{name: estimate.value for name, estimate in estimates.items()},
        "rmse": outcome.rmse,
        "intervals": {name: [estimate.low, estimate.high] for name, estimate in estimates.items()},
        "thresholds": [row._asdict() for row in outcome.thresholds],
    }


def _tables(outcomes: Mapping[str, "Outcome"]) -> list["Table"]:
    from recsys.evaluation.report import Table

    return [
        Table(
            "formulas",
            "Top ten and predicted ratings",
            ["formula", "ndcg_at_10", "ndcg_low", "ndcg_high", "recall_at_10", "coverage", "rmse"],
            [
                [name, *o.ndcg, o.recall.value, o.coverage.value, "" if o.rmse is None else o.rmse]
                for name, o in outcomes.items()
            ],
            "Low and high bound a 95% confidence interval.",
        ),
        Table(
            "thresholds",
            "The paper's measures",
            ["formula", "threshold", "precision", "recall", "f1"],
            [[name, *row] for name, outcome in outcomes.items() for row in outcome.thresholds],
            "Recall here is the share of ratings at or above the threshold that get any prediction.",
        ),
    ]


def _as_text(table: "Table") -> str:
    def line(cells: Sequence[object]) -> str:
        texts = [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells]
        widths = [max(len(name), 5) + 3 for name in table.header]
        return texts[0].ljust(11) + "".join(map(str.rjust, texts[1:], widths[1:]))

    return "\n".join([table.title, *map(line, [table.header, *table.rows]), table.note])
