"""Discover and pools."""

from pathlib import Path

from overlay.discover.model import download
from recsys.datasets.attributes import read_catalogue
from recsys.datasets.own import read_export
from recsys.items.catalogue import Catalogue
from recsys.pooling.floors import Floors
from testnet.bench.actions.scene import Action, Scene, asking
from testnet.bench.five_years.recommending import CIRCLE_POOL, POOL

_OFF, _ON = asking("POST /discover/off"), asking("POST /discover/on")

DISCOVER = {
    "discover": Action(lambda p, s: p.discover.status(), "GET /discover", command="discover"),
    "discover status": Action(command="discover status"),
    "search": Action(
        lambda p, s: p.discover.search(f"bread {s.fresh}"), "POST /discover/search",
        {"text": "bread {fresh}"}, "search 'bread {fresh}'",
    ),
    "search in Thai": Action(
        lambda p, s: p.discover.search("ขนมปัง"), "POST /discover/search", {"text": "ขนมปัง"},
        "search ขนมปัง",
    ),
    "similar": Action(
        lambda p, s: p.discover.similar(s.own), "GET /posts/{own}/similar", command="similar {own}",
    ),
    "people you may like": Action(
        lambda p, s: p.discover.people(), "GET /discover/people", command="discover people",
    ),
    "discover off": Action(
        lambda p, s: p.discover.turn_off(), "POST /discover/off", command="discover off", before=_ON,
    ),
    "discover on": Action(
        lambda p, s: p.discover.turn_on(), "POST /discover/on", command="discover on", before=_OFF,
        after=_OFF,
    ),
    "discover on, from a folder": Action(
        None, "POST /discover/on/from", {"folder": "{it}"}, before=lambda s: download(), after=_OFF,
    ),
}  # fmt: skip


def _catalogue(scene: Scene) -> Path:
    """The one that the home's pools have."""
    return scene.folder / "catalogue.csv"


def _read(path: Path) -> Catalogue:
    return read_catalogue(path, share=["year", "genres"])


def _upload(scene: Scene) -> bytes:
    return Path(scene.it).read_bytes()


def _ratings(scene: Scene) -> Path:
    """Of every other item."""
    items = len(_catalogue(scene).read_text().splitlines()) - 1
    rows = (f"{item},{1 + item % 5}" for item in range(0, items, 2))
    (path := scene.out.with_suffix(".csv")).write_text("\n".join(["item,rating", *rows]))
    return path


def _created(scene: Scene) -> None:
    scene.ask("POST /pools?name={fresh}&file=a.csv&share=year", _catalogue(scene).read_bytes())


def _with_room(scene: Scene) -> Path:
    """Make a pool in the main circle that lacks ten items of the catalogue, which this gives."""
    lines = _catalogue(scene).read_bytes().splitlines(keepends=True)
    scene.ask("POST /pools?name={fresh}&file=a.csv&share=year&circle={circle}", b"".join(lines[:-10]))
    return _catalogue(scene)


def _guests_pool(scene: Scene, floors: Floors | None = None, circle: str | None = None) -> str:
    catalogue = _read(_catalogue(scene))
    pool = scene.run(scene.guest.pools.create, scene.fresh, catalogue, None, floors, circle)
    return "" if circle else str(scene.run(pool.invite))


def _pending(scene: Scene) -> None:
    """Join while the coordinator is away, and learn only later that the floors are low."""
    invite = _guests_pool(scene, Floors(10, 3))
    scene.run(scene.net.stop, "guest")
    del scene.guest
    scene.ask("POST /pools/join", {"invite": invite})
    assert scene.guest


def _left(scene: Scene) -> None:
    """Leave the pool in a circle of the guest's."""
    scene.run(scene.guest.circles.create, scene.fresh)
    _guests_pool(scene, circle=scene.fresh)
    scene.run(scene.guest.history.sync)
    scene.ask("POST /invites/accept", {"invite": scene.run(scene.guest.circles.invite, scene.fresh)})
    scene.ask("GET /pools?circle={fresh}")
    _LEAVE(scene)


_LEAVE = asking("POST /pools/leave?pool={fresh}")
_POOL, _IN_CIRCLE = (name.replace(" ", "+") for name in (POOL, CIRCLE_POOL))

