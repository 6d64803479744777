"""What others did that the owner would want to know."""

from typing import Annotated

from fastapi import APIRouter, Query

from overlay.social.notifications import Notification
from overlay.web.routes.given import Limit, ThePeer

router = APIRouter(tags=["notifications"])


@router.get("/notifications")
async def latest(
    peer: ThePeer, limit: Limit = 50, before: Annotated[int | None, Query(ge=0, lt=2**63)] = None
) -> list[Notification]:
    """Newest first. `before` is the id of the last one on the previous page."""
    return peer.notifications.latest(limit, before)


@router.post("/notifications/read", status_code=204)
async def mark_read(peer: ThePeer, up_to: int) -> None:
    for newest in peer.notifications.latest(1):  # a higher number would hide those still to come
        peer.notifications.mark_read(min(up_to, newest.id))
