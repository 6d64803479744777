"""Turning the posts, replies, shares and deletions of format 1 into records.

Each waits until we may write in its space, and until a sync has shown that the space does not have it yet.
"""

from collections.abc import Sequence

import trio

from overlay.history.statements import Statement
from overlay.social.archive import HeldPost, thread_mark
from overlay.social.audiences import audience_in, space_for
from overlay.social.threads import reply_marks
from overlay.upgrade.backlog import Backlog, Owed, Row
from overlay.upgrade.parts import Services
from overlay.upgrade.posts import forget_heard_shares, share_topic
from overlay.wire.kinds import Kind, Sort
from overlay.wire.schema.social_pb2 import Remark, Reply, Share
from overlay.wire.spaces import Space

_PAGE = 200  # records written at a time, between which other tasks get their turn


class Publishing:
    def __init__(self, services: Services, backlog: Backlog) -> None:
        self._services, self._backlog = services, backlog
        self._db, self._me = services.context.db, services.context.me
        self._history, self._archive = services.history, services.archive
        self._started = False
        self._running: dict[Space, bool] = {}  # with whether to look again afterwards
        self._archive.arrived.listen(self._place)
        self._history.reads(Kind.POST, lambda space, statements: self._stir(space))
        self._history.reads_rosters(lambda space, before, after: self._stir(space))
        self._history.reads(Kind.DELETE, self._take_deletions)
        self._history.reads(Kind.SHARE, self._take_shares)

    def resume(self) -> None:
        """Call once our choices are settled, since those say who may read what we publish."""
        self._started = True
        preferences = self._services.preferences
        for space in {space_for(preferences, *place) for place in self._backlog.places()}:
            self._stir(space)

    def drop_shares(self) -> None:
        for row in self._backlog.of_kind(Owed.SHARE):
            self._db.write("DELETE FROM shares WHERE sharer = ? AND post = ?", self._me, row.post)
        self._backlog.remove_all(Owed.SHARE)
        self._services.shares.changed(self._me)

    def _stir(self, space: Space) -> None:
        def begin() -> None:
            if space not in self._running:
                self._services.context.spawn(self._publish, space)
            self._running[space] = True

        if self._started:
            self._db.after_commit(begin)

    async def _publish(self, space: Space) -> None:
        try:
            while self._running[space]:
                self._running[space] = False
                if self._ready(space):
                    await self._history.sync(space)
                    rows = self._ready(space)
                    for first in range(0, len(rows), _PAGE):
                        self._write_page(space, rows[first : first + _PAGE])
                        await trio.lowlevel.checkpoint()
                    self._services.profile.announce()
        finally:
            del self._running[space]

    def _ready(self, space: Space) -> list[Row]:
        history, circle = self._history, space.sort is Sort.CIRCLE
        rows = self._backlog.for_audience(audience_in(space), None if circle else space.owner)
        if not rows or not history.caught_up or history.is_stale(space) or not history.may_write(space):
            return []
        if circle:
            return [] if self._backlog.get(Owed.ROSTER, audience_in(space)) else rows
        # In another's space a reply takes its post's key, so the post must have come as a record.
        return [row for row in rows if space.owner == self._me or self._is_record(row.post)]

    def _is_record(self, post: str) -> bool:
        held = self._archive.get(post)
        return bool(held and held.record)

    def _write_page(self, space: Space, rows: Sequence[Row]) -> None:
        with self._db.transaction():
            for row in rows:
                if self._backlog.remove(row.kind, row.subject):  # a deletion may have come meanwhile
                    self._write(space, row)

    def _write(self, space: Space, row: Row) -> None:
        history, post = self._history, self._archive.get(row.post)
        if row.kind == Owed.DELETION:
            history.delete(space, thread_mark(row.author, row.post), bytes.fromhex(row.subject))
        elif row.kind == Owed.REPLY:
            if any(not reply.record for reply in self._services.threads.removable(row.subject)):
                marks = reply_marks(row.author, row.post, self._me, row.subject)
                history.write(space, Kind.REPLY, Reply(remark=row.value, author=row.author), marks=marks)
        elif post and row.kind == Owed.SHARE:
            card = self._services.delivery.directory.signed_card(post.author) or b""
            share = Share(author=post.author, post=post.id, shared=round(row.value * 1000), card=card)
            history.write(space, Kind.SHARE, share, topic=share_topic(self._services, post.id))
        elif post and not post.record:
            files = [history.files.get(bytes.fromhex(picture.id)) or b"" for picture in post.post.pictures]
            if all(files):  # readers would refuse a record that does not name each of its pictures
                history.write(space, Kind.POST, post.body, marks=[post.thread], files=files)

    def _place(self, posts: Sequence[HeldPost]) -> None:
        """Posts have come that format 1 had let go of, and that we had seen or replied to."""
        by_id = {post.id: post for post in posts}
        for row in self._backlog.about(list(by_id)):
            post = by_id[row.post]
            if row.kind == Owed.SEEN:
                self._archive.mark_seen([post.id], dismissed=row.value > 1)
                self._backlog.remove(row.kind, row.subject)
            elif not row.audience:
                self._backlog.place(post.id, post.audience)
                if row.kind == Owed.REPLY:
                    reply = 0, post.author, Remark.FromString(row.value), row.value
                    self._services.threads.add(post.audience, [reply])

    def _take_deletions(self, space: Space, statements: Sequence[Statement]) -> None:
        for statement in statements:
            topic, ours = statement.header.topic.hex(), statement.writer == self._me
            taken_back = self._backlog.get(Owed.REPLY, topic)
            self._backlog.erase(topic, statement.writer, ours)
            # Without our pass beside it no holder keeps the deletion, so we repeat it once we have one.
            if taken_back and statement.local and not self._history.may_write(space):
                self._backlog.add([taken_back._replace(kind=Owed.DELETION, value=None)])

    def _take_shares(self, space: Space, statements: Sequence[Statement]) -> None:
        if space.owner != self._me:
            return forget_heard_shares(self._services, space.owner)
        topics = {statement.header.topic for statement in statements}
        for row in self._backlog.of_kind(Owed.SHARE):
            if share_topic(self._services, row.post) in topics:
                self._backlog.remove(row.kind, row.subject)
