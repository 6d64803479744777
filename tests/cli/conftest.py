import json
import sys
from pathlib import Path

import pytest

from overlay.cli.program import program
from recsys.console import run
from tests.web.conftest import site  # noqa: F401


@pytest.fixture
def ask(monkeypatch, capsys):
    """What a command prints: parsed with --json, or the one line of a mistake."""

    def command(peer, *arguments, fails=False):
        home = peer if isinstance(peer, Path) else peer.home
        line = arguments if "--home" in arguments else ("--home", home, *arguments)
        monkeypatch.setattr(sys, "argv", ["overlay-peer", *map(str, line)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            run(program)
        out, err = capsys.readouterr()
        assert bool(stop.value.code) == fails, err
        if fails:
            (line,) = err.splitlines()
            return line
        return json.loads(out) if "--json" in arguments else out

    return command
