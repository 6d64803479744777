"""One noisy count per post: all that friends ever learn of each other's likes and comments."""

import math
from collections.abc import Callable

from overlay.delivery.context import Context
from overlay.social.people import People
from recsys import p2pcf

# From a post's id and a step's number. Only a testnet passes its own.
Noise = Callable[[str, int], int]


def system_noise(post: str, step: int) -> int:
    return p2pcf.noise()


class Tallies:
    def __init__(self, context: Context, people: People, noise: Noise) -> None:
        self._context, self._db, self._people, self._noise = context, context.db, people, noise
        self._next_due = -math.inf
        context.events.on("posted", lambda event: self._look_ahead())
        context.every(60, self.close_due, first=60)

    def count(self, post: int, change: int) -> None:
        """Add one friend's change to a post's open step. Overdue steps must have been closed first."""
        sql = "UPDATE posts SET pending = pending + ? WHERE seq = ? AND step_end IS NOT NULL"
        self._db.write(sql, change, post)

    def close_due(self) -> None:
        """Close every step whose time has passed, whoever or whatever prompts it, and save the result."""
        now = self._context.clock()
        if now < self._next_due:
            return
        due = self._db.rows(
            "SELECT seq, id, audience, created, step, pending FROM posts WHERE step_end <= ?", now
        )
        if not due:
            self._db.after_commit(self._look_ahead)
            return
        large = {
            audience: len(self._people.members(audience, p2pcf.MIN_AUDIENCE)) == p2pcf.MIN_AUDIENCE
            for audience in {row[2] for row in due}
        }
        changes = []
        for seq, post, audience, created, step, pending in due:
            current = p2pcf.step_at(created, now)
            added = (
                pending + sum(self._noise(post, k) for k in range(step, current)) if large[audience] else 0
            )
            changes.append((added, current, p2pcf.step_end(created, current), seq))
        # Durable before anyone is answered: drawing a step's noise twice would let a friend average it away.
        with self._db.transaction():
            self._db.write_many(
                "UPDATE posts SET tally = tally + ?, pending = 0, step = ?, step_end = ? WHERE seq = ?",
                changes,
            )
            self._db.after_commit(self._db.sync)  # we may be inside a transaction that is not durable
            self._db.after_commit(self._look_ahead)
            self._context.emit("tallied")

    def _look_ahead(self) -> None:
        due = self._db.value("SELECT min(step_end) FROM posts WHERE step_end IS NOT NULL")
        self._next_due = math.inf if due is None else due
