"""Our own DEVICES records, which tell a space of this device, and where each revoked one's records end."""

from collections.abc import Callable, Collection
from itertools import islice

from overlay.delivery.context import Context
from overlay.delivery.rosters import Rosters
from overlay.history.chains import ends
from overlay.history.intake import Intake
from overlay.history.store import WRITER, Held, Store
from overlay.wire import limits
from overlay.wire.identity import public_key
from overlay.wire.kinds import Kind, Merge, Sort, is_chained, merge_of
from overlay.wire.schema.devices_pb2 import DeviceNews
from overlay.wire.schema.history_pb2 import Header
from overlay.wire.spaces import Parsed, sign_record

_WIDENINGS = limits.MAX_DEVICE_RECORDS * 3 // 4  # DEVICES records. The rest are for devices linked later
_CUT_IDS = 1800  # in one record, beside the largest roster


class Introducing:
    def __init__(self, context: Context, store: Store, intake: Intake, rosters: Rosters) -> None:
        self._identity, self._me, self._device = context.identity, context.me, context.device
        self._store, self._intake, self._rosters, self._clock = store, intake, rosters, context.clock
        self.passes: Callable[[], Collection[bytes]] = tuple  # the ids of the bodies of our friends' passes
        self._deleted: dict[Held, bool] = {}  # a cache, since every sync asks `_has_deleted`

    def is_known(self, held: Held) -> bool:
        """Whether what this device writes there would count."""
        return (
            not self._rosters.revoked and self._device in self._store.signers(held, self._me).devices.active
        )

    def owes_cut(self, held: Held) -> bool:
        """Whether we have revoked a device that the space does not know to be out.

        Only the device that revoked it makes the cut, since any other of ours may have fetched the thief's
        later records before it heard. The exception is a device that the space does not know yet, whose first
        DEVICES record must hold a cut.
        """
        own = self._rosters.own
        if not own.endings or self._rosters.revoked or own.state == self._there(held):
            return False
        ours = any(self._device in (each.signer, each.device) for each in own.endings)
        wrote = held.space.belongs_to(self._me) or self._me in self._store.used(held)
        return wrote and (ours or not self.is_known(held))

    def introduce(self, held: Held, current: bool, writing: bool) -> None:
        """Write a DEVICES record if one is due. `writing` says that this device is about to write there.

        One with a cut waits until we are `current`, which is when we hold all that a holder does.
        """
        own, space = self._rosters.own, held.space
        if self._rosters.revoked or held.stale:
            return
        cutting, there = own.state != self._there(held), self._store.signers(held, self._me).devices
        # Two spaces must know this device even if it never writes: servers check its passes against our
        # friends space, and a recovery starts from our own.
        needed = writing or (space.belongs_to(self._me) and space.sort is not Sort.PUBLIC)
        due = (not self.is_known(held) and (needed or self._has_deleted(held))) or self.owes_cut(held)
        due |= space.sort is Sort.OWN and not cutting and there.data != own.data
        if not due or (cutting and not current):
            return
        self._write(held, *(self._cut(held) if cutting else ((), ())))

    def may_widen(self, held: Held) -> bool:
        return len(self._store.news_of(held, [self._me])) < _WIDENINGS

    def widen(self, held: Held, former: Collection[str], cut: Collection[bytes]) -> bool:
        """Let more records of these revoked devices count. Says whether the space took that."""
        able = self.is_known(held) and not held.stale and self._rosters.own.state == self._there(held)
        return able and self._write(held, former, cut)

    def is_inflated(self, record: Parsed) -> bool:
        """Whether its version is so high that a thief may have chosen it to outrank all later ones.

        Honest versions count up from 1. The bound rises with time, so we can outbid whatever it lets pass.
        """
        return merge_of(record.kind) is Merge.REPLACES and record.header.version > self._clock() * 1000

    def _write(self, held: Held, former: Collection[str], cut: Collection[bytes]) -> bool:
        escrow = self._rosters.escrow(self._me) if held.space.sort is Sort.OWN else b""
        news = DeviceNews(
            roster=self._rosters.own.data, former=map(public_key, sorted(former)), escrow=escrow
        )
        ids, records = iter(cut), list[bytes]()
        while (part := list(islice(ids, _CUT_IDS))) or not records:
            news.cut[:] = part
            header = Header(space=held.space.id, kind=Kind.DEVICES, step=1)
            records.append(sign_record(self._identity, header, news.SerializeToString()))
        return len(self._intake.take(held, records, self._device, durable=True).new) == len(records)

    def note_deletion(self, held: Held) -> None:
        self._deleted[held] = True

    def _has_deleted(self, held: Held) -> bool:
        """A deletion waits for no sync, so this device may have signed one before it could be introduced."""
        if held not in self._deleted:
            deletions = self._store.select(f"writer = {WRITER} AND kind = ?", held.n, self._me, Kind.DELETE)
            self._deleted[held] = any(record.device == self._device for _, _, record in deletions)
        return self._deleted[held]

    def _there(self, held: Held) -> bytes:
        """The digest of the revocations of ours that this space knows of."""
        return self._store.signers(held, self._me).devices.state

    def _cut(self, held: Held) -> tuple[set[str], list[bytes]]:
        """The `former` and the `cut` of a new DEVICES record, from what counts now.

        A long cut takes several records, so it begins with the ids that others depend on.
        """
        active = self._rosters.own.active
        theirs = [each for each in self._store.counting_by(held, self._me) if each.device not in active]
        theirs = [each for each in theirs if not self.is_inflated(each)]
        plain = sorted((each for each in theirs if not is_chained(each.kind)), key=lambda each: each.kind)
        ours = held.space.belongs_to(self._me) and held.space.sort is Sort.FRIENDS
        cut = [*ends(theirs), *(self.passes() if ours else ()), *(each.id for each in plain)]
        return {each.device for each in theirs if is_chained(each.kind)}, cut
