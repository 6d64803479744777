"""A peer's pools: creating, joining and finding them, and routing members' requests."""

import importlib
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Happened
from overlay.pools import limits
from overlay.pools.transfer import Uploads
from overlay.wire.errors import Unreachable
from overlay.wire.invites import pointed_at, read_invite
from overlay.wire.records import check_id, check_text, content_id
from overlay.wire.rules.pools import COORDINATOR, POOL_INVITEE, POOL_MEMBER
from overlay.wire.schema import pools_pb2 as pb
from overlay.wire.schema.core_pb2 import Card, Invite
from recsys.errors import UserError

# scipy and coincurve load only once this peer has a pool.
if TYPE_CHECKING:
    from overlay.pools.coordinator import Coordinator
    from overlay.pools.pool import Pool
    from recsys.items.catalogue import Catalogue
    from recsys.pooling.floors import Floors
    from recsys.pooling.scale import Scale


class Pools:
    def __init__(self, context: Context, delivery: Delivery) -> None:
        self._context, self._db, self._delivery = context, context.db, delivery
        self._pools: dict[str, Pool] = {}
        self._coordinated: dict[str, Coordinator] = {}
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
        for pool in self._db.column("SELECT id FROM pools ORDER BY rowid"):
            self._open(pool)

    def start(self) -> None:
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
        self, name: str, catalogue: "Catalogue", scale: "Scale | None" = None, floors: "Floors | None" = None
    ) -> "Pool":
        """A new pool, which this peer coordinates.

        Of a file, members get the ids, the titles and the columns that `read_catalogue` was told to `share`.
        """
        check_text("pool's name", name)
        if catalogue.names and not catalogue.shareable:
            advice = "Name the columns that members should get with read_catalogue(path, share=[...])."
            warnings.warn(f"The pool gets only the catalogue's ids and titles. {advice}", stacklevel=2)
        await _load_arithmetic()
        from overlay.pools.charter import read_charter, write_charter

        name, me = " ".join(name.split()), self._context.me
        if any(pool.name.casefold() == name.casefold() for pool in self):
            raise UserError(f"You are already in a pool called {name!r}. Choose another name.")
        charter = read_charter(write_charter(name, me, catalogue, scale, floors))
        with self._db.transaction():
            self._insert(charter.id, name, me, None, any_floors=True)
            self._db.write("INSERT INTO pool_charters VALUES (?, ?)", charter.id, charter.document)
            # A coordinator is never on a roster, so it needs no enrolment.
            self._db.write("INSERT INTO pool_members VALUES (?, ?, x'', 0)", charter.id, me)
        pool = self._open(charter.id)
        self._context.spawn(pool.membership.run)
        return pool

    async def join(self, text: str, accept_floors: bool = False) -> "Pool":
        """Accept an invite. If the coordinator is offline, the pool is pending and finishes by itself."""
        invite, card = read_invite(text)
        if not invite.pool:
            raise UserError("That invite is not to a pool. Use 'accept' for it.")
        check_id(invite.pool)
        await _load_arithmetic()
        # A second attempt replaces a pending pool, which it must not do under the first.
        async with self._joining.setdefault(invite.pool, trio.Lock()):
            return await self._accept(invite, card, accept_floors)

    async def _accept(self, invite: Invite, card: Card, accept_floors: bool) -> "Pool":
        pool = self._pools.get(invite.pool)
        if pool and pool.membership.admitted:
            return pool
        if card.peer_id == self._context.me:
            raise UserError("That invite is to a pool that you closed. Create a new one.")
        if pool:
            await self._drop(pool)
        with self._db.transaction():
            self._insert(invite.pool, invite.name, card.peer_id, invite.secret, accept_floors)
            self._delivery.directory.learn(invite.card)
            self._delivery.directory.keep(card.peer_id)
            self._delivery.mail.add_voucher(invite.token)
        self._delivery.servers.allow(pointed_at([*card.addrs, *invite.servers]))
        self._delivery.servers.add(list(invite.servers))
        pool = self._open(invite.pool)
        self._context.spawn(pool.membership.run)
        try:
            await pool.membership.join()
        except Unreachable:
            pass
        except UserError:
            await self._drop(pool)
            raise
        return pool

    async def leave(self, name: str) -> "Pool":
        """Forget a pool and our ratings in it. If we coordinate it, it ends; members keep their models."""
        pool = self[name]
        await pool.membership.stop()
        await pool.membership.say_goodbye()
        await self._drop(pool)
        self._db.scrub()
        return pool

    def _insert(self, pool: str, name: str, coordinator: str, secret: bytes | None, any_floors: bool) -> None:
        if len(self._pools) >= limits.MAX_POOLS:
            raise UserError(f"You are in {limits.MAX_POOLS} pools, which is the most. Leave one first.")
        self._db.write(
            "INSERT INTO pools (id, name, coordinator, secret, any_floors) VALUES (?, ?, ?, ?, ?)",
            pool, name, coordinator, secret, any_floors,
        )  # fmt: skip
        self._context.emit(Happened.POOL)

    def _open(self, pool_id: str) -> "Pool":
        from overlay.pools.coordinator import Coordinator
        from overlay.pools.pool import Pool

        pool = self._pools[pool_id] = Pool(self._context, self._delivery, pool_id)
        if pool.membership.coordinator == self._context.me:
            self._coordinated[pool_id] = Coordinator(self._context, pool.membership.holdings, self._uploads)
        return pool

    async def _drop(self, pool: "Pool") -> None:
        await pool.membership.stop()
        with self._db.transaction():
            self._db.write("DELETE FROM pools WHERE id = ?", pool.id)
            self._context.emit(Happened.POOL)
        self._pools.pop(pool.id, None)
        self._coordinated.pop(pool.id, None)

    def _is_coordinator(self, peer: str, message: Any) -> bool:
        pool = self._pools.get(message.pool)
        return pool is not None and pool.membership.coordinator == peer

    def _is_member(self, peer: str, message: Any) -> bool:
        sql = "SELECT 1 FROM pool_members WHERE pool = ? AND member = ?"
        return message.pool in self._coordinated and bool(self._db.value(sql, message.pool, peer))

    def _is_invitee(self, peer: str, message: pb.PoolJoin) -> bool:
        sql = "SELECT 1 FROM pool_invites WHERE secret_hash = ? AND pool = ? AND expires > ?"
        invited = self._db.value(sql, content_id(message.secret), message.pool, self._context.clock())
        return bool(invited) or self._is_member(peer, message)


async def _load_arithmetic() -> None:
    """Importing scipy takes long enough to hold up the peer."""
    await trio.to_thread.run_sync(importlib.import_module, "overlay.pools.pool")
