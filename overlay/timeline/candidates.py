"""For each friend, the posts that ranking considers, with the numbers that the friend has given for them.

They are the posts of the friend's latest answer, and any newer ones that have come since. Those have no
score, and their popularity is the tally that the friend last uploaded, with the replies that we can count
ourselves.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from operator import attrgetter
from sys import intern

import numpy as np

from overlay.delivery.context import Context
from overlay.delivery.events import Event, Happened
from overlay.history.service import History
from overlay.history.statements import Statement
from overlay.social.archive import Archive, Summary
from overlay.social.people import People
from overlay.social.reactions import Reactions
from overlay.social.shares import Shares
from overlay.social.tallies import Count, read_tallies
from overlay.social.threads import HeldReply, Threads
from overlay.timeline.wording import Wording
from overlay.wire import limits
from overlay.wire.errors import Code, Violation
from overlay.wire.kinds import Kind
from overlay.wire.records import check_count
from overlay.wire.schema.core_pb2 import Answer
from overlay.wire.spaces import ID_BYTES, Space
from recsys import p2pcf

_SHARES = 10  # a friend's latest shares, which are candidates too
_NUMBERS = ("score", "popularity", "basis", "recent", "visitors")
_numbers = attrgetter(*_NUMBERS)


class CandidateSet:
    """The posts of one source, a friend or someone whom we follow, as the columns that ranking reads."""

    def __init__(self, source: str, rows: Sequence[Summary], reacted: set[str], wording: Wording) -> None:
        self.source = source
        self.ids = [row[0] for row in rows]
        self.rows = {post: row for row, post in enumerate(self.ids)}
        self.dates = np.array([row[1] for row in rows], dtype=np.float64)
        self.seen = np.array([row[2] > 0 for row in rows], dtype=bool)
        self.sorts = [(intern(row[3]), row[4]) for row in rows]  # the audience and the content type
        self.reacted = np.array([post in reacted for post in self.ids], dtype=bool)
        self.words = wording.codes(self.ids)
        self.numbers = np.zeros((len(rows), len(_NUMBERS)))  # one column for each of `_NUMBERS`
        self.reposts: dict[int, str] = {}  # the author of each row that the source has only shared
        self.posts_since_first = 0


class CandidateSets:
    """A cache of each source's set. An entry is dropped when anything that it was built from changes."""

    def __init__(
        self,
        context: Context,
        history: History,
        people: People,
        archive: Archive,
        threads: Threads,
        shares: Shares,
        reactions: Reactions,
        shared_score: float,
    ) -> None:
        self._context, self._db, self._people, self._archive = context, context.db, people, archive
        self._threads, self._shares, self._reactions = threads, shares, reactions
        self._shared_score = shared_score
        self.wording = Wording(context.db, archive)
        self._candidate_sets: dict[str, CandidateSet] = {}
        self._answers: dict[str, tuple[Answer, float]] = {}
        # By author, the friends who have shared a post of theirs, whether or not that post has arrived.
        self._sharers: dict[str, set[str]] = {}
        self.revision = 0  # rises whenever an entry is dropped
        history.reads(Kind.TALLIES, self._take_tallies)
        shares.changed.listen(self._forget)
        threads.added.listen(self._replied)
        threads.removed.listen(self._replied)
        context.events.on(
            self._touched,
            Happened.POST,
            Happened.EDITED,
            Happened.DELETED,
            Happened.REACTED,
            Happened.FRIENDSHIP,
        )
        context.db.on_rollback(self._candidate_sets.clear)

    def of(self, source: str) -> CandidateSet:
        if source not in self._candidate_sets:
            self._candidate_sets[source] = self._build(source)
        return self._candidate_sets[source]

    def answer(self, source: str) -> tuple[Answer, float]:
        """A friend's latest answer and when it came, or an empty one."""
        if source not in self._answers:
            saved, received = self._db.row(
                "SELECT answer, received FROM answers WHERE source = ?", source
            ) or (b"", 0)
            self._answers[source] = Answer.FromString(saved), received
        return self._answers[source]

    def put(self, source: str, answer: Answer) -> None:
        """Keep a friend's answer. Raises `Violation` if it is past the limits."""
        now = self._context.clock()
        if answer.unchanged:
            before, received = self.answer(source)
            self._answers[source] = before, now
            if any(at > received for at, _ in self._tallies(source)):
                self._forget(source)
            return
        check_count("posts in one answer", len(answer.entries), limits.MAX_ENTRIES)
        kept = Answer(digest=answer.digest[:32], posts_since_first=answer.posts_since_first)
        for entry in answer.entries:
            if len(entry.post) != ID_BYTES:
                raise Violation(Code.MALFORMED, "a post's id has 16 bytes")
            kept.entries.add(post=entry.post, **dict(zip(_NUMBERS, _numbers(entry), strict=True)))
        with self._db.transaction(durable=False):
            self._db.write(
                "INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", source, now, kept.SerializeToString()
            )
        self._answers[source] = kept, now
        self._forget(source)

    def mark_seen(self, posts: Iterable[str]) -> None:
        """Posts that were shown sink in later timelines."""
        unseen = [post for post in map(self._archive.get, posts) if post and not post.seen]
        if unseen:
            self._archive.mark_seen(post.id for post in unseen)
        for post in unseen:
            for candidates in filter(
                None, map(self._candidate_sets.get, [post.author, *self._sharers.get(post.author, ())])
            ):
                if (row := candidates.rows.get(post.id)) is not None:
                    candidates.seen[row] = True

    def _build(self, source: str) -> CandidateSet:
        friend = self._people.is_friend(source)
        answer, received = self.answer(source) if friend else (Answer(), 0)
        scored = {entry.post.hex(): _numbers(entry) for entry in answer.entries}
        rows = self._archive.summaries(source, list(scored), p2pcf.ANSWER_POSTS)
        own, reposts = len(rows), {}
        for share in self._shares.by(source, _SHARES) if friend else ():
            self._sharers.setdefault(share.author, set()).add(source)
            post = self._archive.get(share.post)
            if post and post.seq and post.post.public and post.author == share.author != source:
                reposts[len(rows)] = post.author
                rows.append((post.id, share.shared, post.seen, post.audience, post.content_type))
        candidates = CandidateSet(
            source, rows, self._reactions.reacted([row[0] for row in rows]), self.wording
        )
        candidates.reposts, candidates.posts_since_first = reposts, answer.posts_since_first
        candidates.numbers[own:, 0] = self._shared_score
        if friend and own:
            self._fill(candidates, own, scored, received)
        return candidates

    def _fill(
        self, candidates: CandidateSet, own: int, scored: dict[str, tuple[float, ...]], received: float
    ) -> None:
        tallies, newer = dict[str, Count](), set[str]()
        for at, saved in self._tallies(candidates.source):
            tallies |= (uploaded := read_tallies(saved))
            newer |= uploaded.keys() if at > received else set()
        counted = [post for post in candidates.ids[:own] if post in newer or post not in scored]
        repliers = self._threads.repliers(candidates.source, counted) if counted else {}
        candidates.numbers[:own] = [scored.get(post, (0, 0, 0, 0, 0)) for post in candidates.ids[:own]]
        for post in counted:
            numbers = candidates.numbers[candidates.rows[post]]
            tally, numbers[3], numbers[4] = tallies.get(post, Count())
            numbers[1] = popularity = max(tally + repliers.get(post, 0), 0)
            if numbers[2] != p2pcf.Basis.SIMILAR:
                numbers[2] = p2pcf.Basis.POPULAR if popularity else p2pcf.Basis.NONE

    def _tallies(self, source: str) -> list[tuple[float, bytes]]:
        return self._db.rows(
            "SELECT received, tallies FROM heard_tallies WHERE source = ? ORDER BY received", source
        )

    def _take_tallies(self, space: Space, statements: Sequence[Statement]) -> None:
        for statement in statements:
            with suppress(Violation):
                if statement.writer != self._context.me and read_tallies(statement.body):
                    row = statement.writer, space.id, self._context.clock(), statement.body
                    self._db.write("INSERT OR REPLACE INTO heard_tallies VALUES (?, ?, ?, ?)", *row)
                    self._forget(statement.writer)

    def _replied(self, replies: Sequence[HeldReply]) -> None:
        for author in {reply.author for reply in replies}:
            self._forget(author)

    def _touched(self, event: Event) -> None:
        self._forget(event.peer)
        for sharer in self._sharers.pop(event.peer, ()):
            self._forget(sharer)

    def _forget(self, source: str) -> None:
        if self._candidate_sets.pop(source, None):
            self.revision += 1
