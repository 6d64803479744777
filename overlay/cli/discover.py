"""Commands for Discover: on and off, search, "more like this", and people you may like."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import Any

import click

from overlay.cli.display import one_line, post_lines
from overlay.cli.session import Session, segment, shared_options, with_session
from overlay.cli.words import WordsCommand
from recsys.errors import UserError

_limit = click.option(
    "--limit", type=click.IntRange(1), metavar="N", default=10, help="How many. Default: 10."
)


@click.group(invoke_without_command=True)
@shared_options
@click.pass_context
def discover(context: click.Context) -> None:
    """Take part in search over public posts. With no command, show how it is going.

    Example: overlay-peer discover on
    """
    if context.invoked_subcommand is None:
        context.invoke(show_status)


@discover.command("status")
@with_session
def show_status(session: Session) -> None:
    """Show whether Discover is on, and what it holds and costs.

    Example: overlay-peer discover status
    """
    status = session.get("/discover")
    lines = (
        "Discover is on. Hosts known: {hosts}. Posts listed: {listed}. Hosted for others: {hosted}.\n"
        "Since the peer started: {gossip_bytes:,} bytes of gossip, and {answer_bytes:,} of answers."
    ).format(**status)
    session.show(status, lines if status["discover"] else "Discover is off. Turn it on with 'discover on'.")


@discover.command()
@click.option(
    "--model",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    metavar="DIR",
    help="Read Xenova/all-MiniLM-L6-v2 from this folder, and download nothing.",
)
@with_session
def on(session: Session, model: Path | None) -> None:
    """Let anyone find your public posts, past and future, and let yourself search.

    Your peer also hosts some of other people's public posts. The first time, it downloads a 23 MB model from
    huggingface.co.

    Example: overlay-peer discover on
    """
    if model:
        status = session.post("/discover/on/from", {"folder": str(model)})
    else:
        with _download_bar(session):
            status = session.post("/discover/on")
    session.show(
        status, "Discover is on. Anyone can find your public posts; your other posts stay out of it."
    )


@discover.command()
@with_session
def off(session: Session) -> None:
    """Withdraw your posts from search, and stop hosting other people's.

    Example: overlay-peer discover off
    """
    session.show(
        session.post("/discover/off"), "Discover is off. Your posts are being withdrawn from search."
    )


@discover.command()
@_limit
@with_session
def people(session: Session, limit: int) -> None:
    """List strangers who write about what you write, react to and search for. Nothing is sent.

    Example: overlay-peer discover people
    """
    found = session.get("/discover/people", limit=limit)
    lines = [f"{person['peer_id']}  {person['name']}\n  {one_line(person['why'])}" for person in found]
    session.show(found, lines or "Nobody yet. Suggestions come as you search, post and react.")


@click.command(cls=WordsCommand)
@click.argument("text", nargs=-1, required=True)
@_limit
@with_session
def search(session: Session, text: tuple[str, ...], limit: int) -> None:
    """Find public posts by their meaning.

    The hosts that you ask are not sent your words, but can tell the topic, and can check a guess at them.

    Example: overlay-peer search "how to bake bread"
    """
    _show(session, session.post("/discover/search", {"text": " ".join(text), "limit": limit}))


@click.command()
@click.argument("post")
@_limit
@with_session
def similar(session: Session, post: str, limit: int) -> None:
    """Find public posts like one of yours, of your timeline or of a search.

    Example: overlay-peer similar 3fa85f64
    """
    _show(session, session.get(f"/posts/{segment(post)}/similar", limit=limit))


def _show(session: Session, found: list[dict[str, Any]]) -> None:
    blocks = [
        "\n".join(
            [*post_lines(post | {"why": ""}, {}), f"  Match {post['score']:.2f} · author {post['author']}"]
        )
        for post in found
    ]
    nothing = "Nothing found. 'overlay-peer discover' shows how many hosts your peer knows."
    session.show(found, "\n\n".join(blocks) or nothing)


@contextmanager
def _download_bar(session: Session) -> Iterator[None]:
    """The peer does the downloading, so a thread asks it how far it has got."""
    from rich.console import Console
    from rich.progress import Progress

    console, finished = Console(stderr=True), Event()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Downloading the model", visible=False)

        def watch() -> None:
            with suppress(UserError):
                while not finished.wait(0.1):
                    if (share := session.get("/discover")["downloaded"]) is not None:
                        progress.update(task, completed=100 * share, visible=True)

        Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            finished.set()