POOLS = {
    "pools": Action(None, "GET /pools", command="pool list"),
    "a circle's pools": Action(None, "GET /pools?circle={circle}", command="pool list --circle {circle}"),
    "pool status": Action(
        lambda p, s: p.pools[POOL].status(), f"GET /pools/status?pool={_POOL}",
        command=f"pool status '{POOL}'",
    ),
    "pool items": Action(
        lambda p, s: p.pools[POOL].items(), f"GET /pools/items?pool={_POOL}", command=f"pool items '{POOL}'",
    ),
    "picks": Action(
        lambda p, s: p.pools[POOL].picks("year=1"), f"GET /pools/picks?pool={_POOL}&prefer=year=1",
        command=f"pool picks '{POOL}' --prefer year=1",
    ),
    "picks in a circle": Action(
        lambda p, s: p.pools[CIRCLE_POOL].picks(), f"GET /pools/picks?pool={_IN_CIRCLE}",
        command=f"pool picks '{CIRCLE_POOL}'",
    ),
    "rate": Action(
        lambda p, s: p.pools[POOL].rate("1", 4), f"POST /pools/rate?pool={_POOL}", {"item": "1", "rating": 4},
        f"pool rate '{POOL}' 1 4",
    ),
    "unrate": Action(
        lambda p, s: p.pools[POOL].unrate("1"), f"POST /pools/rate?pool={_POOL}",
        {"item": "1", "rating": None}, f"pool unrate '{POOL}' 1",
        before=asking(f"POST /pools/rate?pool={_POOL}", {"item": "1", "rating": 4}),
    ),
    "preview an import": Action(
        lambda p, s: p.pools[POOL].preview_export(read_export(s.it)),
        f"POST /pools/import?pool={_POOL}&file=a.csv&preview=true", _upload,
        f"pool import '{POOL}' {{it}} --preview", before=_ratings,
    ),
    "import": Action(
        lambda p, s: p.pools[POOL].import_export(read_export(s.it)),
        f"POST /pools/import?pool={_POOL}&file=a.csv", _upload, f"pool import '{POOL}' {{it}}",
        before=_ratings,
    ),
    "invite to a pool": Action(
        lambda p, s: p.pools[POOL].invite(), f"POST /pools/invite?pool={_POOL}",
        command=f"pool invite '{POOL}'",
    ),
    "a new pool's outlook": Action(None, "GET /pools/outlook?circle={circle}"),
    "a file's header": Action(None, "POST /pools/header?of=catalogue&file=a.csv", _upload, before=_catalogue),
    "a file's columns": Action(
        None, "POST /pools/columns?file=a.csv", _upload, "pool columns {it}", before=_catalogue,
    ),
    "create a pool": Action(
        lambda p, s: p.pools.create(s.fresh, _read(s.it)),
        "POST /pools?name={fresh}&file=a.csv&share=year%0Agenres", _upload,
        "pool create {fresh} {it} --share year --share genres", before=_catalogue, after=_LEAVE,
    ),
    "leave a pool": Action(
        lambda p, s: p.pools.leave(s.fresh), "POST /pools/leave?pool={fresh}",
        command="pool leave {fresh} --yes", before=_created,
    ),
    "add an item": Action(
        lambda p, s: p.pools[s.fresh].add_item("Heat"), "POST /pools/items?pool={fresh}", {"title": "Heat"},
        "pool add {fresh} Heat", before=_with_room, after=_LEAVE,
    ),
    "add a file's items": Action(
        None, "POST /pools/catalogue?pool={fresh}&file=a.csv", _upload, "pool add {fresh} --file {it}",
        before=_with_room, after=_LEAVE,
    ),
    "join a pool": Action(
        lambda p, s: p.pools.join(s.it), "POST /pools/join", {"invite": "{it}"}, "pool join {it}",
        before=_guests_pool, after=_LEAVE,
    ),
    "accept floors": Action(None, "POST /pools/accept-floors?pool={fresh}", before=_pending, after=_LEAVE),
    "rejoin a pool": Action(
        None, "POST /pools/rejoin?pool={fresh}", command="pool rejoin {fresh}", before=_left, after=_LEAVE,
    ),
}  # fmt: skip
