import sys

import pytest

from recsys.cli import main


def test_a_mistyped_command_gets_one_line_with_the_nearest(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["overlay-recsys", "evalute"])
    with pytest.raises(SystemExit) as stopped:
        main()
    [line] = capsys.readouterr().err.splitlines()
    assert stopped.value.code == 2 and "Did you mean" in line and "'evaluate'" in line
