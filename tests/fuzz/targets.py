"""What the fuzzer feeds. A target raises only on a bug.

Signatures are taken as good while fuzzing, since another peer can sign whatever it likes. The history
target makes real ones, because a peer rightly trusts what bears its own.
"""

import base64
import time
from contextlib import suppress
from itertools import count

import trio

from overlay.conformance.line import framed
from overlay.delivery.envelopes import Opener
from overlay.delivery.link import Link
from overlay.history.holders import read_pass
from overlay.history.roster import read_change
from overlay.wire import primitives
from overlay.wire.cards import open_card, open_token
from overlay.wire.discover import VECTOR_BYTES, open_listing, sign_listing
from overlay.wire.envelope import INFO, REQUEST, lock
from overlay.wire.errors import Violation
from overlay.wire.identity import Identity
from overlay.wire.invites import encode_invite, read_invite
from overlay.wire.posts import read_post, read_remark
from overlay.wire.records import parse
from overlay.wire.rules import TABLE
from overlay.wire.schema.core_pb2 import Frame, Letter, Signed
from overlay.wire.schema.discover_pb2 import Listing
from overlay.wire.spaces import read_record
from overlay.wire.transport import Stream
from recsys.errors import UserError
from tests.conformance.targets import run_in_memory
from tests.fuzz.history import History
from tests.fuzz.web import Http
from tests.history.forging import choir, kept
from tests.pools.community import SMALL, catalogue, model_of, rate

KINDS = sorted(TABLE)
SEED_CASES = (
    *("7.4", "8.4", "8.5", "8.8", "8.9", "9.6", "9.11", "10.1", "10.6", "10.8", "12.3", "12.4", "12.7"),
    *(
        "15.1",
        "15.3",
        "15.7",
        "17.1",
        "17.2",
        "19.2",
        "20.7",
        "21.4",
        "21.6",
        "21.7",
        "21.11",
        "22.4",
        "22.5",
    ),
)


def trust_signatures(target, patch):
    """`patch` is `setattr`, or a test's own."""
    if not isinstance(target, History):
        patch(primitives, "is_signed", lambda public, data, signature: True)


class Records:
    """Cards, tokens, invites, posts, replies, listings, records and passes."""

    async def start(self, world):
        alice, bob = await world.club("alice", "bob")
        await world.befriend(alice, bob)
        post = alice.archive.get(alice.posts.publish("Héllo 🌍", public=True))
        alice.replies.add(post.id, "hello")
        await world.settle()
        self.circle, self.friends, self.holder = choir(alice), alice.history.friends, bob.peer_id
        invites = alice.friends.invite(), alice.circles.invite("Choir")
        listing = Listing(author=alice.peer_id, post=post.id, body=post.body, vector=b"\1" * VECTOR_BYTES)
        return [
            alice.delivery.directory.signed,
            alice.delivery.directory.token_for(bob.peer_id),
            *(invite.encode() for invite in invites),
            *(base64.urlsafe_b64decode(invite.partition(":")[2] + "==")[:-4] for invite in invites),
            post.body,
            alice.threads.under(post)[0].remark,
            sign_listing(alice.context.identity, listing).SerializeToString(),
            alice.friends.bonds.make_pass(bob.peer_id),
            *(each.data for space in (self.circle, self.friends) for each in kept(alice, space)),
        ]

    async def feed(self, data):
        for read in (
            lambda: open_card(data),
            lambda: open_token(data),
            lambda: read_post(data),
            lambda: read_remark(data),
            lambda: open_listing(parse(Signed, data)),
            lambda: read_invite(data.decode(errors="surrogateescape")),
            lambda: read_invite(encode_invite(data)),
            lambda: read_change(read_record(data, self.circle.id)),
            lambda: read_pass(self.friends, self.holder, data),
        ):
            with suppress(UserError):
                read()


