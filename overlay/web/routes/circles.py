"""Circles. `circle` is a circle's name or id; /invites/accept joins one."""

from dataclasses import asdict, dataclass

from fastapi import APIRouter

from overlay.peer import Peer
from overlay.social.circles.service import Circle, Member, Preview
from overlay.social.people import Person
from overlay.web.routes.given import Form, ThePeer
from overlay.web.routes.people import Invite

router = APIRouter(prefix="/circles", tags=["circles"])


@dataclass(frozen=True)
class NamedCircle(Circle):
    organiser_names: list[str]  # in the order of `organisers`


class NewCircle(Form):
    name: str


class Which(Form):
    circle: str


class WhichMember(Which):
    who: str


class Removal(WhichMember):
    keep_invite: bool = False


@router.get("")
async def circles(peer: ThePeer) -> list[NamedCircle]:
    return _named(peer, peer.circles.all())


@router.get("/past")
async def past(peer: ThePeer) -> list[NamedCircle]:
    """Those that we have left, were removed from, or that were closed. They can still be read."""
    return _named(peer, peer.circles.past())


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


@router.post("/promote")
async def promote(peer: ThePeer, form: WhichMember) -> Person:
    """Makes a member an organiser, junior to those who already are."""
    return peer.circles.promote(form.circle, form.who)


@router.post("/demote")
async def demote(peer: ThePeer, form: WhichMember) -> Person:
    """Makes a junior organiser an ordinary member. With our own id, we step down."""
    return peer.circles.demote(form.circle, form.who)


@router.post("/leave")
async def leave(peer: ThePeer, form: Which) -> Circle:
    return peer.circles.leave(form.circle)


@router.post("/close")
async def close(peer: ThePeer, form: Which) -> Circle:
    """Ends a circle of ours for all its members."""
    return peer.circles.close(form.circle)


def _named(peer: Peer, circles: list[Circle]) -> list[NamedCircle]:
    label = peer.people.label
    return [NamedCircle(**asdict(each), organiser_names=[*map(label, each.organisers)]) for each in circles]
