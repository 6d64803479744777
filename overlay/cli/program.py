"""`overlay-peer` itself: its options, and the list of its commands."""

from typing import Any

import click
from click.core import ParameterSource

from overlay.cli.session import Session, session_of, shared_options
from recsys.console import LazyGroup

# Each module of overlay.cli, and its commands.
_FEATURES = {
    "status": "status catch-up storage",
    "page": "open",
    "people": "profile invite accept add friends people unfriend block unblock mute unmute follow unfollow",
    "writing": "post edit unpin delete react unreact reply unreply",
    "reading": "timeline find posts show picture reactions notifications less dismiss",
    "messages": "message messages unsend",
    "attention": "mute-words unmute-words take-back",
    "files": "file files",
    "polls": "vote unvote close reopen reschedule calendar",
    "discover": "discover search similar",
    "pools": "pool",
    "backups": "backup restore export",
    "upkeep": "doctor metrics autostart",
    "hosting": "host",
    "site": "site",
    "circles": "report circle",
    "devices": "device words",
    "completion": "completion",
}
_COMMANDS = {
    name: f"overlay.cli.{module}:{name.replace('-', '_')}{'_' * (name == 'open')}"
    for module, names in _FEATURES.items()
    for name in names.split()
}


@click.group("overlay-peer", cls=LazyGroup, lazy=_COMMANDS, invoke_without_command=True)
@shared_options
@click.option("--name", metavar="NAME", help="What friends see you as. Needed once.")
@click.option(
    "--link", metavar="CODE", help="Make a new home another device of yours. 'device add' gives the code."
)
@click.option(
    "--recover",
    is_flag=True,
    help="Become yourself again from your recovery words, which it asks for or reads from OVERLAY_WORDS. "
    "It needs --bootstrap ADDR, and revokes all your other devices.",
)
@click.option(
    "--keep-unsent",
    is_flag=True,
    help="With --link or --recover in a revoked home: what never left it is yours, and is to be sent.",
)
@click.option(
    "--device-name", metavar="NAME", help="What a new device is called. Default: this machine's name."
)
@click.option(
    "--listen", metavar="MULTIADDR", multiple=True, help="Default: every interface, IPv6 too, on a free port."
)
@click.option(
    "--bootstrap",
    metavar="[ADDR]",
    multiple=True,
    is_flag=False,
    flag_value="",
    help="Join through this server; needed once. With no address, start a new network as its server.",
)
@click.option(
    "--serve/--no-serve", default=None, help="Offer others the DHT, a relay and mailboxes. Remembered."
)
@click.option(
    "--admit",
    type=click.Choice(["anyone", "invited"]),
    help="Who may open a mailbox on this server: anyone, or only those with an invite from you or from "
    "someone who has one. Remembered.",
)
@click.option(
    "--announce", metavar="MULTIADDR", multiple=True, help="An address at which others reach this peer."
)
@click.option(
    "--relay",
    "relays",
    metavar="ADDR",
    multiple=True,
    help="Also be reachable through this plain libp2p relay.",
)
@click.option(
    "--mdns",
    is_flag=True,
    help="Find friends on the local network, with no server. Everyone on it then sees your peer id.",
)
@click.option("--upnp", is_flag=True, help="Ask the home router to forward a port to this peer.")
@click.option(
    "--site",
    metavar="URL",
    help="Where 'overlay-peer site' is hosted, so that invites are links to it. Members learn it from their "
    "server. Remembered; '' forgets it.",
)
@click.option(
    "--push",
    metavar="SERVICE",
    multiple=True,
    help="Let this server wake phones through a push service: apple, google, microsoft, mozilla, "
    "browsers (all four), or an https address. Remembered; 'none' forgets them.",
)
@click.option(
    "--scoring",
    metavar="private|paper",
    default="private",
    help="How to score posts for friends. 'paper' lets them infer each other's likes.",
)
@click.option(
    "--kind",
    "kinds",
    metavar="KIND=WEIGHT",
    multiple=True,
    help="Weigh a kind of reaction, from -1 to 1, as in cooked=1. An app's own kinds weigh 0 without it.",
)
@click.option(
    "--web-port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    default=0,
    help="The page's port on 127.0.0.1. Default: a free one.",
)
@click.option("--verbose", is_flag=True, help="Log more to standard error.")
@click.version_option(package_name="p2pcf-overlay")
@click.pass_context
def program(context: click.Context, /, **options: Any) -> None:
    """Run your peer of a private, ranked social feed. With a command, act on the peer that is running.

    \b
    Example:
      overlay-peer --name alice --bootstrap     # start a network, and keep running
      overlay-peer invite                       # in another terminal
    """
    if context.invoked_subcommand is None:
        return _start(session_of(context), options)
    for option in context.command.params:
        if (
            option.name in options
            and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE
        ):
            raise click.UsageError(
                f"{option.opts[0]} is for starting the peer. "
                f"Start it first, then run '{context.invoked_subcommand}' in another terminal."
            )


def _start(session: Session, options: dict[str, Any]) -> None:
    from overlay.cli.lean import lean_imports
    from overlay.cli.starting import starting

    with starting(session.home) as waiting:
        with lean_imports():
            import overlay.net  # noqa: F401
            from overlay.cli.running import Settings, run_peer

        run_peer(session, Settings(**options), on_ready=waiting.close)
