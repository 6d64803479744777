"""Following the chains that records form, each naming the one before it. No I/O.

One device's chain in one space is called a run. A restored or copied home begins another.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from overlay.wire.kinds import is_chained
from overlay.wire.spaces import Parsed


class Walk(NamedTuple):
    found: set[bytes]  # the ids of the records that were reached
    lacking: set[bytes]  # the ids at which a walk stopped early, since no such chained record was given


def walk_back(last: Iterable[bytes], records: Sequence[Parsed]) -> Walk:
    """From each id in `last`, follow `previous` through `records` to the start of its run."""
    previous = {record.id: record.header.previous for record in records if is_chained(record.kind)}
    walk = Walk(set(), set())
    for record in last:
        while record in previous and record not in walk.found:
            walk.found.add(record)
            record = previous[record]
        if record and record not in previous:
            walk.lacking.add(record)
    return walk


def ancestors(last: Iterable[bytes], records: Sequence[Parsed]) -> set[bytes]:
    """The ids of the chained records among `last`, and of all that came before them."""
    return walk_back(last, records).found


def ends(records: Sequence[Parsed]) -> list[bytes]:
    """The id of the last record of each run."""
    chained = [record for record in records if is_chained(record.kind)]
    followed = {record.header.previous for record in chained}
    return [record.id for record in chained if record.id not in followed]
