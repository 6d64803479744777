"""Serves one open peer's API and page on loopback."""

import mimetypes
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import trio
from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from overlay.peer import Peer
from overlay.store.home import write_private
from overlay.web import address
from overlay.web.access import Access
from overlay.web.connections import accept_connections
from overlay.web.devices import PORT_SETTING
from overlay.web.guard import Guard
from overlay.web.problems import Problem, explain_failures
from overlay.web.routes import FEATURES
from overlay.web.routes.given import BEARER
from recsys.errors import UserError

STATIC = Path(__file__).with_name("static")


@asynccontextmanager
async def serve(peer: Peer, port: int = 0) -> AsyncIterator[str]:
    """Yields the address of the peer's page, signed in. Meanwhile commands can reach the peer in its home."""
    with listen(port or peer.context.db.setting(PORT_SETTING, 0)) as listener:
        access = Access(listener.getsockname()[1])
        async with serve_app(build_app(peer, access), listener):
            write_private(peer.home / address.FILE, access.address.encode())
            try:
                yield access.address.url
            finally:
                (peer.home / address.FILE).unlink(missing_ok=True)


def build_app(peer: Peer, access: Access) -> ASGIApp:
    app = FastAPI(
        title="overlay-peer",
        version="1",
        description='Send `Authorization: Bearer TOKEN`. A failure is `{"error": one line}`.',
        openapi_url="/api/openapi.json",
        docs_url=None,  # these two load scripts from elsewhere
        redoc_url=None,
        # Otherwise a setting in the environment could export who reacted to what.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        redirect_slashes=False,
        responses={"4XX": {"model": Problem}},
        dependencies=[Depends(BEARER)],
    )
    app.state.peer, app.state.access = peer, access
    explain_failures(app)
    for feature in FEATURES:
        app.include_router(feature.router, prefix="/api")
        if hasattr(feature, "prepare"):
            feature.prepare(app)
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it text/plain, which browsers refuse
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return Guard(app, access)


def listen(port: int = 0) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise UserError(f"Cannot serve the page on port {port}: {reason}. Choose another port.") from None


@asynccontextmanager
async def serve_app(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    async with trio.open_nursery() as nursery:
        nursery.start_soon(accept_connections, app, listener)
        yield
        nursery.cancel_scope.cancel()
