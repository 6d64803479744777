"""Five years of circles, with their members' comings and goings, and of messages with those members."""

import os
from collections.abc import Sequence
from random import Random

from overlay.peer import Peer
from overlay.social.audiences import circle_space
from overlay.wire import limits
from overlay.wire.kinds import Sort
from overlay.wire.messages import conversation_nonce
from overlay.wire.schema.core_pb2 import Letter
from overlay.wire.schema.messages_pb2 import Converse
from overlay.wire.schema.social_pb2 import Attachment, Poll, Post
from overlay.wire.spaces import space_of
from testnet.bench.five_years.sizes import Sizes
from testnet.bench.five_years.talk import Talk
from testnet.bench.large_home import SPAN, Rewindable
from testnet.bench.members import Member, admit, until_idle
from testnet.bench.prose import Prose
from testnet.network import Testnet

CIRCLE = "Club"
_BATCH = 2000  # posts between two deliveries


class Circles:
    """`peer` organises them all. The server holds them too."""

    def __init__(self, net: Testnet, peer: Peer, clock: Rewindable, sizes: Sizes) -> None:
        self._net, self._peer, self._clock, self._sizes = net, peer, clock, sizes
        self._rng, self._prose, self._end = Random(1), Prose(1), clock.now
        self.members: list[Member] = []  # of the main circle today
        self.thread = ""  # its post with the most replies

    async def add(self) -> None:
        sizes, peer = self._sizes, self._peer
        people = [Member(f"member {number}") for number in range(sizes.members * 3 // 2 - 1)]
        former, self.members = people[: sizes.members // 2], people[sizes.members // 2 :]
        founders, later = self.members[: -len(former)], self.members[-len(former) :]
        middle, half = self._end - SPAN / 2, sizes.circle_posts // 2

        peer.circles.create(CIRCLE)
        await admit(peer, CIRCLE, [*former, *founders], self._net)
        await self._talk(self._script(CIRCLE, [*founders, *former]), half, self._end - SPAN, middle)
        for member in former:
            peer.circles.remove(CIRCLE, member.peer_id)
        await self._net.settle()
        await admit(peer, CIRCLE, later, self._net)
        await self._talk(talk := self._script(CIRCLE, self.members), half, middle, self._end)
        self.thread = talk.post(self.members[0], self._prose.text(), middle)
        self._reply(talk, self.members[0], self.thread, sizes.thread, middle)
        await talk.hand_over()

        for number in range(sizes.circles):
            peer.circles.create(name := f"Circle {number}")
            members = [each.elsewhere() for each in self._rng.sample(self.members, sizes.members // 10)]
            await admit(peer, name, members, self._net)
            await self._talk(self._script(name, members), half // 50, self._end - SPAN, self._end)
            if number % 2:
                peer.circles.close(name)
        await self._net.settle()

    async def add_messages(self) -> None:
        """The longest conversation is with the first member. Each side wrote half."""
        sizes, peer = self._sizes, self._peer
        for number, member in enumerate(self.members[: sizes.conversations]):
            count = sizes.messages // (sizes.conversations - 1 if number else 1)
            dates = [self._end - SPAN * (1 - each / count) for each in range(count)]
            with peer.context.db.transaction():
                for self._clock.now in dates[::2]:
                    peer.messages.send(member.peer_id, self._prose.text())
            self._clock.now = self._end

            writer, nonce = member.elsewhere(), conversation_nonce(os.urandom(16))
            opening = Converse(version=1, nonce=nonce).SerializeToString()
            await peer.delivery.gate.admit(Letter(sender=writer.peer_id, kind="Converse", body=opening), None)
            talk = Talk(space_of(Sort.CIRCLE, writer.peer_id, nonce), [writer], [peer])
            talk.open_conversation(writer, peer.peer_id)
            await talk.hand_over()
            talk.introduce(writer, self._net.bootstrap[:1])
            for date in dates[1::2]:
                talk.message(writer, self._prose.text(), date)
            await talk.hand_over()
            peer.messages.mark_read(member.peer_id)
        await until_idle(peer)

    def _script(self, circle: str, members: Sequence[Member]) -> Talk:
        space = circle_space(self._peer.peer_id, self._peer.circles.get(circle).id)
        return Talk(space, members, [*self._net.servers.values(), self._peer])

    async def _talk(self, talk: Talk, posts: int, start: float, end: float) -> None:
        for number in range(posts):
            date, member = start + (end - start) * number / posts, self._rng.choice(talk.members)
            id = talk.publish(member, post := self._post(number, date))
            self._reply(talk, member, id, 4 * (number % 4 == 0), date)
            for voter in talk.members[::4] if post.poll.choices else ():
                talk.vote(voter, member.peer_id, id, self._rng.randrange(3), date + 60)
            if (number + 1) % _BATCH == 0 or number + 1 == posts:
                await talk.hand_over()
                await self._net.settle()

    def _post(self, number: int, date: float) -> Post:
        """Of 100, five have an unfetched file, two each a poll, an event and a mention, and one a pin."""
        created, day = int(date * 1000), limits.DAY * 1000
        post = Post(
            created=created, text=self._prose.text("@" + self._peer.profile.name if number % 50 == 3 else "")
        )
        if number % 20 == 1:
            post.files.append(
                Attachment(name=f"{number}.pdf", size=200_000, key=os.urandom(32), pieces=os.urandom(16))
            )
        elif number % 25 == 2:
            starts = created + 7 * day if number % 2 else 0
            post.poll.CopyFrom(Poll(choices=["Yes", "Maybe", "No"], starts=starts))
        elif number % 100 == 19:
            post.pinned_until = created + 30 * day
        return post

    def _reply(self, talk: Talk, author: Member, post: str, replies: int, date: float) -> None:
        for turn in range(1, replies + 1):
            writer = self._rng.choice(talk.members)
            talk.reply(writer, author.peer_id, post, turn, self._prose.text(), date + 10 * turn)
