"""Running the peer until it is told to stop."""

import logging
import math
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click
import structlog
import trio

from overlay.cli.session import Session
from overlay.delivery.accounts import Admit
from overlay.delivery.site import site_address
from overlay.opening import open_peer
from overlay.peer import Peer
from overlay.push.allowed import read_services
from overlay.store.home import SERVER_MARK, write_private
from overlay.upkeep.autostart import remember_options
from overlay.web.server import serve
from overlay.wire.posts import is_kind

Report = tuple[dict[str, object], list[str]]  # more for the ready line, as JSON and in words
Beside = Callable[[Peer], AbstractAsyncContextManager[Report]]  # what runs for as long as the peer does


@dataclass(frozen=True)
class Settings:
    name: str | None
    listen: tuple[str, ...]
    bootstrap: tuple[str, ...]
    serve: bool | None
    admit: Admit | None
    announce: tuple[str, ...]
    site: str | None
    push: tuple[str, ...]
    web_port: int
    relays: tuple[str, ...] = ()
    mdns: bool = False
    upnp: bool = False
    link: str | None = None
    recover: bool = False
    keep_unsent: bool = False
    device_name: str | None = None
    scoring: str = "private"
    kinds: tuple[str, ...] = ()
    verbose: bool = False
    command: tuple[str, ...] = ()  # the command that these came from, if any

    def lasting(self) -> list[str]:
        """The options that a home does not remember by itself."""
        if self.command:
            return list(self.command)
        pairs = [("--listen", each) for each in self.listen] + [
            ("--announce", each) for each in self.announce
        ]
        pairs += [("--relay", each) for each in self.relays]
        pairs += [("--kind", each) for each in self.kinds]
        pairs += [("--scoring", self.scoring), ("--web-port", str(self.web_port))]
        return [word for pair in pairs for word in pair] + ["--mdns"] * self.mdns + ["--upnp"] * self.upnp

    def weights(self) -> dict[str, float]:
        weights = {}
        for given in self.kinds:
            kind, _, number = given.partition("=")
            try:
                weights[kind] = weight = float(number)
            except ValueError:
                weight = math.nan
            if not (is_kind(kind) or kind == "reply") or not -1 <= weight <= 1:
                raise click.UsageError(
                    f"--kind cannot be '{given}'. Give a short lower-case word and a weight from -1 to 1, "
                    "as in cooked=1."
                )
        return weights


def run_peer(
    session: Session,
    settings: Settings,
    on_ready: Callable[[], None],
    beside: Beside = lambda peer: nullcontext(({}, [])),
) -> None:
    # Through `logging`, which carries on if the log's disk is full or its pipe has closed.
    log = logging.Logger("overlay")
    log.addHandler(logging.StreamHandler(sys.stderr))
    renderer = (
        structlog.processors.JSONRenderer() if session.json else structlog.dev.ConsoleRenderer(colors=False)
    )
    structlog.configure(
        processors=[structlog.processors.add_log_level, structlog.processors.TimeStamper("iso"), renderer],
        wrapper_class=structlog.make_filtering_bound_logger(
            logging.DEBUG if settings.verbose else logging.INFO
        ),
        logger_factory=lambda *names: log,
    )
    trio.run(_until_signalled, partial(_run, session, settings, settings.weights(), on_ready, beside))


async def _until_signalled(work: Callable[[list[Peer]], Awaitable[None]]) -> None:
    running: list[Peer] = []
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(work, running)
            await anext(signals)
            for peer in running:
                await peer.finish_sending()
            nursery.cancel_scope.cancel()


async def _run(
    session: Session,
    settings: Settings,
    weights: dict[str, float],
    on_ready: Callable[[], None],
    beside: Beside,
    running: list[Peer],
) -> None:
    site = settings.site and site_address(settings.site)
    services = read_services(settings.push)
    mark = Path(session.home, SERVER_MARK)
    server = ("" in settings.bootstrap or mark.exists()) if settings.serve is None else settings.serve
    opening = open_peer(
        session.home,
        name=settings.name,
        link=settings.link,
        words=_ask_words() if settings.recover else None,
        device_name=settings.device_name,
        keep_unsent=settings.keep_unsent,
        listen=settings.listen or None,
        bootstrap=[address.strip() for address in settings.bootstrap if address],
        server=server,
        admit=settings.admit,
        announce=settings.announce,
        relays=settings.relays,
        mdns=settings.mdns,
        upnp=settings.upnp,
        scoring=settings.scoring,
        kinds=weights,
    )
    async with opening as peer, serve(peer, settings.web_port, in_background=True) as url:
        if site is not None:
            peer.delivery.site.choose(site)
        if settings.push:
            peer.push.allow(*services)
        if not server:
            mark.unlink(missing_ok=True)
        elif not mark.exists():
            write_private(mark, b"")
        remember_options(peer.home, settings.lasting())
        ready = {"event": "ready", "peer_id": peer.peer_id, "addrs": peer.addrs, "url": url}
        async with beside(peer) as (more, lines):
            *greeting, last = _greeting(peer, url)
            session.show(ready | more, [*greeting, *lines, last])
            running.append(peer)
            on_ready()
            await trio.sleep_forever()


def _ask_words() -> str:
    if given := os.environ.get("OVERLAY_WORDS"):
        return given
    return str(click.prompt("Recovery words", err=True)) if sys.stdin.isatty() else sys.stdin.read(4096)


def _greeting(peer: Peer, url: str) -> list[str]:
    lines = [f"{peer.profile.name} is {peer.peer_id}"]
    if peer.server:
        lines += [f"Others can join with: --bootstrap {address}" for address in peer.addrs]
        if (mailbox := peer.delivery.mailbox) and mailbox.accounts.admit == "invited":
            lines.append(
                "This server admits by invitation only. Make one with 'overlay-peer invite --server'."
            )
    elif not peer.delivery.servers.known():
        lines.append(
            "This peer knows no server yet. It joins a friend's network when you accept their invite."
        )
    if peer.devices.revoked:
        lines.append("This device was revoked. Start it with --link or --recover to use it again.")
    elif not peer.history.caught_up:
        lines.append("This peer is catching up, and serves nobody until it has. See 'overlay-peer catch-up'.")
    return [*lines, f"Ready. Ctrl-C stops the peer. Your page, for you alone: {url}"]
