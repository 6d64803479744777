"""Every post that we hold, our own included, as the records add up: edited, pinned, or gone."""

import json
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from overlay.delivery.context import Context
from overlay.delivery.events import Happened, Signal
from overlay.history.service import History
from overlay.social.acquaintances import PUBLIC
from overlay.social.audiences import audience_of, space_for
from overlay.social.circles.rulings import Rulings
from overlay.social.preferences import Preferences
from overlay.social.prefixes import clean_prefix, only_match
from overlay.social.words import Words
from overlay.wire import limits
from overlay.wire.kinds import Kind
from overlay.wire.posts import read_post
from overlay.wire.records import content_id
from overlay.wire.schema.social_pb2 import Edit, Pin, Poll, Post
from overlay.wire.spaces import Space, mark

_GLIMPSED_BYTES = 8 * limits.MIB
_PAGE = 64

Summary = tuple[str, float, int, str, str]  # a post's id, date, `seen`, audience and content type


class HeldPost(NamedTuple):
    """A row of `posts`."""

    seq: int
    id: str
    record: int
    author: str
    audience: str
    date: float
    content_type: str  # empty for plain text
    pinned_until: float | None
    seen: int
    edit: bytes | None
    body: bytes

    @property
    def post(self) -> Post:
        """As it was first written."""
        return Post.FromString(self.body)

    @property
    def text(self) -> str:
        return self.post.text if self.edit is None else Edit.FromString(self.edit).text

    @property
    def poll(self) -> Poll:
        """With an event's time and place as they were last edited."""
        return _poll_after(self.post, self.edit)

    @property
    def words(self) -> str:
        """All that it says, with the descriptions of its pictures."""
        return _searched(self.post, self.edit)

    @property
    def thread(self) -> bytes:
        return thread_mark(self.author, self.id)


def thread_mark(author: str, post: str) -> bytes:
    """Every record about a post carries it, so that the author's deletion erases them all."""
    return mark(author, bytes.fromhex(post))


