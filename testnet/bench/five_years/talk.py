"""The records of absent people beyond plain posts and replies: polls, files, votes and messages."""

import os

from overlay.social.archive import thread_mark
from overlay.wire.identity import public_key
from overlay.wire.kinds import Kind
from overlay.wire.posts import files_of
from overlay.wire.records import content_id
from overlay.wire.schema.history_pb2 import Header, RosterChange
from overlay.wire.schema.messages_pb2 import DirectMessage
from overlay.wire.schema.social_pb2 import Post, Vote
from overlay.wire.spaces import mark, sign_record
from testnet.bench.members import Member, Script


class Talk(Script):
    def publish(self, member: Member, post: Post) -> str:
        post.author, post.nonce, post.circle = member.peer_id, os.urandom(16), self.space.nonce.hex()
        id = content_id(post.SerializeToString())
        header = Header(kind=Kind.POST, marks=[thread_mark(post.author, id)], files=files_of(post))
        self.write(member, header, post)
        return id

    def vote(self, member: Member, author: str, post: str, choice: int, date: float) -> None:
        header = Header(
            kind=Kind.VOTE, topic=bytes.fromhex(post), marks=[thread_mark(author, post)], version=1
        )
        self.write(member, header, Vote(choices=1 << choice, voted=int(date * 1000), nonce=os.urandom(8)))

    def open_conversation(self, member: Member, other: str) -> None:
        added = RosterChange(person=public_key(other)).SerializeToString()
        header = Header(space=self.space.id, kind=Kind.ADD, step=1)
        self._records.append(sign_record(member.identity, header, added))

    def message(self, member: Member, text: str, date: float) -> None:
        created = int(date * 1000)
        message = DirectMessage(nonce=os.urandom(16), created=created, turn=created, text=text)
        id = bytes.fromhex(content_id(message.SerializeToString()))
        self.write(member, Header(kind=Kind.MESSAGE, marks=[mark(member.peer_id, id)]), message)
