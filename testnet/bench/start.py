"""From `overlay-peer` to its ready line, against importing py-libp2p and nothing else."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

from overlay.cli.client import exchange
from testnet.bench.actions.computer import installed_program

_BASELINE = "import libp2p; print(flush=True); input()"


def start_times(rounds: int = 9) -> dict[str, float]:
    """Medians of rounds in which each side runs once. The baseline's clock stops before it exits."""
    with tempfile.TemporaryDirectory() as folder:
        _round(Path(folder, "warm"))  # an installed program has its bytecode
        samples = [_round(Path(folder, str(number))) for number in range(rounds)]
    return {name: median(sample[name] for sample in samples) for name in samples[0]}


def _round(home: Path) -> dict[str, float]:
    peer = [installed_program(), "--home", str(home), "--json", "--listen", "/ip4/127.0.0.1/tcp/0"]
    [(wall, cpu)] = _until_first_line([sys.executable, "-c", _BASELINE])
    first, _ = _until_first_line([*peer, "--name", "alone"], home)
    again, answered = _until_first_line(peer, home)
    figures = {"import_libp2p_ms": 1000 * wall, "ready_ms": 1000 * again[0]}
    for name, ours in {"ready": again, "ready_new_home": first, "first_answer": answered}.items():
        figures |= {f"{name}_vs_import": ours[0] / wall, f"{name}_vs_import_cpu": ours[1] / cpu}
    return figures


def _until_first_line(command: list[str], home: Path | None = None) -> list[tuple[float, float]]:
    """Seconds and CPU-seconds until then, and with a `home`, until its API has first answered too."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    began = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as process:

        def spent() -> tuple[float, float]:
            return time.perf_counter() - began, sum(psutil.Process(process.pid).cpu_times()[:2])

        try:
            assert process.stdout
            if not process.stdout.readline():
                raise RuntimeError(f"{command[0]} ended before its first line.")
            marks = [spent()]
            if home:
                exchange(str(home), "GET", "/api/status", None)
                marks.append(spent())
        finally:
            process.terminate()
    return marks
