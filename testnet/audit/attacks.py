"""A curious friend, the spy, tries to tell which of an author's posts another friend, the target, liked.

Each post is one trial. All are real peers, and the spy sees only answers and the uploaded tallies.
"""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from overlay.history.statements import Statement
from overlay.peer import Peer
from overlay.social.tallies import UPLOAD_SECONDS, Count, read_tallies
from overlay.wire.kinds import Kind
from overlay.wire.schema.core_pb2 import Answer, Ask
from overlay.wire.spaces import Space
from recsys import p2pcf
from recsys.errors import UserError
from recsys.p2pcf.paper import Paper
from recsys.p2pcf.tallies import CLOSING_DELAY, EPSILON, RETURNING, time_due
from testnet.audit.guessing import Guesses, guess
from testnet.network import Testnet, open_testnet
from testnet.progress import progress
from testnet.stage import Clock, react, visit

POSTS = p2pcf.ANSWER_POSTS  # in each batch, so that one answer holds them all
FAKES = 15
_CLUES = 6  # from each poll


class Cast:
    """An author and their friends, who play one scene after another."""

    def __init__(self, net: Testnet, author: Peer, friends: Sequence[Peer], clock: Clock) -> None:
        self.net, self.author, self.clock = net, author, clock
        self.target, self.spy, *self.others = friends
        self.uploaded: dict[str, Count] = {}  # the author's latest tallies, as the spy's peer decrypted them
        self.spy.history.reads(Kind.TALLIES, self._read_upload)

    def _read_upload(self, space: Space, statements: Sequence[Statement]) -> None:
        if space.owner == self.author.peer_id:
            self.uploaded = read_tallies(statements[-1].body)


