"""Strangers with Discover on, on the in-memory network."""

from tests.discover.topics import WordModel


async def strangers(world, *names):
    if not world.servers:
        await world.start("server", server=True)
    peers = [await world.start(name) for name in names]
    for peer in peers:
        await peer.discover.turn_on(WordModel())
    await world.settle(3)
    return peers


async def found(peer, text, **options):
    return [item.text for item in await peer.discover.search(text, **options)]


def holders(post, peers):
    return [peer for peer in peers if any(key.post == post for key in peer.discover.host.held)]


async def restart(world, peer):
    """Start a peer that was stopped."""
    again = await world.start(peer.home.name)
    await again.discover.turn_on(WordModel())
    return again
