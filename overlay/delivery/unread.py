"""Letters of kinds that this release does not know, kept until an upgrade can read them."""

from overlay.delivery.gate import Gate
from overlay.store.database import Database
from overlay.wire import limits
from overlay.wire.rules import TABLE
from overlay.wire.rules.core import CONTACT
from overlay.wire.schema.core_pb2 import Letter

# Version 1 mail may still wait on a server. What these said comes as records once their sender has upgraded.
_RETIRED = frozenset({"Profile", "Reply", "Delete", "PutBlob", "CircleRoster", "CircleLeave", "CircleEnd"})


class UnreadMail:
    def __init__(self, db: Database, gate: Gate) -> None:
        self._db, self._gate = db, gate

    def keep(self, letter: Letter, envelope: bytes) -> bool:
        """Says whether it was kept. Its sender gets no receipt meanwhile, and so keeps it too."""
        if letter.kind in _RETIRED or not self._gate.holds(letter.sender, CONTACT):
            return False
        with self._db.transaction():
            self._db.write("INSERT INTO unread_mail VALUES (NULL, ?, ?)", letter.kind, envelope)
            self._db.write(
                """DELETE FROM unread_mail WHERE n IN (SELECT n FROM (
                       SELECT n, sum(length(envelope)) OVER (ORDER BY n DESC) AS newer FROM unread_mail
                   ) WHERE newer > ?)""",
                limits.UNREAD_MAIL,
            )
        return True

    def readable(self) -> list[tuple[int, bytes]]:
        rows = self._db.rows("SELECT n, kind FROM unread_mail ORDER BY n")
        sql = "SELECT envelope FROM unread_mail WHERE n = ?"
        return [(number, self._db.value(sql, number)) for number, kind in rows if kind in TABLE]

    def remove(self, number: int) -> None:
        self._db.write("DELETE FROM unread_mail WHERE n = ?", number)
