"""Every reply that we hold. A reply is a record of its writer's, so a thread needs no author."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from overlay.delivery.context import Context
from overlay.delivery.events import Happened, Signal
from overlay.history.orders import Hidden
from overlay.history.service import History
from overlay.history.statements import Disowned, Statement
from overlay.social.archive import HeldPost
from overlay.social.audiences import audience_in
from overlay.social.words import Words
from overlay.wire.errors import Violation
from overlay.wire.kinds import Kind, Sort
from overlay.wire.messages import is_conversation
from overlay.wire.posts import read_remark
from overlay.wire.records import content_id, parse
from overlay.wire.schema.social_pb2 import Remark, Reply
from overlay.wire.spaces import Space, mark

_UNDER = "post = ? AND author = ? AND audience = ?"
_SHOWN = f"{_UNDER} AND writer NOT IN (SELECT value FROM json_each(?))"


class HeldReply(NamedTuple):
    """A row of `replies`."""

    seq: int
    id: str
    record: int
    post: str
    author: str
    audience: str
    writer: str
    turn: int
    created: int
    remark: bytes

    @property
    def text(self) -> str:
        return Remark.FromString(self.remark).text

    def is_under(self, post: HeldPost) -> bool:
        return (self.post, self.author, self.audience) == (post.id, post.author, post.audience)


def reply_marks(author: str, post: str, writer: str, reply: str) -> list[bytes]:
    """A reply is erased with its post, by its writer, or by the post's author."""
    topic = bytes.fromhex(reply)
    return [mark(author, bytes.fromhex(post)), mark(writer, topic), mark(author, topic)]


