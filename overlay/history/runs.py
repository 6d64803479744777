"""How one person's records that are set aside in a space rest on each other. No I/O.

A chained record names the one before it, and a cut that takes it in takes in that one too. Only those names
can be trusted for the order: a thief chooses dates and positions freely.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Sequence

from overlay.history.chains import ancestors
from overlay.history.erasing import erased_mark
from overlay.wire.kinds import Kind, is_chained
from overlay.wire.spaces import Parsed


class Runs:
    def __init__(
        self, records: Sequence[Parsed], counting: Container[bytes], erased: Container[bytes]
    ) -> None:
        """`counting` has the ids of the person's records that count, and `erased` those erased for good."""
        self._counting, self._erased = counting, erased
        self.records = _in_order(records)
        self.whole: defaultdict[tuple[bytes, bytes], list[Parsed]] = defaultdict(list)  # by thread and mark
        self._deletions: dict[tuple[bytes, bytes], Parsed] = {}
        for record in self.records:
            if record.kind == Kind.DELETE and record.marks:
                self._deletions[record.marks[0], erased_mark(record)] = record
            for one in set(record.marks) if record.body else ():
                self.whole[record.marks[0], one].append(record)

    def explaining(self, records: Sequence[Parsed]) -> list[Parsed]:
        """The deletions that have emptied some of these."""
        keys = [(each.marks[0], one) for each in records if each.hollow for one in each.marks]
        return [self._deletions[key] for key in dict.fromkeys(keys) if key in self._deletions]

    def blind(self) -> set[bytes]:
        """The ids of those that follow a gap in their run: a record that we lack, or cannot show.

        Keeping one of these would also keep whatever the gap hides.
        """
        seen, blind = {b""}, set()
        for record in (each for each in self.records if is_chained(each.kind)):
            if record.header.previous not in seen and record.header.previous not in self._counting:
                blind.add(record.id)
            elif not record.hollow or record.id in self._erased or self.explaining([record]):
                seen.add(record.id)
        return blind

    def behind(self, ids: Collection[bytes]) -> set[bytes]:
        """All that came before these. Across a gap, that may be any of the device's that stands earlier."""
        found, blind, gaps = ancestors(ids, self.records), self.blind(), dict[str, int]()
        for record in (each for each in self.records if each.id in found and each.id in blind):
            gaps[record.device] = max(gaps.get(record.device, 0), record.position)
        chained = (each for each in self.records if is_chained(each.kind))
        return found | {each.id for each in chained if each.position < gaps.get(each.device, 0)}


def _in_order(records: Sequence[Parsed]) -> list[Parsed]:
    """As given, but each chained one after the one that it names."""
    waiting, ordered = {record.id: record for record in records}, list[Parsed]()
    for record in records:
        run, id = [], record.id
        while each := waiting.pop(id, None):
            run.append(each)
            id = each.header.previous if is_chained(each.kind) else b""
        ordered += reversed(run)
    return ordered
