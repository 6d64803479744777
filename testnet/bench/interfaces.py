"""How long a user waits, through each interface, on a new home and on one with years of use."""

import os
import shutil
import sys
import sysconfig
import time
from collections.abc import Awaitable, Callable
from inspect import isawaitable
from statistics import median
from typing import Any, NamedTuple

import trio

from overlay.cli.client import exchange
from overlay.peer import Peer
from overlay.upkeep.backups import back_up
from overlay.upkeep.doctor import examine
from overlay.upkeep.exporting import export
from overlay.upkeep.metrics import metrics
from overlay.web.server import serve
from recsys.errors import UserError
from testnet.bench.large_home import Rewindable, fill
from testnet.network import open_testnet
from testnet.progress import progress

# friends, posts, reactions to them, and cached posts from each friend
_HOMES = {"new": (5, 20, 40, 20), "large": (500, 20_000, 500_000, 50)}
_REPEATS = 5


class _Things(NamedTuple):
    """What one repeat acts on."""

    own: str
    theirs: str
    friend: str
    fresh: str  # a name not used before


class _Action(NamedTuple):
    python: Callable[[Peer, _Things], object]
    route: str
    body: dict[str, Any] | None = None
    command: str = ""


def _person(verb: str, call: Callable[[Peer], Callable[[str], object]]) -> _Action:
    return _Action(
        lambda p, t: call(p)(t.friend), f"POST /people/{verb}", {"who": "{friend}"}, f"{verb} {{friend}}"
    )


_ACTIONS = {
    "status": _Action(lambda p, t: p.delivery.outbox.untaken(), "GET /status", command="status"),
    "first page": _Action(lambda p, t: p.timeline.page(), "GET /timeline"),
    "newest first": _Action(lambda p, t: p.timeline.page(order="newest"), "GET /timeline?order=newest"),
    "timeline": _Action(lambda p, t: p.timeline.fetch(), "POST /timeline/fetch", command="timeline"),
    "friends": _Action(lambda p, t: p.friends.all(), "GET /friends", command="friends"),
    "notifications": _Action(
        lambda p, t: p.notifications.latest(), "GET /notifications", None, "notifications"
    ),
    "own posts": _Action(lambda p, t: p.reading.posts_by(), "GET /posts", command="posts"),
    "show": _Action(lambda p, t: p.reading.thread(t.own), "GET /posts/{own}", command="show {own}"),
    "reactions": _Action(
        lambda p, t: p.ratings.of(t.own), "GET /posts/{own}/reactions", None, "reactions {own}"
    ),
    "sent": _Action(lambda p, t: p.delivery.gate.record.read(), "GET /sent"),
    "invite": _Action(lambda p, t: p.friends.invite(), "POST /invites", command="invite"),
    "post": _Action(lambda p, t: p.posts.publish("Hello"), "POST /posts", {"text": "Hello"}, "post Hello"),
    "react": _Action(
        lambda p, t: p.reactions.add(t.theirs),
        "POST /posts/{theirs}/reactions",
        {"kind": "like"},
        "react {theirs} like",
    ),
    "unreact": _Action(
        lambda p, t: p.reactions.remove(t.theirs),
        "DELETE /posts/{theirs}/reactions",
        None,
        "unreact {theirs}",
    ),
    "reply": _Action(
        lambda p, t: p.replies.add(t.theirs, "Yes"),
        "POST /posts/{theirs}/replies",
        {"text": "Yes"},
        "reply {theirs} Yes",
    ),
    "less": _Action(
        lambda p, t: p.timeline.show_less(t.theirs), "POST /posts/{theirs}/less", None, "less {theirs}"
    ),
    "delete": _Action(lambda p, t: p.posts.delete(t.own), "DELETE /posts/{own}", command="delete {own}"),
    "dismiss": _Action(
        lambda p, t: p.timeline.dismiss(t.theirs), "POST /posts/{theirs}/dismiss", None, "dismiss {theirs}"
    ),
    "people": _Action(lambda p, t: p.people.all(), "GET /people", command="people"),
    "rename": _Action(
        lambda p, t: p.profile.update(name=t.fresh),
        "PATCH /profile",
        {"name": "{fresh}"},
        "profile --name {fresh}",
    ),
    "new circle": _Action(
        lambda p, t: p.circles.create(t.fresh), "POST /circles", {"name": "{fresh}"}, "circle create {fresh}"
    ),
    "circles": _Action(lambda p, t: p.circles.all(), "GET /circles", command="circle list"),
    "doctor": _Action(lambda p, t: examine(p), "POST /doctor"),
    "metrics": _Action(lambda p, t: metrics(p), "GET /metrics", command="metrics"),
    "mute": _person("mute", lambda p: p.people.mute),
    "block": _person("block", lambda p: p.friends.block),
}


