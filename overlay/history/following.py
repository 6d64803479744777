"""Which spaces this peer reads, and which of them, or of their threads, it keeps in sync."""

from collections.abc import Sequence

from overlay.delivery.context import Context
from overlay.history.statements import Statements
from overlay.history.store import Held, Store
from overlay.history.syncing import Syncing
from overlay.wire.kinds import Kind
from overlay.wire.spaces import Space


class Following:
    def __init__(self, context: Context, store: Store, statements: Statements, syncing: Syncing) -> None:
        self._db, self._clock, self._store = context.db, context.clock, store
        self._statements, self._syncing = statements, syncing

    def follow(
        self,
        space: Space,
        *,
        pass_: bytes | None = None,
        hints: Sequence[str] | None = None,
        stale: bool = False,
    ) -> None:
        """Sync a space from now on.

        `hints` are peer ids and servers' addresses at which a circle may be found.
        `stale` says that we were in it before a restore, and so must not go by the little that we hold.
        """
        with self._db.transaction():
            held = self.readable(space)
            changes: dict[str, object] = {
                "followed": True,
                "stale": held.stale or (stale and not held.followed),
                "pass_": held.pass_ if pass_ is None else pass_,
                "hints": held.hints if hints is None else list(hints),
            }
            if any(getattr(held, name) != value for name, value in changes.items()):
                self._store.update(held, **changes)
                self._syncing.meetings.unsettle(held)
                self._syncing.poke_after_commit(held)

    def follows(self, space: Space) -> bool:
        return bool((held := self._store.find(space.id)) and held.followed)

    def unfollow(self, space: Space) -> None:
        """What we hold of it stays."""
        if held := self._store.find(space.id):
            self._store.update(held, followed=False, stale=False)

    def want_thread(self, space: Space, thread: bytes, at: float | None = None) -> None:
        """Keep one thread of a public space current for a while, without following the rest.

        `at` is when it was wanted, if that was earlier and on another device.
        """
        now = self._clock()
        with self._db.transaction(durable=False):
            held = self.readable(space)
            if not held.followed:
                sql = f"INSERT OR {'REPLACE' if at is None else 'IGNORE'} INTO threads VALUES (?, ?, ?)"
                self._db.write(sql, held.n, thread, now if at is None else min(at, now))
                self._syncing.meetings.unsettle(held)
                self._syncing.poke_after_commit(held)

    def sync_again(self, space: Space) -> None:
        """Sync soon, also with holders that turned us away a moment ago."""
        self._syncing.meetings.unsettle(held := self.readable(space))
        self._syncing.poke_after_commit(held)

    def readable(self, space: Space) -> Held:
        """Open a space as one that we read, and do not merely hold for others."""
        held = self._store.open(space)
        if not held.readable:
            with self._db.transaction():
                self._store.update(held, readable=True)
                # As a server we may have held it for others, and never read it.
                if self._db.write(
                    "UPDATE records SET state = 2 WHERE space = ? AND state = 3 AND kind > ?",
                    held.n,
                    Kind.KEY,
                ):
                    self._statements.read_again(held)
        return held
