"""What others did that the owner would want to know."""

from dataclasses import asdict, dataclass
from typing import Annotated

from fastapi import APIRouter, Query

from overlay.social.notifications import ANNOUNCED, Notification
from overlay.timeline.links import Link, find_links
from overlay.web.routes.given import Limit, ThePeer

router = APIRouter(tags=["notifications"])

_EXCERPT = 140


@dataclass(frozen=True)
class Notice(Notification):
    excerpt: str  # the start of the post, if it is ours
    links: list[Link]  # in `text`
    content_type: str  # of the post, whose text is in `excerpt`, or in `text` if it was pinned


@router.get("/notifications")
async def latest(
    peer: ThePeer, limit: Limit = 50, before: Annotated[int | None, Query(ge=0, lt=2**63)] = None
) -> list[Notice]:
    """Newest first. `before` is the id of the last one on the previous page."""
    found = peer.notifications.latest(limit, before)
    posts = [post for id in {each.post for each in found} if (post := peer.archive.get(id))]
    excerpts = {post.id: post.text[:_EXCERPT] for post in posts if post.author == peer.peer_id}
    types = {post.id: post.content_type for post in posts}
    return [
        Notice(
            **asdict(each),
            excerpt=excerpts.get(each.post, ""),
            links=_links(each),
            content_type=types.get(each.post) or "text/plain",
        )
        for each in found
    ]


def _links(notification: Notification) -> list[Link]:
    links = find_links(text := notification.text)
    if notification.kind == "announcement" and len(text) == ANNOUNCED:
        # The text was cut short, and the start of an address would lead somewhere else.
        return [link for link in links if any(map(str.isspace, text[link.end :]))]
    return links


@router.post("/notifications/read", status_code=204)
async def mark_read(peer: ThePeer, up_to: int) -> None:
    for newest in peer.notifications.latest(1):  # a higher number would hide those still to come
        peer.notifications.mark_read(min(up_to, newest.id))
