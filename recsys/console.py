"""What all the programs share: commands that load on demand, and one place that prints mistakes."""

import importlib
import sys
from collections.abc import Mapping
from copy import copy
from typing import Any

import click

from recsys.errors import UserError

# Control characters move the cursor, and bidirectional overrides reorder the text after them.
_UNSAFE = dict.fromkeys(
    [*range(9), *range(11, 32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A)], "\ufffd"
)


def printable(text: str) -> str:
    """`text` without the characters that a terminal would obey. Tabs and line breaks stay."""
    return text.replace("\r\n", "\n").translate(_UNSAFE)


class Program(click.Command):
    """A program's top command. It refuses two values for one option, where click would keep the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            _refuse_repeats(self, ctx, args, {})
        return super().parse_args(ctx, args)


def _refuse_repeats(
    command: click.Command, ctx: click.Context, args: list[str], given: dict[str, Any]
) -> None:
    """Read the arguments as if every option were repeatable, and then those of any subcommand."""
    params = [copy(param) for param in command.get_params(ctx)]
    single = [
        param for param in params if isinstance(param, click.Option) and not (param.multiple or param.count)
    ]
    for option in single:
        option.multiple = True
    trial = click.Command(command.name, params=params, add_help_option=False)
    # Every other mistake is left to the real parser.
    lenient = click.Context(
        trial,
        resilient_parsing=True,
        ignore_unknown_options=True,
        allow_interspersed_args=command.allow_interspersed_args,
    )
    values, rest, _ = trial.make_parser(lenient).parse_args(list(args))
    for option in single:
        for value in values.get(option.name or "", ()):
            if given.setdefault(option.name or "", value) != value:
                names = " or ".join([*option.opts, *option.secondary_opts])
                raise click.UsageError(f"{names} is given twice, and takes one value. Keep one.", ctx)
    if isinstance(command, click.Group) and rest and (inner := command.get_command(ctx, rest[0])):
        _refuse_repeats(inner, click.Context(inner, ctx, rest[0]), rest[1:], given)


class LazyGroup(Program, click.Group):
    """Commands named as "module:attribute", so that each imports only the libraries that it needs."""

    def __init__(self, *args: Any, lazy: Mapping[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._lazy = lazy

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*super().list_commands(ctx), *self._lazy]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._lazy:
            return super().get_command(ctx, cmd_name)
        module, attribute = self._lazy[cmd_name].split(":")
        command: click.Command = getattr(importlib.import_module(module), attribute)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.exceptions.NoSuchCommand as error:
            # click suggests only from the commands that it has loaded.
            raise type(error)(error.command_name, possibilities=self._lazy, ctx=ctx) from None


def run(command: click.Command) -> None:
    """Run a program and exit. A mistake becomes one line on standard error."""
    try:
        status = command.main(standalone_mode=False)
    except* (click.Abort, KeyboardInterrupt):
        status = 130
    except* (UserError, click.ClickException, OSError) as errors:
        status = _report(errors)
    sys.exit(status if isinstance(status, int) else 0)


def _report(error: BaseException) -> int:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, click.exceptions.NoArgsIsHelpError):
        error.show()
        return error.exit_code
    line = error.format_message() if isinstance(error, click.ClickException) else str(error)
    if isinstance(error, click.UsageError) and error.ctx:
        line += f" See '{error.ctx.command_path} --help'."
    click.echo("Error: " + " ".join(printable(line).split()), err=True)
    return error.exit_code if isinstance(error, click.ClickException) else 1
