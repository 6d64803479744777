"""Sets up .venv if need be, and runs a program from it.

Usage: python .ci/environment.py PROGRAM [ARGUMENT]...

Python 3.7 must be able to run this file, so that an old one can find a newer or say what is missing.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
UV = "uv==0.14.0"
VERSIONS = ("3.13", "3.12", "3.11")
INPUTS = ("pyproject.toml", ".ci/constraints.txt", ".ci/overrides.txt")


def wanted(program):
    """What to install. A first look at the testnet should not wait for the test tools."""
    if program == "overlay-testnet":
        return ["-e", "."]
    return ["-e", ".[dask]", "--group", "test"] + ([] if program == "pytest" else ["--group", "lint"])


def find_python():
    if ".".join(map(str, sys.version_info[:2])) in VERSIONS:
        return sys.executable
    for version in VERSIONS:
        python = shutil.which("python" + version)
        if python and succeeds([python, "-c", ""]):
            return python
    sys.exit(
        "Error: this needs Python 3.11, 3.12 or 3.13, and found " + sys.version.split()[0] + ". Install one."
    )


def succeeds(command):
    try:
        return subprocess.call(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) == 0
    except OSError:
        return False


def step(command, remedy, environment=None):
    # Standard output belongs to the program, which may be printing JSON.
    if subprocess.call([str(part) for part in command], cwd=str(ROOT), stdout=sys.stderr, env=environment):
        sys.exit("Error: " + remedy)


def uv_environment(python):
    """uv reads none of pip's settings, so pass on the mirror that pip would use."""
    asked = subprocess.run([python, "-m", "pip", "config", "get", "global.index-url"], capture_output=True)
    index = os.environ.get("PIP_INDEX_URL") or asked.stdout.decode().strip()
    defaults = {"UV_SYSTEM_CERTS": "1", "UV_HTTP_TIMEOUT": "180"}
    if index:
        defaults["UV_DEFAULT_INDEX"] = index
    return dict(defaults, **os.environ)


def prepare(requirements):
    # A virtual environment holds its own path, so one that was moved is set up again.
    state = repr([str(ROOT)] + [(ROOT / name).read_bytes() for name in INPUTS])
    place, done = VENV / "place", VENV / hashlib.sha256((state + repr(requirements)).encode()).hexdigest()
    python = str(PROGRAMS / "python")
    if done.exists() and shutil.which(python):
        return
    print("Setting up .venv. This happens once.", file=sys.stderr)
    if not (place.exists() and place.read_bytes() == bytes(ROOT) and shutil.which(python)):
        step(
            [find_python(), "-m", "venv", "--clear", VENV],
            "Python could not create .venv. On Debian or Ubuntu, run 'sudo apt install python3-venv'.",
        )
        step(
            [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", UV],
            "pip could not fetch the installer. Check your connection to PyPI.",
        )
        place.write_bytes(bytes(ROOT))
    pins = ["--constraints", INPUTS[1], "--overrides", INPUTS[2]]
    step(
        [
            PROGRAMS / "uv",
            "pip",
            "install",
            "--quiet",
            "--compile-bytecode",
            "--python",
            python,
            *pins,
            *requirements,
        ],
        "a package could not be installed; the lines above name it. Check your connection to PyPI. "
        "If it has no wheel for this platform, install a C compiler and Rust.",
        uv_environment(python),
    )
    done.touch()


def main(program, *arguments):
    prepare(wanted(program))
    os.environ["PATH"] = str(PROGRAMS) + os.pathsep + os.environ.get("PATH", "")
    command = [shutil.which(program) or program, *arguments]
    if os.name == "nt":  # where exec would hand the prompt back at once
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
