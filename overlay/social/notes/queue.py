"""Our reactions to friends' posts, from when they are made until their authors acknowledge them.

Nothing here sends anything. A note that is leaving anyway takes what fits.
"""

from typing import NamedTuple

from overlay.delivery.events import Signal
from overlay.store.database import Database
from overlay.wire import limits
from overlay.wire.notes import LENGTH_BYTES, cut, data_of, react_of, tag_of
from overlay.wire.schema.core_pb2 import React
from overlay.wire.schema.notes_pb2 import NoteContent, Objection, Piece, Verdicts

_WHOLE_BYTES = 72  # data up to this size is never cut. It fits beside the most verdicts and votes in a note
_LEAST_BYTES = 16  # of data. A shorter part would not be worth its header
_HEADER_BYTES = 48  # the most that a piece takes beyond its data
_MOST_PIECES = 12


class Objected(NamedTuple):
    author: str
    react: React
    objection: Objection


def mark_resent(db: Database) -> None:
    """For a database from a backup. What waited there may have been overtaken since, and must then lose."""
    db.write("UPDATE note_queue SET resent = 1")


class Queue:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.added: Signal[str] = Signal()  # with the author
        self.objected: Signal[Objected] = Signal()

    def put(self, author: str, react: React, resent: bool = False) -> None:
        """Queue `react` in place of what waits for its post.

        The version just below its own must be unused, since a brief copy without comments may take it.
        """
        self.cancel(author, react.post)
        entries = [(False, react.version, data := data_of(react))]
        # A long comment takes many notes, and a like on the same post should not wait for it.
        if len(data) > _WHOLE_BYTES and (plain := [each for each in react.reactions if not each.text]):
            brief = React(reactions=plain, uncounted=react.uncounted)
            entries.append((True, react.version - 1, data_of(brief)))
        post = bytes.fromhex(react.post)
        self._db.write_many(
            "INSERT INTO note_queue VALUES (?, ?, ?, ?, ?, ?, ?, 0, 0)",
            [(author, react.post, b, version, tag_of(post, version), d, resent) for b, version, d in entries],
        )
        self.added(author)

    def repeat(self, author: str, react: React) -> None:
        """Send `react` afresh, even if it still waits: the author has lost whatever of it has left."""
        where, key = "author = ? AND post = ?", (author, react.post)
        if self._db.value(f"SELECT 1 FROM note_queue WHERE {where} AND NOT brief", *key):
            self._db.write(f"UPDATE note_queue SET sent = 0, passes = 0 WHERE {where}", *key)
            self.added(author)
        else:
            self.put(author, react, resent=True)

    def cancel(self, author: str, post: str) -> None:
        self._db.write("DELETE FROM note_queue WHERE author = ? AND post = ?", author, post)

    def fill(self, author: str, content: NoteContent) -> None:
        """Add the pieces that fit."""
        for post, version, brief, data, sent in self._next(author):
            room = limits.NOTE_BYTES - LENGTH_BYTES - content.ByteSize()
            length = len(data) if len(data) <= _WHOLE_BYTES else max(room - _HEADER_BYTES, _LEAST_BYTES)
            piece = cut(post, version, data, sent, length)
            piece.brief = bool(brief)
            if NoteContent(pieces=[piece]).ByteSize() > room:
                return
            content.pieces.append(piece)

    def next_posts(self, author: str) -> list[str]:
        """The posts whose reactions `fill` may take now."""
        return list(dict.fromkeys(row[0] for row in self._next(author)))

    def _next(self, author: str) -> list[tuple[str, int, int, bytes, int]]:
        """The entries to send next: those sent least often first, then the new, then the short."""
        return self._db.rows(
            """SELECT post, version, brief, data, sent FROM note_queue WHERE author = ?
               ORDER BY passes, resent, length(data) > ?, iif(resent, -version, version) LIMIT ?""",
            author, _WHOLE_BYTES, _MOST_PIECES,
        )  # fmt: skip

    def note_sent(self, author: str, content: NoteContent) -> None:
        """The author or a mailbox has taken a note with this content."""
        for piece in content.pieces:
            end = piece.offset + len(piece.data)
            done = end >= piece.size
            self._db.write(
                """UPDATE note_queue SET sent = ?, passes = passes + ?
                   WHERE author = ? AND post = ? AND version = ?""",
                0 if done else end, done, author, piece.post.hex(), piece.version,
            )  # fmt: skip

    def settle(self, author: str, verdicts: Verdicts) -> None:
        """Drop the entries that the author has acknowledged or refused."""
        sql = "DELETE FROM note_queue WHERE author = ? AND tag = ?"
        # Until some of an entry has left, a verdict on it may be an old one, from a home that was lost since.
        self._db.write_many(f"{sql} AND (passes OR sent)", [(author, tag) for tag in verdicts.taken])
        for objection in verdicts.objections:
            rows = self._db.rows(
                f"{sql} RETURNING post, version, data, brief OR resent", author, objection.tag
            )
            for post, version, data, quiet in rows:
                if not quiet:
                    react = react_of(Piece(post=bytes.fromhex(post), version=version), data)
                    self.objected(Objected(author, react, objection))

    def keep_retractions(self, author: str) -> None:
        """Drop all but the taking back of reactions, for an author whom we have blocked."""
        for react in self._reacts("author = ?", author):
            if react.reactions:
                self.cancel(author, react.post)

    def drain(self, author: str) -> list[React]:
        """Empty the queue for someone who gets no more notes. Returns what no note has carried."""
        unsent = self._reacts("author = ? AND NOT (passes OR resent)", author)
        self._db.write("DELETE FROM note_queue WHERE author = ?", author)
        return unsent

    def has_unsent(self, author: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM note_queue WHERE author = ? AND NOT passes", author))

    def authors(self) -> list[str]:
        return self._db.column("SELECT DISTINCT author FROM note_queue")

    def unsent(self) -> int:
        """How many posts have reactions that neither their author nor a mailbox has taken."""
        return int(self._db.value("SELECT count(*) FROM note_queue WHERE NOT (passes OR resent OR brief)"))

    def unconfirmed(self) -> list[str]:
        """The posts whose authors have not acknowledged our reactions."""
        return self._db.column("SELECT DISTINCT post FROM note_queue")

    def resent(self) -> int:
        return int(self._db.value("SELECT count(*) FROM note_queue WHERE resent AND NOT brief"))

    def __len__(self) -> int:
        """How many posts have reactions that their author has not acknowledged."""
        return int(self._db.value("SELECT count(*) FROM note_queue WHERE NOT (resent OR brief)"))

    def _reacts(self, condition: str, *values: object) -> list[React]:
        rows = self._db.rows(
            f"SELECT post, version, data FROM note_queue WHERE NOT brief AND {condition}", *values
        )
        return [
            react_of(Piece(post=bytes.fromhex(post), version=version), data) for post, version, data in rows
        ]
