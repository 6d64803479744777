"""What follows once a space has caught up: drafts are sealed, and a restored peer may serve others again."""

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Happened
from overlay.history.cutting import Cutting
from overlay.history.following import Following
from overlay.history.store import Held, Store
from overlay.history.syncing import Syncing
from overlay.history.watchers import Watchers
from overlay.history.writing import Writing
from overlay.store.database import Database
from overlay.wire.kinds import Sort
from overlay.wire.spaces import Space, space_of


def mark_stale(db: Database) -> None:
    """For a database from a backup: no space of ours is written to or served until it has been synced."""
    db.write("UPDATE spaces SET stale = followed AND readable")
    db.write("DELETE FROM unsent")


class CatchingUp:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        store: Store,
        writing: Writing,
        syncing: Syncing,
        following: Following,
        watchers: Watchers,
        cutting: Cutting,
    ) -> None:
        self._context, self._delivery, self._store, self._writing = context, delivery, store, writing
        self._syncing, self._following, self._watchers, self._cutting = syncing, following, watchers, cutting
        self._own = space_of(Sort.OWN, context.me)
        self._ours = self._own, space_of(Sort.FRIENDS, context.me), space_of(Sort.PUBLIC, context.me)

    def is_stale(self, space: Space) -> bool:
        return self._store.open(space).stale

    def behind(self) -> list[Space]:
        """The spaces from a backup that no holder has yet brought up to date."""
        return [held.space for held in self._store.where("stale")]

    def stop_waiting(self) -> None:
        """Go on from the backup as it is, for when no holder is left. Later changes stay unknown."""
        for held in self._store.where("stale"):
            self.ready(held, current=False)
            self._syncing.poke_after_commit(held)

    def ready(self, held: Held, current: bool) -> None:
        """A space has caught up, so its drafts can be sealed. `current`: we hold all that a holder does."""
        if current:
            self._cutting.note_current(held)
        if was_stale := held.stale:
            self._store.update(held, stale=False)
            self._watchers.changed(held)
            self._following.sync_again(held.space)  # it gave nothing while it was stale
            if held.space == self._own:
                self._syncing.poke_all()
        for change in self._writing.seal(held, current):
            self._context.emit(Happened.LAPSED, change.person, held.space.nonce.hex())
        if self._delivery.restored and not any(map(self.is_stale, self._ours)):
            self._delivery.resume()
        if was_stale and not self._delivery.restored:
            self._context.emit(Happened.CAUGHT_UP)
