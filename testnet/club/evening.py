"""A club's first evening: joining, an announcement and a removal, with people coming and going."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import trio

from overlay.delivery.gate import Passage
from overlay.peer import Peer
from overlay.wire.kinds import Kind
from recsys.errors import UserError
from testnet.audit.records import records_in
from testnet.network import Testnet, open_testnet

_CIRCLE, _ORGANISER = "Club", "organiser"
_PATIENCE = 60  # seconds without progress, after which the figure stands as it is


@dataclass
class Evening:
    members: int
    joined_while_away: int = 0
    friendships: int = 0
    asleep: int = 0
    announced: int = 0
    later_readers: int = 0
    sent_to_removed: int = 0
    wrongly_admitted: int = 0


async def hold_evening(members: int) -> Evening:
    result, names = Evening(members), [f"member {number}" for number in range(1, members + 1)]
    async with open_testnet(strict=True) as net:
        organiser = await net.start(_ORGANISER)
        organiser.circles.create(_CIRCLE)
        invite = organiser.circles.invite(_CIRCLE)
        await _move_in(net, invite, names, result)
        await _remove_one(net, invite, names, result)
    return result


async def _move_in(net: Testnet, invite: str, names: list[str], result: Evening) -> None:
    async def join(name: str) -> None:
        peer = await net.start(name, bootstrap=[])  # a newcomer has nothing but the invite
        await peer.friends.accept(invite)

    quarter = len(names) // 4
    await net.each(names[:-quarter], join, "Joining")
    await net.settle()
    await net.stop(_ORGANISER)
    await net.each(names[-quarter:], join, "Joining while the organiser is offline")
    result.joined_while_away = sum(net.peers[name].circles.get(_CIRCLE).state == "pending" for name in names)

    # Half of the sleepers have not been admitted yet, and the organiser has gone again before they wake.
    sleepers = names[: quarter // 2] + names[quarter // 2 - quarter :]
    await net.each(sleepers, net.stop)
    organiser = await net.start(_ORGANISER)
    await _count_up(lambda: len(organiser.people.members()), len(names))
    post = organiser.posts.publish("We meet on Friday", circle=_CIRCLE, pinned_until=time.time() + 86400)
    await net.settle()
    await net.stop(_ORGANISER)
    await net.start_all(sleepers, "Waking")
    peers = [net.peers[name] for name in names]
    await _count_up(lambda: sum(_was_told(peer, post) for peer in peers), len(peers))
    result.asleep = len(sleepers)
    result.announced = sum(_was_told(peer, post) and _top(peer) == [post] for peer in peers)

    peers.append(await net.start(_ORGANISER))
    result.friendships = await _count_up(lambda: _friendships(peers), len(peers) * len(names) // 2)
    await net.settle()


async def _remove_one(net: Testnet, invite: str, names: list[str], result: Evening) -> None:
    sleeper, removed = names[0], net.peers[names[1]]

    def watch(passage: Passage) -> None:
        """The sleeper writes only this one post, so we know it without opening it."""
        if not passage.outbound:
            written = {(record.kind, net.names.get(record.writer)) for record in records_in(passage.message)}
            result.sent_to_removed += (Kind.POST, sleeper) in written

    removed.delivery.gate.taps.append(watch)
    await net.stop(sleeper)
    net.peers[_ORGANISER].circles.remove(_CIRCLE, removed.peer_id, keep_invite=True)
    await net.settle()
    await net.stop(_ORGANISER)
    author = await net.start(sleeper)
    post = author.posts.publish("Written after the removal", circle=_CIRCLE)
    await net.settle()
    space = author.archive.space_of(author.posts.find(post))
    for holder in (author, *net.servers.values()):
        await removed.history.sync_with(holder.peer_id, space)
    organiser = await net.start(_ORGANISER)
    others = [peer for peer in net.peers.values() if peer not in (author, removed)]
    result.later_readers = await _count_up(
        lambda: sum(bool(p.archive.get(post)) for p in others), len(others)
    )

    with suppress(UserError):
        await removed.friends.accept(invite)
    organiser.circles.revoke(_CIRCLE)
    latecomer = await net.start("latecomer", bootstrap=[])
    with suppress(UserError):
        await latecomer.friends.accept(invite)
    await net.settle()
    result.wrongly_admitted = sum(organiser.people.is_friend(peer.peer_id) for peer in (removed, latecomer))


async def _count_up(count: Callable[[], int], goal: int) -> int:
    """Wait until `count` reaches `goal` or stops moving, and return it."""
    last, since = count(), trio.current_time()
    while last < goal and trio.current_time() - since < _PATIENCE:
        await trio.sleep(0.2)
        if (now := count()) != last:
            last, since = now, trio.current_time()
    return last


def _friendships(peers: list[Peer]) -> int:
    """Those that both sides hold."""
    held = {(peer.peer_id, friend) for peer in peers for friend in peer.people.members()}
    return sum((friend, peer) in held for peer, friend in held) // 2


def _was_told(peer: Peer, post: str) -> bool:
    return any(notice.post == post for notice in peer.notifications.latest(limit=1000))


def _top(peer: Peer) -> list[str]:
    return [item.id for item in peer.timeline.page(limit=1).items]
