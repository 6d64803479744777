"""What an author scores: their newest posts and the ratings of those, as arrays that serve every asker."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np

from overlay.social.archive import HeldPost
from overlay.social.ratings import Row
from overlay.timeline.entries import Entries
from recsys import p2pcf
from recsys.p2pcf.arrays import Floats, Strings

# For each of its entries, how long an answer may go without taking in the asker's own likes. Sending it
# again just when they had liked something would show that, and a long one is too costly to send each time.
_STALE_SECONDS = 600


class Window:
    """For one set of audiences. Each post has a row, the oldest first."""

    def __init__(
        self,
        posts: Sequence[HeldPost],
        ratings: Sequence[tuple[str, int, float]],
        counts: Floats,
        text_of: Callable[[str], str],
        sees_private: bool,
    ) -> None:
        """`ratings` are as from `Ratings.matrix`, and `counts` as from `Tallies.of`."""
        rows = {post.seq: row for row, post in enumerate(posts)}
        ratings = sorted(each for each in ratings if each[1] in rows)
        self.posts = ids = [bytes.fromhex(post.id) for post in posts]
        self.first = min(rows, default=0)  # the lowest of the posts' numbers in the archive
        # A hash of all here that no private reaction can change.
        self._public = hashlib.sha256(
            repr(([post.id for post in posts], counts[:, 2].tolist(), ratings)).encode()
        ).digest()
        self._edition = 0, 0.0, b""  # the last one's limit, period and digest
        self._tally, self.views = counts[:, 0].astype(np.int64), counts[:, 1].astype(np.int64) * sees_private
        self._recent, self._visitors = counts[:, 3], counts[:, 4]
        self.entries = Entries(ids, self._recent, self._visitors)
        self._created = np.array([post.date for post in posts])
        self._ids = Strings(len(ids), lambda row: ids[row].hex())
        self._text = Strings(len(ids), lambda row: text_of(ids[row].hex()))

        # One search turns posts' numbers into rows. Each of ours has a bin to itself, and the bins between
        # lead to a spare row at the end.
        self._numbers, numbers = np.array(list(rows), dtype=np.int64).tobytes(), sorted(rows)
        self._edges = np.array([edge for seq in numbers for edge in (seq, seq + 1)], dtype=np.int64)
        self._row_of_bin = np.full(2 * len(rows) + 1, len(rows))
        self._row_of_bin[1::2] = [rows[seq] for seq in numbers]

        # The ratings stand in order of rater, twice over. So all but one rater's are a slice, and not a copy.
        given = Counter(rater for rater, _, _ in ratings)
        self._rater = np.tile(np.repeat(np.arange(len(given)), list(given.values())), 2)
        self._post = np.tile(np.array([rows[seq] for _, seq, _ in ratings], dtype=np.intp), 2)
        self._rating = np.tile([rating for _, _, rating in ratings], 2)
        self._all_but = {
            rater: slice(end, end + len(ratings) - given[rater])
            for rater, end in zip(given, accumulate(given.values()), strict=True)
        }
        self._everyone = slice(len(ratings))
        self._common: p2pcf.Matrix | None = None
        self._common = self.matrix("", None, 0)

    def edition(self, limit: int, now: float) -> bytes:
        """A digest that changes with posts, open reactions, closed steps and the clock, and with no like."""
        period = now // (_STALE_SECONDS * min(len(self.posts), limit)) if self.posts else 0.0
        if self._edition[:2] != (limit, period):
            digest = hashlib.sha256(self._public + f"{limit} {period}".encode()).digest()
            self._edition = limit, period, digest[:16]
        return self._edition[2]

    def matrix(self, asker: str, row: Row | None, friends: int) -> p2pcf.Matrix:
        """`row` holds the asker's own ratings."""
        own = self._lay_out(row) if row else np.zeros(len(self.posts))
        others = self._all_but.get(asker, self._everyone)
        return p2pcf.Matrix(
            self._created, own, self._rater[others], self._post[others], self._rating[others],
            self._tally, self.views, friends, self._recent, self._visitors, self._ids, self._text,
            self._common,
        )  # fmt: skip

    def _lay_out(self, row: Row) -> Floats:
        if row.laid_out is None or row.laid_out[0] != self._numbers:
            own = np.zeros(len(self.posts) + 1)
            own[self._row_of_bin[self._edges.searchsorted(row.posts, "right")]] = row.ratings
            row.laid_out = self._numbers, own[:-1]
        return row.laid_out[1].copy()
