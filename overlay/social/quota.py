"""How much of our disk each other peer's reactions and replies may take."""

from overlay.social.people import People
from overlay.store.database import Database
from overlay.wire import limits
from overlay.wire.errors import Code, Violation

# Charged for each row, so that a quota also bounds their number.
RATING_BYTES = 256
REPLY_BYTES = 128


class Quota:
    def __init__(self, db: Database, people: People) -> None:
        self._db, self._people = db, people

    def charge(self, peer: str, size: int) -> None:
        """Call inside the transaction that stores `size` more bytes, which a refusal then undoes."""
        total = self._db.value(
            "INSERT INTO stored VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = bytes + ?2 RETURNING bytes",
            peer, size,
        )  # fmt: skip
        if size <= 0:
            return
        if self._people.is_friend(peer):
            full = total > limits.FRIEND_STORAGE
        else:
            full = total > limits.STRANGER_STORAGE or self._all_strangers(size) > limits.ALL_STRANGERS_STORAGE
        if full:
            raise Violation(Code.QUOTA, "this peer holds as much from you as it will")

    def release(self, post: int) -> None:
        """Give back all that was charged for a post, whose rows are about to go."""
        self._db.write(
            """UPDATE stored SET bytes = bytes - freed FROM (
                   SELECT peer, sum(size) AS freed FROM (
                       SELECT peer, length(reactions) + ?2 AS size FROM ratings WHERE post = ?1 UNION ALL
                       SELECT writer, coalesce(length(remark), 0) + ?3 FROM replies WHERE post = ?1
                   ) GROUP BY peer
               ) AS sizes WHERE sizes.peer = stored.peer""",
            post, RATING_BYTES, REPLY_BYTES,
        )  # fmt: skip

    def _all_strangers(self, added: int) -> int:
        total = self._db.setting("stranger_bytes", 0) + added
        if total > limits.ALL_STRANGERS_STORAGE:  # the running sum only grows, so count properly
            total = self._db.value(
                "SELECT total(bytes) FROM stored WHERE peer NOT IN (SELECT peer FROM members)"
            )
        self._db.set_setting("stranger_bytes", total)
        return int(total)
