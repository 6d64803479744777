"""One noisy count per post: all that friends ever learn of each other's likes and comments."""

import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice

from overlay.delivery.context import Context
from overlay.delivery.events import Happened
from overlay.history.service import History
from overlay.history.statements import Statement
from overlay.social.acquaintances import PERSONAL, PUBLIC
from overlay.social.archive import Archive
from overlay.social.audiences import space_for
from overlay.social.people import People
from overlay.social.preferences import Preferences
from overlay.store.database import Database
from overlay.wire import limits
from overlay.wire.errors import Violation
from overlay.wire.kinds import Kind
from overlay.wire.records import check_count, parse
from overlay.wire.schema import social_pb2
from overlay.wire.spaces import ID_BYTES, Space, short_hash
from recsys import p2pcf

# From a post's id and a step's number. Only a testnet passes its own.
Noise = Callable[[str, int], int]

_UPLOAD_SECONDS = 6 * 3600


def system_noise(post: str, step: int) -> int:
    return p2pcf.noise()


def freeze_tallies(db: Database) -> None:
    """Another home may have closed these steps too.

    Friends could average two draws of noise, and learn more.
    """
    db.write("UPDATE tallies SET pending = 0, step_end = NULL WHERE step_end IS NOT NULL")


def read_tallies(data: bytes) -> dict[str, int]:
    """By post."""
    record = parse(social_pb2.Tallies, data)
    check_count("tallies", len(record.tallies), limits.MAX_ENTRIES)
    ids = record.posts.hex()
    return {
        ids[2 * ID_BYTES * at : 2 * ID_BYTES * (at + 1)]: tally for at, tally in enumerate(record.tallies)
    }


class Tallies:
    def __init__(
        self,
        context: Context,
        history: History,
        preferences: Preferences,
        people: People,
        archive: Archive,
        noise: Noise,
    ) -> None:
        self._context, self._db, self._history, self._preferences = context, context.db, history, preferences
        self._people, self._archive, self._noise = people, archive, noise
        self._next_due = -math.inf
        self.revision = 0  # rises whenever a tally may have changed
        archive.gone.listen(lambda post: self._db.write("DELETE FROM tallies WHERE post = ?", post.id))
        history.reads(Kind.TALLIES, self._take_own)
        context.events.on(lambda event: self._freeze_copy(), Happened.WRITTEN_ELSEWHERE)
        context.every(60, self.close_due, first=60)
        context.every(600, self.upload_due, first=15)

    def open(self, post: str, audience: str, created: float) -> None:
        """Start counting for a post that this home publishes.

        A back-dated one starts at the step of its age.
        """
        step = p2pcf.step_at(created, self._context.clock())
        sql = "INSERT INTO tallies (post, audience, created, step, step_end) VALUES (?, ?, ?, ?, ?)"
        self._db.write(sql, post, audience, created, step, p2pcf.step_end(created, step))
        self._next_due = -math.inf

    def of(self, posts: Sequence[str]) -> list[tuple[int, int, int]]:
        """Each post's tally, how often it has been recommended, and how many of its steps have closed."""
        return self._db.rows(
            """SELECT coalesce(tally, 0), coalesce(views, 0), coalesce(step, 0)
               FROM json_each(?) LEFT JOIN tallies ON post = value ORDER BY key""",
            json.dumps(posts),
        )

    def count(self, post: str, change: int) -> None:
        """Add one friend's change to a post's open step. Overdue steps must have been closed first."""
        self._db.write(
            "UPDATE tallies SET pending = pending + ? WHERE post = ? AND step_end IS NOT NULL", change, post
        )

    def count_views(self, posts: Sequence[str]) -> None:
        with self._db.transaction(durable=False):
            self._db.write_many(
                "UPDATE tallies SET views = views + 1 WHERE post = ?", [(post,) for post in posts]
            )

    def close_due(self) -> None:
        """Close every step whose time has passed, whoever or whatever prompts it, and save the result."""
        now = self._context.clock()
        if now < self._next_due:
            return
        due = self._db.rows(
            "SELECT post, audience, created, step, pending FROM tallies WHERE step_end <= ?", now
        )
        if not due:
            self._db.after_commit(self._look_ahead)
            return
        changes = []
        for post, audience, created, step, pending in due:
            current = p2pcf.step_at(created, now)
            added = (
                pending + sum(self._noise(post, k) for k in range(step, current))
                if self._is_large(audience)
                else 0
            )
            changes.append((added, current, p2pcf.step_end(created, current), post))
        # Durable before anyone is answered: drawing a step's noise twice would let a friend average it away.
        with self._db.transaction():
            sql = "UPDATE tallies SET tally = tally + ?, pending = 0, step = ?, step_end = ? WHERE post = ?"
            self._db.write_many(sql, changes)
            self._db.after_commit(self._db.sync)  # we may be inside a transaction that is not durable
            self._db.after_commit(self._look_ahead)
        self.revision += 1

    def _is_large(self, audience: str) -> bool:
        return len(self._people.members(audience)) >= p2pcf.MIN_AUDIENCE

    def _look_ahead(self) -> None:
        due = self._db.value("SELECT min(step_end) FROM tallies WHERE step_end IS NOT NULL")
        self._next_due = math.inf if due is None else due

    def _freeze_copy(self) -> None:
        """A restore has frozen its old posts already, and what it fetches says nothing about those
        written since.
        """
        if not self._history.behind():
            freeze_tallies(self._db)

    def upload_due(self) -> None:
        """For friends who are never online with us.

        What is sent, and when, follows from closed steps alone.
        """
        now = self._context.clock()
        if (
            not self._history.caught_up
            or abs(now - self._db.setting("tallies_uploaded", 0)) < _UPLOAD_SECONDS
        ):
            return
        self.close_due()
        me = self._context.me
        for audience in [PERSONAL, *self._preferences.under("circle")]:
            space = space_for(self._preferences, me, audience)
            tallied = [each for each in (audience, PUBLIC) if self._is_large(each)]
            if not (tallied and self._people.members(audience) and self._history.may_write(space)):
                continue
            posts = [
                post.id
                for post in islice(self._archive.newest(author=me, audiences=tallied), p2pcf.ANSWER_POSTS)
            ]
            rows = self.of(posts)
            steps = short_hash(json.dumps([posts, [step for _, _, step in rows]]).encode())
            if posts and steps != self._db.setting(f"tallies_uploaded {audience}"):
                record = social_pb2.Tallies(
                    posts=bytes.fromhex("".join(posts)), tallies=[row[0] for row in rows]
                )
                with self._db.transaction():
                    self._history.write(space, Kind.TALLIES, record)
                    self._db.set_setting(f"tallies_uploaded {audience}", steps)
                    self._db.set_setting("tallies_uploaded", now)

    def _take_own(self, space: Space, statements: Sequence[Statement]) -> None:
        """What this home published before a restore comes back as it was last uploaded, and stays so."""
        for statement in statements:
            if statement.writer == self._context.me and not statement.local:
                with suppress(Violation):
                    self._db.write_many(
                        """INSERT INTO tallies (post, audience, created, tally) VALUES (?, '', 0, ?)
                           ON CONFLICT DO UPDATE SET tally = excluded.tally WHERE step_end IS NULL""",
                        list(read_tallies(statement.body).items()),
                    )
                    self.revision += 1
