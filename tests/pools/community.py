"""Ratings, a catalogue, and a pool of peers on the in-memory network."""

import numpy as np
import trio

from recsys.items.catalogue import Catalogue
from recsys.pooling.floors import Floors

SMALL = Floors(10, 3)


def random_rows(members, items, seed=0):
    """Ratings in half stars. Early items are popular, and the last are rare."""
    rng = np.random.default_rng(seed)
    rated = rng.random((members, items)) < np.linspace(0.8, 0.05, items)
    return [{int(item): int(rng.integers(2, 11)) for item in np.flatnonzero(row)} for row in rated]


def catalogue(items=20):
    values = np.random.default_rng(1).random((items, 2))
    titles = [f"Film {item}" for item in range(items)]
    return Catalogue([f"{item:04}" for item in range(items)], ["price", "quiet"], values, titles)


def stars(row):
    return {f"{item:04}": steps / 2 for item, steps in row.items()}


def films(peer):
    return peer.pools["films"]


async def gather(world, members, floors=SMALL, items=20):
    """Peers named m0, m1…, of whom the first is a server and coordinates the pool "films"."""
    peers = [await world.start(f"m{number}", server=not number) for number in range(members)]
    invite = (await peers[0].pools.create("films", catalogue(items), floors=floors)).invite()
    for peer in peers[1:]:
        await peer.pools.join(invite, accept_floors=floors.lowered)
    return peers


def rate(peers, rows):
    for peer, row in zip(peers, rows, strict=True):
        films(peer).import_ratings(stars(row))


async def until(peer, reached, seconds=900, step=0.25):
    """The peer's status, once `reached` says yes to it."""
    with trio.move_on_after(seconds):
        while not reached(status := await films(peer).status(refresh=False)):
            await trio.sleep(step)
        return status
    raise AssertionError(f"still {status}")


async def model_of(peer, contributions):
    await until(peer, lambda status: status.model and status.model.contributions >= contributions)
    return await films(peer).membership.holdings.model()
