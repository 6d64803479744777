"""Making a target act through a command, and starting a fresh peer of ours as a target."""

import json
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import trio

from overlay.conformance.case import Skip
from overlay.conformance.tester import Control
from recsys.errors import UserError

LOOPBACK = "/ip4/127.0.0.1/tcp/0"
_OUR_PEER = (
    sys.executable,
    "-c",
    "import sys, overlay.cli; sys.argv[0] = 'overlay-peer'; overlay.cli.main()",
)
_START_SECONDS = 60


async def run_control(command: Sequence[str], *arguments: str) -> Any:
    done = await trio.run_process(
        [*command, *arguments], capture_stdout=True, capture_stderr=True, check=False
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Skip(f"the control command's '{arguments[0]}' failed: {said}")
    try:
        return json.loads(done.stdout)
    except ValueError:
        raise Skip(f"the control command's '{arguments[0]}' printed no JSON") from None


@asynccontextmanager
async def fresh_peer() -> AsyncIterator[tuple[str, Control]]:
    """A server peer on loopback, in a home that is thrown away. Yields its address and its control."""
    with TemporaryDirectory(prefix="overlay-conformance-") as home:
        command = [*_OUR_PEER, "--home", home, "--json"]
        start = [*command, "--name", "target", "--listen", LOOPBACK, "--bootstrap"]
        async with trio.open_nursery() as nursery:
            process = await nursery.start(
                partial(
                    trio.run_process, start, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, check=False
                )
            )
            ready = b""
            with trio.move_on_after(_START_SECONDS):
                while b"\n" not in ready and (more := await process.stdout.receive_some()):
                    ready += more
            if b"\n" not in ready:
                raise UserError("Our own peer did not start. Run 'overlay-peer --bootstrap' to see why.")
            yield json.loads(ready.partition(b"\n")[0])["addrs"][0], partial(run_control, command)
            nursery.cancel_scope.cancel()
