from overlay.store.opening import open_home


def make_home(folder, padding=b""):
    """A home as a peer leaves it, without running one."""
    with open_home(folder) as (_, db):
        db.set_setting("padding", padding)
    return folder
