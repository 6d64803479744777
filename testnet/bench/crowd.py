"""What a testnet costs as it grows. Each size runs in a new process, so that its memory is its own."""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context

from recsys.errors import UserError
from testnet.builtin import built_in
from testnet.community import Community
from testnet.process import run
from testnet.stage import open_stage
from testnet.survey import Survey, survey

_SMALL = 100
_MOST_MB, _FOR_PEERS = 2000, 1000  # a larger crowd is allowed as much more


@dataclass
class Costs:
    joining: float  # CPU seconds for each peer to start and join
    cpu: float
    memory_mb: float  # the process's peak, from its start until every peer has stopped
    survey: Survey | None


def crowd_costs(peers: int) -> dict[str, float]:
    community = built_in(peers, seed=0)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        few = pool.submit(run, measure, built_in(_SMALL, seed=0), False).result()
        many = pool.submit(run, measure, community, True).result()
    if found := faults(community, many):
        raise UserError(
            f"The crowd failed, at a peak of {many.memory_mb:,.0f} MB and after {many.cpu:,.0f} CPU-seconds: "
            f"{'; '.join(found)}."
        )
    return {
        "crowd_peers": peers,
        "crowd_memory_mb": many.memory_mb,
        "crowd_cpu_seconds": many.cpu,
        "joining_ms_100_peers": 1000 * few.joining,
        "joining_ms_crowd": 1000 * many.joining,
        "joining_cost_crowd_vs_100": many.joining / few.joining,
    }


async def measure(community: Community, active: bool) -> Costs:
    """If `active`, all go on to make friends, post, react and fetch a timeline."""
    peers, began, result = len(community.people), time.process_time(), None
    async with open_stage(community, "private", 0, f"Starting {peers:,} peers") as stage:
        joining = (time.process_time() - began) / peers
        if active:
            _report_peak()
            await stage.play_all("Friendships, posts and reactions")
            _report_peak()
            result = await survey(stage.net)
            _report_peak()
    return Costs(joining, time.process_time() - began, _peak_mb(), result)


def faults(community: Community, costs: Costs) -> list[str]:
    """Peers that did less than they should would also need less memory."""
    peers, friendships, result = len(community.people), len(community.friendships), costs.survey
    assert result is not None
    done = {
        "friendships were made": (result.friendships, friendships),
        "asks were answered": (result.answered, 2 * friendships),
        "timelines had posts": (result.timelines, peers),
    }
    found = [f"only {got:,} of {due:,} {what}" for what, (got, due) in done.items() if got < due]
    if costs.memory_mb > (most := _MOST_MB * max(peers / _FOR_PEERS, 1)):
        found.append(f"at most {most:,.0f} MB are allowed")
    return found


def _report_peak() -> None:
    print(f"Peak so far: {_peak_mb():,.0f} MB", file=sys.stderr, flush=True)


def _peak_mb() -> float:
    if sys.platform == "win32":
        import psutil

        return int(psutil.Process().memory_info().peak_wset) / 1e6
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
