from random import Random

import pytest
import trio

from overlay.delivery.deadlines import Deadlines
from overlay.delivery.timers import Timers


@pytest.mark.parametrize("seed", range(5))
async def test_a_scope_is_cancelled_at_its_last_deadline_and_at_no_other(nursery, autojump_clock, seed):
    deadlines, rng = Deadlines(Timers(nursery)), Random(seed)

    async def use():
        with trio.CancelScope() as scope:
            for _ in range(5):
                deadlines.set(scope, trio.current_time() + (seconds := rng.uniform(1, 30)))
                await trio.sleep(seconds * 0.99)
                if rng.random() < 0.5:
                    deadlines.clear(scope)
                    await trio.sleep(40)
            deadlines.set(scope, due := trio.current_time() + rng.uniform(0, 9))
            await trio.sleep(60)
        assert due - 1e-9 <= trio.current_time() <= due + 0.25

    async with trio.open_nursery() as users:
        for _ in range(100):
            users.start_soon(use)
