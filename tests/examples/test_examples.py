"""The examples in docs/python.md."""

import re
import subprocess
import sys
from inspect import iscoroutinefunction
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "python.md").read_text("utf-8")
PRINTS = {
    "timeline": "alice: Hello, Bob\n",
    "recipes": "alice adds bob: pending\nbob adds alice: friend\nbob cooks: Leek soup\n"
    "alice hears: bob cooked\nalice has: leeks potatoes\n",
    "bridge": "2024-03-14 Rehearsal on Saturday (edited)\n2024-03-01 Welcome to the choir\n"
    "to the forum, under 18: bob says I will be there\n",
}


@pytest.mark.parametrize("name", PRINTS)
def test_it_runs(name):
    done = subprocess.run(
        [sys.executable, DOCS / f"examples/{name}.py"], capture_output=True, text=True, timeout=90
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, PRINTS[name], "")


def test_the_page_shows_the_first_example():
    assert (DOCS / "examples/timeline.py").read_text("utf-8").partition("\n\n")[2] in PAGE


async def test_every_call_on_the_page_exists(world):
    peer = await world.start("alice")
    calls = re.findall(r"`(await )?(\w+)\.(\w+)\(", PAGE.partition("## Calls")[2].partition("\n## ")[0])
    assert len(calls) > 30
    for waits, service, name in calls:
        assert iscoroutinefunction(getattr(getattr(peer, service), name)) == bool(waits), (service, name)
