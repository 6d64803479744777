"""Commands that read: the timeline, posts, reactions and notifications."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from overlay.cli.circles import circle_names
from overlay.cli.display import ID_LENGTH, ago, listing, post_lines, quoted
from overlay.cli.people import complete_name
from overlay.cli.session import Session, segment, with_session
from recsys.errors import UserError

_limit = click.option(
    "--limit", type=click.IntRange(1), metavar="N", default=20, help="How many. Default: 20."
)
_DID = {
    "like": "liked",
    "comment": "privately commented on",
    "share": "shared",
    "reply": "replied to",
    "friend": "is now your friend",
    "announcement": "pinned",
    "circle": "· news of a circle",
    "refused": "did not take what you sent",
}


@click.command()
@_limit
@click.option("--newest", is_flag=True, help="Newest first, with your own posts and those you reacted to.")
@with_session
def timeline(session: Session, limit: int, newest: bool) -> None:
    """Ask your friends for posts, and list them, best first.

    Posts that you reacted to are left out, and those already shown sink.

    Example: overlay-peer timeline --limit 5
    """
    found = session.post("/timeline/fetch", limit=limit, order="newest" if newest else "ranked")
    empty = "Nothing to show. Friends' posts appear here; see 'overlay-peer friends'."
    session.show(found, listing(found, circle_names(session, found), empty))


@click.command()
@click.argument("peer", required=False, shell_complete=complete_name)
@_limit
@with_session
def posts(session: Session, peer: str | None, limit: int) -> None:
    """List your own posts, or one person's, newest first.

    Example: overlay-peer posts bob
    """
    page = session.get("/posts", who=peer)
    found = page["items"]
    while page["cursor"] and len(found) < limit:
        page = session.get("/posts", who=peer, cursor=page["cursor"])
        if not page["items"]:
            break
        found += page["items"]
    session.show(found[:limit], listing(found[:limit], circle_names(session, found), "No posts."))


@click.command()
@click.argument("post")
@with_session
def show(session: Session, post: str) -> None:
    """Show one post with all its replies.

    Example: overlay-peer show 3fa85f64
    """
    found = session.get(f"/posts/{segment(post)}")
    session.show(found, post_lines(found, circle_names(session, [found])))


@click.command()
@click.argument("post")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--number", type=click.IntRange(1), metavar="N", default=1, help="Which picture. Default: the first."
)
@with_session
def picture(session: Session, post: str, file: Path, number: int) -> None:
    """Save a post's picture, as WebP, to a new file.

    Example: overlay-peer picture 3fa85f64 frost.webp
    """
    found = session.get(f"/posts/{segment(post)}")
    if number > len(found["pictures"]):
        raise UserError(f"That post has no picture {number}. See it with 'overlay-peer show {post}'.")
    if file.exists():
        raise UserError(f"{file} exists. Choose another name.")
    file.write_bytes(
        session.get(f"/posts/{found['id']}/pictures/{segment(found['pictures'][number - 1]['id'])}")
    )
    session.show({"file": str(file)}, f"Saved {file}.")


@click.command()
@click.argument("post")
@with_session
def reactions(session: Session, post: str) -> None:
    """List who reacted to a post of yours.

    Example: overlay-peer reactions 3fa85f64
    """
    found = session.get(f"/posts/{segment(post)}/reactions")
    session.show(found, [line for each in found for line in _deed(each)] or "No reactions yet.")


@click.command()
@_limit
@with_session
def notifications(session: Session, limit: int) -> None:
    """List reactions, replies and new friends. New ones have a *, and then count as read.

    Example: overlay-peer notifications
    """
    found = session.get("/notifications", limit=limit)
    session.show(found, [line for each in found for line in _deed(each)] or "No notifications yet.")
    if found:
        session.post("/notifications/read", up_to=found[0]["id"])


def _deed(deed: dict[str, Any]) -> Iterator[str]:
    did = _DID.get(deed["kind"], "reacted to")
    post = deed.get("post", "it")[:ID_LENGTH]
    yield f"{'* ' * deed.get('unread', False)}{deed['name']} {did} {post}".rstrip() + f" · {ago(deed['at'])}"
    yield from quoted(deed["text"])


@click.command()
@click.argument("post")
@with_session
def less(session: Session, post: str) -> None:
    """See less from this post's author. 'unmute' undoes it.

    Example: overlay-peer less 3fa85f64
    """
    session.show(session.post(f"/posts/{segment(post)}/less"), "You will see less from them. Nobody is told.")


@click.command()
@click.argument("post")
@with_session
def dismiss(session: Session, post: str) -> None:
    """Take a pinned post off the top of your timeline.

    Example: overlay-peer dismiss 3fa85f64
    """
    session.show(session.post(f"/posts/{segment(post)}/dismiss"), "Dismissed. Nobody is told.")
