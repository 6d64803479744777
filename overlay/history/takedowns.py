"""Which records an organiser has taken down. `orders.py` keeps the table that this reads."""

from collections.abc import Iterable

from overlay.history.store import Held, Store
from overlay.wire.kinds import ORDERS, Kind, Sort
from overlay.wire.spaces import Parsed


def taken_down(store: Store, held: Held, records: Iterable[Parsed]) -> dict[bytes, bool]:
    """The ids of those of `records` that are taken down, each with whether it is due to be erased."""
    if held.space.sort is not Sort.CIRCLE:
        return {}
    sql = "SELECT thread, mark, erased FROM orders WHERE space = ? AND kind = ? ORDER BY erased"
    due = {(thread, mark): erased for thread, mark, erased in store.db.rows(sql, held.n, Kind.TAKEDOWN)}
    found = {}
    for record in records if due else ():
        covering = [due[key] for mark in record.marks if (key := (record.marks[0], mark)) in due]
        if covering and record.kind >= Kind.POST and record.kind not in ORDERS:
            found[record.id] = any(covering)
    return found
