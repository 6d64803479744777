"""What cover costs one member of a circle of 200 in a day of three ten-minute visits, and how soon likes
land.

Most members are absent, and run no peer. What they would send the measured member is sent by those that do
run: as many notes from each as the measured member sent to someone like themselves on the day before.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice
from random import Random
from statistics import median

import trio

from overlay.peer import Peer
from overlay.social.notes.rounds import ROUND_SECONDS
from overlay.wire import limits
from overlay.wire.notes import pad
from overlay.wire.schema.notes_pb2 import Note, NoteContent, Noted
from recsys.errors import UserError
from testnet.bench.members import Member, Script, admit, numbered
from testnet.bench.traffic import Figures, Meter
from testnet.network import Testnet
from testnet.virtual import open_virtual_testnet

_VISIT_SECONDS = 600
_HOURS = 8, 13, 20  # at which the visits begin
_READER = "reader"
_EMPTY = Note(padded=pad(NoteContent(), limits.NOTE_BYTES))


class _Days:
    def __init__(
        self, net: Testnet, meter: Meter, script: Script, online: Sequence[Peer], posts: int
    ) -> None:
        self._net, self._meter, self._script, self._online, self._posts = net, meter, script, online, posts
        self._members = len(script.members) + len(online) + 1
        # So many others are in a visit of their own at any moment, and send a recent poster live notes.
        self._visitors = round(self._members * len(_HOURS) * _VISIT_SECONDS / limits.DAY)
        self._random, self._day = Random(0), 0
        self._me = net.peers[_READER].peer_id
        self.delays: list[float] = []  # from each like of an online member's newest post until they had it

    async def live(self, cover: bool, mailed: int = 0, posting: bool = False) -> tuple[int, Counter[str]]:
        """One day, in which each other member mails the reader `mailed` notes.

        Returns the reader's bytes both ways, and how many more notes now wait in each member's mailbox.
        """
        self._day += 1
        before, waiting = self._meter.sent + self._meter.received, self._waiting()
        for number, hour in enumerate(_HOURS):
            await self._until(hour - 1)
            posts = await self._publish(number)
            # Members who are reading now, or begin to during the visit, each mail a poster one more note.
            calls = 2 * self._visitors * posting
            await self._mail_to_reader(mailed * (self._members - 1) // len(_HOURS) + calls)
            await self._until(hour)
            reader = await self._net.start(_READER, cover=cover)
            if posting and not number:
                reader.posts.publish("Good morning.", circle="Club")
            await self._visit(reader, posts, visited=cover and posting)
            await self._net.stop(_READER)
        return self._meter.sent + self._meter.received - before, self._waiting() - waiting

    async def linger(self, cover: bool) -> int:
        """The bytes of the second hour of one long visit, at whose end the reader likes some new posts."""
        reader = await self._net.start(_READER, cover=cover)
        await reader.timeline.fetch()
        for minute in range(120):
            if minute == 60:
                before = self._meter.sent + self._meter.received
            reader.notes.visit()
            await trio.sleep(60)
        spent = self._meter.sent + self._meter.received - before
        if cover:
            await self._visit(reader, await self._publish(0), visited=False)
        await self._net.stop(_READER)
        return spent

    def _waiting(self) -> Counter[str]:
        sql = "SELECT owner, count(*) FROM mail WHERE depositor = ? GROUP BY owner"
        return Counter(dict(self._net.servers["server"].context.db.rows(sql, self._me)))

    async def _until(self, hour: int) -> None:
        now = self._online[0].context.clock()
        await trio.sleep((hour * 3600 - now) % limits.DAY)

    async def _publish(self, visit: int) -> list[tuple[Peer, str]]:
        """Different members write on odd days and on even. Returns the posts of those who are online."""
        everyone: list[Peer | Member] = [*self._online, *self._script.members]
        writers = everyone[self._day % 2 : 2 * self._posts : 2]
        self._script = script = Script(
            self._script.space, self._script.members, [self._net.servers["server"]]
        )
        posts = []
        for writer in writers[visit :: len(_HOURS)]:
            if isinstance(writer, Peer):
                posts.append((writer, writer.posts.publish("Some news.", circle="Club")))
            else:
                script.post(writer, "Some news.", self._online[0].context.clock())
        await script.hand_over()
        return posts

    async def _mail_to_reader(self, count: int) -> None:
        for number, sender in enumerate(islice(cycle(self._online), count)):
            if not await sender.delivery.outbox.leave(self._me, _EMPTY, f"{sender.peer_id}/{number}", 0):
                raise UserError(
                    "The server refused a note, so the count would be wrong. Report this as a bug."
                )

    async def _visit(self, reader: Peer, posts: list[tuple[Peer, str]], visited: bool) -> None:
        """The page reads at the start, and says each minute that it is open."""
        async with trio.open_nursery() as nursery:
            await reader.timeline.fetch()
            for author, post in posts:
                nursery.start_soon(self._like, reader, author, post)
            for sender in islice(cycle(self._online), self._visitors * visited):
                nursery.start_soon(self._call, sender)
            for _ in range(_VISIT_SECONDS // 60):
                reader.notes.visit()
                await trio.sleep(59.9)
            nursery.cancel_scope.cancel()

    async def _like(self, reader: Peer, author: Peer, post: str) -> None:
        await trio.sleep(self._random.uniform(5, _VISIT_SECONDS - 70))
        reader.reactions.add(post)
        if reader.notes.cover:
            self.delays.append(_VISIT_SECONDS)  # which stands if the visit ends first
            place, began = len(self.delays) - 1, trio.current_time()
            while not author.ratings.of(post):
                await trio.sleep(0.5)
            self.delays[place] = trio.current_time() - began

    async def _call(self, sender: Peer) -> None:
        while True:
            await trio.sleep(ROUND_SECONDS / 2)
            await sender.delivery.request(self._me, _EMPTY, Noted)
            await trio.sleep(ROUND_SECONDS / 2)


async def cover_costs(members: int = 200, posts: int = 40, online: Sequence[int] = (4, 36, 78)) -> Figures:
    """Each day `posts` members post, and as many others the next. `online` of those never stop.

    At least one of each day's must be absent, since their mail shows how much a poster is sent.
    """
    figures: Figures = {}
    for count in online:
        figures[f"cover_with_{count}_posters_online"] = await _measure(members, posts, count)
    return figures


async def _measure(members: int, posts: int, online: int) -> dict[str, float]:
    async with open_virtual_testnet() as net:
        meter = Meter(net)
        organiser, *others = running = await net.start_all([f"online {number}" for number in range(online)])
        organiser.circles.create("Club")
        for peer in [*others, await net.start(_READER, transport=meter.transport)]:
            await peer.friends.accept(organiser.circles.invite("Club"))
        await net.settle()
        script = await admit(organiser, "Club", numbered(members - online - 1), net)
        mailbox = net.servers["server"].delivery.mailbox
        assert mailbox
        for member in script.members:
            mailbox.accounts.renew(member.peer_id, [])
        await net.settle()
        days = _Days(net, meter, script, running, posts)
        await net.stop(_READER)
        await days.live(cover=False)
        without, _ = await days.live(cover=False)
        _, mailed = await days.live(cover=True)
        counts = [mailed[member.peer_id] for member in script.members]
        reading, _ = await days.live(cover=True, mailed=round(median(counts)))
        posting, _ = await days.live(cover=True, mailed=max(counts), posting=True)
        lingering = await days.linger(cover=True) - await days.linger(cover=False)
    return {
        "kb_a_day_without_cover": without / 1000,
        "kb_a_day_more_for_a_reader": (reading - without) / 1000,
        "kb_a_day_more_for_a_poster": (posting - without) / 1000,
        "kb_an_hour_more_in_a_long_visit": lingering / 1000,
        "likes": len(days.delays),
        "like_seconds_median": median(days.delays),
        "like_seconds_longest": max(days.delays),
    }
