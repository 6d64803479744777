"""Timing a home on a computer: through Python, HTTP and the command line."""

import http.client
import json
import os
import shlex
import shutil
import socket
import sysconfig
import time
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from inspect import isawaitable
from pathlib import Path
from typing import Any

import trio

from overlay.cli.client import read_address
from overlay.peer import Peer
from overlay.web.server import serve
from recsys.errors import UserError
from testnet.bench.actions.scene import Action, Scene
from testnet.bench.actions.timing import Face, Times, measure, time_actions, while_working
from testnet.bench.actions.upkeep import PASSPHRASE
from testnet.bench.five_years.homes import OWNER, open_copy
from testnet.network import Testnet


async def time_on_computer(folder: Path, actions: Mapping[str, Action], rounds: int) -> dict[str, Times]:
    async with open_copy(folder) as (net, facts):
        start = await measure(partial(net.start, OWNER), cpu_seconds)
        peer, (server,) = net.peers[OWNER], net.servers.values()
        figures = {"first page after a start/python": await measure(partial(_first_page, peer), cpu_seconds)}
        figures["start/python"] = start._replace(then=(await measure(partial(rest, net), cpu_seconds)).cpu)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            async with serve(peer), serve(server):
                scene, label = Scene(net, facts, partial(_request, peer), listener), f"Timing {folder.name}"
                return figures | await time_actions(scene, actions, FACES, partial(rest, net), rounds, label)


async def _first_page(peer: Peer) -> None:
    peer.timeline.page()


async def rest(net: Testnet) -> None:
    """`Testnet.settle` would wait for ever for those who are away."""

    async def busy() -> bool:
        return any(each.history.busy or each.delivery.outbox.sending for each in net.peers.values())

    await trio.sleep(0.005)
    await while_working(busy, time.process_time, 0.02)


def _actor(scene: Scene, action: Action) -> Peer:
    return scene.server if action.on_server else scene.peer


async def _call(scene: Scene, action: Action) -> None:
    assert action.call
    if isawaitable(result := action.call(_actor(scene, action), scene)):
        await result


async def _follow_route(scene: Scene, action: Action) -> None:
    route, body = scene.fill(action.route), scene.fill(action.body)
    await trio.to_thread.run_sync(_request, _actor(scene, action), route, body)


async def _type(scene: Scene, action: Action) -> None:
    await run_command(_actor(scene, action), *map(scene.fill, shlex.split(action.command)))


def cpu_seconds() -> float:
    """Of the peer, its server and the commands that have ended."""
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


FACES = {
    "python": Face(lambda action: action.call, _call, cpu_seconds),
    "http": Face(lambda action: action.route, _follow_route, cpu_seconds),
    "command": Face(lambda action: action.command, _type, cpu_seconds),
}


def _request(peer: Peer, route: str, body: object) -> Any:
    """The command line's own client cannot stop reading a stream of events, as this does after the first."""
    address, (method, path) = read_address(str(peer.home)), route.split()
    headers = {"Authorization": f"Bearer {address.token}", "Knock": address.knock}
    if body is not None and not isinstance(body, bytes):
        body, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
    with closing(http.client.HTTPConnection("127.0.0.1", address.port)) as connection:
        connection.request(method, "/api" + path, body, headers)
        kind = (response := connection.getresponse()).headers.get_content_type()
        if kind == "text/event-stream":
            return next(line for line in response if line.startswith(b"data"))
        content = response.read()
    if response.status >= 400:
        raise UserError(f"{route} gave {response.status}: {content.decode()}")
    return json.loads(content) if content and kind == "application/json" else content


def installed_program() -> str:
    program = shutil.which("overlay-peer", path=sysconfig.get_path("scripts"))
    if program is None:
        raise UserError("overlay-peer is not installed beside this Python. Install the package first.")
    return program


async def run_command(peer: Peer, *words: str) -> None:
    home = () if "--home" in words else ("--home", str(peer.home))
    await run_program(installed_program(), *home, *words)


async def run_program(*arguments: str) -> None:
    # An installed program has its bytecode.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    environment["OVERLAY_PASSPHRASE"] = PASSPHRASE
    done = await trio.run_process(
        arguments, capture_stdout=True, capture_stderr=True, env=environment, check=False
    )
    if done.returncode:
        raise UserError(f"It ended with status {done.returncode}: {(done.stderr or done.stdout).decode()}")
