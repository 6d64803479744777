import os
import sys
import time
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest
import trio

from testnet.soak import trial
from testnet.soak.receipts import KINDS
from testnet.soak.trial import Outcome, keep_busy
from testnet.soak.verdict import ALLOWED, faults


def outcome(**changes):
    """A level and busy run, but for `changes`, each a function of the sample's number."""
    columns = dict.fromkeys(ALLOWED, lambda n: 1000) | dict.fromkeys(("restarts", *KINDS), lambda n: n)
    samples = [{key: value(n) for key, value in (columns | changes).items()} for n in range(15)]
    return Outcome(samples, Counter(), Counter(), Counter())


@pytest.mark.parametrize("key", ALLOWED)
def test_steady_growth_fails_and_a_rise_that_levels_off_does_not(key):
    assert faults(outcome(**{key: lambda n: 500 + 100 * min(n, 5)})) == []
    [fault] = faults(outcome(**{key: lambda n: 860 + 20 * n}))
    assert fault.startswith(f"{key} grew by 10.0%")


def test_a_level_run_fails_if_it_fell_idle_or_lost_something():
    run = outcome(files=lambda n: min(n, 9))
    run.missing["likes"], run.refused["No."] = 2, 3
    assert faults(run) == [
        "2 of the likes never arrived intact",
        "3 deeds were refused with 'No.'",
        "the middle or last third had no files, so the run was too short or idle",
    ]


async def test_a_machine_that_falls_behind_skips_deeds_but_never_churn(autojump_clock):
    upcoming = trial._on_time(SimpleNamespace(deck=lambda: [*["post"] * 9, "stop"], churn=["stop"]), rate=1)
    assert next(upcoming) == (1, "post")
    await trio.sleep(35)
    assert [next(upcoming) for _ in range(3)] == [(10, "stop"), (20, "stop"), (26, "post")]


async def test_a_soak_of_real_peers_delivers_everything_and_finds_planted_leaks(autojump_clock, monkeypatch):
    monkeypatch.setattr(trial, "SAMPLES", 6)
    kept, began = [], time.time()

    def leak(sample):
        kept.append(b"x" * (psutil.Process().memory_info().rss // 15))
        kept.append([object() for _ in range(sys.getallocatedblocks() // 15)])
        for _ in range(int(sample["open_files"]) // 5):
            files.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        for _ in range(int(sample["tasks"]) // 5):
            nursery.start_soon(trio.sleep_forever)

    with ExitStack() as files:
        async with trio.open_nursery() as nursery:
            run = await keep_busy(4, 2, 0.5, leak, strict=True, clock=lambda: began + trio.current_time())
            nursery.cancel_scope.cancel()
    assert [fault.split()[0] for fault in faults(run) if " grew " in fault] == list(ALLOWED)
    assert not (run.missing or run.refused)
    assert run.arrived.keys() >= {"posts", "circle_posts", "replies", "likes", "messages"}
