"""The `completion` command."""

import click
from click.shell_completion import get_completion_class

from overlay.cli.session import Session, with_session


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@with_session
def completion(session: Session, shell: str) -> None:
    """Print a script that completes commands, options and friends' names.

    Example: eval "$(overlay-peer completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    program = click.get_current_context().find_root().command
    script = completer(program, {}, "overlay-peer", "_OVERLAY_PEER_COMPLETE").source()
    session.show({"script": script}, script)
