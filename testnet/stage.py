"""A community's history, acted out by real peers on a clock that the testnet moves."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

import numpy as np

from overlay.peer import Peer
from overlay.social.notes.inbox import Visitor
from recsys import p2pcf
from testnet.community import Community, Event, Friendship, Post, Reaction
from testnet.network import Testnet, open_testnet
from testnet.progress import progress

PATIENCE = 120  # all peers share one thread, so an answer can take far longer than between real machines
_MAX_WAVES = 12
# The most notices that servers should send in all waves. In each, they tell both ends of every friendship.
_PUSHES = 8000


class Clock:
    """Stands at `at`, or shows the real time while that is None."""

    def __init__(self, at: float | None) -> None:
        self.at = at

    def __call__(self) -> float:
        return time.time() if self.at is None else self.at


class Stage:
    net: Testnet

    def __init__(self, community: Community, seed: int) -> None:
        self.community, self.events, self._seed = community, community.events(), seed
        times = [event.time for event in self.events] or [0.0]
        self._shift = round(time.time() - 60 - times[-1])  # so that the history ends a minute ago
        self.clock = Clock(None)
        self.move_to(times[0] - 1)
        self._authors = {post.id: post.author for post in community.posts}
        self.logged: dict[str, str] = {}  # the community's id for each live post
        self._live: dict[str, tuple[str, str]] = {}  # the reverse, with the author's peer id

    def noise(self, post: str, step: int) -> int:
        """The evaluator's noise for the same post and seed."""
        return p2pcf.seeded_noise(self._seed, self.logged.get(post, post), step)

    def move_to(self, moment: float) -> None:
        """Set every peer's clock to a moment of the community's history."""
        self.clock.at = max(moment + self._shift, 1.0)

    async def play_all(self, label: str = "", events: Sequence[Event] | None = None) -> None:
        """Act out `events`, or the whole history, in a few waves, and leave the peers on the real time."""
        events = self.events if events is None else events
        waves = min(max(_PUSHES // (2 * len(self.community.friendships) + 1), 1), _MAX_WAVES)
        size = len(events) // waves + 1
        with progress(label, len(events)) as advance:
            for first in range(0, len(events), size):
                await self.play(events[first : first + size], advance)
        self.clock.at = None

    async def play(self, wave: Sequence[Event], advance: Callable[[int], None] = lambda events: None) -> None:
        """Each post gets its own time. Friendships date from the wave's start, and reactions from its end."""
        net, by_author = self.net, defaultdict(list)
        for event in wave:
            if not isinstance(event, Friendship):
                by_author[self._authors[event.id if isinstance(event, Post) else event.post]].append(event)

        async def befriend(friendship: Friendship) -> None:
            await net.peers[friendship.invitee].friends.accept(net.peers[friendship.inviter].friends.invite())
            advance(1)

        async def post_and_react(author: str) -> None:
            """Grouped by author, so that connections are reused and one sync carries many records."""
            events = by_author[author]
            if posts := [event for event in events if isinstance(event, Post)]:
                self._publish(net.peers[author], posts)
                await net.settle([net.peers[author]])
            reactions = [event for event in events if isinstance(event, Reaction)]
            for reaction in reactions:
                post, author_id = self._live[reaction.post]
                await react(net.peers[reaction.user], author_id, post, reaction.kind, reaction.text)
            await net.settle([net.peers[user] for user in {reaction.user for reaction in reactions}])
            advance(len(events))

        self.move_to(wave[0].time)
        await net.each([event for event in wave if isinstance(event, Friendship)], befriend)
        await net.settle()
        self.move_to(wave[-1].time)
        await net.each(list(by_author), post_and_react)
        await net.settle()
        by_id = {peer.peer_id: peer for peer in net.peers.values()}
        for user in dict.fromkeys(event.user for event in wave if isinstance(event, Reaction)):
            for friend in net.peers[user].people.members():
                if friend in by_id:
                    visit(by_id[friend], net.peers[user])

    def _publish(self, peer: Peer, posts: list[Post]) -> None:
        now = self.clock.at
        with peer.context.db.transaction(durable=False):
            for post in posts:
                self.move_to(post.time)
                live = peer.posts.publish(post.text, public=post.public, circle=post.circle)
                self.logged[live], self._live[post.id] = post.id, (live, peer.peer_id)
            self.clock.at = now


def visit(author: Peer, *friends: Peer) -> None:
    """Tell an author what these friends' notes would, if they read their feeds now by the author's clock."""
    for friend in friends:
        author.notes.visited(Visitor(friend.peer_id, author.context.clock()))


async def react(peer: Peer, author: str, post: str, kind: str, text: str) -> None:
    """A reaction of any kind. A stranger's post, or one that is still on its way, is fetched first."""
    if peer.archive.get(post) is None:
        await peer.asking.ask(author)
    with peer.context.db.transaction(durable=False):
        if kind == "seen":
            peer.timeline.mark_seen([post])
        elif kind == "reply":
            peer.replies.add(post, text)
        else:
            peer.reactions.add(post, kind, text)


@asynccontextmanager
async def open_stage(
    community: Community, ranker: p2pcf.Ranker | str, seed: int, label: str = "", **options: Any
) -> AsyncIterator[Stage]:
    """A running peer for each of the community's people, before any event. `options` go to `open_testnet`."""
    stage = Stage(community, seed)
    options |= {"clock": stage.clock, "noise": stage.noise, "rng": np.random.default_rng(seed)}
    async with open_testnet(scoring=ranker, **options) as stage.net:
        await stage.net.start_all(community.people, label)
        yield stage
