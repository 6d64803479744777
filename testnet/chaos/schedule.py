"""Who is killed in each round, for how long, and with what clock they return."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

_HOUR = 3600
_SKEWS = (0, 0, 300, -300, 6 * _HOUR, -6 * _HOUR, 72 * _HOUR, -72 * _HOUR)
_SERVER_SHARE = 0.15
_LONG_SHARE = 0.15


@dataclass(frozen=True)
class Kill:
    victim: str
    moment: float  # the share of the round's work that is done first
    back: int | None  # the round in which it starts again; None for never
    skew: float


def plan(peers: Sequence[str], servers: Sequence[str], kills: int, seed: int) -> list[Kill]:
    """One kill for each round. The first server dies for good a third of the way in, if there is another."""
    rng, schedule = random.Random(seed), list[Kill]()
    away_until = dict.fromkeys([*peers, *servers], -1)
    for now in range(kills):
        up_peers, up_servers = (
            [name for name in names if away_until[name] < now] for names in (peers, servers)
        )
        back: int | None = now + rng.randint(1, 3)
        if now == kills // 3 and len(servers) > 1:
            victim, back = servers[0], None
        elif rng.random() < _SERVER_SHARE and up_servers[1:]:
            victim = rng.choice([name for name in up_servers if name != servers[0]])
        else:
            victim = rng.choice(up_peers)
            if len(up_peers) <= len(peers) // 2 + 1:
                back = now
            elif rng.random() < _LONG_SHARE:
                back = now + max(4, kills // 3)
        away_until[victim] = kills if back is None else back
        schedule.append(Kill(victim, rng.random(), back, rng.choice(_SKEWS)))
    return schedule
