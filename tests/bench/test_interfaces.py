"""The benchmark of every action keeps up with the product. No time is asserted."""

import pytest

from recsys.errors import UserError
from testnet.bench.actions import ACTIONS, coverage
from testnet.bench.actions.computer import time_on_computer
from testnet.bench.actions.timing import chosen
from testnet.bench.five_years.homes import kept_home
from testnet.bench.five_years.sizes import SIZES


def test_every_command_and_route_has_an_action_or_a_reason_for_none():
    timed = [f"{name}/command" for name, action in ACTIONS.items() if action.command]
    timed += [f"{name}/http" for name, action in ACTIONS.items() if action.route]
    report = coverage.report(ACTIONS, timed)
    left_out = [name for part in ("commands", "routes") for name in report[part] if "not timed" in name]
    assert [name for name in left_out if not name.endswith(")")] == []


def test_a_match_that_chooses_nothing_is_refused():
    assert list(chosen("^post$|^vote$")) == ["post", "vote"]
    for match in ("(", "no such action"):
        with pytest.raises(UserError, match="match"):
            chosen(match)


async def test_every_route_works_on_a_kept_home(tmp_path):
    folder = await kept_home(tmp_path / "home", SIZES["new"])
    facts = (folder / "facts.json").read_text()
    assert (await kept_home(folder, SIZES["new"]) / "facts.json").read_text() == facts

    # mypy checks the Python calls, and each command would start a process, so only one of each runs.
    routes = {name: action._replace(call=None, command="") for name, action in ACTIONS.items()}
    figures = await time_on_computer(folder, routes | chosen("^post$"), rounds=1)
    expected = {f"{name}/http" for name, action in ACTIONS.items() if action.route}
    assert expected | {"post/python", "post/command"} <= figures.keys()
