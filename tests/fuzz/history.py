"""A real member's signed records, and the messages of a sync, as they reach a strict member and server.

An input is a byte for what it is, a byte of flags, and then a message, or a record whose body is not yet
encrypted. Mallory's own peer is stopped, and only her keys are used.
"""

import os
from contextlib import suppress
from itertools import count

from overlay.conformance.keys import Key
from overlay.history.exchange import Reconciliation
from overlay.social.archive import thread_mark
from overlay.social.images import prepare_picture
from overlay.social.threads import reply_marks
from overlay.wire.errors import Refused, Unreachable, Violation
from overlay.wire.identity import Identity
from overlay.wire.kinds import Kind, Sort
from overlay.wire.posts import read_post, read_remark
from overlay.wire.records import content_id, parse
from overlay.wire.rules.history import HISTORY
from overlay.wire.schema.core_pb2 import Letter
from overlay.wire.schema.history_pb2 import (
    Changed,
    Exchange,
    Exchanged,
    Header,
    KeyNote,
    Need,
    Range,
    Record,
    RosterChange,
    Watch,
    Watched,
)
from overlay.wire.schema.social_pb2 import Introduction, Reply, Setting, Tallies
from overlay.wire.spaces import END, FIRST_POSITION, FIRST_STEP, sign_record
from tests.history.forging import choir, kept
from tests.history.reading import held
from tests.web.samples import photo

SPACES = 6  # an input that starts with a lower number is a record for that one of `History.spaces`
MESSAGES = Exchange, Watch, Changed, Exchanged, Watched
# Flags. A fitted record gets the marks, files or parents without which it would go no further.
FITTED, CLEAR, AS_OUTSIDER = 1, 2, 4
_BAND_RECORDS = 200
_OUTSIDER = Identity(bytes(32)).peer_id


