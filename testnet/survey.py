"""Asking for every peer's timeline, and counting how that went."""

from dataclasses import dataclass

from overlay.peer import Peer
from overlay.wire.errors import Unreachable
from testnet.network import Testnet
from testnet.stage import PATIENCE


@dataclass
class Survey:
    peers: int
    friendships: int
    found_by_dht: int = 0
    asks: int = 0
    answered: int = 0
    timelines: int = 0  # that were not empty


async def survey(net: Testnet) -> Survey:
    peers = list(net.peers.values())
    result = Survey(len(peers), sum(len(peer.people.members()) for peer in peers) // 2)

    async def fetch(peer: Peer) -> None:
        asked = await peer.timeline.refresh(PATIENCE)
        result.asks += asked.asks
        result.answered += asked.answered
        result.timelines += bool(peer.timeline.page().items)

    async def find(peer: Peer) -> None:
        result.found_by_dht += await _find_again(peer)

    # One at a time, or the friend might dial first and make the lookup needless.
    await net.each(peers, find, "Finding a friend through the DHT", at_once=1)
    await net.each(peers, fetch, "Asking for timelines")
    return result


async def _find_again(peer: Peer) -> bool:
    """Forget one friend's address, and say whether the DHT then led to them."""
    live = peer.delivery.live
    before = live.counts["found_by_dht"]
    for friend in peer.people.members()[:1]:
        await live.hang_up(friend)
        peer.delivery.directory.forget_address(friend)
        try:
            await peer.asking.ask(friend)
        except Unreachable:
            return False
    return live.counts["found_by_dht"] > before
