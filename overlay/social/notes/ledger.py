"""What this home puts in its slots, and what it does with the slots of our other homes.

A home keeps only what happened on it: reactions given there, reactions that came to it, and what was read.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from itertools import islice

from overlay.delivery.context import Context
from overlay.delivery.events import Happened, Signal
from overlay.social.archive import Archive, HeldPost
from overlay.social.notifications import Notifications
from overlay.social.own_ratings import RatingState
from overlay.social.ratings import Ratings
from overlay.social.reactions import Reactions
from overlay.wire import limits
from overlay.wire.errors import Violation
from overlay.wire.identity import peer_id_of, public_key
from overlay.wire.notes import LENGTH_BYTES, cut, data_of, join, react_of
from overlay.wire.posts import check_reactions
from overlay.wire.schema.notes_pb2 import Rating, ReadMark, Slot
from overlay.wire.spaces import ID_BYTES

WAITING = 0  # in place of a slot's number, for an item that has no lasting place yet
_PART_BYTES = 900  # of a long comment, in one item
_KEY_BYTES = 34  # saved by each rating that follows another of the same peer
_STOCKED_MARKS = 2000  # the newest posts that an older home had shown
_CANDIDATES = 1000  # more items than fit in a slot


class Read(IntEnum):
    SHOWN = 1
    DISMISSED = 2
    NOTIFICATION = 3


class Ledger:
    def __init__(
        self,
        context: Context,
        archive: Archive,
        reactions: Reactions,
        ratings: Ratings,
        notifications: Notifications,
    ) -> None:
        self._context, self._db, self._archive = context, context.db, archive
        self._reactions, self._ratings, self._notifications = reactions, ratings, notifications
        self.added: Signal[None] = Signal()
        reactions.changed.listen(lambda state: self._keep(state, given=True))
        ratings.taken.listen(lambda state: self._keep(state, given=False))
        ratings.taken.listen(lambda state: self._settle_news(state.react.post))
        notifications.reaction_read.listen(lambda read: self.mark([read[0]], Read.NOTIFICATION, read[1]))
        archive.shown.listen(lambda posts: self.mark(posts, Read.SHOWN))
        archive.dismissed.listen(lambda posts: self.mark(posts, Read.DISMISSED))
        archive.arrived.listen(self._posts_arrived)
        archive.gone.listen(self._post_gone)

    def take_stock(self) -> None:
        """Queue all that this home already holds. Needed once, in a home from a release without slots."""
        for state in list(self._reactions.all()):
            self._keep(state, given=True)
        for state in list(self._ratings.all()):
            self._keep(state, given=False)
        for post in list(islice(self._archive.newest(seen=True), _STOCKED_MARKS)):
            self.mark([post.id], Read(post.seen))

    def mark(self, ids: Sequence[str], what: Read, tag: int = 0) -> None:
        if ids:
            items = [Slot(marks=[ReadMark(id=bytes.fromhex(id), what=what, tag=tag)]) for id in ids]
            sql = "INSERT INTO slot_items VALUES (NULL, ?, '', 0, ?)"
            self._db.write_many(
                sql, [(id, item.SerializeToString()) for id, item in zip(ids, items, strict=True)]
            )
            self.added(None)

    def fill(self, slot: Slot, number: int) -> bool:
        """Add the items whose place this is, and as many waiting ones as fit. Says whether all did.

        Slot `WAITING` gives no lasting place. It shows the latest, so that they need not wait for one.
        """
        sql = "SELECT n, peer, item FROM slot_items WHERE slot = ?"
        placed = [] if number == WAITING else self._db.rows(sql, number)
        # Ratings go before marks. One query for both would have to sort all that waits, and that can be
        # years of reactions once the last slot is full.
        order, waiting = "n DESC" if number == WAITING else "n", list[tuple[int, str, bytes]]()
        for kind in ("peer != ''", "peer = ''"):
            wanted = _CANDIDATES - len(waiting)
            waiting += self._db.rows(f"{sql} AND {kind} ORDER BY {order} LIMIT ?", WAITING, wanted)
        room, peers, taken = limits.SLOT_BYTES - LENGTH_BYTES - slot.ByteSize(), set[str](), []
        for n, peer, item in placed + waiting:
            if (size := len(item) - _KEY_BYTES * (peer in peers)) <= room:
                room -= size
                peers |= {peer} - {""}
                taken.append((peer, n, item))
        slot.MergeFromString(b"".join(item for _, _, item in sorted(taken)))
        last = b""
        for rating in slot.ratings:
            last, rating.peer = rating.peer, b"" if rating.peer == last else rating.peer
        if number != WAITING:
            self._db.write_many(
                "UPDATE slot_items SET slot = ? WHERE n = ?", [(number, n) for _, n, _ in taken]
            )
        return len(taken) == len(placed) + len(waiting)

    def unplace(self) -> None:
        """Our slots may have been overwritten, so everything needs a place again."""
        self._db.write("UPDATE slot_items SET slot = ?", WAITING)

    def adopt(self, slot: Slot) -> None:
        """Take in a slot that another of our homes wrote."""
        rows, last = list[tuple[str, str, int, int, bytes]](), b""
        for rating in slot.ratings:
            rating.peer = last = rating.peer or last
            piece = rating.piece
            if len(last) == 32 and len(piece.post) == ID_BYTES and piece.version <= limits.MAX_VERSION:
                item = rating.SerializeToString()
                rows.append((piece.post.hex(), peer_id_of(last), piece.version, piece.offset, item))
        rows += [
            (mark.id.hex(), "", mark.what, mark.tag, b"") for mark in slot.marks if mark.what in set(Read)
        ]
        self._db.write_many("INSERT OR REPLACE INTO slot_arrivals VALUES (?, ?, ?, ?, ?)", rows)
        for post in dict.fromkeys(row[0] for row in rows):
            self._settle(post)

    def sweep(self) -> None:
        """A slot can bring a comment on a post of ours that was deleted before this home ever held it."""
        for post in self._db.column("SELECT DISTINCT post FROM slot_arrivals WHERE peer != ''"):
            if self._archive.is_deleted(self._context.me, post):
                self._db.write("DELETE FROM slot_arrivals WHERE post = ?", post)

    def _keep(self, state: RatingState, given: bool) -> None:
        react, peer, data = state.react, state.peer, data_of(state.react)
        rows = []
        for offset in range(0, len(data) or 1, _PART_BYTES):
            piece = cut(react.post, react.version, data, offset, _PART_BYTES)
            at, created = (int(time) % 2**32 for time in (state.at, state.created))
            rating = Rating(peer=public_key(peer), given=given, piece=piece, at=at, created=created)
            rows.append((react.post, peer, Slot(ratings=[rating]).SerializeToString()))
        self._db.write("DELETE FROM slot_items WHERE post = ? AND peer = ?", react.post, peer)
        self._db.write_many("INSERT INTO slot_items VALUES (NULL, ?, ?, 0, ?)", rows)
        self.added(None)

    def _settle(self, id: str) -> None:
        """Act on all that has come for one post, as far as we can yet."""
        post, me = self._archive.get(id), self._context.me
        where = "post = ? AND peer = ? AND version"
        for peer, version in self._db.rows(
            "SELECT DISTINCT peer, version FROM slot_arrivals WHERE post = ? ORDER BY version", id
        ):
            if peer:
                items = self._db.column(
                    f"SELECT item FROM slot_arrivals WHERE {where} = ?", id, peer, version
                )
                parts = list(map(Rating.FromString, items))
                ready = parts[0].given or (post and post.author == me)
                done = (ready and self._adopt_rating(peer, parts)) or self._archive.is_deleted(me, id)
            else:
                done = post is not None and version != Read.NOTIFICATION and self._adopt_mark(post, version)
            if done:
                self._db.write(f"DELETE FROM slot_arrivals WHERE {where} <= ?", id, peer, version)
        self._settle_news(id)

    def _settle_news(self, post: str) -> None:
        """The mark that a notification was read can come before its reaction does, and then waits for it."""
        marks = "FROM slot_arrivals WHERE post = ? AND peer = '' AND version = ?"
        for tag in self._db.column(f"SELECT start {marks}", post, Read.NOTIFICATION):
            if self._notifications.adopt_read(post, tag):
                self._db.write(f"DELETE {marks} AND start = ?", post, Read.NOTIFICATION, tag)

    def _adopt_rating(self, peer: str, parts: list[Rating]) -> bool:
        """False while a piece is missing."""
        if (data := join(part.piece for part in parts)) is None:
            return False
        first = parts[0]
        with suppress(Violation):
            check_reactions(react := react_of(first.piece, data))
            at = min(first.at, self._context.clock())
            (self._reactions if first.given else self._ratings).adopt(
                RatingState(peer, react, at, first.created)
            )
            self._drop_older(react.post, peer, react.version)
        return True

    def _drop_older(self, post: str, peer: str, version: int) -> None:
        """A comment that was taken back on another device must not linger in our slots."""
        item = self._db.value("SELECT item FROM slot_items WHERE post = ? AND peer = ?", post, peer)
        if item and Slot.FromString(item).ratings[0].piece.version < version:
            self._db.write("DELETE FROM slot_items WHERE post = ? AND peer = ?", post, peer)

    def _adopt_mark(self, post: HeldPost, what: int) -> bool:
        """False if the post is not stored here yet, so that the mark waits for it."""
        if post.seq and post.seen < what:
            self._archive.mark_seen([post.id], dismissed=what == Read.DISMISSED, here=False)
            self._context.emit(Happened.REACTED, post.author, post.id)  # so that the timeline is built again
        return bool(post.seq)

    def _posts_arrived(self, posts: Sequence[HeldPost]) -> None:
        if self._db.value("SELECT 1 FROM slot_arrivals"):
            sql = "SELECT DISTINCT post FROM json_each(?) CROSS JOIN slot_arrivals WHERE post = value"
            for post in self._db.column(sql, json.dumps([post.id for post in posts])):
                self._settle(post)

    def _post_gone(self, post: HeldPost) -> None:
        if post.author == self._context.me:
            self._db.write("DELETE FROM slot_items WHERE post = ?", post.id)
            self._db.write("DELETE FROM slot_arrivals WHERE post = ?", post.id)