class Threads:
    def __init__(self, context: Context, history: History, words: Words) -> None:
        self._context, self._db, self._words = context, context.db, words
        self.added: Signal[Sequence[HeldReply]] = Signal()
        self.removed: Signal[Sequence[HeldReply]] = Signal()
        history.reads(Kind.REPLY, self._take, self._lose)
        history.reads(Kind.DELETE, self._take_deletions)
        history.orders.hidden.listen(self._hide)
        history.disowned.listen(self._hide)

    def under(
        self, post: HeldPost, hidden: Collection[str] = (), latest: int = -1, skip: int = 0
    ) -> list[HeldReply]:
        """In the order of the conversation. With `latest`, only so many, which end `skip` before its end."""
        order = "ORDER BY turn DESC, created DESC, id DESC LIMIT ? OFFSET ?"
        return self._select(
            f"{_SHOWN} {order}", post.id, post.author, post.audience, json.dumps(list(hidden)), latest, skip
        )[::-1]

    def count(self, post: HeldPost, hidden: Collection[str] = ()) -> int:
        sql = f"SELECT total(replies) FROM repliers WHERE {_SHOWN}"
        return int(self._db.value(sql, post.id, post.author, post.audience, json.dumps(list(hidden))))

    def last_turn(self, post: HeldPost) -> int:
        return int(
            self._db.value(
                f"SELECT max(turn) FROM replies WHERE {_UNDER}", post.id, post.author, post.audience
            )
            or 0
        )

    def writers(self, post: HeldPost) -> list[str]:
        return self._db.column(
            f"SELECT writer FROM repliers WHERE {_UNDER}", post.id, post.author, post.audience
        )

    def has_replied(self, post: HeldPost, writer: str) -> bool:
        sql = f"SELECT 1 FROM repliers WHERE {_UNDER} AND writer = ?"
        return bool(self._db.value(sql, post.id, post.author, post.audience, writer))

    def repliers(self, author: str, posts: Sequence[str]) -> dict[str, int]:
        """How many others have replied to each of an author's posts."""
        return dict(
            self._db.rows(
                """SELECT post, count(DISTINCT writer) FROM json_each(?1) CROSS JOIN repliers
                   WHERE post = value AND author = ?2 AND writer NOT IN (?2, ?3) GROUP BY post""",
                json.dumps(posts), author, self._context.me,
            )
        )  # fmt: skip

    def by_key(self, seq: int) -> HeldReply | None:
        return next(iter(self._select("seq = ?", seq)), None)

    def first_turn(self, beside: HeldReply, writer: str) -> int | None:
        """That of a writer's first reply in the same thread, if they have one."""
        where = beside.post, beside.author, beside.audience, writer
        if not self._db.value(f"SELECT 1 FROM repliers WHERE {_UNDER} AND writer = ?", *where):
            return None
        sql = f"SELECT turn FROM replies WHERE {_UNDER} AND writer = ? ORDER BY turn LIMIT 1"
        return int(self._db.value(sql, *where))

    def starting(self, prefix: str) -> list[HeldReply]:
        """Two at most, which is enough to tell whether the prefix is unique."""
        return self._select("id BETWEEN ?1 AND ?1 || 'g' LIMIT 2", prefix)

    def ours_to(self, author: str) -> list[HeldReply]:
        return self._select("writer = ? AND author = ?", self._context.me, author)

    def removable(self, prefix: str) -> list[HeldReply]:
        """Ours, and those under posts of ours."""
        return self._select(
            "id BETWEEN ?1 AND ?1 || 'g' AND ?2 IN (writer, author) LIMIT 2", prefix, self._context.me
        )

    def add(self, audience: str, replies: Sequence[tuple[int, str, Remark, bytes]]) -> None:
        """Each is a record's number, or 0, the post's author, and the reply's content and bytes."""
        by_id = {content_id(each[3]): each for each in replies}
        sql = "SELECT replies.id FROM json_each(?) CROSS JOIN replies WHERE replies.id = value"
        for id in self._db.column(sql, json.dumps(list(by_id))):
            if record := by_id.pop(id)[0]:
                self._db.write("UPDATE replies SET record = ? WHERE id = ?", record, id)
        if not by_id:
            return
        now = self._context.clock()
        keys = self._words.keys(
            [min(remark.created / 1000, now) for _, _, remark, _ in by_id.values()], replies=True
        )
        rows = [
            HeldReply(
                key,
                id,
                record,
                remark.post,
                author,
                audience,
                remark.writer,
                remark.turn,
                remark.created,
                body,
            )
            for key, (id, (record, author, remark, body)) in zip(keys, by_id.items(), strict=True)
        ]
        self._db.write_many("INSERT INTO replies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self._recount(rows, 1)
        self._words.add(
            [(key, each[2].text, audience) for key, each in zip(keys, by_id.values(), strict=True)]
        )
        self._tell(rows)
        self.added(rows)

    def _select(self, condition: str, *values: object) -> list[HeldReply]:
        return list(map(HeldReply._make, self._db.rows(f"SELECT * FROM replies WHERE {condition}", *values)))

    def _take(self, space: Space, statements: Sequence[Statement]) -> None:
        if is_conversation(space):
            return
        sound = []
        for record, writer, body, header, _, _ in statements:
            try:
                reply = parse(Reply, body)
                remark, author = read_remark(reply.remark), reply.author
                marks = reply_marks(author, remark.post, writer, content_id(reply.remark))
            except Violation:
                continue
            # Holders erase by the header alone, so a reply with other marks could never be removed.
            if (remark.writer, header.marks[:]) == (writer, marks) and (
                space.sort is Sort.CIRCLE or author == space.owner
            ):
                sound.append((record, author, remark, reply.remark))
        self.add(audience_in(space), sound)

    def _lose(self, space: Space, records: Sequence[int]) -> None:
        """Remove replies whose records no longer count. Our own stay, though others no longer see them."""
        condition = "record IN (SELECT value FROM json_each(?)) AND writer != ?"
        self._remove(self._select(condition, json.dumps(records), self._context.me))

    def _hide(self, hidden: Hidden | Disowned) -> None:
        records = json.dumps([number for number, _ in hidden.records])
        self._remove(self._select("record IN (SELECT value FROM json_each(?))", records))

    def _take_deletions(self, space: Space, statements: Sequence[Statement]) -> None:
        for statement in statements:
            header, deleter, audience = statement.header, statement.writer, audience_in(space)
            topic = header.topic.hex()
            if header.marks == [mark(deleter, header.topic)]:
                self._remove(self._select(_UNDER, topic, deleter, audience), tell=False)
            else:
                found = self._select(
                    "id = ? AND audience = ? AND ? IN (writer, author)", topic, audience, deleter
                )
                self._remove(
                    [each for each in found if header.marks == [mark(each.author, bytes.fromhex(each.post))]]
                )

    def _remove(self, replies: Sequence[HeldReply], tell: bool = True) -> None:
        if replies:
            self._db.write_many("DELETE FROM replies WHERE seq = ?", [(reply.seq,) for reply in replies])
            self._recount(replies, -1)
            self._words.remove([(reply.seq, reply.text, reply.audience) for reply in replies])
            if tell:
                self._tell(replies)
            self.removed(replies)

    def _recount(self, replies: Sequence[HeldReply], change: int) -> None:
        counts = Counter((each.post, each.author, each.audience, each.writer) for each in replies)
        self._db.write_many(
            "INSERT INTO repliers VALUES (?, ?, ?, ?, ?5) ON CONFLICT DO UPDATE SET replies = replies + ?5",
            [(*who, change * count) for who, count in counts.items()],
        )
        if change < 0:
            self._db.write_many(
                f"DELETE FROM repliers WHERE {_UNDER} AND writer = ? AND replies = 0", list(counts)
            )

    def _tell(self, replies: Sequence[HeldReply]) -> None:
        me = self._context.me
        for kind, ours in ((Happened.REPLY, True), (Happened.THREAD, False)):
            if subjects := [(reply.writer, reply.post) for reply in replies if (reply.author == me) == ours]:
                self._context.events.emit(kind, subjects)
