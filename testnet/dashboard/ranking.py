"""One reader's timeline, and what raised or lowered each post in it.

A signal's effect is measured by asking the peer's own ranker to score the same posts again without it.
That needs nothing but `Ranker.merge`, so it explains a researcher's ranker as well as ours.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from overlay.peer import Peer
from overlay.timeline.items import Item
from recsys.p2pcf import Inbox
from recsys.p2pcf.arrays import Floats, Numbers

_POSTS, _FAVOURITES = 6, 4


def _level(values: Numbers) -> Floats:
    return np.full(len(values), values.mean())


def _without_author(inbox: Inbox) -> Inbox:
    ties = replace(inbox.ties, reactions=np.zeros_like(inbox.ties.reactions))
    return replace(inbox, ties=ties, past=replace(inbox.past, author=np.full_like(inbox.past.author, -1)))


def _without_words(inbox: Inbox) -> Inbox:
    return replace(inbox, words=np.zeros_like(inbox.words))


def _without_age(inbox: Inbox) -> Inbox:
    return replace(inbox, created=_level(inbox.created))


def _without_answers(inbox: Inbox) -> Inbox:
    told = ("score", "popularity", "recent", "visitors")
    levelled: dict[str, Any] = {name: _level(getattr(inbox, name)) for name in told}
    return replace(inbox, **levelled)


# Each returns the inbox as it would be if that signal told no two posts apart.
_SIGNALS: dict[str, Callable[[Inbox], Inbox]] = {
    "author": _without_author,
    "words": _without_words,
    "age": _without_age,
    "answers": _without_answers,
}


def _average(scores: Floats) -> float:
    finite = scores[np.isfinite(scores)]  # a researcher's ranker may return anything
    return float(finite.mean()) if len(finite) else 0.0


def effects(inbox: Inbox, merge: Callable[[Inbox], Floats]) -> dict[str, Floats]:
    """By signal, how much it adds to each post's lead over the average post."""

    def leads(scores: Floats) -> Floats:
        return np.where(np.isfinite(scores), scores - _average(scores), 0.0)

    whole = leads(merge(inbox))
    return {signal: whole - leads(merge(without(inbox))) for signal, without in _SIGNALS.items()}


def describe_timeline(peer: Peer) -> dict[str, Any]:
    """The top of the timeline that the peer's own app would show. Looking here marks nothing as seen."""
    board, state = peer.timeline.ranker_input()
    inbox, merge = board.inbox, partial(peer.timeline.ranker.merge, now=peer.context.clock(), state=state)
    average, by_signal = (_average(merge(inbox)), effects(inbox, merge)) if len(inbox.author) else (0.0, {})

    def describe(item: Item) -> dict[str, Any]:
        shown = {
            "author": item.author,
            "name": item.author_name,
            "text": item.text[:200],
            "created": item.created,
            "why": item.why,
            "seen": not item.unread,
        }
        if (row := board.row_of(item.id)) is None:  # no answer offered it, so it has no score
            return shown
        return shown | {
            "score": round(item.score - average, 2),
            "effects": {signal: round(float(by_row[row]), 2) for signal, by_row in by_signal.items()},
        }

    reacted = Counter(dict(zip(board.sources, inbox.ties.reactions.tolist(), strict=True)))
    return {
        "posts": [describe(item) for item in peer.timeline.page(_POSTS).items],
        "favourites": [
            {"author": author, "name": peer.people.label(author), "posts": posts}
            for author, posts in reacted.most_common(_FAVOURITES)
            if posts
        ],
    }
