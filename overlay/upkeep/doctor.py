"""A running peer's health. Each check tries the real thing, and says what to fix."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from ipaddress import ip_address

import trio

from overlay.peer import Peer
from overlay.upkeep.disk import examine_home
from overlay.upkeep.findings import Finding, counted
from overlay.wire import limits
from overlay.wire.cards import names_of, open_card
from overlay.wire.errors import Unreachable
from overlay.wire.kinds import Sort

_CHECK_SECONDS = 20
_NEARLY_FULL = 0.9
_SECOND_SERVER = "Have someone run 'overlay-peer --serve --bootstrap ADDR' on another machine."
_KEEP_RUNNING = "Leave the peer running: it keeps trying."
_UPGRADE_SERVER = "Ask your server's operator whether it is running, and has been upgraded."
_OPEN_PORT = "Open its TCP port in the firewall. If its public IP is not its own, pass --announce or --upnp."


async def examine(peer: Peer) -> list[Finding]:
    """Joins again, looks up our own card, empties our mailboxes, and reads the database."""
    if peer.devices.revoked:
        revoked = Finding(
            "device", "failed", "This device was revoked.", "Link it again, or use your recovery words."
        )
        return [revoked, *await trio.to_thread.run_sync(examine_home, peer.home)]
    joined = await _in_time("bootstrap", _bootstrap, peer)
    findings = [joined]
    if joined.state != "failed":  # the rest would only repeat it
        findings += [await _in_time("dht", _dht, peer), _reachability(peer)]
        findings.append(await _in_time("mailboxes", _mailboxes, peer))
    findings += [_history(peer), _outbox(peer), *_hosting(peer)]
    return findings + await trio.to_thread.run_sync(examine_home, peer.home)


async def _in_time(name: str, check: Callable[[Peer], Awaitable[Finding]], peer: Peer) -> Finding:
    with trio.move_on_after(_CHECK_SECONDS):
        return await check(peer)
    return Finding(
        name, "failed", f"No answer came in {_CHECK_SECONDS} s.", "Check this machine's connection."
    )


async def _bootstrap(peer: Peer) -> Finding:
    servers = peer.delivery.servers
    if not servers.known() and not peer.server:
        fix = "Accept a friend's invite, or restart with --bootstrap ADDR."
        return Finding("bootstrap", "failed", "This peer knows no server.", fix)
    with suppress(Unreachable):
        await servers.check_in()
    others, known = len(servers.answering()), len(servers.known())
    found = f"{others} of {counted(known, 'known server')} answered."
    if not others and not peer.server:
        fix = (
            "Check this machine's connection. If the servers have gone, restart with a new --bootstrap ADDR."
        )
        return Finding("bootstrap", "failed", found, fix)
    if others + peer.server == 1:
        return Finding("bootstrap", "warning", "The network depends on one server.", _SECOND_SERVER)
    return Finding("bootstrap", "ok", found)


async def _dht(peer: Peer) -> Finding:
    with suppress(Unreachable):
        await peer.delivery.servers.publish()
        version = peer.delivery.directory.own.version
        if (card := await peer.transport.lookup(names_of(peer.delivery.directory.own)[-1])) and open_card(
            card
        ).version == version:
            return Finding("dht", "ok", "A lookup finds this peer's current addresses.")
        if card and open_card(card).version > version:
            fix = "If this peer also runs on another machine, stop one of them. Then restart this one."
            return Finding(
                "dht", "failed", "The servers list newer addresses for this peer than it has given.", fix
            )
    fix = "Try again in a minute. If it lasts, restart with another --bootstrap ADDR."
    return Finding("dht", "failed", "A lookup does not find this peer.", fix)


def _reachability(peer: Peer) -> Finding:
    check, state = "reachability", peer.transport.health()["reachability"]
    if state == "local":
        fix = (
            "To let other machines in, restart with --listen /ip4/0.0.0.0/tcp/0, or run 'host' with a domain."
        )
        return Finding(check, "warning", "This peer listens on loopback alone.", fix)
    if peer.server and state in ("relayed", "unreachable"):
        return Finding(check, "failed", "Another server could not dial this one.", _OPEN_PORT)
    if peer.server and not any(map(_is_public, peer.addrs)):
        fix = "To serve beyond this network, pass --upnp, or forward a port and --announce /ip4/IP/tcp/PORT."
        return Finding(check, "warning", "This server advertises only private addresses.", fix)
    if state == "direct":
        return Finding(check, "ok", "A server dialled this peer back.")
    if state == "relayed":
        return Finding(check, "ok", "This peer is behind a router, and friends reach it through a relay.")
    if state == "unreachable":
        fix = "Mail still arrives. Forward a TCP port to this machine, and give it in --listen."
        return Finding(check, "failed", "Nobody can dial this peer, and no server relays for it.", fix)
    fix = "Join from another network with --bootstrap and this peer's address." * peer.server
    return Finding(check, "warning", "No other server has tried to dial this peer.", fix or "Try again soon.")


def _is_public(address: str) -> bool:
    return ip_address(address.split("/")[2]).is_global if address.startswith("/ip") else True


async def _mailboxes(peer: Peer) -> Finding:
    mail = peer.delivery.mail
    if peer.delivery.restored:  # a letter may concern a friend or a post that has yet to come back
        return Finding("mailboxes", "warning", "Mail waits until this peer has caught up.", _KEEP_RUNNING)
    await mail.collect()
    working = sum(not mail.failures[server] for server in mail.server_ids())
    found = f"{counted(working, 'mailbox')} answered."
    if working >= limits.MAILBOXES or (peer.server and working):
        return Finding("mailboxes", "ok", found)
    if mail.problem and not peer.server:
        return Finding(
            "mailboxes", "failed", mail.problem, "Ask a member for an invite, or for another server."
        )
    if working or peer.server:
        unless = "If it fails" if working else "Without one"
        found += f" {unless}, what friends send reaches this peer only while both are online."
        return Finding("mailboxes", "warning", found, _SECOND_SERVER)
    # A server of an earlier release still answers in the DHT, but not for mail.
    fix = _UPGRADE_SERVER if mail.server_ids() else _SECOND_SERVER
    return Finding("mailboxes", "failed", "No server holds mail for this peer.", fix)


def _history(peer: Peer) -> Finding:
    history = peer.history
    if behind := history.behind():
        fix = f"{_KEEP_RUNNING} If nobody who held your history is left, run 'overlay-peer catch-up --now'."
        if not history.caught_up:
            found = "This peer was restored and has not caught up, so it sends nothing and serves nobody."
            return Finding("history", "failed", found, fix)
        circles = sum(space.sort is Sort.CIRCLE for space in behind)
        what = f"on {counted(circles, 'circle')}" if circles else "on everyone's posts"
        return Finding("history", "warning", f"This peer was restored and has not caught up {what}.", fix)
    if waiting := history.waiting():
        found = f"No server or friend has yet taken {counted(waiting, 'change')} that you made."
        return Finding("history", "warning", found, _KEEP_RUNNING)
    return Finding("history", "ok", "Nothing that this peer wrote is waiting to leave.")


def _outbox(peer: Peer) -> Finding:
    outbox = peer.delivery.outbox
    if untaken := outbox.untaken():
        found = f"No friend or mailbox has yet taken {counted(untaken, 'message')}."
        return Finding("outbox", "warning", found, _KEEP_RUNNING)
    return Finding("outbox", "ok", f"All is sent, with {counted(len(outbox), 'message')} not yet collected.")


def _hosting(peer: Peer) -> list[Finding]:
    if not peer.delivery.mailbox:
        return []
    usage = peer.delivery.mailbox.usage()
    size = peer.delivery.mailbox.room.used()
    found = f"This server holds {size / 1e6:,.1f} MB, for {counted(usage['owners'], 'mailbox')}."
    if max(size / limits.SERVER_QUOTA, usage["owners"] / limits.MAX_MAILBOX_OWNERS) > _NEARLY_FULL:
        return [Finding("hosting", "warning", found + " It is nearly full.", _SECOND_SERVER)]
    return [Finding("hosting", "ok", found)]
