import trio

from overlay.delivery.timers import Timers


async def test_timers_fire_on_time_in_one_task_whenever_they_were_set(autojump_clock):
    fired = []

    def after(seconds, name):
        timers.after(seconds, lambda: fired.append((name, trio.current_time())))

    async with trio.open_nursery() as nursery:
        timers = Timers(nursery)
        after(100, "late")
        after(100, "tied")
        await trio.sleep(1)
        after(2, "early")  # while the task sleeps until a later one
        assert len(nursery.child_tasks) == 1
        await trio.sleep(200)
        assert not nursery.child_tasks
        after(5, "after a rest")
    assert fired == [("early", 3), ("late", 100), ("tied", 100), ("after a rest", 206)]


async def test_repeated_work_holds_up_no_other_and_ends_with_its_peer(world):
    alice, began, runs = await world.start("alice"), trio.current_time(), {"slow": [], "quick": []}

    async def slow():
        runs["slow"].append(round(trio.current_time() - began))
        await trio.sleep(25)

    alice.context.every(10, slow, first=0)
    alice.context.every(10, lambda: runs["quick"].append(round(trio.current_time() - began)), first=1)
    await trio.sleep(36)
    await world.stop(alice)
    await trio.sleep(100)
    assert runs == {"slow": [0, 35], "quick": [1, 11, 21, 31]}
