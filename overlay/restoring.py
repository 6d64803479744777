"""Making a database safe to run when it is older than its person's history, as one from a backup is.

Each service says what that means for its own tables, and this calls them all.
"""

import time

from overlay.delivery.events import skip_cursors
from overlay.delivery.outbox import stop_reissuing
from overlay.devices.keys import forget_codes, want_new_key
from overlay.history.catching_up import mark_stale
from overlay.pools.holdings import spend_all_ratings
from overlay.social.notes.queue import mark_resent
from overlay.social.recovery import owe_resync
from overlay.social.tallies import freeze_tallies
from overlay.store.database import Database


def mark_restored(db: Database, resync: bool = True) -> None:
    """Call before the peer first opens the database. With `resync`, friends send their reactions again."""
    with db.transaction():
        freeze_tallies(db)
        mark_stale(db)
        skip_cursors(db, time.time())
        stop_reissuing(db)
        mark_resent(db)
        spend_all_ratings(db)
        db.set_setting("restored", True)
        want_new_key(db)  # the home that was backed up may still run
        forget_codes(db)
        if resync:
            owe_resync(db)
