"""A connection's failure ends that connection alone."""

from contextlib import AsyncExitStack, suppress
from urllib.parse import urlsplit

import pytest
import trio
from starlette.responses import PlainTextResponse

from overlay import open_peer
from overlay.web.server import listen, serve, serve_app
from testnet.dashboard.server import serve_dashboard
from testnet.drivers.memory import MemoryNetwork
from testnet.network import open_testnet
from tests.web.odd import http1, unparsable


async def exchange(port, request):
    """All that the server says before it closes the connection."""
    reply = b""
    async with await trio.open_tcp_stream("127.0.0.1", port) as stream:
        with trio.fail_after(20), suppress(trio.BrokenResourceError):
            await stream.send_all(request)
            async for data in stream:
                reply += data
    return reply


async def check_survives(url, odd, path="/"):
    host, port = urlsplit(url).netloc, urlsplit(url).port
    async with await trio.open_tcp_stream("127.0.0.1", port) as bystander:
        await exchange(port, unparsable(host)[odd])
        await bystander.send_all(http1(host, f"GET {path}"))
        assert (await bystander.receive_some()).startswith(b"HTTP/1.1 200")
    assert (await exchange(port, http1(host, f"GET {path}", "Connection: close"))).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("odd", unparsable(""))
async def test_a_peer_outlives_a_request_that_its_parser_cannot_take(tmp_path, odd):
    opening = open_peer(
        tmp_path / "home", server=True, transport=MemoryNetwork().transport(True), strict=True
    )
    async with opening as peer, serve(peer) as url:
        await check_survives(url, odd, "/metrics")


async def test_so_does_the_dashboard():
    async with open_testnet(servers=1, strict=True) as net, serve_dashboard(net, {}, "private") as url:
        for odd in unparsable(""):
            await check_survives(url, odd)


async def test_a_client_that_reads_nothing_cannot_keep_the_server_from_stopping():
    sending, stopped = trio.Event(), trio.Event()

    async def endless(scope, receive, send):
        if scope["type"] == "http":
            await send({"type": "http.response.start", "status": 200})
            sending.set()
            while True:
                await send({"type": "http.response.body", "body": bytes(2**20), "more_body": True})

    async def run(listener):
        async with serve_app(endless, listener):
            await sending.wait()
            await trio.testing.wait_all_tasks_blocked(0.05)
        stopped.set()

    with listen() as listener:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(run, listener)
            async with await trio.open_tcp_stream(*listener.getsockname()) as stream:
                await stream.send_all(http1("here", "GET /"))
                with trio.move_on_after(10):
                    await stopped.wait()
                assert stopped.is_set()


async def test_connections_past_the_limit_are_closed_and_those_that_leave_make_room(monkeypatch):
    monkeypatch.setattr("overlay.web.connections.MAX_CONNECTIONS", 3)
    with listen() as listener:
        port, request = listener.getsockname()[1], http1("here", "GET /", "Connection: close")
        async with serve_app(PlainTextResponse("hello"), listener):
            async with AsyncExitStack() as stack:
                for _ in range(3):
                    stream = await stack.enter_async_context(await trio.open_tcp_stream("127.0.0.1", port))
                    await stream.send_all(http1("here", "GET /"))
                    assert await stream.receive_some()
                assert await exchange(port, request) == b""
            await trio.testing.wait_all_tasks_blocked(0.05)
            assert (await exchange(port, request)).endswith(b"hello")
