"""The spaces that this peer holds for others, and whose room each takes."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NoReturn

from overlay.delivery.accounts import GUEST
from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.room import account_quota
from overlay.history import admission
from overlay.history.audience import Audience
from overlay.history.files import Files, Kept
from overlay.history.hosted import Hosted
from overlay.history.needs import Needs
from overlay.history.store import ROW_BYTES, Held, Store
from overlay.history.watchers import Watchers
from overlay.wire import limits
from overlay.wire.errors import Code, Violation
from overlay.wire.kinds import Sort
from overlay.wire.schema.history_pb2 import Exchange, FileKept
from overlay.wire.spaces import Parsed, Space

_SPARE = 1 / 64  # of the server, by which changes to rosters may overstep its quota and an account's


@dataclass
class Allotment:
    """How much of an exchange there is room for."""

    records: list[bytes]
    full: bool = False  # something that the giver must not take to be safe has no room
    spare: bool = True  # a change to the roster has room, even if nothing else does
    used: int = 0  # the server's bytes beforehand
    # For each account that pays, the account whose seniority decides whom it may evict to make room.
    payers: dict[str, str] = field(default_factory=dict)


class Tenancy:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        store: Store,
        files: Files,
        needs: Needs,
        audience: Audience,
        watchers: Watchers,
    ) -> None:
        self._db, self._me, self._audience = context.db, context.me, audience
        self._store, self._files, self._needs = store, files, needs
        self._is_server = delivery.mailbox is not None
        if mailbox := delivery.mailbox:
            self._accounts, self._room = mailbox.accounts, mailbox.room
            self._hosted = Hosted(context, mailbox, store, files, needs, watchers)

    def account_for(self, space: Space, peer: str) -> str:
        """Whose room the space takes if we hold it at `peer`'s request. Empty if we would not hold it."""
        if space.belongs_to(self._me):
            return ""
        if space.sort is Sort.OWN and peer != space.owner:
            return ""
        if not self._is_server:  # someone with no server leaves their own space with friends
            return peer if space.sort is Sort.OWN and self._audience.is_friend(peer) else ""
        if self._accounts.exists(space.owner):
            return space.owner
        # The owner has no account, as after this server lost its data. Any holder may refill it meanwhile.
        held = self._store.find(space.id)
        return held.account if held and held.account else peer if self._accounts.exists(peer) else ""

    def admit(self, held: Held, account: str) -> None:
        if account and account != held.account:
            if (
                self._db.value("SELECT count(*) FROM spaces WHERE account = ? AND account != ''", account)
                >= limits.MAX_SPACES
            ):
                if held.account:
                    return
                raise Violation(Code.QUOTA, "this server holds as many spaces for you as it will")
            self._store.update(held, account=account)
            if not self._is_server:
                # Its owner may be restored from a backup that does not know us, so we must go to them.
                self._store.update(held, followed=True)

    def allot(self, held: Held, peer: str, exchange: Exchange, account: str) -> Allotment:
        """Decide what there is room for. Nothing is evicted yet, since the records may still be refused."""
        given = list(exchange.give or exchange.aside)
        size = exchange.ByteSize() + ROW_BYTES * len(given)
        if not (payer := self._payer(held, account)) or not (given or exchange.copies):
            return Allotment(given)
        if held.space.sort is Sort.PUBLIC:
            return self._allot_public(held, peer, given, payer)
        if self._fits(payer, payer, size):
            return Allotment(given, used=self._room.used(), payers={payer: payer})
        # A new space gets no spare room. Members who found its roster here would think that we had it all.
        spare = bool(held.count) and self._fits(payer, payer, size - int(limits.SERVER_QUOTA * _SPARE))
        return Allotment([], full=True, spare=spare, used=self._room.used(), payers={payer: payer})

    def make_room(self, allotment: Allotment) -> None:
        """Call once the records are stored, in the same transaction."""
        if not allotment.payers or self._room.used() <= allotment.used:
            return
        for payer, standing in allotment.payers.items():
            self._room.make_room(standing)
            for _ in self._hosted.evict_files(payer) if self._room.free() < 0 else ():
                if self._room.free() >= 0:
                    break

    def keep_file(self, held: Held, file: bytes, data: bytes) -> FileKept:
        """In the open transaction. Raises `Violation` if there is no room."""
        if self._files.is_kept(file):
            return FileKept(known=True)
        payer, size, dropped = self._payer(held, held.account), len(data), self._files.dropped[held.n]
        if payer and not (
            self._is_within_share(payer, size)
            and (self._room.has_room(payer, size) or self._hosted.past_share(payer) + size > 0)
        ):
            self._refuse_file(held)
        self._files.keep(held, data, Kept.HOSTED)
        if payer:
            self._room.make_room(payer)
        # A thread's files go together, so one that is too large for the room has just pushed itself out.
        if not self._files.has(file):
            self._refuse_file(held)
        return FileKept(displaced=self._files.dropped[held.n] > dropped)

    def _refuse_file(self, held: Held) -> NoReturn:
        self._hosted.refused_file(held)
        raise Violation(Code.QUOTA, "this server is full")

    def drop(self, held: Held) -> None:
        self._files.erase(held)
        self._needs.drop(held)
        self._store.drop(held)

    def _payer(self, held: Held, account: str) -> str:
        """Empty where the server's quota does not apply. Others also write in the operator's own spaces."""
        if not self._is_server:
            return ""
        return account or held.account or (self._me if held.readable else "")

    def _allot_public(self, held: Held, peer: str, given: list[bytes], host: str) -> Allotment:
        """In a public space, each record takes its writer's room, whoever gives it.

        It evicts with the lower seniority of its writer's and the host's, so a newcomer gains nothing by
        writing in a senior's space.
        """
        records, owner = admission.well_formed(held, given), held.space.owner
        ranks = self._accounts.ranks({host, *(record.writer for record in records)})
        guests = self._accounts.guests(ranks)
        by_payer: defaultdict[str, list[Parsed]] = defaultdict(list)
        for record in records:
            writer = record.writer
            by_payer[host if writer == owner else GUEST if writer in guests else writer].append(record)
        allotment, taken, refused = Allotment([], used=self._room.used()), 0, set[str]()
        for payer in sorted(by_payer, key=lambda payer: ranks.get(payer, float("inf"))):
            size = sum(len(record.data) + ROW_BYTES for record in by_payer[payer])
            if payer == GUEST:
                # Half of what visitors may write is kept for those who have accounts.
                most = min(limits.ALL_STRANGERS_QUOTA // 2, account_quota())
                fits = self._hosted.guests(held) + size <= most and self._room.has_room(GUEST, taken + size)
            else:
                standing = max(payer, host, key=ranks.__getitem__)
                if fits := self._fits(payer, standing, size, taken):
                    allotment.payers[payer] = standing
            if fits:
                taken += size
            else:
                refused.update(record.writer for record in by_payer[payer])
        allotment.records = [record.data for record in records if record.writer not in refused]
        # An author who hands on a visitor's reply must not be told that their own posts are waiting.
        allotment.full = not refused.isdisjoint({peer, owner})
        return allotment

    def _fits(self, payer: str, standing: str, size: int, taken: int = 0) -> bool:
        """Text is worth more than pictures, so the payer's own files give way to it too."""
        return self._is_within_share(payer, size) and (
            self._room.has_room(standing, taken + size)
            or self._room.has_room(standing, taken + size - self._files.hosted(payer))
        )

    def _is_within_share(self, payer: str, size: int) -> bool:
        """Only records are counted, since the account's oldest files can be evicted."""
        quota = account_quota()
        return self._room.used() + size <= quota or self._hosted.records(payer) + size <= quota
