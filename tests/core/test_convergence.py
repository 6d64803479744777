"""Seeded histories with absences, cuts and wrong clocks, after which every peer must agree with a model."""

import os
import random
from dataclasses import dataclass, field
from itertools import permutations

import pytest

from overlay.wire.schema.core_pb2 import Answer, React
from recsys.errors import UserError

NAMES = ("p0", "p1", "p2", "p3")
SEEDS = range(int(os.environ.get("CONVERGENCE_SEEDS", "4")))


@dataclass
class Written:
    author: str
    public: bool
    deleted: bool = False
    reactions: dict = field(default_factory=dict)  # a set of (kind, text) for each name
    replies: dict = field(default_factory=dict)  # the writer of each that stands


class History:
    """Acts on real peers, and keeps beside them a plain model of what each person meant."""

    def __init__(self, world, seed):
        self.world, self.random = world, random.Random(seed)
        self.peers, self.ids, self.posts = {}, {}, {}
        self.invites = []
        self.parted = set()  # pairs between whom a write may rightly have been refused
        self.steps = 0

    async def start(self, name):
        peer = self.peers[name] = await self.world.start(name)
        self.ids[name] = peer.peer_id
        peer.delivery.gate.taps.append(lambda passage: self.watch(peer, passage))

    def watch(self, peer, passage):
        if passage.outbound and isinstance(passage.message, React):
            assert passage.peer == self.ids[self.posts[passage.message.post].author]
        if passage.outbound and isinstance(passage.message, Answer):
            private = any(b"for friends" in entry.post for entry in passage.message.entries)
            assert not private or peer.people.is_personal(passage.peer)

    async def step(self):
        self.steps += 1
        name = self.random.choice(NAMES)
        if name not in self.peers:
            await self.start(name)
        acts = {
            self.post: 4, self.delete: 1, self.react: 6, self.unreact: 2, self.reply: 3, self.unreply: 1,
            self.invite: 2, self.accept: 2, self.add: 1, self.unfriend: 1, self.block: 0.5,
            self.leave: 2, self.cut: 1, self.read: 1,
        }  # fmt: skip
        [act] = self.random.choices(list(acts), list(acts.values()))
        await act(name, self.peers[name])
        await self.world.settle(self.random.choice((0, 0, 0.1, 0.1, 5, 70)))

    def pick(self, choices):
        choices = list(choices)
        return self.random.choice(choices) if choices else None

    def other(self, name):
        return self.random.choice([other for other in NAMES if other != name])

    def held(self, name, peer):
        return self.pick(
            post for post, written in self.posts.items() if written.author != name and peer.shelves.get(post)
        )

    async def post(self, name, peer):
        public = self.random.random() < 0.4
        text = f"{'for all' if public else 'for friends'} {self.steps}"
        self.posts[peer.posts.publish(text, public=public)] = Written(name, public)

    async def delete(self, name, peer):
        if post := self.pick(post for post in self.posts if peer.posts.get(post)):
            peer.posts.delete(post)
            self.posts[post].deleted = True

    async def react(self, name, peer):
        if post := self.held(name, peer):
            kind = self.random.choice(("like", "comment", "share")[: 2 + self.posts[post].public])
            text = f"comment {self.steps}" if kind == "comment" else ""
            peer.reactions.add(post, kind, text)
            self.posts[post].reactions.setdefault(name, set()).add((kind, text))

    async def unreact(self, name, peer):
        if post := self.pick(post for post, written in self.posts.items() if written.reactions.get(name)):
            reactions = self.posts[post].reactions
            kind = self.random.choice((None, min(reactions[name])[0]))
            peer.reactions.remove(post, kind)
            reactions[name] = {each for each in reactions[name] if kind not in (None, each[0])}

    async def reply(self, name, peer):
        if post := self.held(name, peer):
            self.posts[post].replies[peer.replies.add(post, f"reply {self.steps}")] = name

    async def unreply(self, name, peer):
        mine = [
            (written, reply)
            for written in self.posts.values()
            for reply, writer in written.replies.items()
            if writer == name and not written.deleted and frozenset((name, written.author)) not in self.parted
        ]
        if chosen := self.pick(mine):
            del chosen[0].replies[peer.replies.remove(chosen[1])]

    async def invite(self, name, peer):
        self.invites.append(peer.friends.invite())

    async def accept(self, name, peer):
        if invite := self.pick(self.invites[-3:]):
            await self.attempt(peer.friends.accept(invite), "own invite", "refused the invite", "blocked")

    async def add(self, name, peer):
        await self.attempt(peer.friends.add(self.ids[self.other(name)]), "blocked")

    async def attempt(self, action, *excuses):
        try:
            await action
        except UserError as error:
            assert any(excuse in str(error) for excuse in excuses)

    async def unfriend(self, name, peer):
        other = self.other(name)
        if peer.people.get(self.ids[other]).state in ("friend", "pending"):
            peer.friends.unfriend(self.ids[other])
            self.parted.add(frozenset((name, other)))

    async def block(self, name, peer):
        other = self.other(name)
        change = peer.friends.unblock if peer.people.is_blocked(self.ids[other]) else peer.friends.block
        change(self.ids[other])
        self.parted.add(frozenset((name, other)))

    async def leave(self, name, peer):
        await self.world.stop(self.peers.pop(name))
        self.world.skew[name] = self.random.choice((0, -7200, 7200))

    async def cut(self, name, peer):
        self.world.network.silent ^= {peer.peer_id}

    async def read(self, name, peer):
        await peer.timeline.fetch()

    async def calm(self):
        self.world.network.silent.clear()
        for name in NAMES:
            if name not in self.peers:
                await self.start(name)
        await self.world.settle(4000)

    def check_friendships(self):
        for one, other in permutations(self.peers.values(), 2):
            assert one.people.is_friend(other.peer_id) == other.people.is_friend(one.peer_id)
            assert len(one.delivery.outbox) == 0

    def check_authors(self):
        """Each write arrived once, unless its two people parted."""
        for post, written in self.posts.items():
            author = self.peers[written.author]
            assert bool(author.posts.get(post)) != written.deleted
            if written.deleted:
                continue
            received, replies = (
                author.ratings.of(post),
                author.items.own(author.posts.get(post), True).replies,
            )
            for name, peer in self.ids.items():
                if frozenset((name, written.author)) not in self.parted:
                    got = sorted((each.kind, each.text) for each in received if each.peer_id == peer)
                    assert got == sorted(written.reactions.get(name, ()))
                    meant = sorted(reply for reply, writer in written.replies.items() if writer == name)
                    assert sorted(reply.id for reply in replies if reply.writer == peer) == meant

    def check_timelines(self):
        """With no ask, each has all its friends' posts, and beyond them only public ones that still stand."""
        for name, peer in self.peers.items():
            items = peer.timeline.page(1000, "newest").items
            shown = {item.id: item for item in items}
            assert len(shown) == len(items)
            for post, written in self.posts.items():
                author = self.ids[written.author]
                if written.deleted or peer.people.is_blocked(author):
                    assert post not in shown or self.shared_across_a_block(written)
                elif written.author == name or peer.people.is_friend(author):
                    assert post in shown
                    if not any(name in pair for pair in self.parted):
                        writer = self.peers[written.author]
                        assert (
                            shown[post].reply_count == writer.posts.entry(writer.posts.get(post)).reply_count
                        )
                else:
                    assert written.public or not peer.shelves.get(post)

    def shared_across_a_block(self, written):
        """A deletion cannot reach such a sharer, whose share lapses only after days."""
        sharers = [name for name, reactions in written.reactions.items() if ("share", "") in reactions]
        return written.deleted and any(frozenset((name, written.author)) in self.parted for name in sharers)

    def check_quotas(self):
        for peer in self.peers.values():
            for post in self.posts:
                if peer.posts.get(post):
                    peer.posts.delete(post)
            assert peer.context.db.value("SELECT count(*) FROM stored WHERE bytes != 0") == 0


@pytest.mark.parametrize("seed", SEEDS)
async def test_all_peers_come_to_agree_with_the_model(world, seed):
    await world.start("server", server=True)
    history = History(world, seed)
    for name in NAMES:
        await history.start(name)
    first, second, third, fourth = history.peers.values()
    await world.befriend(first, second, third)
    await world.befriend(second, third, fourth)
    for _ in range(120):
        await history.step()
    await history.calm()
    history.check_friendships()
    history.check_authors()
    history.check_timelines()
    history.check_quotas()
