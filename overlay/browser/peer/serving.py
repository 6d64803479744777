"""Gives the page's requests to the same routes that a desktop peer serves over HTTP."""

import json
from typing import Any
from urllib.parse import unquote

import trio
from fastapi import APIRouter, HTTPException
from starlette.types import ASGIApp, Message

from overlay.browser.peer.bridge import bridge
from overlay.browser.peer.platform import stand_in
from overlay.web.access import Access

_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
# These need compiled packages, or an operating system. The page hides them, and says why.
_NEED_A_COMPUTER = {
    "discover": "/discover{rest:path} /posts/{post}/similar",
    "pools": "/pools{rest:path}",
    "upkeep": "/backup /export{rest:path} /doctor /metrics /autostart",
}


async def _refuse() -> None:
    raise HTTPException(403, "That needs a computer. Link one under Settings, and do it there.")


def leave_out_routes() -> None:
    """Call before `overlay.web.routes` is imported."""
    for feature, paths in _NEED_A_COMPUTER.items():
        router = APIRouter()
        for path in paths.split():
            router.add_api_route(path, _refuse, methods=_METHODS)
        stand_in(f"overlay.web.routes.{feature}", router=router)


async def answer(app: ASGIApp, access: Access, exchange: Any) -> None:
    """`exchange` is from page/exchange.js.

    Only our own page can reach the worker, so it needs no token.
    """
    head = json.loads(exchange.head)
    unread, asked, whole, unsent = head["size"], False, False, 0
    headers = dict(head["headers"]) | {
        "host": access.origins()[0].partition("://")[2],
        "authorization": f"Bearer {access.address.token}",
        "content-length": str(unread),
    }
    headers.pop("origin", None)
    scope = {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.4"},
        "http_version": "1.1",
        "method": head["method"],
        "path": unquote(head["path"]),
        "query_string": head["query"].encode(),
        "headers": [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers.items()],
    }

    async def receive() -> Message:
        nonlocal unread, asked
        if asked and not unread:
            await trio.sleep_forever()
        body = (await bridge.call(exchange, "read")).to_bytes() if unread else b""
        unread, asked = unread - len(body), True
        return {"type": "http.request", "body": body, "more_body": unread > 0}

    async def send(message: Message) -> None:
        nonlocal whole, unsent
        if message["type"] == "http.response.start":
            pairs = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in message["headers"]]
            unsent = int(dict(pairs).get("content-length", 0)) if head["method"] != "HEAD" else 0
            await bridge.flush()
            exchange.start(message["status"], json.dumps(pairs))
        else:
            # A file that breaks off must fail, as it does over HTTP, or the browser would save it cut short.
            unsent -= len(part := message.get("body", b""))
            if message.get("more_body") or (whole := unsent <= 0):
                await bridge.call(exchange, "write", part, whole)

    async def end_with_the_asker() -> None:
        await bridge.call(exchange, "gone")
        nursery.cancel_scope.cancel()

    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(end_with_the_asker)
            await app(scope, receive, send)
            nursery.cancel_scope.cancel()
    finally:
        exchange.end(whole)
