"""`python -m overlay.cli.background HOME` is what `autostart on` has the system run."""

import os
import sys
from pathlib import Path

from filelock import FileLock

from overlay.cli import main as overlay_peer
from overlay.store.home import DATABASE, LOCK
from overlay.upkeep.autostart import last_options

_LOG = "peer.log"
_POLL_SECONDS = 5


def main() -> None:
    home = Path(sys.argv[1])
    if not (home / DATABASE).exists():
        return  # its owner removed it, and would not want a new identity in its place
    # A peer that was started by hand keeps the home until it stops.
    with FileLock(home / LOCK, mode=0o600).acquire(poll_interval=_POLL_SECONDS):
        pass
    sys.argv = ["overlay-peer", "--home", str(home), *last_options(home)]
    # The ready line holds the page's token, which no log may.
    sys.stdout = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
    if sys.platform != "linux":  # which has the journal
        sys.stderr = (home / _LOG).open("w", encoding="utf-8", buffering=1)
    overlay_peer()


if __name__ == "__main__":
    main()
