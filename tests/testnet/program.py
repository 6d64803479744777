"""`overlay-testnet` as a process of its own."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

COMMAND = [sys.executable, "-c", "from testnet.cli import main; main()"]
ROOT = Path(__file__).parents[2]


def environment(temporary):
    return {**os.environ, "TMPDIR": str(temporary), "PYTHONPATH": str(ROOT)}


@contextmanager
def running(temporary, *arguments):
    """Yields the process and its ready line. Its peers' homes go under `temporary`."""
    command = [*COMMAND, "--json", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment(temporary)) as process:
        try:
            yield process, json.loads(process.stdout.readline())
        finally:
            process.terminate()
