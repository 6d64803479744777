"""A peer's pools: creating, joining and finding them, and routing members' requests."""

import importlib
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Happened
from overlay.history.service import History
from overlay.pools import limits
from overlay.pools.charter import Charter, read_charter, write_charter
from overlay.pools.circle.records import Records
from overlay.pools.results import Status
from overlay.pools.transfer import Uploads
from overlay.social.circles.circle_list import CircleList
from overlay.social.notifications import Notifications
from overlay.social.preferences import Preferences
from overlay.wire.cards import person_of
from overlay.wire.errors import Code, Unreachable, Violation
from overlay.wire.invites import pointed_at, read_invite
from overlay.wire.records import check_id, check_text, content_id
from overlay.wire.rules.pools import COORDINATOR, POOL_INVITEE, POOL_MEMBER
from overlay.wire.schema import pools_pb2 as pb
from overlay.wire.schema.core_pb2 import Card, Invite
from overlay.wire.spaces import Space
from recsys.errors import UserError

# scipy and coincurve load only once this peer has a pool.
if TYPE_CHECKING:
    from overlay.pools.circle.coordinator import CircleCoordinator
    from overlay.pools.coordinator import Coordinator
    from overlay.pools.pool import Pool
    from recsys.items.catalogue import Catalogue
    from recsys.pooling.floors import Floors
    from recsys.pooling.scale import Scale

_LEFT = "SELECT pool FROM pool_circles WHERE quit"