class Archive:
    """Keeps the posts that `PostRecords` has checked, and tells other services when one changes."""

    def __init__(
        self, context: Context, history: History, preferences: Preferences, words: Words, rulings: Rulings
    ) -> None:
        self._context, self._db, self._history = context, context.db, history
        self._preferences, self._words, self._rulings = preferences, words, rulings
        # Posts from searches, held so that one can react to them. On disk they would show what
        # we searched for.
        self._glimpsed: OrderedDict[str, HeldPost] = OrderedDict()
        self._glimpsed_bytes = 0
        self.arrived: Signal[Sequence[HeldPost]] = Signal()
        self.revised: Signal[HeldPost] = Signal()
        self.moved: Signal[HeldPost] = Signal()  # an event has another time or place
        self.gone: Signal[HeldPost] = Signal()  # deleted, or hidden since its writer was removed
        self.shown: Signal[Sequence[str]] = Signal()  # on this device, for the first time
        self.dismissed: Signal[Sequence[str]] = Signal()

    def get(self, post: str) -> HeldPost | None:
        return next(iter(self._select("id = ?", post)), None) or self._glimpsed.get(post)

    def by_key(self, seq: int) -> HeldPost | None:
        return next(iter(self._select("seq = ?", seq)), None)

    def by_records(self, audience: str, records: Sequence[int]) -> list[HeldPost]:
        condition = "audience = ? AND record IN (SELECT value FROM json_each(?))"
        return self._select(condition, audience, json.dumps(records)) if records else []

    def find(self, prefix: str, author: str | None = None, what: str = "post") -> HeldPost:
        """By an id, or by a unique prefix of one."""
        prefix = clean_prefix(prefix)
        found = self._select(
            "id BETWEEN ?1 AND ?1 || 'g' AND +author = coalesce(?2, author) LIMIT 2", prefix, author
        )
        glimpsed = [
            each
            for id, each in self._glimpsed.items()
            if id.startswith(prefix) and author in (None, each.author)
        ]
        by_id = {each.id: each for each in (*glimpsed, *found)}
        return by_id[only_match(prefix, list(by_id), what)]

    def space_of(self, post: HeldPost) -> Space:
        return space_for(self._preferences, post.author, post.audience)

    def is_deleted(self, author: str, post: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM tombstones WHERE thread = ?", thread_mark(author, post)))

    def newest(
        self,
        *,
        author: str | None = None,
        audiences: Collection[str] | None = None,
        content_type: str | None = None,
        seen: bool | None = None,
        hidden: Collection[str] = (),
        public_by: Collection[str] | None = None,
        before: HeldPost | None = None,
    ) -> Iterator[HeldPost]:
        """Newest first, and read as they are asked for.

        None by a `hidden` author is listed, nor a public post whose author is not in `public_by`, if that is
        given.
        """
        terms: dict[str, object] = {}
        if author is not None:
            terms["author = ?"] = author
        if audiences is not None and len(audiences) == 1:
            terms[f"{'+' * (author is not None)}audience = ?"] = next(iter(audiences))
        elif audiences is not None:
            terms["+audience IN (SELECT value FROM json_each(?))"] = json.dumps(list(audiences))
        if content_type is not None:
            plain = content_type in ("", "text/plain")
            terms["content_type IN ('', ?)" if plain else "content_type != '' AND content_type = ?"] = (
                content_type or "text/plain"
            )
        if seen is not None:
            terms["seen > ?" if seen else "seen = 0 AND seen = ?"] = 0
        if hidden:
            terms["+author NOT IN (SELECT value FROM json_each(?))"] = json.dumps(list(hidden))
        if public_by is not None:
            terms["(+audience != 'public' OR +author IN (SELECT value FROM json_each(?)))"] = json.dumps(
                list(public_by)
            )
        condition = " AND ".join([*terms, "(date, seq) < (?, ?) ORDER BY date DESC, seq DESC LIMIT ?"])
        last = (before.date, before.seq) if before else (float("inf"), 0)
        while page := self._select(condition, *terms.values(), *last, _PAGE):
            yield from page
            if len(page) < _PAGE:
                return
            last = page[-1].date, page[-1].seq

    def summaries(self, author: str, posts: Sequence[str], limit: int) -> list[Summary]:
        """Of an author's `posts`, and of up to `limit` that are newer than all of those."""
        named = self._db.rows(
            """SELECT posts.id, date, seen, audience, content_type FROM json_each(?) CROSS JOIN posts
               WHERE posts.id = value AND +author = ?""",
            json.dumps(posts), author,
        )  # fmt: skip
        since = max((row[1] for row in named), default=-1)
        sql = """SELECT id, date, seen, audience, content_type FROM posts
                 WHERE author = ? AND date >= ? ORDER BY date DESC, seq DESC LIMIT ?"""
        return list(dict.fromkeys([*self._db.rows(sql, author, since, limit), *named]))

    def lacking(self, posts: Sequence[str]) -> bool:
        sql = "SELECT 1 FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM posts WHERE posts.id = value)"
        return bool(self._db.value(sql, json.dumps(posts)))

    def pinned(self) -> list[HeldPost]:
        """Newest first, within what each author may pin."""
        now, by_author = self._context.clock(), dict[str, int]()
        pins = []
        for post in sorted(self._select("pinned_until > ?", now), key=lambda post: -(post.pinned_until or 0)):
            by_author[post.author] = count = by_author.get(post.author, 0) + 1
            if count <= limits.MAX_PINS and (
                post.author == self._context.me or now < post.date + limits.PIN_SECONDS
            ):
                pins.append(post)
        return sorted(pins, key=lambda post: (post.date, post.seq), reverse=True)

    def count(self, author: str | None = None) -> int:
        if author is None:
            return int(self._db.value("SELECT count(*) FROM posts"))
        return int(self._db.value("SELECT count(*) FROM posts WHERE author = ?", author))

    def unseen(
        self, audience: str, after: int, since: float, hidden: Collection[str], limit: int
    ) -> list[tuple[str, bytes | None]]:
        """The id and edit of each that came `after` a record, is dated after `since`, and is not `hidden`."""
        return self._db.rows(
            """SELECT id, edit FROM posts WHERE audience = ? AND date > ? AND record > ? AND +seen = 0
               AND author NOT IN (SELECT value FROM json_each(?)) ORDER BY date DESC LIMIT ?""",
            audience, since, after, json.dumps(list(hidden)), limit,
        )  # fmt: skip

    def newest_seen(self, limit: int) -> list[tuple[str, str, float]]:
        """The id, author and date of others' posts that we were shown."""
        sql = "SELECT id, author, date FROM posts WHERE seen > 0 AND author != ? ORDER BY date DESC LIMIT ?"
        return self._db.rows(sql, self._context.me, limit)

    def latest(self, audience: str) -> tuple[int, float]:
        """The number of the last record that we hold, and the date of an audience's newest post."""
        date = self._db.value("SELECT max(date) FROM posts WHERE audience = ?", audience)
        return self._history.last_number(), date or 0

    def mark_seen(self, posts: Iterable[str], dismissed: bool = False, here: bool = True) -> None:
        """`here` is false if the posts were seen on another of our devices."""
        with self._db.transaction(durable=dismissed):
            sql = "UPDATE posts SET seen = ?1 WHERE id = ?2 AND seen < ?1"
            changed = [post for post in posts if self._db.write(sql, 1 + dismissed, post)]
            if here:
                (self.dismissed if dismissed else self.shown)(changed)

    def glimpse(self, body: bytes, edit: bytes | None = None) -> HeldPost | None:
        """Hold a public post from a search in memory only, so that the reader can react to it.

        Its signature must have been checked. Returns None if it was deleted.
        """
        post, id = read_post(body), content_id(body)
        if self.is_deleted(post.author, id):
            return None
        self._forget_glimpse(id)
        self._glimpsed[id] = self._row(0, id, 0, post, body, self._context.clock())._replace(edit=edit)
        self._glimpsed_bytes += len(body)
        while self._glimpsed_bytes > _GLIMPSED_BYTES:
            self._forget_glimpse(next(iter(self._glimpsed)))
        return self.get(id)

    def keep(self, post: HeldPost) -> HeldPost:
        """Save a post that we have reacted or replied to. If it is public, its thread is kept in sync too."""
        with self._db.transaction():
            if not post.seq:
                self.add([(0, post.id, post.post, post.body)])
                if post.edit is not None:
                    self.revise(post.id, tell=False, glimpsed=post.edit)
            if post.audience == PUBLIC:
                self._history.want_thread(self.space_of(post), post.thread)
        return self.get(post.id) or post

    def add(self, posts: Sequence[tuple[int, str, Post, bytes]], local: bool = False) -> None:
        """Each is a record's number, or 0, and the post's id, content and bytes."""
        ids = json.dumps([id for _, id, _, _ in posts])
        held = set(
            self._db.column("SELECT posts.id FROM json_each(?) CROSS JOIN posts WHERE posts.id = value", ids)
        )
        again = [(record, id) for record, id, _, _ in posts if record and id in held]
        self._db.write_many("UPDATE posts SET record = ? WHERE id = ?", again)
        if not (new := list({each[1]: each for each in posts if each[1] not in held}.values())):
            return
        now = self._context.clock()
        keys = self._words.keys([min(post.created / 1000, now) for _, _, post, _ in new], replies=False)
        rows = [
            self._row(key, id, record, post, body, now)
            for key, (record, id, post, body) in zip(keys, new, strict=True)
        ]
        # Python's sqlite3 is slow to bind None and bytes, which shows in a long sync.
        self._db.write_many(
            "INSERT INTO posts VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, 0), 0, NULL, ?)",
            [(*row[:7], row.pinned_until or 0, bytearray(row.body)) for row in rows],
        )
        self._words.add(
            [(row.seq, _searched(each[2], None), row.audience) for row, each in zip(rows, new, strict=True)]
        )
        self._context.events.emit(
            Happened.POSTED if local else Happened.POST, [(row.author, row.id) for row in rows]
        )
        sql = "SELECT DISTINCT post FROM json_each(?) CROSS JOIN revisions WHERE post = value"
        revised = {id: self.revise(id, tell=False) for id in self._db.column(sql, ids) if id not in held}
        self.arrived([revised.get(row.id) or row for row in rows] if revised else rows)

    def _row(self, key: int, id: str, record: int, post: Post, body: bytes, now: float) -> HeldPost:
        date, until = min(post.created / 1000, now), post.pinned_until / 1000 or None
        if until and not self._rulings.of(post.circle).lets_pin(post.author, id):
            until = None
        return HeldPost(
            key, id, record, post.author, audience_of(post), date, post.content_type, until, 0, None, body
        )

    def _select(self, condition: str, *values: object) -> list[HeldPost]:
        return list(map(HeldPost._make, self._db.rows(f"SELECT * FROM posts WHERE {condition}", *values)))

    def remove(self, post: HeldPost) -> None:
        self._db.write("DELETE FROM posts WHERE seq = ?", post.seq)
        self._words.remove([(post.seq, post.words, post.audience)])
        self.gone(post)
        self._context.emit(Happened.DELETED, post.author, post.id)

    def erase(self, id: str, author: str, audience: str) -> None:
        """Its author has deleted it, whether or not we hold it."""
        self._db.write("INSERT OR IGNORE INTO tombstones VALUES (?)", thread_mark(author, id))
        for post in self._select("id = ? AND +author = ? AND +audience = ?", id, author, audience):
            self.remove(post)
        if (glimpsed := self._glimpsed.get(id)) and glimpsed.author == author:
            self._forget_glimpse(id)

    def revise(self, id: str, tell: bool = True, glimpsed: bytes | None = None) -> HeldPost | None:
        """Apply the author's latest edit and pin to a post.

        `glimpsed` is an edit that a search returned, which holds until the edit's own record comes.
        """
        if not (found := self._select("id = ?", id)):
            return None
        old, post = found[0], found[0].post
        sql = """SELECT body FROM revisions WHERE post = ? AND author = ? AND audience = ? AND kind = ?
                 ORDER BY rank DESC LIMIT 1"""
        edit, pin = (
            self._db.value(sql, id, old.author, old.audience, kind) for kind in (Kind.EDIT, Kind.PIN)
        )
        if edit is None and old.audience == PUBLIC:
            edit = glimpsed or old.edit
        until = (post.pinned_until if pin is None else Pin.FromString(pin).until) / 1000 or None
        if not self._rulings.of(old.audience).lets_pin(old.author, id):
            until = None
        if (new := old._replace(edit=edit, pinned_until=until)) == old:
            return old
        self._db.write("UPDATE posts SET edit = ?, pinned_until = ? WHERE seq = ?", edit, until, old.seq)
        if new.words != old.words:
            self._words.remove([(old.seq, old.words, old.audience)])
            self._words.add([(old.seq, new.words, old.audience)])
        if tell:
            self.revised(new)
            if new.poll != old.poll:
                self.moved(new)
            self._context.emit(Happened.EDITED, old.author, id)
        return new

    def _forget_glimpse(self, post: str) -> None:
        if glimpsed := self._glimpsed.pop(post, None):
            self._glimpsed_bytes -= len(glimpsed.body)


def _searched(post: Post, edit: bytes | None) -> str:
    text = post.text if edit is None else Edit.FromString(edit).text
    if not (post.pictures or post.files or post.HasField("poll")):
        return text
    more = [*(picture.alt for picture in post.pictures), *(file.name for file in post.files)]
    return "\n".join([text, *more, *post.poll.choices, *filter(None, [_poll_after(post, edit).place])])


def _poll_after(post: Post, edit: bytes | None) -> Poll:
    if not (post.poll.starts and edit and (event := Edit.FromString(edit).event).starts):
        return post.poll
    return Poll(
        choices=post.poll.choices, several=post.poll.several, closes=post.poll.closes,
        starts=event.starts, ends=event.ends, all_day=event.all_day, place=event.place,
    )  # fmt: skip
