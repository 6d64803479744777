"""The priority queue that turns scored posts into a timeline."""

from collections import Counter, deque
from collections.abc import Iterator

import numpy as np

from recsys.p2pcf.arrays import Flags, Floats, Ints

PAGE = 10
PER_PAGE = 5
_FIRST_SORT = 64


def feed_order(scores: Floats, author: Ints, sunk: Flags, per_page: int = PER_PAGE) -> Iterator[int]:
    """Rows, best first and lazily, with the `sunk` ones after all the others. Earlier rows win ties.

    While another author has a post waiting, nobody gets more than `per_page` of any ten places in a row.
    To feed a timeline as answers arrive, call this again with the rows already shown as `sunk`.
    """
    for rows in (np.flatnonzero(~sunk), np.flatnonzero(sunk)):
        best_first = _best_first(scores, rows)
        yield from best_first if per_page >= PAGE else _spread(best_first, author, per_page)


def _best_first(scores: Floats, rows: Ints) -> Iterator[int]:
    """Most readers stop within a page or two, so sort the best few, and the rest only on demand."""
    costs = np.fmin(-scores[rows], np.inf)  # nan goes last
    size = _FIRST_SORT
    while len(rows):
        head = costs <= (np.partition(costs, size)[size] if len(rows) > size else np.inf)
        yield from rows[head][np.argsort(costs[head], kind="stable")].tolist()
        rows, costs, size = rows[~head], costs[~head], size * 8


def _spread(rows: Iterator[int], author: Ints, per_page: int) -> Iterator[int]:
    held: dict[int, deque[tuple[int, int]]] = {}  # by author: (place in the queue, row) passed over
    recent: deque[int] = deque()
    shown: Counter[int] = Counter()
    queue = enumerate(rows)
    while True:
        turns = [(waiting[0], who) for who, waiting in held.items() if shown[who] < per_page]
        if not turns:
            for entry in queue:
                who = int(author[entry[1]])
                held.setdefault(who, deque()).append(entry)
                if shown[who] < per_page:
                    turns = [(entry, who)]
                    break
            else:
                turns = [(waiting[0], who) for who, waiting in held.items()]
        if not turns:
            return
        (_, row), who = min(turns)
        held[who].popleft()
        if not held[who]:
            del held[who]
        recent.append(who)
        shown[who] += 1
        if len(recent) == PAGE:
            shown[recent.popleft()] -= 1
        yield row