class Pools:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        history: History,
        preferences: Preferences,
        circle_list: CircleList,
        notifications: Notifications,
    ) -> None:
        self._history, self._preferences, self._circle_list = history, preferences, circle_list
        self._records = Records(context, history, notifications)
        self._records.changed.listen(self._changed)
        self._started = False
        if delivery.restored:  # we may have approved a set since the backup, and must not approve a second
            context.db.write("UPDATE pool_circles SET key = NULL")
        self._context, self._db, self._delivery = context, context.db, delivery
        self._pools: dict[str, Pool] = {}
        self._coordinated: dict[str, Coordinator | CircleCoordinator] = {}
        self._uploads = Uploads()
        self._joining: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        delivery.resolve(COORDINATOR, self._is_coordinator)
        delivery.resolve(POOL_MEMBER, self._is_member)
        delivery.resolve(POOL_INVITEE, self._is_invitee)
        ours = self._coordinated
        delivery.handle(pb.PoolJoin, lambda peer, message: ours[message.pool].admit(peer, message))
        delivery.handle(pb.PoolLeave, lambda peer, message: ours[message.pool].release(peer))
        delivery.handle(pb.PoolPoll, lambda peer, message: ours[message.pool].poll(peer, message))
        delivery.handle(pb.PoolFetch, lambda peer, message: ours[message.pool].fetch(peer, message))
        delivery.handle(pb.PoolUpload, lambda peer, message: ours[message.pool].upload(peer, message))
        delivery.handle(pb.PoolQuery, lambda peer, message: ours[message.pool].answer(peer, message))
        for pool in self._db.column(f"SELECT id FROM pools WHERE id NOT IN ({_LEFT}) ORDER BY rowid"):
            self._open(pool)

    def start(self) -> None:
        self._started = True
        for pool in self:
            self._context.spawn(pool.membership.run)

    def __iter__(self) -> "Iterator[Pool]":
        return iter(list(self._pools.values()))

    def __getitem__(self, name: str) -> "Pool":
        """By name, or by a prefix of its id."""
        check_text("pool's name", name)
        wanted = name.strip().casefold()
        found = (
            [pool for pool in self if pool.id == wanted]
            or [pool for pool in self if pool.name.casefold() == wanted]
            or [pool for pool in self if wanted and pool.id.startswith(wanted)]
        )
        if len(found) == 1:
            return found[0]
        if found:
            raise UserError(
                f"Several pools match {name!r}. Give an id: {', '.join(pool.id for pool in found)}."
            )
        known = ", ".join(repr(pool.name) for pool in self)
        remedy = f"Yours are {known}." if known else "Start with 'pool create' or 'pool join'."
        raise UserError(f"You are in no pool called {name!r}. {remedy}")

    async def create(
        self,
        name: str,
        catalogue: "Catalogue",
        scale: "Scale | None" = None,
        floors: "Floors | None" = None,
        circle: str | None = None,
    ) -> "Pool":
        """A new pool, which this peer coordinates. In a `circle`, the roster gives its members and floors.

        Of a file, members get the ids, the titles and the columns that `read_catalogue` was told to `share`.
        """
        check_text("pool's name", name)
        if catalogue.names and not catalogue.shareable:
            advice = "Name the columns that members should get with read_catalogue(path, share=[...])."
            warnings.warn(f"The pool gets only the catalogue's ids and titles. {advice}", stacklevel=2)
        await _load_arithmetic()
        name, me = " ".join(name.split()), self._context.me
        if any(pool.name.casefold() == name.casefold() for pool in self):
            raise UserError(f"You are already in a pool called {name!r}. Choose another name.")
        if circle is not None and floors:
            raise UserError(
                "A pool in a circle takes its floors from the circle's size. Leave the floors out."
            )
        entry = None if circle is None else self._circle_list.writable(circle)
        charter = read_charter(write_charter(name, me, catalogue, scale, floors, entry.id if entry else ""))
        with self._db.transaction():
            if entry:
                self._found(entry.space, charter)
            else:
                self._insert(charter.id, name, me, None, any_floors=True)
                self._db.write("INSERT INTO pool_charters VALUES (?, ?)", charter.id, charter.document)
            # A coordinator is never on a roster, so it needs no enrolment.
            self._db.write("INSERT INTO pool_members VALUES (?, ?, x'', 0)", charter.id, me)
        return self._open(charter.id)

    def _found(self, space: Space, charter: Charter) -> None:
        from overlay.pools.circle.pool import check_room

        check_room(len(charter.document), charter.items)
        if self._records.coordinated_by(self._context.me) >= limits.POOLS_BY_ONE:
            raise UserError(
                f"You run {limits.POOLS_BY_ONE} pools in circles, which is the most. End one first."
            )
        self._records.announce(space, charter)
        self._records.list_items(space, charter)

    async def in_circle(self, circle: str) -> list[Status]:
        """A circle's pools, with those that we have left."""
        wanted = self._circle_list.find(circle).id
        sql = """SELECT id, name, pools.coordinator FROM pools JOIN pool_circles ON pool = id
                 WHERE circle = ? ORDER BY pools.rowid"""
        found = []
        for pool, name, coordinator in self._db.rows(sql, wanted):
            if opened := await self._load(pool):
                found.append(await opened.status(refresh=False))
            else:
                found.append(Status(pool, name, coordinator, "left", "nothing", "", circle=wanted))
        return found

    async def rejoin(self, name: str) -> "Pool":
        """Take part again in a circle's pool that we have left."""
        check_text("pool's name", name)
        wanted = name.strip().casefold()
        for pool, called in self._db.rows(f"SELECT id, name FROM pools WHERE id IN ({_LEFT})"):
            if wanted and (called.casefold() == wanted or pool.startswith(wanted)):
                self._db.write("UPDATE pool_circles SET quit = 0 WHERE pool = ?", pool)
                self._context.emit(Happened.POOL)
                await self._load(pool)
                return self[pool]
        raise UserError(f"You have left no pool called {name!r} in any of your circles.")

    async def join(self, text: str, accept_floors: bool = False) -> "Pool":
        """Accept an invite. If the coordinator is offline, the pool is pending and finishes by itself."""
        invite, card = read_invite(text)
        if not invite.pool:
            raise UserError("That invite is not to a pool. Use 'accept' for it.")
        check_id(invite.pool)
        await self._delivery.complete(invite, card)
        await _load_arithmetic()
        # A second attempt replaces a pending pool, which it must not do under the first.
        async with self._joining.setdefault(invite.pool, trio.Lock()):
            return await self._accept(invite, card, accept_floors)

    async def _accept(self, invite: Invite, card: Card, accept_floors: bool) -> "Pool":
        pool = self._pools.get(invite.pool)
        if pool and pool.membership.admitted:
            return pool
        if self._db.value("SELECT 1 FROM pool_circles WHERE pool = ?", invite.pool):
            raise UserError("That pool is a circle's, and takes no invites.")
        if person_of(card) == self._context.me:
            raise UserError("That invite is to a pool that you closed. Create a new one.")
        if pool:
            await self._drop(pool)
        with self._db.transaction():
            self._insert(
                invite.pool, invite.pool_name or invite.name, person_of(card), invite.secret, accept_floors
            )
            self._delivery.directory.learn(invite.card)
            self._delivery.directory.keep(person_of(card))
            self._delivery.mail.add_voucher(invite.token)
        self._delivery.servers.allow(pointed_at([*card.addrs, *invite.servers]))
        self._delivery.servers.add(list(invite.servers))
        pool = self._open(invite.pool)
        try:
            await pool.membership.join()
        except Unreachable:
            pass
        except UserError:
            await self._drop(pool)
            raise
        return pool

    async def accept_floors(self, name: str) -> "Pool":
        """Go on joining a pending pool whose floors turned out to be low."""
        pool = self[name]
        pool.membership.accept_floors()
        with suppress(Unreachable):
            await pool.membership.join()
        return pool

    async def leave(self, name: str) -> "Pool":
        """Forget a pool and our ratings in it. If we coordinate it, it ends; members keep their models."""
        pool = self[name]
        await pool.membership.stop()
        await pool.membership.say_goodbye()
        if self._db.value("SELECT NOT ended FROM pool_circles WHERE pool = ?", pool.id):
            self._step_out(pool.membership.holdings.charter)
        else:
            await self._drop(pool)
        self._db.scrub()
        return pool

    def _step_out(self, charter: Charter) -> None:
        """A circle's pool goes on without us, so we keep its catalogue and what we have promised in it."""
        space = self._circle_list.find(charter.circle).space
        with self._db.transaction():
            self._db.write("DELETE FROM pool_ratings WHERE pool = ?", charter.id)
            self._db.write("UPDATE pool_circles SET quit = 1 WHERE pool = ?", charter.id)
            if charter.coordinator == self._context.me and self._history.may_write(space):
                self._records.announce(space, charter, ended=True)
            elif not self._history.may_write(space):
                self._forget(charter.id)
            self._context.emit(Happened.POOL)
        self._close(charter.id)

    def _changed(self, pool_id: str) -> None:
        """A record has changed a circle's pool."""
        unwanted = """SELECT ended AND NOT EXISTS (SELECT 1 FROM pool_ratings WHERE pool = ?1)
                      FROM pool_circles WHERE pool = ?1"""
        pool = self._pools.get(pool_id)
        if self._db.value(unwanted, pool_id):
            if pool:
                self._context.spawn(self._drop, pool)
            else:
                self._forget(pool_id)
        elif pool:
            pool.membership.reload()
        else:
            self._context.spawn(self._load, pool_id)

    async def _load(self, pool_id: str) -> "Pool | None":
        if pool_id not in self._pools:
            await _load_arithmetic()
            if self._db.value(f"SELECT 1 FROM pools WHERE id = ? AND id NOT IN ({_LEFT})", pool_id):
                self._open(pool_id)
                self._context.emit(Happened.POOL)
        return self._pools.get(pool_id)

    def _insert(self, pool: str, name: str, coordinator: str, secret: bytes | None, any_floors: bool) -> None:
        if (
            self._db.value("SELECT count(*) FROM pools WHERE id NOT IN (SELECT pool FROM pool_circles)")
            >= limits.MAX_POOLS
        ):
            raise UserError(f"You are in {limits.MAX_POOLS} pools, which is the most. Leave one first.")
        self._db.write(
            "INSERT INTO pools (id, name, coordinator, secret, any_floors) VALUES (?, ?, ?, ?, ?)",
            pool, name, coordinator, secret, any_floors,
        )  # fmt: skip
        self._context.emit(Happened.POOL)

    def _open(self, pool_id: str) -> "Pool":
        from overlay.pools.opening import open_pool

        if pool_id not in self._pools:
            pool, coordinator = open_pool(
                self._context,
                self._delivery,
                self._history,
                self._preferences,
                self._records,
                self._uploads,
                pool_id,
            )
            self._pools[pool_id] = pool
            if coordinator:
                self._coordinated[pool_id] = coordinator
            if self._started:
                self._context.spawn(pool.membership.run)
        return self._pools[pool_id]

    async def _drop(self, pool: "Pool") -> None:
        await pool.membership.stop()
        self._forget(pool.id)
        self._close(pool.id)

    def _forget(self, pool_id: str) -> None:
        with self._db.transaction():
            self._db.write("DELETE FROM pools WHERE id = ?", pool_id)
            self._context.emit(Happened.POOL)

    def _close(self, pool_id: str) -> None:
        self._pools.pop(pool_id, None)
        self._coordinated.pop(pool_id, None)

    def _is_coordinator(self, peer: str, message: Any) -> bool:
        pool = self._pools.get(message.pool)
        return pool is not None and pool.membership.coordinator == peer

    def _is_member(self, peer: str, message: Any) -> bool:
        if message.pool not in self._coordinated and self._delivery.rosters.siblings():
            raise Violation(Code.UNAVAILABLE, "the pool may be on another device")
        return message.pool in self._coordinated and self._coordinated[message.pool].is_member(peer)

    def _is_invitee(self, peer: str, message: pb.PoolJoin) -> bool:
        sql = "SELECT 1 FROM pool_invites WHERE secret_hash = ? AND pool = ? AND expires > ?"
        invited = self._db.value(sql, content_id(message.secret), message.pool, self._context.clock())
        return bool(invited) or self._is_member(peer, message)


async def _load_arithmetic() -> None:
    """Importing scipy takes long enough to hold up the peer."""
    await trio.to_thread.run_sync(importlib.import_module, "overlay.pools.opening")
