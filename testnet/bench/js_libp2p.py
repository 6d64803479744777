"""js-libp2p's unsigned requests, in a process that stays up between turns so that its compiler is warm."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from subprocess import PIPE
from typing import Literal

import trio

from recsys.errors import UserError
from testnet.bench.node import install

_WARM_UP_PASSES = 100
# In a pass, many nodes ask one, in turn or all at once. Or the one asks them all at once, outward.
Pattern = Literal["in-turn", "at-once", "outward"]


@asynccontextmanager
async def js_requests(
    peers: int, request_bytes: int, reply_bytes: int, patterns: Sequence[Pattern]
) -> AsyncIterator[Callable[[Pattern, int], Awaitable[float]]]:
    """Yields a function that runs so many passes of a pattern, and returns the CPU seconds for one."""
    program = await install("js-libp2p", "requests.js")
    command = ["node", str(program), str(peers), str(request_bytes), str(reply_bytes)]
    async with trio.open_nursery() as nursery:
        node = await nursery.start(partial(trio.run_process, command, stdin=PIPE, stdout=PIPE, check=False))
        assert isinstance(node, trio.Process)

        async def seconds(pattern: Pattern, passes: int) -> float:
            assert node.stdin and node.stdout
            with suppress(trio.BrokenResourceError):
                await node.stdin.send_all(f"{pattern} {passes}\n".encode())
                if line := await node.stdout.receive_some():
                    return float(line) / passes
            raise UserError("js-libp2p stopped, for the reason that Node.js printed above.")

        for pattern in patterns:
            await seconds(pattern, _WARM_UP_PASSES)
        yield seconds
        nursery.cancel_scope.cancel()
