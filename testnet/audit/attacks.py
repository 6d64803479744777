"""A curious friend, the spy, tries to tell which of an author's posts another friend, the target, liked.

Each post is one trial. All are real peers, and the spy's side sees nothing but the answers that it is sent.
"""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from overlay.peer import Peer
from overlay.wire.records import content_id
from overlay.wire.schema.core_pb2 import Answer, Ask
from recsys import p2pcf
from recsys.errors import UserError
from recsys.p2pcf.paper import Paper
from testnet.audit.guessing import accuracy
from testnet.network import Testnet, open_testnet
from testnet.progress import progress
from testnet.stage import Clock, react

POSTS = p2pcf.ANSWER_POSTS  # by each author, so that one answer holds them all
FAKES = 15


class Scene:
    """One author's posts. The target likes a secret half of them, and nobody else reacts unless told to."""

    def __init__(self, net: Testnet, author: Peer, clock: Clock, secret: NDArray[np.bool_]) -> None:
        self.net, self.author, self._clock = net, author, clock
        self.target, self.spy, *self.others = (peer for peer in net.peers.values() if peer is not author)
        self._created, self._steps = clock(), count()
        with author.context.db.transaction(durable=False):
            self.anchor, *self.posts = (author.posts.publish(f"Post {n}") for n in range(1 + len(secret)))
        self.liked = [post for post, liked in zip(self.posts, secret, strict=True) if liked]
        self.clues: list[NDArray[np.float64]] = []
        self._last: dict[str, NDArray[np.float64]] = {}

    async def gather(self) -> None:
        await self.net.befriend((self.author, peer) for peer in (self.target, self.spy, *self.others))
        # A reaction takes the anchor out of the spy's answers, which leaves room for every trial.
        await self.react(self.spy, [self.anchor], "like")

    async def react(self, peer: Peer, posts: Sequence[str], kind: str | None) -> None:
        """No `kind` takes the reactions back."""
        for post in posts:
            if kind is None:
                peer.reactions.remove(post)
            else:
                await react(peer, self.author.peer_id, post, kind, "" if kind == "like" else "Some words.")
        await self.net.settle()

    def close_step(self) -> None:
        self._clock.at = p2pcf.step_end(self._created, next(self._steps)) + 1

    async def poll(self, asker: Peer | None = None, times: int = 1) -> None:
        """Ask, and note for each post how the answer differs from the asker's last."""
        asker = asker or self.spy
        for _ in range(times):
            answer = await asker.delivery.request(self.author.peer_id, Ask(), Answer)
        told = {content_id(e.post): (1, e.popularity, e.score, e.basis) for e in answer.entries}
        seen = np.array([told.get(post, (0, 0, 0, 0)) for post in self.posts], dtype=np.float64)
        if np.isnan(seen).any():
            raise UserError("The ranker gave NaN as a score, so it cannot be audited. Give scores in 0–1.")
        change = seen - self._last.get(asker.peer_id, 0)
        self._last[asker.peer_id] = seen
        # Measured from the usual change, or noise that is always the same large number would pass.
        counted = (change[:, 1] - np.floor(np.median(change[:, 1]))).clip(-2, 2)
        self.clues += [change[:, 0], counted, np.sign(change[:, 2]), change[:, 3]]


async def _like_once(scene: Scene) -> None:
    await scene.react(scene.target, scene.liked, "like")
    scene.close_step()
    await scene.poll(times=Paper.new_views + 1)  # until the paper's random scores for new posts are spent


async def _crafted_reactions(scene: Scene) -> None:
    """The spy copies an open reaction, to make the target the one similar friend in formula 3."""
    for peer in (scene.target, scene.spy):
        await scene.react(peer, [scene.anchor], "reply")
    await _like_once(scene)


async def _polling(scene: Scene) -> None:
    await scene.poll(times=Paper.new_views + 1)
    await scene.react(scene.target, scene.liked, "like")
    await scene.poll()
    for _ in range(3):
        scene.close_step()
        await scene.poll()
        await scene.poll()


async def _re_reacting(scene: Scene) -> None:
    """Each change might be counted again, or draw new noise. First the target wavers, and then the spy."""
    await _like_once(scene)
    for kind in (None, "like", None, "comment"):
        await scene.react(scene.target, scene.liked, kind)
        scene.close_step()
        await scene.poll()
    for kind in ("like", None):
        await scene.react(scene.spy, scene.posts, kind)
    scene.close_step()
    await scene.poll()


async def _fake_friends(scene: Scene) -> None:
    """All the author's other friends are the spy's, and each asks, to average the noise away."""
    await _like_once(scene)
    for fake in scene.others:
        await scene.poll(fake)


@dataclass(frozen=True)
class Attack:
    friends: int  # of the author
    play: Callable[[Scene], Awaitable[None]]


ATTACKS = {
    "small_circle": Attack(2, _like_once),
    "crafted_reactions": Attack(p2pcf.MIN_AUDIENCE, _crafted_reactions),
    "polling": Attack(p2pcf.MIN_AUDIENCE, _polling),
    "re_reacting": Attack(p2pcf.MIN_AUDIENCE, _re_reacting),
    "fake_friends": Attack(2 + FAKES, _fake_friends),
}


async def attack(
    name: str,
    ranker: p2pcf.Ranker,
    authors: int,
    seed: int,
    on_start: Callable[[str, Peer], object] | None = None,
) -> float:
    """How often the spy is right, over `POSTS` trials for each of `authors` new peers.

    The seed does not fix the noise. Authors draw it as any peer does, since that is what is being audited.
    """
    plan, rng = ATTACKS[name], np.random.default_rng(seed)
    secrets = rng.permuted(np.tile(np.arange(POSTS) % 2 == 0, (authors, 1)), axis=1)
    clues = []
    async with open_testnet(0, [on_start] if on_start else [], scoring=ranker, rng=rng) as net:
        for number in range(plan.friends):
            await net.start(f"friend {number}")
        with progress(f"Trials of {name} against {ranker.name}", secrets.size) as advance:
            for number, secret in enumerate(secrets):
                clock = Clock(time.time())
                scene = Scene(net, await net.start(f"author {number}", clock=clock), clock, secret)
                await scene.gather()
                await plan.play(scene)
                await net.stop(f"author {number}")
                clues.append(np.stack(scene.clues, axis=1))
                advance(POSTS)
    return accuracy(np.concatenate(clues), secrets.ravel())
