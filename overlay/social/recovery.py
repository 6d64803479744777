"""Catching up after a restore from an old backup."""

from collections.abc import Callable, Sequence

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.friends import Friends
from overlay.social.people import People
from overlay.store.database import Database
from overlay.wire.errors import Code, Violation
from overlay.wire.schema.core_pb2 import Answer, Resync

_PAUSE_SECONDS = 60  # between two resyncs for one friend, each of which can be thousands of messages


def mark_restored(db: Database) -> None:
    """Make a backup's database safe to run. Call it before the peer first opens it."""
    with db.transaction():
        # Friends may have seen these tallies since. Counting again, under new noise, would tell more.
        db.write("UPDATE posts SET pending = 0, step_end = NULL")
        # These may have been overtaken since, and must then lose.
        db.write("UPDATE outbox SET reissues = 0, mailed = NULL")
        # An invite that was open then may have been used since.
        db.write("DELETE FROM invites WHERE used_by IS NULL")
        # These ratings may have gone into a pool's round since, and a second sum would single them out.
        db.write("INSERT OR IGNORE INTO pool_spent SELECT pool, item, 0 FROM pool_ratings")
        db.write("DELETE FROM pool_outgoing")  # or a certificate that left us out would free them again
        db.write("DELETE FROM devices")  # a phone may have been revoked since
        db.set_setting("restored", True)


class Recovery:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        people: People,
        friends: Friends,
        resenders: Sequence[Callable[[str], None]],
    ) -> None:
        self._db, self._delivery, self._resenders = context.db, delivery, resenders
        self._resynced: dict[str, float] = {}
        delivery.handle(Resync, self._receive)
        delivery.gate.on_forbidden(Resync, lambda peer, resync: friends.repeat_end(peer))
        if self._db.setting("restored"):
            with self._db.transaction():
                delivery.send(people.members(), Resync())
                self._db.set_setting("restored", None)

    def _receive(self, peer: str, resync: Resync) -> None:
        if trio.current_time() < self._resynced.get(peer, -float("inf")) + _PAUSE_SECONDS:
            raise Violation(Code.RATE_LIMITED, "one resync a minute")
        with self._db.transaction():
            for resend in self._resenders:
                resend(peer)
            self._delivery.outbox.send_fresh(peer, Answer)
        self._resynced[peer] = trio.current_time()
