"""What we have written that has yet to reach anyone."""

from overlay.history.holders import Holders
from overlay.history.store import Held, State, Store
from overlay.history.writing import Writing
from overlay.store.database import Database
from overlay.wire.kinds import Kind
from overlay.wire.spaces import Space

# What a peer writes by itself, with nobody at it.
_ROUTINE = Kind.DEVICES, Kind.KEY, Kind.CONTACT, Kind.TALLIES, Kind.DELIVERED, Kind.POOL_MODEL


def has_unsent_deeds(db: Database) -> bool:
    """Whether someone has done anything in this home that no other holder has taken."""
    kinds = db.column(
        """SELECT kind FROM records WHERE state = 0 AND state < 3
           UNION SELECT kind FROM unsent JOIN records ON n = record"""
    )
    return any(kind not in _ROUTINE for kind in kinds)


class Waiting:
    def __init__(self, me: str, store: Store, holders: Holders, writing: Writing) -> None:
        self._me, self._store, self._db, self._holders, self._writing = me, store, store.db, holders, writing

    def is_waiting(self, record: int) -> bool:
        """Whether a record of ours has yet to reach another holder, in a space that has one.

        It waits for its files too.
        """
        space = self._db.value(
            """SELECT spaces.id FROM records JOIN spaces ON spaces.n = space
               WHERE records.n = ?1 AND (state < 2 OR EXISTS (SELECT 1 FROM unsent WHERE record = ?1))""",
            record,
        )
        if space:
            return bool((held := self._store.find(space)) and self._has_audience(held))
        sql = "SELECT id FROM unsent_files JOIN spaces ON n = space WHERE record = ? LIMIT 1"
        return self._has_server(self._db.value(sql, record))

    def stranded(self, space: Space) -> int:
        """How many of our chained records there reach nobody: drafts, and those outside a cut."""
        held = self._store.open(space)
        waiting = [*self._store.in_state(held, State.DRAFT), *self._store.in_state(held, State.HIDDEN)]
        return sum(
            each.writer == self._me and each.kind in (Kind.POST, Kind.REPLY) and bool(each.body)
            for _, _, each in waiting
        )

    def count(self) -> int:
        """Our records that no other holder has taken, in spaces that have one."""
        counts = self._db.rows(
            """SELECT id, total(signed), total(NOT signed) FROM spaces JOIN (
                   SELECT space, 1 AS signed FROM unsent
                   UNION ALL SELECT space, 0 FROM records WHERE state = 0 AND state < 3
               ) ON n = space GROUP BY n"""
        )
        waiting = 0
        for space, unsent, drafts in counts:
            if (held := self._store.find(space)) and self._has_audience(held):
                out = not held.followed or self._me in self._store.roster(held).ended_by
                waiting += int(unsent if out and not self._will_seal(held) else unsent + drafts)
        uploading = self._db.rows(
            """SELECT spaces.id, count(*) FROM (SELECT DISTINCT record FROM unsent_files)
               JOIN records ON records.n = record JOIN spaces ON spaces.n = space
               WHERE state > 1 AND record NOT IN (SELECT record FROM unsent) GROUP BY space"""
        )
        return waiting + sum(count for space, count in uploading if self._has_server(space))

    def _has_server(self, space: bytes | None) -> bool:
        return bool(space and (held := self._store.find(space)) and self._holders.servers(held))

    def _has_audience(self, held: Held) -> bool:
        holders = self._holders
        if held.stale:  # the backup may not know of them
            return True
        return bool(holders.servers(held) or (holders.peers(held) and not holders.hosts(held)))

    def _will_seal(self, held: Held) -> bool:
        """Whether drafts that wait here will be sealed although we are out, or follow only some threads."""
        ending = self._store.roster(held).ended_by.get(self._me)
        return ending.draft if ending else self._writing.may_write(held)
