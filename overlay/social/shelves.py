"""Others' posts that we hold: each friend's latest answer, kept within a size limit."""

import json
from collections import OrderedDict
from collections.abc import Container, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from overlay.delivery.context import Context
from overlay.social.people import People, audience_of
from overlay.wire import limits
from overlay.wire.errors import Code, Violation
from overlay.wire.identity import verify
from overlay.wire.posts import check_time, open_remark, read_post
from overlay.wire.records import check_count, check_size, content_id
from overlay.wire.schema.core_pb2 import Answer, Entry, Post, Remark

CACHE_BYTES = 64 * limits.MIB  # the answers confirmed least recently go first
SHARE_SECONDS = 7 * limits.DAY  # for which a share stands unconfirmed
_BROWSED_BYTES = 8 * limits.MIB
_ID_LENGTH = len(content_id(b""))


@dataclass(frozen=True, slots=True)
class Held:
    id: str
    post: Post
    entry: Entry
    date: float  # the author's, but never later than when we first saw it


class Shelf:
    """One source's answer, with the columns that ranking reads."""

    def __init__(self, source: str, answer: Answer, dates: NDArray[np.float64], received: float) -> None:
        entries = answer.entries
        self.source, self.answer, self.dates, self.received = source, answer, dates, received
        self.size = answer.ByteSize()
        self.ids = [content_id(entry.post) for entry in entries]
        posts = [Post.FromString(entry.post) for entry in entries]
        self.reposts = {row: post.author for row, post in enumerate(posts) if post.author != source}
        pins = [(post.pinned_until / 1000, row) for row, post in enumerate(posts) if post.pinned_until]
        self.pins = sorted((pin for pin in pins if pin[1] not in self.reposts), reverse=True)[
            : limits.MAX_PINS
        ]
        numbers = [(entry.score, entry.popularity, entry.basis) for entry in entries]
        self.numbers = np.array(numbers, dtype=np.float64).reshape(-1, 3)
        self.reacted = np.zeros(len(entries), dtype=bool)
        self.seen = np.zeros(len(entries), dtype=bool)

    def held(self, row: int) -> Held:
        entry = self.answer.entries[row]
        return Held(self.ids[row], Post.FromString(entry.post), entry, float(self.dates[row]))


