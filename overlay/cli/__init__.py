"""The `overlay-peer` program."""

import gc


def main() -> None:
    # Most commands end within milliseconds, and collecting garbage would take a tenth of that.
    gc.disable()
    from overlay.cli.program import program
    from recsys.console import run

    gc.freeze()
    gc.enable()
    run(program)
