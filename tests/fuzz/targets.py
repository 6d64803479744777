"""What the fuzzer feeds. A target raises only on a bug.

Signatures are taken as good while fuzzing, since another peer can sign whatever it likes.
"""

import base64
import time
import zlib
from contextlib import suppress
from itertools import count

import trio

from overlay.conformance.line import framed
from overlay.delivery.link import Link
from overlay.wire.cards import open_card, open_token
from overlay.wire.discover import open_listing
from overlay.wire.envelope import INFO, SUITE
from overlay.wire.errors import Violation
from overlay.wire.invites import PREFIX, read_invite
from overlay.wire.posts import open_remark, read_post
from overlay.wire.records import parse
from overlay.wire.rules import TABLE
from overlay.wire.schema.core_pb2 import Frame, Letter, Remark, Signed
from recsys.errors import UserError
from tests.conformance import vectors
from tests.conformance.targets import run_in_memory
from tests.fuzz.web import Http
from tests.pools.community import SMALL, catalogue, model_of, rate

KINDS = sorted(TABLE)
SEED_CASES = (
    *("7.4", "8.4", "8.7", "8.9", "9.5", "9.6", "9.9", "9.10", "9.11", "9.13", "10.1", "10.6", "10.8", "11"),
    *("12.3", "12.4", "12.7", "12.8", "12.9", "15.1", "15.3", "15.7"),
)


class Records:
    """Cards, tokens, invites, posts, replies and listings."""

    async def start(self, world):
        values = vectors.values()
        invite = base64.urlsafe_b64decode(values["invite"].partition(":")[2] + "==")[:-4]
        remark = Signed(body=Remark(writer=vectors.BOB.peer_id, post=vectors.POST_ID).SerializeToString())
        remark.signature = bytes(64)
        return [
            *(v if isinstance(v, bytes) else v.encode() for v in values.values()),
            invite,
            remark.SerializeToString(),
        ]

    async def feed(self, data):
        checksummed = base64.urlsafe_b64encode(data + zlib.crc32(data).to_bytes(4)).decode()
        for read in (
            lambda: open_card(data),
            lambda: open_token(data),
            lambda: read_post(data),
            lambda: open_remark(parse(Signed, data), vectors.POST_ID),
            lambda: open_listing(parse(Signed, data)),
            lambda: read_invite(data.decode(errors="surrogateescape")),
            lambda: read_invite(f"{PREFIX}:{checksummed}"),
        ):
            with suppress(UserError):
                read()


class Messages:
    """Every kind of message through the gate to its service, answers included, and then a timeline.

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
            if letter.kind == "Answer":
                self.peer.timeline.page(order="ranked")
                self.peer.timeline.page(order="newest")


class Script:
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

    An input is a byte that sets the size of each read, then the stream. That is also tried as an envelope's
    plaintext.
    """

    async def start(self, world):
        seeds = {seed[1]: seed for seed in await super().start(world)}
        self.sender, plain = self.senders[0], []
        for seed in seeds.values():
            letter = self.letter(seed)
            letter.MergeFrom(
                Letter(sender=self.sender, recipient=self.peer.peer_id, reply_key=vectors.BOB.box_public)
            )
            letter.card = self.peer.delivery.directory.signed_card(self.sender) or b""
            letter.token = self.peer.delivery.directory.token(self.sender) or b""
            plain.append(Signed(body=letter.SerializeToString(), signature=bytes(64)).SerializeToString())
        streams = [framed(Frame(id=1, card=b"")) * 2, *map(self._sealed, plain)]
        return [b"\x40" + data for data in plain + streams]

    def _sealed(self, plain):
        key = self.peer.context.identity.box_key.public_key()
        return framed(Frame(id=1, envelope=SUITE.encrypt(plain, key, INFO)))

    async def feed(self, data):
        step, data = int.from_bytes(data[:1]) + 1, data[1:]
        protocols = sorted(self.peer.transport.handlers)
        serve = self.peer.transport.handlers[protocols[step % len(protocols)]]
        await serve(Script(self.sender, data, step))
        await serve(Script(self.sender, self._sealed(data), 2**16))
        await Link(Script(self.sender, data, step)).read_replies()
        await trio.lowlevel.checkpoint()


TARGETS = {"records": Records, "messages": Messages, "frames": Frames, "http": Http}
