"""Opens a home, and runs its peer."""

import os
import platform
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import trio

from overlay.delivery.accounts import Admit, check_admit
from overlay.delivery.context import Context
from overlay.devices.enrolling import Enrolling
from overlay.devices.keys import name_device, own_name, settle_key
from overlay.peer import Peer
from overlay.restoring import mark_restored
from overlay.social.tallies import Noise, system_noise
from overlay.store.caches import in_words
from overlay.store.database import Database
from overlay.store.opening import open_home, repair_caches
from overlay.store.scratch import sweep
from overlay.wire.records import check_text
from overlay.wire.transport import OpenTransport
from recsys import p2pcf
from recsys.errors import UserError

_SWEEP_SECONDS = 60  # how long the copy that a killed backup made can stay beside a running peer


@asynccontextmanager
async def open_peer(
    home: str | os.PathLike[str],
    *,
    name: str | None = None,
    listen: Sequence[str] | None = None,
    bootstrap: Sequence[str] = (),
    server: bool = False,
    admit: Admit | None = None,
    announce: Sequence[str] = (),
    relays: Sequence[str] = (),
    mdns: bool = False,
    upnp: bool = False,
    link: str | None = None,
    words: str | None = None,
    device_name: str | None = None,
    keep_unsent: bool = False,
    scoring: str | p2pcf.Ranker = "private",
    kinds: Mapping[str, float] | None = None,
    transport: OpenTransport | None = None,
    clock: Callable[[], float] = time.time,
    noise: Noise = system_noise,
    rng: np.random.Generator | None = None,
    strict: bool = False,
    cover: bool = True,
    asleep: bool = False,
    frugal: bool = False,
) -> AsyncIterator[Peer]:
    """Run the peer that lives in the folder `home`, creating it if need be.

    `bootstrap` names servers to join through, and is needed once. `kinds` adds kinds of reaction, or changes
    weights. `transport`, `clock`, `noise`, `rng`, `strict` and `cover` are for tests and testnets: without
    `cover`, a like leaves at once, and so shows in the traffic. `admit` says
    who may open a mailbox on a server, "invited" or "anyone", and is remembered.

    With no `listen`, it listens on every interface. `relays` are plain libp2p relays to hold a circuit on.
    `mdns` finds peers on the local network, and shows them this one. `upnp` asks the router for a port.

    `asleep` is for a `transport` that cannot dial yet: the first sync then waits for `peer.wake()`.

    `frugal` is for hundreds of peers in one process: each keeps smaller database caches, and is slower.

    With `link`, a code from `devices.add`, or with the recovery `words` and `bootstrap`, a new home becomes
    another device of that person. `device_name` is what their devices call it. There `name` does that too,
    and leaves the person's name as it is. A revoked home can join again too. If things that were done in it
    never left it, `keep_unsent` must say that they are the person's own.
    """
    try:
        trio.lowlevel.current_task()
    except RuntimeError:
        raise UserError(
            "A peer runs under trio, not asyncio. Start your program with trio.run(main)."
        ) from None
    for address in (*(listen or ()), *bootstrap, *announce, *relays):
        check_text("address", address)
    check_admit(admit, server)
    folder = Path(home).expanduser()
    ranker = p2pcf.load_ranker(scoring) if isinstance(scoring, str) else scoring
    try:
        # Before the home's key is settled, it must not take a server's port or announce an address.
        visiting = transport or _visiting_transport(listen, bootstrap)
        joining = link is not None or words is not None
        device_name = device_name or (joining and name) or platform.node()
        if joining:
            enrolling = Enrolling(folder, device_name, bootstrap, visiting, clock, mark_restored)
            await enrolling.run(link, words, keep_unsent)
        with open_home(folder, frugal) as (identity, db):
            emptied = repair_caches(db)
            identity = await settle_key(folder, identity, db, server, visiting)
            name_device(db, device_name)
            name = own_name(db, name, joining)
            # One call waits for a peer that is still starting, and more would add nothing.
            wake, wakings = trio.open_memory_channel[None](1)
            if transport is None:
                from overlay.net import libp2p_transport

                transport = libp2p_transport(
                    listen=listen,
                    server=server,
                    # Others remember a server's address, so it keeps the port that it was first given.
                    port=db.setting("port", 0) if server else 0,
                    named=bootstrap,
                    announce=announce,
                    relays=relays,
                    mdns=mdns,
                    upnp=upnp,
                    on_wake=partial(_offer, wake),
                )
            async with transport(identity) as network, trio.open_nursery() as nursery:
                context = Context(identity, db, clock, nursery, strict)
                if emptied:
                    context.log.warning("emptied a damaged cache", lost=in_words(emptied))
                context.every(_SWEEP_SECONDS, lambda: sweep(folder), first=_SWEEP_SECONDS)
                weights = {**p2pcf.KINDS, **(kinds or {})}
                peer = Peer(
                    folder,
                    context,
                    network,
                    server,
                    ranker,
                    weights,
                    noise,
                    rng or np.random.default_rng(),
                    cover,
                )
                try:
                    if admit and peer.delivery.mailbox:
                        peer.delivery.mailbox.accounts.admit = admit
                    if name is not None:
                        peer.profile.update(name=name)
                    await peer._start(bootstrap, asleep)
                    _remember_port(db, peer)
                    nursery.start_soon(_wake_on, wakings, peer)
                    yield peer
                    await peer.finish_sending()
                finally:
                    peer._close()
                    nursery.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        # The nurseries are our own affair: the caller's `except` should see the error that was raised.
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        raise error from error.__cause__


def _visiting_transport(listen: Sequence[str] | None, bootstrap: Sequence[str]) -> OpenTransport:
    from overlay.net import libp2p_transport

    anywhere = [re.sub(r"/tcp/\d+.*", "/tcp/0", address) for address in listen or ["/ip4/0.0.0.0/tcp/0"]]
    return libp2p_transport(listen=anywhere[:1], server=False, named=bootstrap)


def _offer(wake: trio.MemorySendChannel[None]) -> None:
    with suppress(trio.WouldBlock):
        wake.send_nowait(None)


async def _wake_on(wakings: trio.MemoryReceiveChannel[None], peer: Peer) -> None:
    async for _ in wakings:
        peer.wake()


def _remember_port(db: Database, peer: Peer) -> None:
    direct = [address for address in peer.transport.addrs if address.split("/")[-2:-1] == ["tcp"]]
    if peer.server and direct:
        db.set_setting("port", int(direct[-1].rpartition("/")[2]))
