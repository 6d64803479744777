"""People who are offline. They run no peer, but their records are real, and enter a peer through its gate."""

import os
from collections.abc import Sequence

import trio
from google.protobuf.message import Message

from overlay.history.keys import key_id, reader_tag
from overlay.peer import Peer
from overlay.social.archive import thread_mark
from overlay.social.audiences import circle_space
from overlay.social.threads import reply_marks
from overlay.wire import limits, primitives
from overlay.wire.cards import Card, sign_card, sign_token
from overlay.wire.identity import Identity, public_key
from overlay.wire.kinds import Kind, Merge, merge_of
from overlay.wire.records import content_id
from overlay.wire.rules import PROTOCOLS
from overlay.wire.rules.history import HISTORY
from overlay.wire.schema.core_pb2 import Letter
from overlay.wire.schema.history_pb2 import Exchange, Header, KeyCopies, KeyNote, RosterChange
from overlay.wire.schema.social_pb2 import Contact, Introduction, Post, Profile, Remark, Reply
from overlay.wire.spaces import FIRST_STEP, Parsed, Space, sign_record
from recsys.errors import UserError
from testnet.network import Testnet

_KEY_INFO = b"p2pcf/2/key"


class Member:
    """One person's key and chain in one space."""

    def __init__(self, name: str, identity: Identity | None = None) -> None:
        self.name, self.identity, self.secret = name, identity or Identity(), os.urandom(32)
        self.peer_id, self.cipher = self.identity.peer_id, primitives.Cipher(self.secret)
        self.key, self.last = key_id(self.secret, self.peer_id), b""

    def elsewhere(self) -> "Member":
        """The same person in another space."""
        return Member(self.name, self.identity)

    def contact(self, mailboxes: Sequence[str] = ()) -> Contact:
        card = sign_card(self.identity, Card(mailboxes=mailboxes, speaks=PROTOCOLS, version=1))
        return Contact(card=card, token=sign_token(self.identity))


class Script:
    """What absent members write in one space, and the running peers that are handed it."""

    def __init__(self, space: Space, members: Sequence[Member], holders: Sequence[Peer]) -> None:
        self.space, self.members, self._holders = space, members, holders
        self._step = FIRST_STEP + holders[0].history.count(space)
        self._records: list[bytes] = []
        self._copies: list[KeyCopies] = []

    def introduce(self, member: Member, mailboxes: Sequence[str] = ()) -> None:
        """A key, a profile and a contact, as everyone writes first. Only running peers get the key."""
        note = KeyNote(roster=[head.id for head in self._holders[0].history.roster(self.space).heads])
        self.write(member, Header(kind=Kind.KEY, topic=os.urandom(16)), note)
        self.write(member, Header(kind=Kind.PROFILE, version=1), Profile(edition=1, name=member.name))
        self.write(member, Header(kind=Kind.CONTACT, version=1), member.contact(mailboxes))
        copies = KeyCopies(key=member.key)
        for reader in (peer.peer_id for peer in self._holders if not peer.server):
            box_key = primitives.box_key_of(public_key(reader)) or b""
            copies.readers += reader_tag(reader)
            copies.boxes += primitives.seal(member.secret, box_key, _KEY_INFO + self.space.id) or b""
        self._copies.append(copies)

    def post(self, member: Member, text: str, date: float) -> str:
        author, circle = member.peer_id, self.space.nonce.hex()
        post = Post(author=author, nonce=os.urandom(16), created=int(date * 1000), text=text, circle=circle)
        id = content_id(post.SerializeToString())
        self.write(member, Header(kind=Kind.POST, marks=[thread_mark(author, id)]), post)
        return id

    def reply(self, member: Member, author: str, post: str, turn: int, text: str, date: float) -> None:
        remark = Remark(
            writer=member.peer_id, writer_name=member.name, post=post, created=int(date * 1000), text=text,
            nonce=os.urandom(8), turn=turn,
        ).SerializeToString()  # fmt: skip
        marks = reply_marks(author, post, member.peer_id, content_id(remark))
        self.write(member, Header(kind=Kind.REPLY, marks=marks), Reply(remark=remark, author=author))

    async def hand_over(self) -> None:
        """Give each holder what has been written, in exchanges of the size that a member would send."""
        exchanges, room = [Exchange(space=self.space.name(), copies=self._copies)], limits.MAX_PAGE
        for record in self._records:
            if room <= 0:
                exchanges.append(Exchange(space=self.space.name()))
                room = limits.MAX_PAGE
            exchanges[-1].give.append(record)
            room -= len(record)
        for holder in self._holders:
            expected = holder.history.count(self.space) + len(self._records)
            for exchange in exchanges:
                letter = Letter(
                    sender=self.members[0].peer_id, kind="Exchange", body=exchange.SerializeToString()
                )
                await holder.delivery.gate.admit(letter, HISTORY)
            if (lacking := expected - holder.history.count(self.space)) > 0:
                raise UserError(
                    f"A peer refused {lacking:,} of the benchmark's records. Report this as a bug."
                )
        self._records, self._copies = [], []

    def write(self, member: Member, header: Header, message: Message) -> None:
        chained = merge_of(header.kind) is not Merge.REPLACES
        header.space, header.step, header.key = self.space.id, self._step, member.key
        header.previous = member.last if chained else b""
        nonce = os.urandom(primitives.NONCE_BYTES)
        body = nonce + member.cipher.encrypt(nonce, message.SerializeToString(), member.identity.public)
        self._records.append(record := sign_record(member.identity, header, body))
        self._step += 1
        if chained:
            member.last = Parsed(record).id


async def admit(
    organiser: Peer, circle: str, members: Sequence[Member], net: Testnet | None = None
) -> Script:
    """Add absent members to a circle that `organiser` founded. All of `net` gets what they go on to write."""
    space = circle_space(organiser.peer_id, organiser.circles.get(circle).id)
    mailboxes = net.bootstrap[: limits.MAILBOXES] if net else []
    with organiser.context.db.transaction():
        for member in members:
            added = RosterChange(person=member.identity.public, request=os.urandom(16))
            organiser.history.write(space, Kind.ADD, added)
            introduction = Introduction(
                person=member.peer_id, name=member.name, contact=member.contact(mailboxes)
            )
            organiser.history.write(space, Kind.INTRODUCTION, introduction)
    await (net.settle() if net else organiser.history.sync(space))
    script = Script(space, members, [*net.servers.values(), *net.peers.values()] if net else [organiser])
    for member in members:
        script.introduce(member, mailboxes)
    await script.hand_over()
    return script


def numbered(count: int) -> list[Member]:
    return [Member(f"member {number}") for number in range(count)]


async def until_idle(peer: Peer) -> None:
    """For a peer whose friends are offline, and which `Testnet.settle` would therefore wait on for ever."""
    await trio.sleep(0.05)
    while peer.history.busy:
        await trio.sleep(0.05)
