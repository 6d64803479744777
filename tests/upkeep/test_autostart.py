"""The service managers are stand-ins here, but for `systemd-analyze`, which reads the real unit."""

import plistlib
import re
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from overlay.upkeep.autostart import autostart, launchers
from recsys.errors import UserError
from tests.upkeep.homes import make_home

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the home's name is not allowed there")
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return make_home(tmp_path / 'my "100%" $HOME & \\co').resolve()


@pytest.fixture
def tool(monkeypatch):
    tool = SimpleNamespace(calls=[], failing=set())

    def run(*command):
        if tool.failing & set(command):
            raise UserError("The tool failed.")
        tool.calls.append(" ".join(command))

    monkeypatch.setattr(launchers, "_run", run)
    return tool


def verify(unit):
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, timeout=60)
    assert (done.returncode, [line for line in done.stderr.splitlines() if unit.name in line]) == (0, [])


def test_systemd(home, tool):
    state = autostart(home, True, platform="linux")
    unit = Path(state.entry)
    assert state.on and tool.calls[-1] == f"systemctl --user enable --now {unit.name}"
    assert r'/my \x22100%%\x22 $$HOME & \x5cco"' + "\n" in unit.read_text()
    assert not autostart(home.parent / "another home", platform="linux").on
    assert not autostart(home, False, platform="linux").on and not unit.exists()
    assert f"systemctl --user disable --now {unit.name}" in tool.calls
    assert not autostart(home, False, platform="linux").on


@needs_systemd
def test_systemd_accepts_our_units(home, tool, tmp_path):
    verify(Path(autostart(home, True, platform="linux").entry))
    guide = (Path(__file__).parents[2] / "docs" / "server.md").read_text("utf-8")
    unit = re.search(r"```ini\n(.*?)```", guide, re.S)[1]
    (tmp_path / "guide.service").write_text(unit.replace("/opt/overlay/bin/overlay-peer", sys.executable))
    verify(tmp_path / "guide.service")


@pytest.mark.parametrize(("platform", "step"), [("linux", "enable"), ("darwin", "bootstrap")])
def test_a_failure_leaves_it_off(home, tool, platform, step):
    tool.failing = {step, "print"}
    with pytest.raises(UserError, match="tool failed"):
        autostart(home, True, platform=platform)
    assert not autostart(home, platform=platform).on
    with pytest.raises(UserError, match="no peer"):
        autostart(home.parent / "typo", True, platform=platform)


def test_launchd(home, tool):
    tool.failing = {"print"}  # not loaded yet
    path = Path(autostart(home, True, platform="darwin").entry)
    agent = plistlib.loads(path.read_bytes())
    assert agent["ProgramArguments"][-1] == str(home) and agent["RunAtLoad"]
    tool.failing = set()
    assert not autostart(home, False, platform="darwin").on
    assert [call.split()[1] for call in tool.calls] == ["bootstrap", "print", "bootout"]
    assert tool.calls[-1].endswith("/" + agent["Label"])


def test_windows(home, monkeypatch):
    values, started = {}, []

    def query(key, name):
        if name not in values:
            raise FileNotFoundError
        return values[name], 1

    registry = SimpleNamespace(
        HKEY_CURRENT_USER=0,
        REG_SZ=1,
        CreateKey=lambda root, path: nullcontext(),
        QueryValueEx=query,
        SetValueEx=lambda key, name, reserved, kind, value: values.update({name: value}),
        DeleteValue=lambda key, name: values.pop(name),
    )
    monkeypatch.setitem(sys.modules, "winreg", registry)
    monkeypatch.setattr(sys, "executable", r"C:\Program Files\Python\python.exe")
    monkeypatch.setattr(subprocess, "Popen", lambda command, creationflags: started.append(command))
    assert autostart(home, True, platform="win32").on and autostart(home, True, platform="win32").on
    [line] = values.values()
    assert line.startswith(r'"C:\Program Files\Python\pythonw.exe" -P -m') and len(started) == 1
    assert not autostart(home, False, platform="win32").on
