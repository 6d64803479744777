"""An answer's entries, laid out as protobuf encodes them.

Their fields have fixed widths, so numpy can fill in a column at a time. Adding them to an `Answer` one by one
took longer than scoring them.
"""

from collections.abc import Sequence

import numpy as np

from overlay.wire.schema.core_pb2 import Answer, Entry
from recsys import p2pcf
from recsys.p2pcf.arrays import Floats

_NUMBERS = {"score": "<f4", "popularity": "<f4", "basis": "<u4", "recent": "<f4", "visitors": "<f4"}
BLANK = dict.fromkeys(_NUMBERS, 0)
_ENCODED = Answer(entries=[Entry(post=bytes(16), **BLANK)]).SerializeToString()
# The bytes that stand before each value are protobuf's tags and lengths.
_LAYOUT = np.dtype(
    [("head", "V4"), ("post", "V16")]
    + [field for name, kind in _NUMBERS.items() for field in ((f"{name} tag", "V1"), (name, kind))]
)


class Entries:
    """One entry for each post that an author could offer."""

    def __init__(self, posts: Sequence[bytes], recent: Floats, visitors: Floats) -> None:
        self._rows = rows = np.frombuffer(bytearray(_ENCODED * len(posts)), _LAYOUT)
        rows["post"] = np.frombuffer(b"".join(posts), "V16")
        rows["recent"], rows["visitors"] = recent, visitors
        self._score, self._popularity, self._basis = rows["score"], rows["popularity"], rows["basis"]

    def encode(self, offer: p2pcf.Offer, limit: int) -> bytes:
        """An `Answer` with the offered posts, newest first. The last asker's numbers are all overwritten."""
        post = offer.post[:limit].copy()
        self._score[post] = offer.score[:limit]
        self._popularity[post] = offer.popularity[:limit]
        self._basis[post] = offer.basis[:limit]
        post.sort()
        return self._rows.take(post[::-1]).tobytes()
