"""`overlay-testnet club`: a club moves into a circle, on real peers."""

import json
from dataclasses import asdict

import click


@click.command()
@click.option("--members", type=click.IntRange(8, 199), default=40, show_default=True, help="How many join.")
@click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
def club(members: int, as_json: bool) -> None:
    """Have members join a circle through one invite, hear an announcement, and lose one of their number.

    A quarter join while the organiser is offline, and a quarter sleep through the announcement.

    Example: overlay-testnet club --members 40
    """
    from testnet.club.evening import hold_evening
    from testnet.process import run

    result = run(hold_evening, members)
    lines = [
        f"{members} joined with one invite, {result.joined_while_away} while the organiser was offline.",
        f"Friendships: {result.friendships} of {members * (members + 1) // 2}.",
        f"The announcement reached {result.announced} of {members}; {result.asleep} were asleep.",
        f"A post by one who slept through a removal reached {result.later_readers} of {members - 1}.",
        f"Messages with that post to the removed member: {result.sent_to_removed}.",
        f"Admitted after removal or by a revoked invite: {result.wrongly_admitted}.",
    ]
    click.echo(json.dumps(asdict(result)) if as_json else "\n".join(lines))
