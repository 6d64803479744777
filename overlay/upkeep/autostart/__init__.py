"""Starting a peer whenever its owner signs in to the machine."""

import hashlib
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from overlay.store.home import write_private
from overlay.upkeep.autostart.launchers import Launchd, Launcher, Systemd, WindowsRun
from overlay.upkeep.snapshot import check_home
from recsys.errors import UserError

_OPTIONS = "options"  # a file in the home


@dataclass(frozen=True)
class Autostart:
    on: bool
    system: str
    entry: str  # the file or registry value
    note: str


def autostart(
    home: str | os.PathLike[str], on: bool | None = None, *, stop: bool = True, platform: str = sys.platform
) -> Autostart:
    """Turn it on or off, or with None only report. With `stop`, off also ends the background peer."""
    folder = Path(home).expanduser().resolve()
    launcher = _launcher(folder, platform)
    if on:
        check_home(folder)
        # -P, or a folder called "overlay" in the working directory would stand in for ours.
        launcher.enable([sys.executable, "-P", "-m", "overlay.cli.background", str(folder)])
    elif on is not None and launcher.is_on():
        launcher.disable(stop)
    return Autostart(launcher.is_on(), launcher.system, launcher.entry, launcher.note)


def remember_options(home: Path, options: Sequence[str]) -> None:
    """The background peer starts as the last one did: on loopback alone, say, or on a fixed port."""
    if list(options) != last_options(home):
        write_private(home / _OPTIONS, json.dumps(list(options)).encode())


def last_options(home: Path) -> list[str]:
    try:
        return list(json.loads((home / _OPTIONS).read_bytes()))
    except (FileNotFoundError, ValueError):
        return []


def _launcher(home: Path, platform: str) -> Launcher:
    name = "overlay-peer-" + hashlib.sha256(os.fsencode(home)).hexdigest()[:8]  # one for each home
    if platform == "linux":
        return Systemd(name)
    if platform == "darwin":
        return Launchd(name)
    if platform == "win32":
        return WindowsRun(name)
    raise UserError(f"Autostart knows Linux, macOS and Windows. Have {platform} run 'overlay-peer' instead.")
