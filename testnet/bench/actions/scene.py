"""What an action is, and what it acts on."""

import os
import socket
from collections.abc import Awaitable, Callable
from functools import cached_property
from inspect import isawaitable
from pathlib import Path
from typing import Any, NamedTuple

import trio

from overlay.peer import Peer
from overlay.wire.identity import Identity
from testnet.bench.five_years.circles import CIRCLE
from testnet.bench.five_years.habits import FILE_BYTES, link_device, photo
from testnet.bench.five_years.homes import OWNER, SERVER, Facts
from testnet.bench.prose import Prose
from testnet.network import Testnet

Ask = Callable[[str, Any], Any]  # takes "METHOD /path" and a body, blocks, and gives the JSON


class Action(NamedTuple):
    """In the route, the command and the body's texts, `{name}` stands for that attribute of the `Scene`."""

    call: Callable[[Peer, "Scene"], object] | None = None
    route: str = ""
    body: object = None  # JSON, or a function that gives it or bytes
    command: str = ""
    before: Callable[["Scene"], object] | None = None  # not timed. Its result becomes `Scene.it`
    after: Callable[["Scene"], object] | None = None  # not timed
    awaited: bool = True  # whether the work that it sets off may finish before `after`
    on_server: bool = False  # it is the home's server that acts
    in_browser: bool = True  # not if it needs an HTTP server, or `before` needs the peer's object


class Scene:
    """Its methods block, so they run in a thread. They work through the routes, and so in a browser too."""

    def __init__(self, net: Testnet, facts: Facts, ask: Ask, listener: socket.socket) -> None:
        """`listener` stands for a push service."""
        self.net, self._ask, self.folder, self.listener = net, ask, net.folder, listener
        self.friend, self.member, self.thread = facts.friend, facts.member, facts.thread
        self.circle, self.word = CIRCLE, Prose().words[0]
        self.it: Any = None
        self.own, self.theirs = facts.posts[0], facts.theirs
        self.fresh = ""  # a name that no earlier action has used
        self._spare = facts.posts[1:]

    def begin(self, action: Action) -> None:
        self.fresh = "n" + os.urandom(6).hex()
        self.it = action.before and action.before(self)

    def fill(self, template: Any) -> Any:
        if callable(template):
            return template(self)
        if isinstance(template, dict):
            return {key: self.fill(value) for key, value in template.items()}
        if isinstance(template, list):
            return [*map(self.fill, template)]
        return template.format_map(self) if isinstance(template, str) else template

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def ask(self, route: str, body: object = None) -> Any:
        return self._ask(self.fill(route), self.fill(body))

    def run(self, work: Callable[..., Any], *arguments: object) -> Any:
        """In the peers' thread."""

        async def finish() -> object:
            result: object | Awaitable[object] = work(*arguments)
            return await result if isawaitable(result) else result

        return trio.from_thread.run(finish)

    @property
    def peer(self) -> Peer:
        return self.net.peers[OWNER]

    @property
    def server(self) -> Peer:
        return self.net.servers[SERVER]

    @cached_property
    def guest(self) -> Peer:
        """The one other person who is online."""
        guest: Peer = self.run(self.net.start, "guest")
        return guest

    @cached_property
    def words(self) -> str:
        """The recovery words, which the home forgets once their saving is confirmed."""
        return str(self.ask("GET /words")["words"])

    @cached_property
    def revoked(self) -> tuple[Identity, bytes]:
        """A device of ours that is out, and the roster of devices from when it was in."""
        device = self.run(link_device, self.ask("POST /devices")["code"], "lost")
        roster = self.peer.delivery.rosters.own.data
        self.ask("POST /devices/revoke", {"device": "lost"})
        return device, roster

    @cached_property
    def photo(self) -> Path:
        (path := self.folder / "photo.jpg").write_bytes(photo())
        return path

    @cached_property
    def file(self) -> Path:
        (path := self.folder / "score.pdf").write_bytes(os.urandom(FILE_BYTES))
        return path

    @property
    def out(self) -> Path:
        """Where nothing is yet."""
        return self.folder / self.fresh

    def spare(self) -> str:
        """Another post with reactions, to be deleted. No two calls give the same."""
        return self._spare.pop()

    def post(self, **fields: object) -> str:
        return str(self.ask("POST /posts", {"text": "Hello", "circle": CIRCLE, **fields})["id"])

    def draft(self) -> str:
        return str(self.ask("POST /drafts", self.photo.read_bytes())["draft"])

    def upload(self) -> str:
        return str(self.ask("POST /uploads?name=score.pdf", self.file.read_bytes())["upload"])


def asking(route: str, body: object = None) -> Callable[[Scene], Any]:
    """For `before` or `after`: make this request."""
    return lambda scene: scene.ask(route, body)
