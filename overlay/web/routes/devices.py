"""Phones. Only the computer that runs the peer can let one in, or revoke it."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Request

from overlay.web.devices import Device, Devices, Pairing
from overlay.web.routes.given import OWNER_ONLY, Form

router = APIRouter(prefix="/devices", tags=["devices"])


@dataclass
class Phones:
    origin: str | None  # null while phones are off
    upstream: str  # where the proxy must send requests
    devices: list[Device]


class Origin(Form):
    origin: str | None


class Which(Form):
    device: str  # an id or a name


class Claim(Form):
    code: str
    name: str = ""


@dataclass
class Token:
    token: str


def prepare(app: FastAPI) -> None:
    access = app.state.access
    devices = app.state.devices = Devices(app.state.peer.context, access.address.port)
    access.more_origins = lambda: [devices.origin] if devices.origin else []
    access.more_callers = devices.caller
    access.open_paths.add("/api/devices/pair")


async def _devices(request: Request) -> Devices:
    devices: Devices = request.app.state.devices
    return devices


TheDevices = Annotated[Devices, Depends(_devices)]


@router.get("", dependencies=[OWNER_ONLY])
async def phones(devices: TheDevices) -> Phones:
    return Phones(devices.origin, f"http://127.0.0.1:{devices.port}", devices.all())


@router.put("", dependencies=[OWNER_ONLY])
async def set_origin(devices: TheDevices, form: Origin) -> Phones:
    """Names the HTTPS proxy, or with null turns phones off. A change revokes every device."""
    devices.set_origin(form.origin)
    return await phones(devices)


@router.post("/offer", dependencies=[OWNER_ONLY])
async def offer(devices: TheDevices) -> Pairing:
    """A link that signs in one device, within ten minutes."""
    return devices.offer()


@router.post("/pair")
async def pair(devices: TheDevices, form: Claim) -> Token:
    """Needs no token: it trades a one-time code for one."""
    return Token(devices.pair(form.code, form.name))


@router.post("/revoke", dependencies=[OWNER_ONLY])
async def revoke(devices: TheDevices, form: Which) -> Device:
    return devices.revoke(form.device)
