"""Notes that come to us: their votes are counted, and a verdict on each reaction waits for our next note."""

from typing import NamedTuple

import trio

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Signal
from overlay.social.archive import Archive, HeldPost
from overlay.social.notes.queue import Queue
from overlay.social.people import People
from overlay.social.ratings import Ratings
from overlay.wire import limits
from overlay.wire.errors import Code, Violation
from overlay.wire.notes import LENGTH_BYTES, join, pad, react_of, read_note, tag_of
from overlay.wire.schema.notes_pb2 import Note, NoteContent, Noted, Piece, Verdicts

_DELAY_SECONDS = 0.25  # between replying to a note and reading it: see `_receive`
_UNREAD = 64  # notes from one friend, or from all others together. The sender repeats what we drop
_PIECES = 1024  # kept for one friend, which is more than the largest reactions to one post take
_VERDICTS = 1024  # kept for one friend. Beyond that the oldest go, and their reactions come again


class Visitor(NamedTuple):
    peer: str
    at: float  # when they last read their feed. It says nothing of what they read


class Inbox:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        people: People,
        archive: Archive,
        ratings: Ratings,
        queue: Queue,
        cover: bool,
    ) -> None:
        self._context, self._db, self._people, self._archive = context, context.db, people, archive
        self._ratings, self._queue, self._cover = ratings, queue, cover
        self._unread: dict[str, list[tuple[str, NoteContent, Verdicts]]] = {}
        self.heard: Signal[Visitor] = Signal()  # for each note from a friend, once it has been read
        self.met: Signal[Visitor] = Signal()  # the same, for those that came live
        self.called: Signal[Visitor] = Signal()  # for one whose sender would like to hear that we are online
        delivery.handle(Note, self._receive)
        archive.gone.listen(self._forget)

    def read_all(self) -> None:
        unread, self._unread = self._unread, {}
        for notes in unread.values():
            for note in notes:
                with self._context.contained("reading a note"):
                    self._read(*note)

    def verdicts(self, peer: str) -> Verdicts:
        """As many as a reply has room for, the oldest first."""
        verdicts = Verdicts()
        sql = "SELECT tag, code, held FROM note_verdicts WHERE peer = ? ORDER BY n LIMIT ?"
        for tag, code, held in self._db.rows(sql, peer, limits.NOTED_BYTES // 4):
            more = Verdicts()
            more.CopyFrom(verdicts)
            if code or held:
                more.objections.add(tag=tag, code=code, held=held)
            else:
                more.taken.append(tag)
            if LENGTH_BYTES + more.ByteSize() > limits.NOTED_BYTES:
                break
            verdicts = more
        return verdicts

    def note_told(self, peer: str, verdicts: Verdicts) -> None:
        """Forget verdicts that have left. If they are lost, the reactions come again, and get new ones."""
        tags = [*verdicts.taken, *(objection.tag for objection in verdicts.objections)]
        self._db.write_many(
            "DELETE FROM note_verdicts WHERE peer = ? AND tag = ?", [(peer, tag) for tag in tags]
        )

    def owed(self) -> list[str]:
        return self._db.column("SELECT DISTINCT peer FROM note_verdicts")

    def owes(self, peer: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM note_verdicts WHERE peer = ?", peer))

    def _receive(self, peer: str, note: Note) -> Noted:
        """Reply at once with the verdicts on earlier notes, and read this one a little later.

        Saving a reaction takes long enough to show in the timing of our reply, or of our next request to a
        mailbox.
        """
        content = read_note(note)
        if not self._cover:
            self._read(peer, content, Verdicts())
            self.note_told(peer, told := self.verdicts(peer) if content.live else Verdicts())
            return Noted(padded=pad(told, limits.NOTED_BYTES))
        told = self.verdicts(peer)
        if not self._unread:
            self._context.spawn(self._read_later)
        unread = self._unread.setdefault(peer if self._people.is_friend(peer) else "", [])
        if len(unread) < _UNREAD:
            # Only the reply to a live note reaches its sender.
            unread.append((peer, content, told if content.live else Verdicts()))
        return Noted(padded=pad(told, limits.NOTED_BYTES))

    async def _read_later(self) -> None:
        await trio.sleep(_DELAY_SECONDS)
        self.read_all()

    def _read(self, peer: str, content: NoteContent, told: Verdicts) -> None:
        # Each reaction is on disk, in a transaction of its own, before its verdict can be told.
        verdicts = [(piece, self._take(peer, piece)) for piece in content.pieces]
        if not self._people.is_friend(peer):
            return
        with self._db.transaction(durable=False):
            self._ratings.take_votes(peer, content.favoured, content.opposed)
            self.note_told(peer, told)
            self._db.write_many(
                "INSERT OR REPLACE INTO note_verdicts VALUES (NULL, ?, ?, ?, ?)",
                [
                    (peer, tag_of(piece.post, piece.version), *verdict)
                    for piece, verdict in verdicts
                    if verdict
                ],
            )
            self._trim("note_verdicts", peer, _VERDICTS)
            self._queue.settle(peer, content.verdicts)
            self.heard(visitor := Visitor(peer, min(content.visited, self._context.clock())))
        if content.live:
            self.met(visitor)
        if content.calling:
            self.called(visitor)

    def _take(self, peer: str, piece: Piece) -> tuple[int, int] | None:
        """Store a piece, and return the verdict: an error's code, and any higher version that we hold.

        Both are 0 if it was taken. None means that there is no verdict yet, so the sender will repeat it.
        """
        post = piece.post.hex()
        if self._archive.get(post) is None and not self._archive.is_deleted(self._context.me, post):
            return None  # another of our devices may have published it a moment ago
        try:
            if (held := self._ratings.version(peer, post)) >= piece.version:
                return 0, held if held > piece.version else 0
            if (data := self._whole(peer, piece) if piece.size else piece.data) is None:
                return None
            self._ratings.take(peer, react_of(piece, data), brief=piece.brief)
        except Violation as error:
            return error.code, 0
        return 0, 0

    def _whole(self, peer: str, piece: Piece) -> bytes | None:
        """Keep one part of a long comment. Returns the whole, once every part has come."""
        if piece.size > limits.MAX_REACT:
            raise Violation(Code.TOO_LARGE, "the reactions are too long")
        if not (self._people.is_friend(peer) and self._ratings.may_react(peer, piece.post.hex())):
            raise Violation(Code.FORBIDDEN, "the post is not theirs to read")
        where, key = "peer = ? AND post = ? AND version", (peer, piece.post, piece.version)
        with self._db.transaction(durable=False):
            sql = "INSERT OR REPLACE INTO note_pieces VALUES (NULL, ?, ?, ?, ?, ?)"
            self._db.write(sql, *key, piece.offset, piece.SerializeToString())
            self._trim("note_pieces", peer, _PIECES)
            held = self._db.column(f"SELECT piece FROM note_pieces WHERE {where} = ?", *key)
            whole = join(map(Piece.FromString, held))
            self._db.write(f"DELETE FROM note_pieces WHERE {where} {'<' if whole is None else '<='} ?", *key)
        return whole

    def _trim(self, table: str, peer: str, kept: int) -> None:
        newest = f"SELECT n FROM {table} WHERE peer = ?1 ORDER BY n DESC LIMIT 1 OFFSET ?2"
        self._db.write(f"DELETE FROM {table} WHERE peer = ?1 AND n <= ({newest})", peer, kept)

    def _forget(self, post: HeldPost) -> None:
        if post.author == self._context.me:
            self._db.write("DELETE FROM note_pieces WHERE post = ?", bytes.fromhex(post.id))