async def status_ratio() -> dict[str, float]:
    async with open_testnet(servers=0) as net:
        peer = await net.start("alone")
        async with serve(peer):
            rounds = [
                (await _waited(_run, sys.executable, "-c", "pass"), await _waited(_command, peer, "status"))
                for _ in range(15)
            ]
    return {
        "status_ms": median(ours for _, ours in rounds),
        "status_vs_python": median(ours / bare for bare, ours in rounds),
    }


async def interface_times() -> dict[str, float]:
    """Median milliseconds, keyed "action/interface/home". The friends are offline."""
    figures = {}
    for size, counts in _HOMES.items():
        async with open_testnet(servers=0) as net:
            clock = Rewindable(time.time())
            await fill(await net.start(size, clock=clock), clock, *counts)
            await net.stop(size)
            figures[f"open/python/{size}"] = await _waited(net.start, size)
            home, in_thread = net.peers[size].home, trio.to_thread.run_sync
            figures[f"export/python/{size}"] = await _waited(in_thread, export, home, net.folder / "export")
            figures[f"backup/python/{size}"] = await _waited(
                in_thread, back_up, home, net.folder / "backup", "a passphrase"
            )
            async with serve(net.peers[size]):
                figures |= {
                    f"{key}/{size}": ms for key, ms in (await _time_all(net.peers[size], size)).items()
                }
    return figures


async def _time_all(peer: Peer, size: str) -> dict[str, float]:
    figures = {}
    with progress(f"Timing the {size} home", len(_ACTIONS)) as advance:
        for name, action in _ACTIONS.items():
            for face, act in {"python": _call, "http": _request, "command": _type}.items():
                if face != "command" or action.command:
                    times = [await _waited(act, peer, action, await _reset(peer)) for _ in range(_REPEATS)]
                    figures[f"{name}/{face}"] = median(times)
            advance(1)
    return figures


async def _reset(peer: Peer) -> _Things:
    """Let the last action's background work end, and choose what the next acts on."""
    peer.context.db.write("DELETE FROM outbox")
    await trio.sleep(0.05)
    if not peer.posts.newest(None, 1):
        peer.posts.publish("Hello")
    friend = peer.context.db.value("SELECT peer FROM people ORDER BY blocked, muted")
    posts = (post for shelf in peer.shelves.by_source.values() for post in shelf.ids)
    return _Things(peer.posts.newest(None, 1)[0].id, next(posts, ""), friend, os.urandom(6).hex())


async def _call(peer: Peer, action: _Action, things: _Things) -> None:
    if isawaitable(result := action.python(peer, things)):
        await result


async def _request(peer: Peer, action: _Action, things: _Things) -> None:
    method, path = action.route.format(**things._asdict()).split()
    body = action.body and {key: text.format(**things._asdict()) for key, text in action.body.items()}
    await trio.to_thread.run_sync(exchange, str(peer.home), method, "/api" + path, body)


async def _type(peer: Peer, action: _Action, things: _Things) -> None:
    await _command(peer, *action.command.format(**things._asdict()).split())


async def _command(peer: Peer, *words: str) -> None:
    program = shutil.which("overlay-peer", path=sysconfig.get_path("scripts"))
    if program is None:
        raise UserError("overlay-peer is not installed beside this Python. Install the package first.")
    await _run(program, "--home", str(peer.home), *words)


async def _run(*arguments: str) -> None:
    # An installed program has its bytecode.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    await trio.run_process(arguments, capture_stdout=True, capture_stderr=True, env=environment)


async def _waited(work: Callable[..., Awaitable[object]], *arguments: object) -> float:
    began = time.perf_counter()
    await work(*arguments)
    return 1000 * (time.perf_counter() - began)
