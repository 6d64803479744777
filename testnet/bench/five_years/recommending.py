"""Discover and pools, as full as they get."""

import csv
import os
from pathlib import Path

import numpy as np
import trio

from overlay.discover.model import Model, download
from overlay.peer import Peer
from overlay.pools.circle.documents import write_learnt
from overlay.pools.circle.pool import CirclePool
from overlay.pools.documents import write_model
from overlay.pools.pool import Pool
from overlay.wire.discover import LISTING_SECONDS, sign_listing
from overlay.wire.kinds import Kind
from overlay.wire.records import content_id
from overlay.wire.rules.discover import DISCOVER
from overlay.wire.schema.core_pb2 import Letter
from overlay.wire.schema.discover_pb2 import Listing, Place
from overlay.wire.schema.social_pb2 import Post
from recsys.datasets.attributes import read_catalogue
from recsys.describers.host import MAX_CAPACITY
from recsys.describers.vectors import pack
from recsys.pooling.circle.model import CircleModel
from recsys.pooling.circle.terms import MAX_PAIRED
from recsys.pooling.sums import Sums
from testnet.bench.five_years.circles import CIRCLE
from testnet.bench.five_years.sizes import Sizes
from testnet.bench.members import Member
from testnet.bench.prose import Prose

POOL, CIRCLE_POOL = "Books 0", "Films 0"
_GENRES = ["action", "comedy", "crime", "drama", "horror", "romance", "war", "western"]
_CONTRIBUTORS = 200


async def add_listings(peer: Peer, sizes: Sizes) -> None:
    """Turn Discover on, list our posts, and host those of strangers, four by each."""
    model, prose, now = Model(download()), Prose(4), peer.context.clock()
    await peer.discover.turn_on(download())
    await peer.discover.placing.list_new()
    strangers = [Member(f"stranger {number}") for number in range(sizes.hosted // 4)]
    for author in 4 * strangers:
        post = Post(author=author.peer_id, nonce=os.urandom(16), created=int(now * 1000), public=True)
        post.text, post.author_name, contact = prose.text(), author.name, author.contact()
        listing = Listing(
            author=author.peer_id, post=content_id(body := post.SerializeToString()), body=body, version=1,
            expires=int((now + LISTING_SECONDS) * 1000), vector=pack(model.embed([post.text])[0]),
            card=contact.card, token=contact.token,
        )  # fmt: skip
        place = Place(listing=sign_listing(author.identity, listing)).SerializeToString()
        peer.discover.host.view.usual_load = MAX_CAPACITY  # a host takes about as much as others hold
        await peer.delivery.gate.admit(Letter(sender=author.peer_id, kind="Place", body=place), DISCOVER)
        await trio.lowlevel.checkpoint()


def write_catalogue(path: Path, items: range) -> Path:
    words = Prose().words
    with path.open("w", newline="") as file:
        rows = (
            [item, f"{words[1000 + item]} {words[item % 99]}".title(), 1950 + item % 75,
             f"{_GENRES[item % 8]}|{_GENRES[item // 8 % 8]}"]
            for item in items
        )  # fmt: skip
        csv.writer(file).writerows([["item", "title", "year", "genres"], *rows])
    return path


async def add_pools(peer: Peer, sizes: Sizes, folder: Path) -> None:
    """We coordinate them all. Their models are worked out here from made-up ratings, and not in rounds."""
    file = write_catalogue(folder / "catalogue.csv", range(sizes.items))
    catalogue, rng = read_catalogue(file, share=["year", "genres"]), np.random.default_rng(0)
    for number in range(sizes.pools):
        for name, circle in ((f"Books {number}", None), (f"Films {number}", CIRCLE)):
            pool = await peer.pools.create(name, catalogue, circle=circle)
            pool.import_ratings({str(item): 1 + item % 5 for item in range(0, sizes.items, 2)})
            rated = rng.random((_CONTRIBUTORS, sizes.items)) < np.linspace(0.8, 0.05, sizes.items)
            _learn(pool, rated * rng.integers(2, 11, rated.shape).astype(float))


def _learn(pool: Pool, steps: np.ndarray) -> None:
    """`steps` has a row for each contributor, and 0 for no rating."""
    raters = (steps > 0).sum(axis=0)
    if isinstance(pool, CirclePool):
        paired, held = np.arange(min(MAX_PAIRED, len(raters))), pool.holdings
        liking = np.where(steps > 0, steps / 4 - 1.5, 0)
        model = CircleModel(
            len(steps), raters, 2 * raters, 2 * liking.sum(axis=0), paired, np.cov(liking[:, paired].T)
        )
        learnt = write_learnt(pool.id, model, held.keys)
        held.history.write(held.space, Kind.POOL_MODEL, learnt, topic=bytes.fromhex(pool.id))
        return
    holdings = pool.membership.holdings
    shown = raters >= holdings.charter.floors.raters
    paired, totals = np.flatnonzero(shown), steps.sum(axis=0).astype(np.int64)
    products = (steps[:, paired].T @ steps[:, paired]).astype(np.int64)
    sums = Sums(len(steps), raters * shown, totals * shown, paired, products)
    holdings.keep_model(sums, write_model(sums))
