from dataclasses import replace

from testnet.bench.crowd import faults, measure
from testnet.builtin import built_in


async def test_a_crowd_passes_only_within_its_memory_and_with_all_its_work_done():
    community = built_in(3, seed=0)
    costs = replace(await measure(community, active=True), memory_mb=2000)  # the peak here is pytest's
    assert faults(community, costs) == []
    assert faults(community, replace(costs, memory_mb=2001)) == ["at most 2,000 MB are allowed"]
    idle = replace(costs.survey, friendships=2, asks=4, answered=4, timelines=0)
    assert faults(community, replace(costs, survey=idle)) == [
        "only 2 of 3 friendships were made",
        "only 4 of 6 asks were answered",
        "only 0 of 3 timelines had posts",
    ]
