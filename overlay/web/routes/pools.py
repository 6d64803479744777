"""Pools. `pool` is a pool's name, or a prefix of its id."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, TypeVar

import trio
from fastapi import APIRouter, Query, Request

from overlay.pools.results import Item, Method, Status
from overlay.web.routes.given import Form, Limit, ThePeer
from recsys.datasets.columns import parse_columns
from recsys.errors import UserError
from recsys.items.catalogue import Catalogue
from recsys.pooling.floors import Floors
from recsys.pooling.pick import Pick
from recsys.pooling.scale import Scale

router = APIRouter(prefix="/pools", tags=["pools"])

T = TypeVar("T")
Lines = Annotated[str, Query(description="One entry a line, as on the command line.")]


class Joining(Form):
    invite: str
    accept_floors: bool = False


class Rating(Form):
    item: str  # an id or a title
    rating: float | None  # null takes the rating back


@dataclass
class PoolInvite:
    invite: str


@dataclass
class Imported:
    imported: int
    skipped: int


@dataclass
class ColumnPreview:
    name: str
    examples: list[str]


@dataclass
class Columns:
    always: list[ColumnPreview]  # the ids and any titles
    optional: list[ColumnPreview]  # members get only those that `share` names


@dataclass
class Left:
    id: str
    name: str


@router.get("")
async def pools(peer: ThePeer, refresh: bool = False) -> list[Status]:
    """With `refresh`, the coordinators are asked first."""
    async with trio.open_nursery() as nursery:
        for pool in peer.pools if refresh else ():
            nursery.start_soon(pool.membership.look)
    return [await pool.status(refresh=False) for pool in peer.pools]


@router.post("/columns")
async def columns(request: Request, column: Lines = "", file: str = "catalogue") -> Columns:
    """What members could get of the catalogue's file, which is the body. Nothing is saved or sent."""

    def read(path: Path) -> Columns:
        from recsys.datasets.sharing import catalogue_columns

        found = catalogue_columns(path, parse_columns(column.splitlines()))
        return Columns(
            [ColumnPreview(each.name, each.examples) for each in found.always],
            [ColumnPreview(each.name, each.examples) for each in found.optional],
        )

    return await _read_upload(request, file, read)


@router.post("")
async def create(
    peer: ThePeer,
    request: Request,
    name: str,
    column: Lines = "",
    order: Lines = "",
    share: Lines = "",
    file: str = "catalogue",
    low: float = Scale.low,
    high: float = Scale.high,
    step: float = Scale.step,
    min_members: int = Floors.contributors,
    min_raters: int | None = None,
) -> Status:
    """The body is the catalogue's file, and `file` its name. `share` names the columns for members."""
    scale, floors = Scale(low, high, step), Floors.around(min_members, min_raters)

    def read(path: Path) -> Catalogue:
        from recsys.datasets.attributes import read_catalogue
        from recsys.datasets.words import parse_orders

        roles, orders = parse_columns(column.splitlines()), parse_orders(order.splitlines())
        return read_catalogue(path, roles, orders, share=[*filter(str.strip, share.splitlines())])

    pool = await peer.pools.create(name, await _read_upload(request, file, read), scale, floors)
    return await pool.status()


@router.post("/join")
async def join(peer: ThePeer, form: Joining) -> Status:
    """If the coordinator is away, the state is `pending`, and joining finishes by itself."""
    return await (await peer.pools.join(form.invite, form.accept_floors)).status()


@router.post("/leave")
async def leave(peer: ThePeer, pool: str) -> Left:
    left = await peer.pools.leave(pool)
    return Left(left.id, left.name)


@router.post("/invite")
async def invite(peer: ThePeer, pool: str) -> PoolInvite:
    return PoolInvite(peer.pools[pool].invite())


@router.get("/status")
async def status(peer: ThePeer, pool: str, refresh: bool = True) -> Status:
    return await peer.pools[pool].status(refresh)


@router.get("/items")
async def items(
    peer: ThePeer, pool: str, search: str = "", rated: bool = False, limit: Limit = 50
) -> list[Item]:
    return peer.pools[pool].items(search, rated)[:limit]


@router.post("/rate")
async def rate(peer: ThePeer, pool: str, form: Rating) -> Item:
    found = peer.pools[pool]
    return found.unrate(form.item) if form.rating is None else found.rate(form.item, form.rating)


@router.post("/import")
async def import_ratings(
    peer: ThePeer,
    request: Request,
    pool: str,
    column: Lines = "",
    file: str = "ratings",
    skip_unknown: bool = False,
) -> Imported:
    """The body is a file of one person's ratings, and `file` its name."""
    found = peer.pools[pool]

    def read(path: Path) -> dict[str, float]:
        from recsys.datasets.ratings import read_own_ratings

        return read_own_ratings(path, parse_columns(column.splitlines()))

    ratings = await _read_upload(request, file, read)
    imported = found.import_ratings(ratings, skip_unknown)
    return Imported(imported, len(ratings) - imported)


@router.get("/picks")
async def picks(
    peer: ThePeer,
    pool: str,
    prefer: str = "",
    weights: Annotated[str, Query(pattern=r"^(-?[0-9]{1,6}(,-?[0-9]{1,6})*)?$")] = "",
    limit: int = 10,
    method: Method | None = None,
    encrypted: bool = False,
) -> list[Pick]:
    """`weights` lists a whole number for each attribute, in place of `prefer`."""
    priorities = [int(weight) for weight in weights.split(",")] if weights else prefer
    return await peer.pools[pool].picks(priorities, limit, method, encrypted)


async def _read_upload(request: Request, name: str, read: Callable[[Path], T]) -> T:
    """The readers take a path, and tell some formats by its ending. Their errors get the user's own name."""
    data = await request.body()

    def run() -> T:
        with TemporaryDirectory(prefix="overlay-pool-") as folder:
            path = Path(folder, "upload-" + re.sub(r"[^A-Za-z0-9.]", "_", name[-40:]))
            path.write_bytes(data)
            try:
                return read(path)
            except UserError as error:
                raise UserError(str(error).replace(str(path), name).replace(path.name, name)) from None

    return await trio.to_thread.run_sync(run)
