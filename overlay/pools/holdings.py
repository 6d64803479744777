"""What a peer holds of one pool: the charter, the model, its own ratings, and which have been contributed."""

from collections.abc import Mapping

import trio

from overlay.pools.charter import Charter
from overlay.pools.documents import read_model, read_model_size
from overlay.pools.results import Model
from overlay.store.database import Database
from recsys.pooling.sums import Sums


def spend_all_ratings(db: Database) -> None:
    """For a backup's ratings, which may have gone into a round since. A second sum would single them out."""
    db.write("INSERT OR IGNORE INTO pool_spent SELECT pool, item, 0 FROM pool_ratings")
    db.write("DELETE FROM pool_outgoing")  # or a certificate that left us out would free them again


class Holdings:
    def __init__(self, db: Database, charter: Charter) -> None:
        self.charter, self._db, self._pool = charter, db, charter.id
        self._sums = Sums.empty(charter.items)
        self._size = Model(0, 0, 0)

    def ratings(self) -> dict[int, int]:
        """In steps, by item number."""
        return dict(self._db.rows("SELECT item, steps FROM pool_ratings WHERE pool = ?", self._pool))

    def fresh_ratings(self) -> dict[int, int]:
        """Those of items that no round has had from us. A changed rating is not fresh."""
        spent = self.spent()
        return {item: steps for item, steps in self.ratings().items() if item not in spent}

    def spent(self, but: int | None = None) -> set[int]:
        """The items that we have contributed, to any round `but` that one."""
        return set(
            self._db.column("SELECT item FROM pool_spent WHERE pool = ? AND round IS NOT ?", self._pool, but)
        )

    def spent_in(self, round: int) -> set[int]:
        return self.spent() - self.spent(but=round)

    def rate(self, ratings: Mapping[int, int], settled: float) -> None:
        with self._db.transaction():
            rows = [(self._pool, item, steps) for item, steps in ratings.items()]
            self._db.write_many("INSERT OR REPLACE INTO pool_ratings VALUES (?, ?, ?)", rows)
            self._db.write("UPDATE pools SET settled = ? WHERE id = ?", settled, self._pool)

    def unrate(self, item: int) -> None:
        self._db.write("DELETE FROM pool_ratings WHERE pool = ? AND item = ?", self._pool, item)

    @property
    def edition(self) -> int:
        """How many contributions the model holds, which every round raises."""
        return self._db.value("SELECT contributions FROM pool_models WHERE pool = ?", self._pool) or 0

    def stored_model(self) -> bytes:
        return self._db.value("SELECT model FROM pool_models WHERE pool = ?", self._pool) or b""

    async def model(self) -> Sums:
        if self._sums.contributions != self.edition:
            self._sums = await trio.to_thread.run_sync(read_model, self.charter, self.stored_model())
        return self._sums

    async def model_size(self) -> Model:
        """A list of pools shows this, and need not load each model for it."""
        if self._size.contributions != self.edition:
            self._size = await trio.to_thread.run_sync(read_model_size, self.stored_model())
        return self._size

    def keep_model(self, sums: Sums, data: bytes) -> None:
        if sums.contributions > self.edition:
            with self._db.transaction():
                self._db.write(
                    "REPLACE INTO pool_models VALUES (?, ?, ?)", self._pool, sums.contributions, data
                )
                self._db.after_commit(lambda: setattr(self, "_sums", sums))
