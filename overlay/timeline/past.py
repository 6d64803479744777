"""What we were shown and what we made of it, as the ranker reads it. None of it is ever sent to a friend."""

import math

import numpy as np

from overlay.social.archive import Archive
from overlay.social.own_ratings import OwnRatings
from overlay.timeline.wording import Wording
from recsys import p2pcf
from recsys.p2pcf.asker import REMEMBERED


def recall(
    archive: Archive, own: OwnRatings, wording: Wording, sources: list[str], without: str = ""
) -> p2pcf.Past:
    """`without` names a post that is being liked, and so was not passed over."""
    shown = [(*row, math.inf) for row in archive.newest_seen(REMEMBERED)]
    by_post = {row[0]: row for row in (*shown, *own.newest_favoured(REMEMBERED))}
    by_post.pop(without, None)
    rows = sorted(by_post.values(), key=lambda row: row[2])[-REMEMBERED:]
    index = {source: place for place, source in enumerate(sources)}
    liked = np.array([row[3] for row in rows], dtype=np.float64)
    return p2pcf.Past(
        author=np.array([index.get(row[1], -1) for row in rows], dtype=np.intp),
        created=np.array([row[2] for row in rows], dtype=np.float64),
        liked=np.where(np.isinf(liked), np.nan, liked),
        words=wording.codes([row[0] for row in rows]),
    )