class Shelves:
    def __init__(self, context: Context, people: People) -> None:
        self._context, self._db, self._people = context, context.db, people
        self.by_source: dict[str, Shelf] = {}
        self._places: dict[str, list[tuple[Shelf, int]]] = {}
        # Posts from older pages and from searches, held so that one can react to them.
        self._browsed: OrderedDict[str, Held] = OrderedDict()
        self._size = self._browsed_size = 0
        for source, received, dates, answer in self._db.rows("SELECT * FROM shelves ORDER BY received"):
            self._place(Shelf(source, Answer.FromString(answer), np.frombuffer(dates, "<f8"), received))
        people.on_leave.append(self._narrow)
        people.on_block.append(self._screen_all)
        context.every(3600, self._lapse_reposts, first=60)

    def get(self, post: str) -> Held | None:
        """The author's own copy if we have it, else a sharer's."""
        places = self._places.get(post, [])
        for shelf, row in places:
            if row not in shelf.reposts:
                return shelf.held(row)
        return self._browsed.get(post) or (places[0][0].held(places[0][1]) if places else None)

    def matching(self, prefix: str) -> list[str]:
        if prefix in self._places or prefix in self._browsed:
            return [prefix]
        if len(prefix) >= _ID_LENGTH:
            return []
        return [post for post in self._places.keys() | self._browsed.keys() if post.startswith(prefix)]

    def places(self, post: str) -> list[tuple[Shelf, int]]:
        return self._places.get(post, [])

    def put(self, source: str, answer: Answer, received: float | None = None) -> list[str]:
        """Check an answer, and let it replace the source's last. Returns the ids that are new."""
        old = self.by_source.get(source)
        known = dict(zip(old.ids, old.dates.tolist(), strict=True)) if old else {}
        offered = _count(answer)
        checked = self.screen(source, answer)
        dates = np.array([known.get(held.id, held.date) for held in checked])
        kept = Answer(version=answer.version, posts_since_first=answer.posts_since_first)
        kept.entries.extend(held.entry for held in checked)
        if _count(kept) == offered:
            kept.digest = answer.digest[:32]  # otherwise ask in full, so that unblocking brings posts back
        self._save(Shelf(source, kept, dates, received or self._context.clock()))
        return [held.id for held in checked if held.id not in known]

    def remember(self, source: str, answer: Answer) -> list[Held]:
        """Check browsed posts, and hold them for a while."""
        checked = self.screen(source, answer)
        for held in checked:
            self._forget_browsed(held.id)
            # A copy, or the entry would keep its whole answer in memory.
            self._browsed[held.id] = Held(
                held.id, held.post, Entry.FromString(held.entry.SerializeToString()), held.date
            )
            self._browsed_size += held.entry.ByteSize()
        while self._browsed_size > _BROWSED_BYTES:
            self._forget_browsed(next(iter(self._browsed)))
        return checked

    def screen(self, source: str, answer: Answer) -> list[Held]:
        """An answer's posts, less the deleted and the blocked. Raises `Violation` if anything is forged."""
        _count(answer)
        now, checked = self._context.clock(), {}
        for entry in answer.entries:
            body = entry.post
            post, post_id = read_post(body), content_id(body)
            check_time(entry.shared)
            check_size("signature", entry.signature, 64)
            if post.author != source:
                if not post.public:
                    raise Violation(Code.FORBIDDEN, "only a public post can be passed on")
                if not any(
                    row in shelf.reposts and shelf.answer.entries[row].signature == entry.signature
                    for shelf, row in self.places(post_id)
                ):
                    verify(post.author, "post", body, entry.signature)
                entry.ClearField("replies")  # only the author can vouch that they still stand
            if entry.replies:
                self._screen_replies(post_id, entry)
            if not self._people.is_blocked(post.author) and not self.is_deleted(post.author, post_id):
                date = (post.created if post.author == source else entry.shared) / 1000
                checked[post_id] = Held(post_id, post, entry, min(date, now))
        return list(checked.values())

    def _screen_replies(self, post: str, entry: Entry) -> None:
        old = self.get(post)
        verified = {(reply.body, reply.signature) for reply in old.entry.replies} if old else ()
        for index in reversed(range(len(entry.replies))):
            reply = entry.replies[index]
            remark = (
                Remark.FromString(reply.body)
                if (reply.body, reply.signature) in verified
                else open_remark(reply, post)
            )
            if self._people.is_blocked(remark.writer):
                del entry.replies[index]

    def is_deleted(self, author: str, post: str) -> bool:
        if author == self._context.me:
            return not self._db.value("SELECT 1 FROM posts WHERE id = ? AND body IS NOT NULL", post)
        return bool(self._db.value("SELECT 1 FROM tombstones WHERE author = ? AND post = ?", author, post))

    def remove(self, post: str) -> None:
        self._forget_browsed(post)
        for shelf, _ in list(self.places(post)):
            self._trim(shelf, {post})

    def drop(self, source: str) -> None:
        self._forget_browsed_by(source)
        if source in self.by_source:
            with self._db.transaction():
                self._db.write("DELETE FROM shelves WHERE source = ?", source)
                self._db.after_commit(lambda: self._unplace(source))
                self._context.emit("shelf", source)

    def mark_seen(self, posts: Iterable[str]) -> None:
        """Posts that were shown sink in later timelines."""
        unseen = [post for post in posts if any(not shelf.seen[row] for shelf, row in self.places(post))]
        if unseen:
            with self._db.transaction(durable=False):
                rows = [(post, self._context.clock()) for post in unseen]
                self._db.write_many("INSERT OR IGNORE INTO seen (post, at) VALUES (?, ?)", rows)
        for post in unseen:
            for shelf, row in self.places(post):
                shelf.seen[row] = True

    def _trim(self, shelf: Shelf, posts: Container[str]) -> None:
        """Screen a shelf afresh, less `posts`. Without its digest, the next ask is answered in full."""
        old = shelf.answer
        entries = (entry for post, entry in zip(shelf.ids, old.entries, strict=True) if post not in posts)
        answer = Answer(version=old.version, posts_since_first=old.posts_since_first, entries=entries)
        self.put(shelf.source, answer, shelf.received)

    def _lapse_reposts(self) -> None:
        """A sharer who is away cannot tell us that the author has deleted a post."""
        for shelf in list(self.by_source.values()):
            if shelf.reposts and self._context.clock() - shelf.received > SHARE_SECONDS:
                self._trim(shelf, {shelf.ids[row] for row in shelf.reposts})

    def _narrow(self, source: str) -> None:
        """We share one audience fewer with `source`. If we are still friends, their other posts stay."""
        shelf, audiences = self.by_source.get(source), self._people.audiences(source)
        if shelf is None or not self._people.is_friend(source):
            self.drop(source)
            return
        self._forget_browsed_by(source)
        posts = map(shelf.held, range(len(shelf.ids)))
        self._trim(shelf, {held.id for held in posts if audience_of(held.post) not in audiences})

    def _screen_all(self, blocked: str) -> None:
        self._browsed.clear()
        self._browsed_size = 0
        for shelf in list(self.by_source.values()):
            if shelf.source == blocked:
                self.drop(blocked)
            elif blocked.encode() in shelf.answer.SerializeToString():
                self._trim(shelf, ())

    def _save(self, shelf: Shelf) -> None:
        with self._db.transaction(durable=False):
            self._db.write(
                "INSERT OR REPLACE INTO shelves VALUES (?, ?, ?, ?)",
                shelf.source, shelf.received, shelf.dates.astype("<f8").tobytes(),
                shelf.answer.SerializeToString(),
            )  # fmt: skip
            self._db.after_commit(lambda: self._place(shelf))
            self._context.emit("shelf", shelf.source)
        if self._size > CACHE_BYTES:
            oldest = sorted(self.by_source.values(), key=lambda other: other.received)
            excess = self._size - CACHE_BYTES
            for other in oldest:
                if excess > 0:
                    self.drop(other.source)
                excess -= other.size

    def _place(self, shelf: Shelf) -> None:
        self._unplace(shelf.source)
        ids = json.dumps(shelf.ids)
        shelf.seen[self._db.column("SELECT key FROM json_each(?) JOIN seen ON post = value", ids)] = True
        reacted = "SELECT key FROM json_each(?) JOIN my_reactions ON post = value WHERE active"
        shelf.reacted[self._db.column(reacted, ids)] = True
        for row, post in enumerate(shelf.ids):
            self._places.setdefault(post, []).append((shelf, row))
        self.by_source[shelf.source] = shelf
        self._size += shelf.size

    def _unplace(self, source: str) -> None:
        if shelf := self.by_source.pop(source, None):
            self._size -= shelf.size
            for row, post in enumerate(shelf.ids):
                self._places[post].remove((shelf, row))
                if not self._places[post]:
                    del self._places[post]

    def _forget_browsed_by(self, author: str) -> None:
        for post in [post for post, held in self._browsed.items() if held.post.author == author]:
            self._forget_browsed(post)

    def _forget_browsed(self, post: str) -> None:
        if held := self._browsed.pop(post, None):
            self._browsed_size -= held.entry.ByteSize()


def _count(answer: Answer) -> int:
    """Its posts and replies together. Raises `Violation` if there are too many of either."""
    check_count("posts in one answer", len(answer.entries), limits.MAX_ENTRIES)
    replies = sum(len(entry.replies) for entry in answer.entries)
    check_count("replies in one answer", replies, limits.MAX_ANSWER_REPLIES)
    return len(answer.entries) + replies
