"""Which of a person's devices count in one space, worked out from their DEVICES records there. No I/O.

A revocation takes effect in a space together with its cut, so that nothing vanishes while the cut is on its
way.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from overlay.history.chains import ancestors, walk_back
from overlay.wire.devices import Devices, read_devices
from overlay.wire.errors import Code, Violation
from overlay.wire.identity import peer_id_of
from overlay.wire.kinds import Kind, is_chained
from overlay.wire.records import parse
from overlay.wire.schema.devices_pb2 import DeviceNews
from overlay.wire.spaces import Parsed


@dataclass(frozen=True, slots=True)
class News:
    """One DEVICES record."""

    record: Parsed
    devices: Devices
    body: DeviceNews


@dataclass(frozen=True, slots=True)
class Signers:
    """One person's devices, as one space knows them."""

    devices: Devices
    former: frozenset[str] = frozenset()  # the devices that are out, and have chained records in the cut
    cut: frozenset[bytes] = frozenset()

    def accepts(self, record: Parsed) -> bool:
        """Whether its device is in, or the cut names this very record.

        A chained record that fails this still counts if it comes before one in the cut: see `left_out`.
        """
        return self.accepts_from(record.device, record.id) or (
            record.kind == Kind.ADD and self.accepts_from(record.device, record.header.body)
        )

    def left_out(self, records: Sequence[Parsed]) -> list[Parsed]:
        """Those of one person's records that a revoked device wrote, and that the cut does not reach."""
        vouched = ancestors(self.cut, records) if self.cut else ()
        return [each for each in records if each.id not in vouched and not self.accepts(each)]

    def unproven(self, records: Sequence[Parsed]) -> set[str]:
        """The revoked devices whose runs cannot be followed back from the cut, as `records` lack a part."""
        found = set()
        for device in self.former:
            theirs = [each for each in records if each.device == device and is_chained(each.kind)]
            walk = walk_back(self.cut.intersection(each.id for each in theirs), theirs)
            if theirs and (walk.lacking or not walk.found):
                found.add(device)
        return found

    def accepts_from(self, device: str, named: bytes) -> bool:
        """`named` is a record's id.

        A pass is named by the id of its body instead. Only the friend may hold the signed record, but any of
        the owner's devices can work out its body.
        """
        return device in self.devices.active or named in self.cut


def read_news(record: Parsed) -> News:
    body = parse(DeviceNews, record.body)
    devices = read_devices(record.writer, body.roster)
    if record.device not in devices.active or any(len(device) != 32 for device in body.former):
        raise Violation(Code.BAD_SIGNATURE, "the record's roster does not admit its device")
    return News(record, devices, body)


def signers_of(person: str, news: Sequence[News]) -> Signers:
    devices = read_devices(person, b"")
    if not news:  # the usual case, which can share the default's empty sets
        return Signers(devices)
    for each in sorted(news, key=lambda each: (-each.devices.rank, each.record.id)):
        with suppress(Violation):
            devices = devices.merged(each.devices)
    cutting = [each.body for each in news if each.record.device in devices.active]
    former = frozenset(peer_id_of(device) for body in cutting for device in body.former)
    return Signers(devices, former, frozenset(record for body in cutting for record in body.cut))


def standing(person: str, news: Iterable[News]) -> list[News]:
    """The DEVICES records that count. Those that a revoked device wrote outside its cut do not."""
    signers = signers_of(person, given := list(news))
    return [each for each in given if signers.accepts(each.record)]
