"""Kills and damaged pages, and starting a peer after them."""

import os
import signal
import sqlite3
import sys
import traceback
from contextlib import closing

import trio

from overlay import open_peer
from overlay.store.home import DATABASE
from testnet.drivers.memory import MemoryNetwork

STEPS = {"open", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.utime", "sqlite3.connect"}


def start(home, then=lambda peer: peer.peer_id):
    async def run():
        async with open_peer(home, transport=MemoryNetwork().transport(), strict=True) as peer:
            return then(peer)

    return trio.run(run)


def killed_at(step, folder, work, after=None):
    """Run `work` in a process that gets SIGKILL at its `step`th use of a file in `folder`.

    Returns False if it ended first. With `after`, the audit event of that name is the first step.
    """
    if not (child := os.fork()):

        def count(event, arguments):
            nonlocal step, after
            if event == after or (not after and event in STEPS and str(folder) in str(arguments[0])):
                step, after = step - 1, None
                if step < 0:
                    os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(count)
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return bool(code)


def root_pages(home, table):
    """Of the table, and then of its indexes."""
    with closing(sqlite3.connect(home / DATABASE)) as db:
        sql = "SELECT rootpage FROM sqlite_master WHERE tbl_name = ? AND rootpage ORDER BY type DESC"
        return [page for (page,) in db.execute(sql, (table,))]


def pages_holding(home, text):
    data = (home / DATABASE).read_bytes()
    return [start // 4096 + 1 for start in range(0, len(data), 4096) if text in data[start : start + 4096]]


def damage(home, page, byte=b"\xff"):
    with (home / DATABASE).open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(byte * 4096)
