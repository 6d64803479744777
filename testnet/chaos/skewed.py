"""`python -m testnet.chaos.skewed SECONDS ...` is `overlay-peer ...` on a machine whose clock is wrong."""

import os
import sys
import threading
import time


def main() -> None:
    skew, true_time = float(sys.argv.pop(1)), time.time
    time.time = lambda: true_time() + skew
    threading.Thread(target=_end_with_parent, daemon=True).start()
    from overlay.cli import main as overlay_peer

    overlay_peer()


def _end_with_parent() -> None:
    """The pipe closes however the testnet ends, so no peer outlives it."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
