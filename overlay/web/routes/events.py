"""What happens on the peer, as server-sent events."""

import json
from collections.abc import AsyncIterator
from dataclasses import asdict

import trio
from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse

from overlay.web.routes.given import ThePeer

router = APIRouter(tags=["events"])

_HEARTBEAT_SECONDS = 15
_STREAM = "text/event-stream"


@router.get("/events", response_class=StreamingResponse, responses={200: {"content": {_STREAM: {}}}})
async def events(peer: ThePeer, request: Request) -> StreamingResponse:
    """Each event's data is `{"kind", "peer", "post"}`. Other routes give the content that changed."""
    access, authorization = request.app.state.access, request.headers["authorization"]

    async def stream() -> AsyncIterator[str]:
        with peer.events() as happenings:
            message = ": open\n\n"
            while access.caller(authorization):  # a token may be revoked meanwhile
                yield message
                message = ": open\n\n"
                with trio.move_on_after(_HEARTBEAT_SECONDS):
                    message = f"data: {json.dumps(asdict(await happenings.receive()))}\n\n"

    return StreamingResponse(stream(), media_type=_STREAM, headers={"X-Accel-Buffering": "no"})
