import sys

import pytest

from recsys.cli import main
from tests.evaluation.logs import community, write_log


@pytest.fixture
def recsys(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["overlay-recsys", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert bool(stop.value.code) == fails, printed.err
        return printed

    return run


@pytest.fixture
def files(tmp_path):
    return write_log(community(), tmp_path)
