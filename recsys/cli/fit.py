"""`overlay-recsys fit`: the private ranker's starting weights, and how they do on a log that was left out."""

import json
import statistics
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import click

from recsys.console import printable
from recsys.datasets.columns import column_option
from recsys.errors import UserError


@click.command()
@click.argument(
    "folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@column_option
@click.option(
    "--sample", type=click.IntRange(1), default=3000, show_default=True, help="Reactions from each log."
)
@click.option("--leave-one-out", is_flag=True, help="Also replay each log with weights fitted on the others.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Fixes all that is random."
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def fit(
    folders: Sequence[Path],
    columns: Mapping[str, str],
    sample: int,
    leave_one_out: bool,
    seed: int,
    as_json: bool,
) -> None:
    """Fit the weights that the private ranker starts from.

    Each folder holds one log: a file named reactions.*, and perhaps posts.* and friends.*.

    Example: overlay-recsys fit data/forum data/polls data/news --leave-one-out
    """
    from recsys.datasets.reactions import read_log
    from recsys.evaluation import experiment, fitting, protocols
    from recsys.evaluation.central import ForYou
    from recsys.evaluation.progress import with_progress
    from recsys.p2pcf.private import Private

    if leave_one_out and len(set(folders)) < 2:
        raise UserError("--leave-one-out needs at least two folders.")
    logs = {folder: read_log(*_files(folder), columns) for folder in folders}
    choices = {
        folder: fitting.record_choices(logs[folder], sample, seed)
        for folder in with_progress([*logs], "Reading")
    }
    weights = fitting.fit([*choices.values()])
    left_out = {}
    for folder in logs if leave_one_out else ():
        private = Private(fitting.fit([choices[other] for other in logs if other != folder]))
        trial = protocols.replay(logs[folder], sample, seed)
        watch = partial(with_progress, label=printable(folder.name))
        outcomes = experiment.run(trial, [private, ForYou()], seed, watch=watch)
        left_out[str(folder)] = {
            o.ranker.name: float(o.lists[experiment.NORMAL].ndcgs().mean()) for o in outcomes
        }
    if as_json:
        fitted = {name: {"weight": weight, "spread": spread} for name, (weight, spread) in weights.items()}
        click.echo(json.dumps({"weights": fitted, "left_out_ndcg_at_10": left_out}))
        return
    for name, pair in weights.items():
        click.echo(f'"{name}": {pair},')
    for name, ndcg in left_out.items():
        click.echo(
            f"Left out {printable(name)}: NDCG@10 {ndcg['private']:.3f}, for-you {ndcg['for-you']:.3f}"
        )
    if left_out and all(all(ndcg.values()) for ndcg in left_out.values()):
        ratio = statistics.geometric_mean(ndcg["private"] / ndcg["for-you"] for ndcg in left_out.values())
        click.echo(f"Geometric mean of the ratios: {ratio:.3f}")


def _files(folder: Path) -> tuple[Path, Path | None, Path | None]:
    found = [sorted(folder.glob(f"{role}.*")) for role in ("reactions", "posts", "friends")]
    if not found[0] or any(len(files) > 1 for files in found):
        raise UserError(
            f"{folder} must hold one reactions.* file, and at most one posts.* and one friends.*."
        )
    return found[0][0], next(iter(found[1]), None), next(iter(found[2]), None)
