from contextlib import closing

from overlay.store import home as homes
from overlay.store.database import Database


def make_home(folder, padding=b""):
    """A home as a peer leaves it, without running one."""
    with homes.locked(folder):
        homes.load_identity(folder)
        with closing(Database(folder / homes.DATABASE)) as db:
            db.set_setting("name", "alice")
            db.set_setting("padding", padding)
    return folder
