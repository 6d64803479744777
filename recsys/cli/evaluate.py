"""`overlay-recsys evaluate`: how well rankers predict a log's reactions."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from recsys.cli.log_options import log_options
from recsys.console import printable


def _share(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:  # click's FloatRange lets nan through
        raise click.BadParameter("give a share from 0 to 1, such as 0.5.")
    return value


@click.command()
@log_options
@click.option(
    "--protocol",
    type=click.Choice(["holdout", "replay"]),
    help="replay ranks just before each reaction, and is the default where reactions have times. "
    "holdout hides a fifth of each user's reactions.",
)
@click.option(
    "--ranker",
    "names",
    multiple=True,
    metavar="NAME",
    help="private, paper, newest, popular, central-cf, for-you or module:Class. Repeatable; default: all.",
)
@click.option(
    "--sample", type=click.IntRange(1), default=2000, show_default=True, help="The most queries to run."
)
@click.option(
    "--offline",
    type=float,
    callback=_share,
    metavar="SHARE",
    help="Also measure with this share of friends away, with and without mailboxes.",
)
@click.option(
    "--report",
    type=click.Path(path_type=Path, file_okay=False),
    help="Write an HTML page with figures, and CSVs, to this folder.",
)
@click.option(
    "--sweep-sample",
    type=click.IntRange(1),
    default=300,
    show_default=True,
    help="Queries for the report's curves by friends asked and posts returned.",
)
def evaluate(
    reactions: Path,
    posts: Path | None,
    friends: Path | None,
    columns: Mapping[str, str],
    settings: Sequence[str],
    seed: int,
    as_json: bool,
    protocol: str | None,
    names: Sequence[str],
    sample: int,
    offline: float | None,
    report: Path | None,
    sweep_sample: int,
) -> None:
    """Measure rankers on a log of reactions: recall, NDCG and coverage of the top ten.

    REACTIONS has the columns user,post,author and perhaps kind,time. A file of user,item,rating measures
    the item recommenders instead.

    Example: overlay-recsys evaluate reactions.csv --posts posts.csv --report report
    """
    from recsys.datasets.ratings import is_rating_file

    if is_rating_file(reactions, columns):
        from recsys.cli.evaluate_items import evaluate_ratings

        _refuse_log_options()
        if protocol == "replay":
            raise click.UsageError("Ratings are measured by holdout only. Leave out --protocol replay.")
        evaluate_ratings(reactions, columns=columns, seed=seed, as_json=as_json, report=report)
        return

    from recsys.datasets.reactions import read_log
    from recsys.evaluation import experiment, protocols, results
    from recsys.evaluation.progress import with_progress
    from recsys.evaluation.rankers import ALL_RANKERS, load_rankers
    from recsys.evaluation.report import prepare_folder, write_report

    rankers = load_rankers(names or ALL_RANKERS, settings)
    log = read_log(reactions, posts, friends, columns)
    protocol = protocol or ("replay" if log.timed else "holdout")
    trial = (protocols.replay if protocol == "replay" else protocols.holdout)(log, sample, seed)
    extra = dict.fromkeys(results.absences(offline).values(), sample)
    if report:
        prepare_folder(report)
        extra |= dict.fromkeys(results.SWEEPS, sweep_sample)
    size = results.LIST_SIZES[-1] if report else experiment.TOP
    outcomes = experiment.run(trial, rankers, seed, extra, size, partial(with_progress, label="Evaluating"))
    result: dict[str, Any] = {
        "reactions": len(log.user),
        "protocol": protocol,
        "queries": len(trial.queries),
        "min_candidates": trial.min_candidates,
        "reachable": trial.reachable,
        "sample": sample,
        "seed": seed,
        "offline": offline,
        "rankers": {outcome.ranker.name: results.summary(outcome, offline) for outcome in outcomes},
    }
    click.echo(json.dumps(result)) if as_json else _show(result)
    if report:
        files = {"reactions": reactions, "posts": posts, "friends": friends}
        inputs = {role: _fingerprint(path) for role, path in files.items() if path}
        record = {"inputs": inputs, "columns": columns, "sweep_sample": sweep_sample, **result}
        title = f"Rankers on {reactions.name}, by {protocol}"
        page = write_report(report, title, record, list(results.sections(outcomes, offline)))
        click.echo(f"Report: {page}", err=True)


def _refuse_log_options() -> None:
    context = click.get_current_context()
    for option in context.command.params:
        given = context.get_parameter_source(option.name or "") is click.core.ParameterSource.COMMANDLINE
        if given and option.name in ("posts", "friends", "settings", "names", "offline"):
            raise click.UsageError(
                f"{option.opts[0]} is for a log of reactions, and this file holds ratings."
            )


def _fingerprint(path: Path) -> dict[str, str]:
    if not path.is_file():  # a pipe cannot be read again
        return {"name": path.name}
    with path.open("rb") as file:
        return {"name": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def _show(result: Mapping[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Table

    from recsys.evaluation.metrics import Estimate

    table = Table("ranker", "recall@10", "NDCG@10", "coverage", box=None, pad_edge=False)
    for name, online in result["rankers"].items():
        away = {f"  {case.replace('_', ' ')}": values for case, values in online.get("offline", {}).items()}
        for label, values in {printable(name): online, **away}.items():
            cells = (str(Estimate(values[key], *ends)) for key, ends in values["intervals"].items())
            table.add_row(label, *cells)
    console = Console(markup=False, highlight=False, width=100)
    console.print(f"{result['reactions']:,} reactions; {result['queries']:,} {result['protocol']} queries\n")
    console.print(table)
    console.print("\nBrackets hold 95% confidence intervals.")
    if result["offline"] is not None:
        console.print(f"Indented rows have {result['offline']:.0%} of friends away.")
    if result["reachable"] < 1:
        console.print(
            f"Only hidden posts by friends count: {result['reachable']:.0%} of all that were hidden."
        )
    if "for-you" in result["rankers"] and result["protocol"] == "replay":
        hours = result["rankers"]["for-you"]["parameters"]["half_life"]
        console.print(
            "for-you ignores age." if hours == "inf" else f"for-you has a half-life of {hours:g} h."
        )
    if result["protocol"] == "replay" and not result["min_candidates"]:
        console.print("No moment has over 20 posts to choose from, so these figures say little.")
