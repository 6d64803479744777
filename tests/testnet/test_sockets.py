"""What an eavesdropper on a real connection records."""

import secrets
from contextlib import suppress
from functools import partial

import trio

from testnet.network import open_testnet


async def test_a_socket_carries_no_post_comment_or_name(nursery):
    recording = {"in": bytearray(), "out": bytearray()}

    async def pass_on(source, sink, tape):
        with suppress(trio.BrokenResourceError):
            async for data in source:
                tape += data
                await sink.send_all(data)

    async def eavesdrop(caller):
        async with await trio.open_tcp_stream("127.0.0.1", port) as callee, trio.open_nursery() as both:
            both.start_soon(pass_on, caller, callee, recording["in"])
            both.start_soon(pass_on, callee, caller, recording["out"])

    (listener,) = await nursery.start(partial(trio.serve_tcp, eavesdrop, 0, host="127.0.0.1"))
    text, comment = secrets.token_hex(8000), secrets.token_hex(2000)
    async with open_testnet(servers=0, strict=True) as net:
        author, reader = await net.start("the author's name"), await net.start("the reader's name")
        port = int(author.transport.addrs[0].rpartition("/")[2])
        author.delivery.directory.describe(
            [f"/ip4/127.0.0.1/tcp/{listener.socket.getsockname()[1]}"], [], False
        )
        await net.befriend([(author, reader)])
        post = author.posts.publish(text)
        assert [item.text for item in await reader.timeline.fetch(deadline=30)] == [text]
        reader.reactions.add(post, "comment", comment)
        await net.settle()
        assert [reaction.text for reaction in author.ratings.of(post)] == [comment]

    # Everything went this way, and the recorder can read what is not encrypted.
    assert len(recording["out"]) > len(text) and len(recording["in"]) > len(comment)
    tape = bytes(recording["in"] + recording["out"])
    assert b"/noise" in tape
    pieces = [secret[start : start + 16] for secret in (text, comment) for start in range(0, len(secret), 16)]
    assert [piece for piece in (*pieces, post, "'s name", "/p2pcf/") if piece.encode() in tape] == []
