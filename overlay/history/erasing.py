"""Erasing the bodies of the records that a deletion or a takedown names. Their headers stay, to link runs.

A record's header carries a mark for each person who may erase it. A deletion erases the records in its thread
that carry its writer's mark for its topic.
"""

import json
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping

from overlay.history.files import Files
from overlay.history.needs import Needs
from overlay.history.store import Held, State, Store, thread_number
from overlay.history.takedowns import taken_down
from overlay.wire.kinds import Kind
from overlay.wire.spaces import Parsed, mark


def erased_mark(deletion: Parsed) -> bytes:
    return mark(deletion.writer, deletion.header.topic)


def marks_by_thread(deletions: Iterable[Parsed]) -> dict[bytes, set[bytes]]:
    """What these deletions erase. Records of other kinds among them are passed over."""
    by_thread: defaultdict[bytes, set[bytes]] = defaultdict(set)
    for deletion in deletions:
        if deletion.kind == Kind.DELETE and deletion.header.marks:
            by_thread[deletion.header.marks[0]].add(erased_mark(deletion))
    return by_thread


class Erasing:
    def __init__(self, store: Store, files: Files, needs: Needs) -> None:
        self._db, self._store, self._files, self._needs = store.db, store, files, needs

    def erased(self, held: Held, records: Iterable[Parsed]) -> set[bytes]:
        """The ids of those of `records` that must have no body, by a deletion or a takedown that we hold.

        A takedown erases only after 30 days. But it explains a body that is already missing at once, since
        those days may have run out at the holder that gave us the record.
        """
        marked = [(each, marks) for each in records if each.kind >= Kind.POST and (marks := each.marks)]
        due = taken_down(self._store, held, (each for each, _ in marked))
        gone = (
            {each.id for each, _ in marked if each.id in due and (due[each.id] or each.hollow)}
            if due
            else set()
        )
        deletions = self._db.column(
            """SELECT data FROM json_each(?) CROSS JOIN records
               WHERE thread = value AND kind = ? AND +space = ?""",
            json.dumps(list({thread_number(marks[0]) for _, marks in marked})), Kind.DELETE, held.n,
        )  # fmt: skip
        if not deletions:
            return gone
        erasing = {(each.header.marks[0], erased_mark(each)) for each in map(Parsed, deletions)}
        return gone | {each.id for each, marks in marked if any((marks[0], one) in erasing for one in marks)}

    def erase(self, held: Held, by_thread: Mapping[bytes, set[bytes]], sparing: Container[int]) -> set[str]:
        """Drop the body of each record in these threads that has one of their marks, and the thread's files.

        Returns the writers of records that were hidden for lack of a body, and may count now that the lack is
        explained.
        """
        explained: set[str] = set()
        for thread, marks in by_thread.items():
            for number, state, record in self._store.marked(held, thread, marks):
                if record.kind in sparing:
                    continue
                if state is State.DRAFT:
                    self._store.delete(held, number, record)
                    continue
                hidden = state is State.HIDDEN
                self._store.rewrite(
                    held, number, record, Parsed(record.without_body()), state if hidden else State.READ
                )
                if hidden and record.hollow:
                    explained.add(record.writer)
            for file in self._files.erase(held, thread) if thread in marks else ():
                self._needs.remove(held, file)
        if by_thread:
            self._db.after_commit(self._db.scrub)
        return explained
