"""Circles. `circle` is a circle's name or id; /invites/accept joins one."""

from fastapi import APIRouter

from overlay.social.circles.service import Circle, Member, Preview
from overlay.social.people import Person
from overlay.web.routes.given import Form, ThePeer
from overlay.web.routes.people import Invite

router = APIRouter(prefix="/circles", tags=["circles"])


class NewCircle(Form):
    name: str


class Which(Form):
    circle: str


class Removal(Which):
    who: str
    keep_invite: bool = False


@router.get("")
async def circles(peer: ThePeer) -> list[Circle]:
    return peer.circles.all()


@router.post("")
async def create(peer: ThePeer, form: NewCircle) -> Circle:
    return peer.circles.create(form.name)


@router.get("/members")
async def members(peer: ThePeer, circle: str) -> list[Member]:
    return peer.circles.members(circle)


@router.post("/invite")
async def invite(peer: ThePeer, form: Which) -> Invite:
    """Text that admits any number of people, until it is revoked."""
    return Invite(invite=peer.circles.invite(form.circle))


@router.post("/preview")
async def preview(peer: ThePeer, form: Invite) -> Preview:
    """Asks the invite's organiser who is in the circle. `members` is null while they are away."""
    return await peer.circles.preview(form.invite)


@router.post("/revoke")
async def revoke(peer: ThePeer, form: Which) -> Circle:
    return peer.circles.revoke(form.circle)


@router.post("/remove")
async def remove(peer: ThePeer, form: Removal) -> Person:
    """Also revokes the invite, unless `keep_invite` is set."""
    return peer.circles.remove(form.circle, form.who, form.keep_invite)


@router.post("/leave")
async def leave(peer: ThePeer, form: Which) -> Circle:
    return peer.circles.leave(form.circle)


@router.post("/close")
async def close(peer: ThePeer, form: Which) -> Circle:
    """Ends a circle of ours for all its members."""
    return peer.circles.close(form.circle)
