"""Every source's candidates as one set of columns, which is what a ranker reads."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import trio
from numpy.typing import NDArray

from overlay.delivery.context import Context
from overlay.delivery.events import Happened
from overlay.social.archive import Archive
from overlay.social.own_ratings import AuthorRatings
from overlay.social.people import People
from overlay.social.reactions import Reactions
from overlay.timeline.candidates import CandidateSet, CandidateSets
from overlay.timeline.past import recall
from recsys import p2pcf
from recsys.p2pcf.arrays import Flags, Floats, Ints, Strings
from recsys.p2pcf.words import Codes, encode

T = TypeVar("T", bound=np.generic)

_UNRATED = AuthorRatings()
_SAVE_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Board:
    sources: list[str]  # friends and followed authors; the muted are asked too, or they could tell
    candidate_sets: list[CandidateSet]  # of the sources that are not muted
    starts: list[int]  # where each set begins among all the posts
    less: Floats  # by source: each "show less", and our ratings against their posts
    set_of: Ints  # by post: its place in `candidate_sets`
    dates: Floats
    listed: Flags  # false for a second copy of a post, and for a repost of a muted author or of ourselves
    open: Ints  # the listed posts that we have not reacted to: the inbox's rows
    inbox: p2pcf.Inbox

    def place(self, post: int) -> tuple[CandidateSet, int]:
        index = int(self.set_of[post])
        return self.candidate_sets[index], post - self.starts[index]

    def seen(self) -> Flags:
        return _joined([each.seen for each in self.candidate_sets], np.zeros(0, dtype=bool))[self.open]

    def words(self) -> Codes:
        """Of all the posts, and not only the inbox's rows."""
        return _joined([each.words for each in self.candidate_sets], encode([]))

    def row_of(self, post: str) -> int | None:
        """The inbox's row for a post."""
        for candidates, start in zip(self.candidate_sets, self.starts, strict=False):
            if (row := candidates.rows.get(post)) is not None:
                found = int(np.searchsorted(self.open, start + row))
                if found < len(self.open) and self.open[found] == start + row:
                    return found
        return None

    def holds(self, post: str, author: str) -> bool:
        """Whether ranking has had this post before it."""
        return any(post in each.rows for each in self.candidate_sets if each.source == author or each.reposts)


