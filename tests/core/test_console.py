import sys

import click
import pytest

from overlay.cli.program import program as peer
from overlay.conformance.cli import command as conformance
from recsys.cli import main
from recsys.cli import program as recsys
from recsys.datasets.words import parse_orders
from recsys.errors import UserError
from recsys.items.priorities import parse_priorities
from testnet.cli import program as network


def test_a_mistyped_command_gets_one_line_with_the_nearest(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["overlay-recsys", "evalute"])
    with pytest.raises(SystemExit) as stopped:
        main()
    [line] = capsys.readouterr().err.splitlines()
    assert stopped.value.code == 2 and "Did you mean" in line and "'evaluate'" in line


def repeats(command, path=()):
    """A command line for each option of each command that takes one value, giving it two."""
    for option in command.params:
        if isinstance(option, click.Option) and not option.multiple:
            if option.secondary_opts:
                yield [*path, option.opts[0], option.secondary_opts[0]]
            elif not option.is_flag:
                yield [*path, option.opts[0], "1", f"{option.opts[-1]}=2"]
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from repeats(command.get_command(context, name), (*path, name))


@pytest.mark.parametrize("program", [peer, recsys, network, conformance], ids=lambda program: program.name)
def test_no_option_of_any_command_drops_a_value(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = list(repeats(program))
    assert lines
    for line in lines:
        with pytest.raises(click.UsageError, match="is given twice"):
            program.make_context("program", line)


def test_two_homes_are_refused_on_either_side_of_the_command():
    with pytest.raises(click.UsageError, match="--home is given twice"):
        peer.make_context("overlay-peer", ["--home", "a", "pool", "list", "--home", "b"])


@pytest.mark.parametrize(
    "line",
    [
        "--home a --json status --home a --json",
        "post -5 --image a --image b",
        "post --circle a -- --circle=b",
        "post hello --alt --circle --circle a",
    ],
)
def test_what_drops_nothing_is_accepted(line):
    assert peer.make_context("overlay-peer", line.split()).args


def test_a_repeatable_option_refuses_two_values_for_one_name():
    with pytest.raises(UserError, match="two orders"):
        parse_orders(["spice=mild,hot", "Spice=hot,mild"])
    with pytest.raises(UserError, match="two weights"):
        parse_priorities("price=0;price=2", ["price"])
