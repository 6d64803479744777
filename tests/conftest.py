import gc
from collections import Counter

import pytest
import trio
from trio.testing import MockClock

from tests.kit.world import World


@pytest.fixture
def world(tmp_path, nursery):
    """Peers on an in-memory network. Time is virtual: it jumps whenever every task waits."""
    return World(tmp_path, nursery)


def pytest_collection_finish():
    # Each worker imports every test and library. The collector need not search those again and again.
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)


def _run_in_virtual_time(test, clock, instruments):
    return trio.run(test, clock=clock or MockClock(autojump_threshold=0), instruments=instruments)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    # The longest tests are in the files that have fewest. Run last, they would leave other workers idle.
    sizes = Counter(item.path for item in items)
    items.sort(key=lambda item: (sizes[item.path], item.path))
    # pytest-trio takes a clock only from a test's own arguments, so a fixture cannot bring one.
    for item in items:
        if "world" in item.fixturenames:
            item.own_markers = [marker for marker in item.own_markers if marker.name != "trio"]
            item.add_marker(pytest.mark.trio(run=_run_in_virtual_time))