class Messages:
    """Every kind of message through the gate to its service, and after a sync a timeline.

    An input is a byte for the sender, a byte for the kind, and the body. The seeds are what the conformance
    cases and a pool's round send, and the peer is left as they left it.
    """

    async def start(self, world):
        began, passed = time.time() - trio.current_time(), []
        self.peer = await world.start("m0", server=True, clock=lambda: began + trio.current_time())
        self.versions = count(2**50)
        self.peer.delivery.gate.taps.append(passed.append)
        await run_in_memory(world, self.peer, *SEED_CASES)
        await self._pool_round(world)
        self.peer.delivery.gate.taps.clear()
        samples = {
            (each.peer, kind, getattr(each.message, "stage", 0)): each.message.SerializeToString()
            for each in reversed(passed)
            if not each.outbound and each.size < 8000 and (kind := type(each.message).__name__) in TABLE
        }
        self.senders = sorted({key[0] for key in samples}, key=self.peer.people.is_friend, reverse=True)
        return [
            bytes([self.senders.index(key[0]), KINDS.index(key[1])]) + body for key, body in samples.items()
        ]

    async def _pool_round(self, world):
        invite = (await self.peer.pools.create("films", catalogue(5), floors=SMALL)).invite()
        members = [await world.start(f"m{number}") for number in range(1, 11)]
        for member in members:
            await member.pools.join(invite, accept_floors=True)
        rate(members, [{0: 4, 1: 6, 2: 10}] * 10)
        await model_of(self.peer, 10)
        await world.stop(*members)

    def letter(self, data):
        sender, kind = data[:2].ljust(2)
        return Letter(
            sender=self.senders[sender % len(self.senders)], kind=KINDS[kind % len(KINDS)], body=data[2:]
        )

    async def feed(self, data):
        letter = self.letter(data)
        # Most senders are kept useful. Otherwise each would soon have left, or spent the highest version.
        if self.senders.index(letter.sender) % 4 != 3:
            if letter.kind in ("Unfriend", "PoolLeave"):
                return
            if TABLE[letter.kind].durable:
                letter.body += TABLE[letter.kind].message(version=next(self.versions)).SerializeToString()
        with suppress(Violation):
            await self.peer.delivery.gate.admit(letter, TABLE[letter.kind].protocol)
            if letter.kind in ("Exchange", "Changed"):
                self.peer.timeline.page(order="ranked")
                self.peer.timeline.page(order="newest")


_STREAM_KEY = bytes(range(32))


class Script(Stream):
    """A stream that brings the given bytes, `step` at a time."""

    def __init__(self, peer, data, step):
        self.peer = peer
        self._pieces = (data[start : start + step] for start in range(0, len(data), step))

    async def receive(self):
        return next(self._pieces, b"")

    async def send(self, data):
        assert int.from_bytes(data[:4]) == len(data) - 4
        Frame.FromString(data[4:])

    async def close(self):
        pass


class Frames(Messages):
    """Frames, envelopes and letters, on a stream that another peer opened and on one of ours.

    An input is a byte that sets the size of each read, then the stream. That is also tried as the plaintext
    of an envelope, and of a request under the stream's key.
    """

    async def start(self, world):
        seeds = {seed[1]: seed for seed in await super().start(world)}
        self.sender, plain = self.senders[0], []
        for seed in seeds.values():
            letter = self.letter(seed)
            letter.MergeFrom(
                Letter(sender=self.sender, recipient=self.peer.peer_id, reply_key=Identity().box_public)
            )
            letter.card = self.peer.delivery.directory.signed_card(self.sender) or b""
            letter.token = self.peer.delivery.directory.token(self.sender) or b""
            plain.append(Signed(body=letter.SerializeToString(), signature=bytes(64)).SerializeToString())
        letter.stream_key = _STREAM_KEY
        signed = Signed(body=letter.SerializeToString(), signature=bytes(64))
        self._naming_key = self._sealed(signed.SerializeToString())
        streams = [framed(Frame(id=1, card=b"")) * 2, *map(self._sealed, plain)]
        return [b"\x40" + data for data in plain + streams]

    def _keyed(self, plain):
        return framed(Frame(id=2, keyed=lock(primitives.Cipher(_STREAM_KEY), REQUEST, plain)))

    def _sealed(self, plain):
        return framed(
            Frame(id=1, envelope=primitives.seal(plain, self.peer.context.identity.box_public, INFO))
        )

    async def feed(self, data):
        step, data = int.from_bytes(data[:1]) + 1, data[1:]
        protocols = sorted(self.peer.transport.handlers)
        serve = self.peer.transport.handlers[protocols[step % len(protocols)]]
        await serve(Script(self.sender, data, step))
        await serve(Script(self.sender, self._sealed(data), 2**16))
        await serve(Script(self.sender, self._naming_key + self._keyed(data), 2**16))
        end, deadlines = Opener(Identity(), self.sender), self.peer.context.deadlines
        await Link(Script(self.sender, data, step), end, deadlines).read_replies()
        await trio.lowlevel.checkpoint()


TARGETS = {"records": Records, "messages": Messages, "frames": Frames, "history": History, "http": Http}
