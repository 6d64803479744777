"""SIGKILL at any point of an upgrade loses nothing and doubles nothing."""

import os
import shutil
import signal
import sqlite3
import traceback
from itertools import count
from pathlib import Path

import pytest
import trio
from trio.testing import MockClock

from tests.homes.club import records
from tests.homes.contents import contents
from tests.kit.world import World

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def upgrade(folder):
    async def run():
        async with trio.open_nursery() as nursery:
            world = World(folder, nursery)
            world.skew["alice"] = 4000
            alice = await world.start("alice")
            await world.settle(5)
            db = alice.context.db
            found = await contents(alice), records(alice), db.rows("SELECT * FROM preferences ORDER BY 1")
            found += (
                db.rows("SELECT kind, subject FROM backlog"),
                db.rows("SELECT kind FROM outbox ORDER BY 1"),
            )
            await world.stop(alice)
        return found

    return trio.run(run, clock=MockClock(autojump_threshold=0))


def killed_before(commit, folder):
    """Returns False if the upgrade made fewer commits than that."""
    if not (child := os.fork()):
        commits, connect = count(), sqlite3.connect

        def trace(statement):
            if statement.strip().startswith("COMMIT") and next(commits) == commit:
                os.kill(os.getpid(), signal.SIGKILL)

        def traced(*arguments, **options):
            (connection := connect(*arguments, **options)).set_trace_callback(trace)
            return connection

        try:
            sqlite3.connect = traced
            upgrade(folder)
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return bool(code)


def test_an_upgrade_that_is_killed_before_any_commit_ends_as_one_that_is_not(tmp_path):
    def unpacked(name):
        shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path / name)
        return tmp_path / name

    whole = upgrade(unpacked("whole"))
    for commit in count():
        if not killed_before(commit, folder := unpacked(str(commit))):
            break
        assert upgrade(folder) == whole
    assert commit > 8
