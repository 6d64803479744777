"""Which of the product's commands and routes no action times."""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from functools import cache

import click
from fastapi.routing import APIRoute

from overlay.cli.program import program
from overlay.web.routes import FEATURES
from testnet.bench.actions.scene import Action

_WHY_NOT = {
    "host": "it runs a server until it is stopped",
    "site": "it builds the site, and reads no home",
    "PUT /autostart": "it would change what this machine starts",
}


def all_commands(group: click.Group = program, prefix: str = "") -> Iterator[str]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if not isinstance(command, click.Group) or command.invoke_without_command:
            yield prefix + name
        if isinstance(command, click.Group):
            yield from all_commands(command, f"{prefix}{name} ")


@cache
def all_routes() -> dict[str, re.Pattern[str]]:
    """By "METHOD /path", in the order in which a request is matched."""
    routes = (route for feature in FEATURES for route in feature.router.routes if isinstance(route, APIRoute))
    return {f"{method} {route.path}": route.path_regex for route in routes for method in route.methods or ()}


def route_of(request: str) -> str:
    method, path = request.partition("?")[0].split()
    routes = all_routes().items()
    return next(name for name, pattern in routes if name.startswith(f"{method} ") and pattern.match(path))


def report(actions: Mapping[str, Action], timed: Collection[str]) -> dict[str, dict[str, float]]:
    """`timed` has each "action/interface" that was."""

    def through(interface: str) -> list[Action]:
        return [action for name, action in actions.items() if f"{name}/{interface}" in timed]

    commands, routes = list(all_commands()), list(all_routes())
    return {
        "commands": _counted(commands, {_command_of(each.command, commands) for each in through("command")}),
        "routes": _counted(routes, {route_of(each.route) for each in through("http")}),
        "routes in the browser": _counted(routes, {route_of(each.route) for each in through("browser")}),
    }


def _command_of(line: str, commands: Collection[str]) -> str:
    words = shlex.split(line)
    return longer if (longer := " ".join(words[:2])) in commands else words[0]


def _counted(names: list[str], covered: set[str]) -> dict[str, float]:
    """The counts, and then a figure of 0 for each that was not timed, so that every output names it."""
    missing = [
        f"{name} ({_WHY_NOT[name]})" if name in _WHY_NOT else name for name in names if name not in covered
    ]
    return {"all": len(names), "timed": len(names) - len(missing)} | {
        f"not timed: {name}": 0 for name in missing
    }
