import pytest
from click.testing import CliRunner

from overlay.cli.backups import VARIABLE
from overlay.cli.program import program


@pytest.fixture
def command(monkeypatch):
    """`overlay-peer --json ...` in this process. A `UserError` is raised, and not printed."""
    monkeypatch.delenv(VARIABLE, raising=False)

    def run(home, *words, **options):
        arguments = ["--home", str(home), "--json", *map(str, words)]
        return CliRunner().invoke(program, arguments, catch_exceptions=False, **options)

    return run
