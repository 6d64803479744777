"""Opening a home for its peer: making a new one, refusing a broken one, and repairing damaged caches."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from overlay.store import home as homes
from overlay.store.damage import damaged_caches, is_damage, salvage
from overlay.store.database import Database
from overlay.store.scratch import scratch_file, sweep
from overlay.wire.identity import Identity


@contextmanager
def open_home(home: Path) -> Iterator[tuple[Identity, Database]]:
    with homes.locked(home):
        if homes.is_new(home):
            _create(home)
        identity = homes.load_identity(home)
        homes.check_database(home)
        sweep(home)
        with closing(Database(home / homes.DATABASE)) as db:
            yield identity, db


def repair_caches(db: Database) -> list[str]:
    """Empty the caches that are damaged, before any service has read them. Returns their tables."""
    with db.explained():
        if not damaged_caches(db.connection):
            return []
        # SQLite can neither empty nor drop a table whose pages it cannot read, so all else is copied out.
        with scratch_file(db.path.parent) as path:
            try:
                emptied = salvage(db.connection, path)
            except sqlite3.DatabaseError as error:
                if is_damage(error):
                    return []  # more than a cache is damaged, which is reported when the peer needs it
                raise
            # This is one transaction, so a kill leaves either the old pages or the new.
            with closing(sqlite3.connect(path)) as copy:
                copy.backup(db.connection)
    db.scrub()
    return emptied


def _create(home: Path) -> None:
    with homes.key_last(home, homes.CREATING), closing(Database(home / homes.DATABASE)) as db:
        db.set_setting("created", True)  # a database without a single row counts as lost
        homes.write_private(home / homes.CREATING, Identity().seed)