class History:
    async def start(self, world):
        self.world, self._bands, passed = world, count(), []
        self.server = await world.start("server", server=True)
        self.server.delivery.gate.taps.append(passed.append)
        alice, self.bob, mallory = await world.club("alice", "bob", "mallory")
        await world.befriend(alice, mallory)
        self.alice, self.forger = alice, mallory.context.identity
        await self._converse(mallory)
        self.server.delivery.gate.taps.clear()
        self.spaces = [choir(alice), alice.history.friends, alice.history.public]
        self.spaces += [mallory.history.friends, mallory.history.public, mallory.history.own]
        seeds = [*self._record_seeds(mallory), *self._message_seeds(passed)]
        self._keys = [self._current_key(mallory, space) for space in self.spaces]
        self._pass = mallory.history._store.open(alice.history.friends).pass_
        await world.stop(mallory)
        await self._found_band()
        return seeds

    async def _converse(self, mallory):
        """Mallory writes every kind of record that a person's deeds can."""
        for audience in ({"circle": "Choir"}, {}, {"public": True}):
            theirs = self.alice.posts.publish("hello", **audience)
            post = mallory.posts.publish("Héllo 🌍", pictures=[prepare_picture(photo())], **audience)
            await self.world.settle()
            mallory.posts.edit(post, "edited")
            mallory.posts.unpin(
                mallory.posts.publish("notice", pinned_until=self.world.now() + 3600, **audience)
            )
            mallory.replies.add(theirs, "stays")
            gone = mallory.replies.add(theirs, "goes"), mallory.posts.publish("goes", **audience)
            await self.world.settle()
            mallory.replies.remove(gone[0])
            mallory.posts.delete(gone[1])
        mallory.reactions.add(theirs, "share")
        await self.world.settle()

    def _record_seeds(self, mallory):
        me, bob, history = self.forger.public, self.bob, mallory.history
        tallies = Tallies(
            posts=bytes.fromhex(next(mallory.archive.newest(author=mallory.peer_id)).id), tallies=[1]
        )
        bodies = {
            Kind.KEY: KeyNote(earlier=[bytes(32)], left_out=[bytes(8)], roster=[bytes(16)]),
            Kind.TALLIES: tallies,
            Kind.INTRODUCTION: Introduction(person=bob.peer_id, name="bob"),
            Kind.SETTING: Setting(name="name", value=b'"m"'),
            **dict.fromkeys((Kind.KEY + 1, Kind.DELETE + 1, 100, 200), Setting(name="unknown")),
        }
        for kind, body in bodies.items():
            yield _seed(0, Header(kind=kind, step=FIRST_STEP), body.SerializeToString())
        for kind in range(Kind.ADD, Kind.CLOSE + 2):
            for person in (me, bob.context.identity.public, self.alice.context.identity.public):
                change = RosterChange(person=person, cut=[bytes(16)], servers=self.server.addrs[:1], epoch=1)
                yield _seed(0, Header(kind=kind, step=1), change.SerializeToString())
        yield _seed(
            3, Header(kind=Kind.REMOVE, step=1), RosterChange(tag=bytes(16), epoch=1).SerializeToString()
        )
        for number, space in enumerate(self.spaces[:-1]):
            records = [each for each in kept(mallory, space) if each.writer == mallory.peer_id]
            opened = history._statements.open(history._store.open(space), records)
            for record, body in zip(records, opened, strict=True):
                yield _seed(number, record.header, body or b"")

    def _message_seeds(self, passed):
        messages = [each.message for each in passed if isinstance(each.message, MESSAGES)]
        circle, first = self.spaces[0], kept(self.alice, self.spaces[0])[0]
        item = first.header.step.to_bytes(4) + first.id
        spans = [Range(end=FIRST_POSITION, digest=bytes(16)), Range(start=FIRST_POSITION, end=END)]
        listed = Range(start=(FIRST_STEP + 999) << 32, end=END, listed=True, items=[item])
        messages += [
            Exchange(space=circle.name(), ranges=spans, fetch=[item], keys=[first.id], spoilt=[first.id]),
            Exchange(space=self.spaces[2].name(), thread=bytes(16), ranges=spans, fetch=[item]),
            Exchanged(root=bytes(16), ranges=[listed], unsent=[item], needs=[Need(number=9, file=first.id)]),
        ]
        # One of each shape, which is to say of each set of fields.
        shapes = {
            (type(each), *(field.name for field, _ in each.ListFields())): each
            for each in messages
            if each.ByteSize() < 4000
        }
        for each in shapes.values():
            yield bytes([SPACES + MESSAGES.index(type(each)), 0]) + each.SerializeToString()

    def _current_key(self, mallory, space):
        """Its id and its cipher. A reply in Alice's friends space uses her key."""
        keys, ours = mallory.history._keys, mallory.history._store.open(space)
        latest = keys.latest(ours, mallory.peer_id if space.sort is Sort.CIRCLE else space.owner)
        return latest and (latest[0].id, keys.cipher(ours, latest[0].id))

    async def _found_band(self):
        """Roster records go to a circle that Mallory organises with Alice, until they have worn it out."""
        circles = self.alice.circles
        band = circles._circle_list.get(circles.create(f"Band {next(self._bands)}").id)
        circles._organising.change(band, Kind.ADD, self.bob.peer_id)
        circles._organising.change(band, Kind.PROMOTE, self.forger.peer_id)
        self.band = band.space
        await self.alice.history.sync(self.band)

    async def feed(self, data):
        what, flags = data[:2].ljust(2, b"\0")
        if (what := what % (SPACES + len(MESSAGES))) < SPACES:
            await self._give(what, flags, data[2:])
        else:
            await self._send(MESSAGES[what - SPACES], flags, data[2:])
        await self.world.settle(0.001)

    async def _give(self, number, flags, data):
        try:
            record = parse(Record, data)
            header, body = parse(Header, record.header), record.body
        except Violation:
            return
        space, key, copies = self.spaces[number], self._keys[number], []
        if header.kind < Kind.KEY and space.sort is Sort.CIRCLE:
            roster = self.alice.history.roster(self.band)
            if self.forger.peer_id not in roster.organisers or len(roster.graph.changes) > _BAND_RECORDS:
                await self._found_band()
            space = self.band
        if flags & FITTED:
            with suppress(Violation):
                body = self._fit(space, header, body)
        if header.kind == Kind.KEY and flags & FITTED:
            new = Key(self.forger.peer_id)
            header.key, body = new.id, new.encrypt(self.forger, body)
            copies = [new.copies(space, self.alice.peer_id, self.bob.peer_id)]
        elif key and body and header.kind > Kind.KEY and not flags & CLEAR:
            header.key, nonce = key[0], os.urandom(12)
            body = nonce + key[1].encrypt(nonce, body, self.forger.public)
        header.space = space.id
        give = [sign_record(self.forger, header, body)]
        exchange = Exchange(space=space.name(), proof=self._pass, give=give, copies=copies)
        # Not even a refusal is allowed: the same record, fetched in a sync, would end that sync each time.
        for peer in (self.alice, self.server):
            await _admit(peer, self.forger.peer_id, Exchange, exchange.SerializeToString())
        self._show(self.alice)

    def _fit(self, space, header, body):
        me = self.forger.peer_id
        if header.kind == Kind.POST:
            header.files[:] = [bytes.fromhex(each.id) for each in read_post(body).pictures]
            header.marks[:] = [thread_mark(me, content_id(body))]
        elif header.kind == Kind.REPLY:
            reply = parse(Reply, body)
            post = read_remark(reply.remark).post
            header.marks[:] = reply_marks(reply.author, post, me, content_id(reply.remark))
        elif space == self.band:
            roster, change = self.alice.history.roster(space), parse(RosterChange, body)
            # The version, which a roster record does not use, says how far it is dated back.
            parents = [roster.valid[-header.version % len(roster.valid)]] if header.version else roster.heads
            change.parents[:], change.term = [each.id for each in parents], roster.organisers[me]
            header.step = 1 + max(each.step for each in parents)
            return change.SerializeToString()
        return body

    def _show(self, peer):
        for item in peer.timeline.page(3, "newest").items:
            peer.threads.under(peer.archive.get(item.id), latest=3)
        peer.timeline.page(3, "ranked")
        peer.notifications.latest(3)
        peer.circles.get(self.band.nonce.hex())

    async def _send(self, kind, flags, body):
        if kind in (Exchanged, Watched):
            return await self._answer_with(kind, flags, body)
        sender = self.server if kind is Changed else self.bob if flags & FITTED else self.forger
        sender_id = _OUTSIDER if flags & AS_OUTSIDER else sender.peer_id
        for peer in (self.alice,) if kind is Changed else (self.alice, self.server):
            with suppress(Violation):
                await _admit(peer, sender_id, kind, body)

    async def _answer_with(self, kind, flags, body):
        """The server gives this as its next reply of the kind, and then answers truly again."""
        try:
            reply = parse(kind, body)
        except Violation:
            return
        request, handlers = Exchange if kind is Exchanged else Watch, self.server.delivery.gate._handlers
        true = handlers[request.__name__]

        def answer(peer, message):
            self.server.delivery.handle_device(request, true)
            return reply

        self.server.delivery.handle(request, answer)
        history, server = self.alice.history, self.server.peer_id
        ours = history._store.open(self.spaces[flags % (SPACES - 1)])
        with suppress(Unreachable, Refused):
            if kind is Watched:
                await history.look()
            else:
                await Reconciliation(history._syncing._tools, ours, b"", server, "", True, 0).run([], True)
        self.server.delivery.handle_device(request, true)

    async def check_recovery(self):
        """Whatever Mallory has written, the circle goes on once she is removed."""
        await self.world.stop(self.server)  # Alice then forgets what its false replies said
        self.server = await self.world.start("server", server=True)
        self.alice.circles.remove("Choir", self.forger.peer_id)
        self.alice.posts.publish("going on", circle="Choir")
        await self.world.settle(400)
        assert "going on" in held(self.bob)
        assert self.alice.history.root(self.spaces[0]) == self.bob.history.root(self.spaces[0])


def _seed(space, header, body):
    return bytes([space, FITTED]) + Record(header=header.SerializeToString(), body=body).SerializeToString()


async def _admit(peer, sender, kind, body):
    await peer.delivery.gate.admit(Letter(sender=sender, kind=kind.__name__, body=body), HISTORY)
