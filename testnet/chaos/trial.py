"""One run: posts and reactions among kills, then reading with half of the peers down, then the check."""

import math
import random
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import trio

from recsys.errors import UserError
from recsys.p2pcf import ANSWER_POSTS
from testnet.chaos.fleet import Fleet, Member, together
from testnet.chaos.ledger import EVERYTHING, Findings, Ledger
from testnet.chaos.schedule import Kill, plan
from testnet.progress import progress

_REACH = 3  # each peer befriends this many on either side of it in a ring
_LATE_POSTS = 5
_EARLY_POSTS = ANSWER_POSTS - _LATE_POSTS - 10  # a friend caches one answer, which must have room for all
_MAKE_UP_ROUNDS = 10
_KINDS = ("like", "like", "comment", "comment", "reply")


@dataclass(frozen=True)
class Recall:
    overall: float
    late: float  # of the posts whose author and reader were never online together since


class Trial:
    def __init__(self, fleet: Fleet, peers: int, servers: int, seed: int) -> None:
        self._fleet, self._seed, self._rng = fleet, seed, random.Random(seed)
        self.servers = [fleet.add(f"server-{n}", server=True) for n in range(1, servers + 1)]
        self.peers = [fleet.add(f"peer-{n}") for n in range(1, peers + 1)]
        self.ledger = Ledger()
        self.interrupted = 0  # actions that got no acknowledgement
        self._friends: defaultdict[str, set[str]] = defaultdict(set)
        self._skews: dict[str, float] = {}
        self._retired: set[str] = set()

    async def gather(self) -> None:
        """Everyone is told of the first server alone, and only now."""
        first = self.servers[0]
        await first.start("--bootstrap")
        for members in (self.servers[1:], self.peers):
            await together(members, lambda member: member.start("--bootstrap", first.address))
        for place, peer in enumerate(self.peers):
            for step in range(1, _REACH + 1):
                other = self.peers[(place + step) % len(self.peers)]
                if other is not peer and other.peer_id not in self._friends[peer.peer_id]:
                    await other.post("/invites/accept", **await peer.post("/invites"))
                    self._friends[peer.peer_id].add(other.peer_id)
                    self._friends[other.peer_id].add(peer.peer_id)
        await together(self.peers, self.ledger.publish)
        await self._fleet.settle("unacknowledged")

    async def disturb(self, kills: int, reactions: int, label: str = "") -> None:
        peers, servers = ([member.name for member in members] for members in (self.peers, self.servers))
        schedule = plan(peers, servers, kills, self._seed)
        with progress(label, kills) as advance:
            for now, kill in enumerate(schedule):
                due = [earlier.victim for earlier in schedule[:now] if earlier.back == now]
                share = math.ceil((reactions - self.ledger.standing()) / (kills - now))
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._revive, [self._fleet.members[name] for name in due])
                    await self._work(max(share, 1), kill)
                    if kill.back == now:
                        await self._revive([self._fleet.members[kill.victim]])
                advance(1)
        for _ in range(_MAKE_UP_ROUNDS):  # for those that were interrupted or taken back
            if (short := reactions - self.ledger.standing()) > 0:
                await self._work(short + len(self.peers), None)

    async def halve(self) -> Recall:
        """Half of the peers write while the rest are down. Then they change places, and the rest read."""
        shuffled = self._rng.sample(self.peers, len(self.peers))
        readers, writers = shuffled[: len(shuffled) // 2], shuffled[len(shuffled) // 2 :]
        await together(readers, Member.kill)
        await self._revive(self.servers)
        await self._revive(writers)
        late = {await self.ledger.publish(writer) for writer in writers for _ in range(_LATE_POSTS)}
        await self._fleet.settle("outbox")
        await together(writers, Member.kill)
        await self._revive(readers)
        halved = await self._timelines(readers)

        await self._revive(writers)
        await self._fleet.settle("unacknowledged")
        whole = await self._timelines(readers)
        return Recall(_share(halved, whole), _share(halved, {held for held in whole if held[1] in late}))

    async def check(self) -> Findings:
        return await self.ledger.check(self.peers, self._friends)

    async def _revive(self, members: list[Member]) -> None:
        down = [member for member in members if not member.up and member.name not in self._retired]
        await together(down, lambda member: member.start(skew=self._skews.get(member.name, 0)))

    async def _work(self, actions: int, kill: Kill | None) -> None:
        """Every running peer acts at once, so the kill lands among writes and deliveries."""
        active = [peer for peer in self.peers if peer.up]
        each = math.ceil(actions / len(active))
        done = trio.Semaphore(0)
        async with trio.open_nursery() as nursery:
            for peer in active:
                nursery.start_soon(self._act, peer, each, random.Random(self._rng.random()), done)
            if kill:
                for _ in range(int(kill.moment * each * len(active))):
                    await done.acquire()
                await self._fleet.members[kill.victim].kill()
                self._skews[kill.victim] = kill.skew
                if kill.back is None:
                    self._retired.add(kill.victim)

    async def _act(self, peer: Member, actions: int, rng: random.Random, done: trio.Semaphore) -> None:
        ledger, own, shown = self.ledger, self.ledger.posts_by(peer), list[str]()
        with suppress(UserError):
            page = await peer.get("/timeline?order=newest&limit=30")
            shown = [item["id"] for item in page["items"] if item["author"] != peer.peer_id]
        for _ in range(actions):
            chance, post = rng.random(), rng.choice(shown or [""])
            steps: list[Callable[[], Awaitable[object]]] = []
            if post:
                steps.append(partial(ledger.react, peer, post, rng.choice(_KINDS)))
            if chance < 0.15 and len(ledger.posts_by(peer)) < _EARLY_POSTS:
                steps.append(partial(ledger.publish, peer))
            elif chance > 0.99 and own[1:]:
                steps.append(partial(ledger.delete, peer, rng.choice(own[1:])))
            elif chance > 0.92 and shown:
                steps.append(partial(ledger.unreact, peer, rng.choice(shown)))
            elif chance > 0.87:
                steps.append(partial(peer.post, "/timeline/refresh"))
            for step in steps:
                if peer.up:
                    try:
                        await step()
                    except UserError:
                        self.interrupted += 1
            done.release()

    async def _timelines(self, readers: list[Member]) -> set[tuple[str, str]]:
        """(reader, post) for each post by someone else."""
        return {
            (reader.name, item["id"])
            for reader in readers
            for item in await reader.post(f"/timeline/fetch?{EVERYTHING}")
            if item["author"] != reader.peer_id
        }


def _share(found: set[tuple[str, str]], wanted: set[tuple[str, str]]) -> float:
    return len(found & wanted) / len(wanted) if wanted else 0.0