class Boards:
    """Keeps the board until something on it changes."""

    def __init__(
        self,
        context: Context,
        people: People,
        archive: Archive,
        candidate_sets: CandidateSets,
        reactions: Reactions,
    ) -> None:
        self._known, self._revisions = people.known, (-1, -1)
        self._context, self._db, self._candidate_sets = context, context.db, candidate_sets
        self._archive, self._reactions = archive, reactions
        self._board: Board | None = None
        self._asked: dict[str, float] = dict(self._db.rows("SELECT peer, at FROM asked"))
        self._unsaved: set[str] = set()
        context.events.on(lambda event: self._discard(), Happened.REACTED)
        context.every(_SAVE_SECONDS, self.save, first=_SAVE_SECONDS)

    def current(self) -> Board:
        revisions = self._known.revision, self._candidate_sets.revision
        if self._board is None or revisions != self._revisions:
            self._board, self._revisions = self._build(), revisions
        return self._board

    def remembering(self, without: str = "") -> Board:
        """The current board, with our past in its inbox. That changes with every page, so it is not kept."""
        board = self.current()
        past = recall(
            self._archive, self._reactions.own, self._candidate_sets.wording, board.sources, without
        )
        return replace(board, inbox=replace(board.inbox, past=past))

    async def prepare(self) -> None:
        """Build the candidate sets after a start, so that the first timeline does not have to."""
        for source, _ in self._known.sources():
            self._candidate_sets.of(source)
            await trio.lowlevel.checkpoint()
        self.remembering()

    def note_asked(self, chosen: Ints, now: float) -> None:
        board = self.current()
        board.inbox.ties.last_asked[chosen] = now
        asked = [board.sources[index] for index in chosen.tolist()]
        self._asked.update(dict.fromkeys(asked, now))
        self._unsaved.update(asked)

    def save(self) -> None:
        if self._unsaved:
            with self._db.transaction(durable=False):
                rows = [(peer, self._asked[peer]) for peer in self._unsaved]
                self._db.write_many("INSERT OR REPLACE INTO asked VALUES (?, ?)", rows)
            self._unsaved.clear()

    def _discard(self) -> None:
        self._board = None

    def _build(self) -> Board:
        people, muted = self._known.sources(), self._known.having("muted")
        sources = [peer for peer, _ in people]
        heard = {index: source for index, source in enumerate(sources) if source not in muted}
        stocked = [index for index, source in heard.items() if self._candidate_sets.of(source).ids]
        candidate_sets = [self._candidate_sets.of(sources[index]) for index in stocked]
        sizes = [len(each.ids) for each in candidate_sets]
        starts = np.cumsum([0, *sizes]).tolist()
        listed = self._listed(candidate_sets, starts, muted)
        reacted = _joined([each.reacted for each in candidate_sets], np.zeros(0, dtype=bool))
        rows = (listed & ~reacted).nonzero()[0]
        set_of = np.repeat(np.arange(len(candidate_sets)), sizes)
        dates = _joined([each.dates for each in candidate_sets], np.zeros(0))
        numbers = _joined([each.numbers for each in candidate_sets], np.zeros((0, 5)))
        score, popularity, basis, recent, visitors = numbers[rows].T.copy()

        def id_of(row: int) -> str:
            place = int(set_of[rows[row]])
            return candidate_sets[place].ids[int(rows[row] - starts[place])]

        by_author = self._reactions.own.by_author()
        # A stranger's post, found by search, says nothing of how far we have read this timeline.
        newest = [
            at for source in heard.values() if (at := by_author.get(source, _UNRATED).newest_post) is not None
        ]
        inbox = p2pcf.Inbox(
            author=np.array(stocked, dtype=np.intp)[set_of[rows]],
            created=dates[rows],
            score=score,
            popularity=popularity,
            basis=np.where(basis <= max(p2pcf.Basis), basis, 0).astype(np.int64),
            ties=self._ties(sources),
            newest_reacted=max(newest, default=-np.inf),
            recent=recent,
            visitors=visitors,
            words=_joined([each.words for each in candidate_sets], encode([]))[rows],
            ids=Strings(len(rows), id_of),
            text=Strings(len(rows), lambda row: self._candidate_sets.wording.text(id_of(row))),
        )
        less = np.array([less for _, less in people], dtype=np.float64)
        against = np.array([by_author.get(source, _UNRATED).against for source in sources])
        less += p2pcf.aversion(against, inbox.ties.reactions)
        return Board(sources, candidate_sets, starts, less, set_of, dates, listed, rows, inbox)

    def _ties(self, sources: list[str]) -> p2pcf.Ties:
        by_author = self._reactions.own.by_author()
        mine = [by_author.get(source, _UNRATED) for source in sources]
        since = [self._candidate_sets.of(source).posts_since_first for source in sources]
        return p2pcf.Ties(
            reactions=np.array([history.posts for history in mine], dtype=np.int64),
            last_reaction=np.array([history.last for history in mine], dtype=np.float64),
            posts_since_first=np.array(since, dtype=np.int64),
            last_asked=np.array([self._asked.get(source, 0.0) for source in sources]),
        )

    def _listed(self, candidate_sets: list[CandidateSet], starts: list[int], muted: frozenset[str]) -> Flags:
        """A post and its shares appear once: the author's copy if we hold it, else the first sharer's."""
        listed = np.ones(starts[-1], dtype=bool)
        hidden = {self._context.me, *muted, *self._known.blocked()}
        by_source = {each.source: each for each in candidate_sets}
        taken: set[str] = set()
        for candidates, start in zip(candidate_sets, starts, strict=False):
            for row, author in candidates.reposts.items():
                post = candidates.ids[row]
                original = author in by_source and post in by_source[author].rows
                listed[start + row] = not (original or author in hidden or post in taken)
                taken.add(post)
        return listed


def _joined(parts: list[NDArray[T]], empty: NDArray[T]) -> NDArray[T]:
    return np.concatenate(parts) if parts else empty