class Scene:
    """A batch of posts. The target likes a secret half of them, and nobody else reacts unless told to."""

    def __init__(self, cast: Cast, secret: NDArray[np.bool_]) -> None:
        self._cast, self.net, self.author = cast, cast.net, cast.author
        self.target, self.spy, self.others = cast.target, cast.spy, cast.others
        cast.clock.at = self._created = self._closed = time.time()
        with self.author.context.db.transaction(durable=False):
            self.anchor, *self.posts = (
                self.author.posts.publish(f"Post {n}") for n in range(1 + len(secret))
            )
        # Forget the last scene's upload: the clock was set back, so its date would delay the next one.
        self.author.context.db.set_setting("tallies_uploaded", 0)
        self.liked = [post for post, liked in zip(self.posts, secret, strict=True) if liked]
        self.answers: list[NDArray[np.float64]] = []  # each is one clue for every post
        self.uploads: list[NDArray[np.float64]] = []
        self._last: dict[str, NDArray[np.float64]] = {}

    async def begin(self) -> None:
        await self.net.settle()
        # A reaction takes the anchor out of the spy's answers, which leaves room for every trial.
        await self.react(self.spy, [self.anchor], "like")

    def end(self) -> None:
        """Deleting the posts takes their reactions too, so the next scene starts afresh."""
        with self.author.context.db.transaction(durable=False):
            for post in (self.anchor, *self.posts):
                self.author.posts.delete(post)

    async def react(self, peer: Peer, posts: Sequence[str], kind: str | None) -> None:
        """No `kind` takes the reactions back."""
        for post in posts:
            if kind is None:
                peer.reactions.remove(post)
            else:
                await react(peer, self.author.peer_id, post, kind, "" if kind == "like" else "Some words.")
        await self.net.settle()

    def close_step(self) -> None:
        """Friends visit, whatever was liked, and late enough for the new tallies to be uploaded."""
        clock = self._cast.clock
        clock.at = max(time_due(self._created, self._closed), self._closed + UPLOAD_SECONDS) + 1
        visit(self.author, *[self.target, self.spy, *self.others][:RETURNING])
        clock.at = self._closed = clock.at + CLOSING_DELAY

    async def poll(self, asker: Peer | None = None, times: int = 1) -> None:
        """Ask, and note for each post how the answer differs from the asker's last. So too for the upload."""
        asker = asker or self.spy
        for _ in range(times):
            answer = await asker.delivery.request(self.author.peer_id, Ask(), Answer)
        told = {
            e.post.hex(): (1, e.popularity, e.score, e.basis, e.recent, e.visitors) for e in answer.entries
        }
        self.answers += self._clues(asker.peer_id, told)

        self.author.tallies.upload_due()
        await self.net.settle()
        uploaded, expected = self._cast.uploaded, {post: at for at, post in enumerate(self.posts[::-1])}
        listed = {
            post: (1, count.tally, at - expected.get(post, 0), 0, count.recent, count.visitors)
            for at, (post, count) in enumerate(uploaded.items())
        }
        self.uploads += self._clues("upload", listed)

    def _clues(self, source: str, told: Mapping[str, tuple[float, ...]]) -> list[NDArray[np.float64]]:
        """Each post has six numbers: 1 for being there, a count, a score or a place, a category,
        and a rate's two.
        """
        seen = np.array([told.get(post, (0,) * 6) for post in self.posts], dtype=np.float64)
        if np.isnan(seen).any():
            raise UserError("The ranker gave NaN as a score, so it cannot be audited. Give scores in 0–1.")
        change = seen - self._last.get(source, 0)
        self._last[source] = seen
        # Measured from the usual change, or noise that is always the same large number would pass.
        counts = [change[:, 1], np.rint(change[:, 4])]
        counted = [(count - np.floor(np.median(count))).clip(-2, 2) for count in counts]
        visitors = np.sign(change[:, 5] - np.median(change[:, 5]))
        return [change[:, 0], np.sign(change[:, 2]), change[:, 3], visitors, *counted]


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
    batches: int,
    seed: int,
    on_start: Callable[[str, Peer], object] | None = None,
    epsilon: float = EPSILON,
) -> Guesses:
    """The spy's guesses in `batches` of `POSTS` trials, by the evidence that serves them best.

    The seed does not fix the noise. The author draws it as any peer does, since that is what is audited.
    """
    plan, rng, clock = ATTACKS[name], np.random.default_rng(seed), Clock(time.time())
    secrets = rng.permuted(np.tile(np.arange(POSTS) % 2 == 0, (batches, 1)), axis=1)
    names, answers, uploads = [f"friend {number}" for number in range(plan.friends)], [], []
    async with open_testnet(1, [on_start] if on_start else [], scoring=ranker, rng=rng) as net:
        noise = {} if epsilon == EPSILON else {"noise": lambda post, step: p2pcf.noise(epsilon)}
        cast = Cast(net, await net.start("author", clock=clock, **noise), await net.start_all(names), clock)
        await net.befriend((cast.author, net.peers[friend]) for friend in names)
        for other in cast.others:  # they only make up the number, or ask, and so need no posts
            other.history.unfollow(cast.author.history.friends)
        with progress(f"Trials of {name} against {ranker.name}", secrets.size) as advance:
            for secret in secrets:
                scene = Scene(cast, secret)
                await scene.begin()
                await plan.play(scene)
                scene.end()
                answers.append(np.stack(scene.answers, axis=1))
                uploads.append(np.stack(scene.uploads, axis=1))
                advance(POSTS)
    # Naive Bayes does worse when two clues repeat each other. Answers and uploads mostly do, and so do the
    # last two clues of each poll. So each source is tried alone too, and one of those clues is left out.
    sources = [np.concatenate(answers), np.concatenate(uploads)]
    sources.append(np.hstack(sources))
    evidence = [clues[:, np.arange(clues.shape[1]) % _CLUES != out] for clues in sources for out in (4, 5)]
    return max((guess(clues, secrets.ravel()) for clues in evidence), key=lambda guesses: guesses.accuracy)
