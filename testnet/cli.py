"""The `overlay-testnet` program."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import click
from click.core import ParameterSource

from recsys.cli.log_options import FILE, options_about_log
from recsys.console import LazyGroup, run
from testnet.options import peer_ranker, scoring_option

_COMMANDS = {
    "audit": "testnet.audit.command:audit",
    "chaos": "testnet.chaos.command:chaos",
    "bench": "testnet.bench.command:bench",
    "soak": "testnet.soak.command:soak",
    "replay": "testnet.replay:replay",
    "discover": "testnet.discover.command:discover",
    "club": "testnet.club.command:club",
    "pool": "testnet.pool.command:pool",
    "pool-bench": "testnet.pool.bench:pool_bench",
    "items-bench": "testnet.items.command:items_bench",
    "pool-sizes": "testnet.pool.sizes:pool_sizes",
}


@click.group("overlay-testnet", cls=LazyGroup, lazy=_COMMANDS, invoke_without_command=True)
@click.option(
    "--peers", type=click.IntRange(2, 100_000), default=24, show_default=True, help="How many to run."
)
@click.option(
    "--data", type=FILE, help="user,post,author and perhaps kind,time. Its busiest users become the peers."
)
@scoring_option
@click.option("--once", is_flag=True, help="Ask for every peer's timeline, report and exit.")
@click.option(
    "--browser/--no-browser",
    default=None,
    help="Build the site, and offer a link on which a browser joins. Default: on, except with --json.",
)
@options_about_log
@click.version_option(package_name="p2pcf-overlay")
@click.pass_context
def program(
    context: click.Context,
    peers: int,
    data: Path | None,
    scoring: str,
    once: bool,
    browser: bool | None,
    posts: Path | None,
    friends: Path | None,
    columns: Mapping[str, str],
    settings: Sequence[str],
    seed: int,
    as_json: bool,
) -> None:
    """Run real peers on this machine, give them a community, and show a timeline. Ctrl-C stops them.

    Example: overlay-testnet --peers 100 --data reactions.csv --posts posts.csv --once
    """
    if context.invoked_subcommand:
        _refuse_options(context)
        return
    if data is None and (posts or friends or columns):
        raise click.UsageError("--posts, --friends and --column describe the file in --data. Add that.")
    ranker = peer_ranker(scoring, settings)

    from testnet import process
    from testnet.demo import demonstrate

    if data is None:
        from testnet.builtin import built_in, with_unread_posts

        community = with_unread_posts(built_in(peers, seed), seed)
    else:
        from recsys.datasets.reactions import read_log
        from testnet.community import from_log

        community = from_log(read_log(data, posts, friends, columns), peers)
    browser = not once and (not as_json if browser is None else browser)
    process.run(demonstrate, community, ranker, seed, once, browser, as_json)


def _refuse_options(context: click.Context) -> None:
    """A command has options of its own, and would silently ignore these."""
    for option in context.command.params:
        if option.name and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(
                f"Write {option.opts[0]} after '{context.invoked_subcommand}', not before it."
            )


def main() -> None:
    run(program)
