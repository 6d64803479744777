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
_BLANK = dict.fromkeys(_NUMBERS, 0)
_ENCODED = Answer(entries=[Entry(post=bytes(16), **_BLANK)]).SerializeToString()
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

    def encode(self, offer: p2pcf.Offer, limit: int) -> bytes:
        """An `Answer` with the first `limit` of the offered posts, newest first."""
        rows = self._rows.take(offer.post)
        rows["score"], rows["popularity"], rows["basis"] = offer.score, offer.popularity, offer.basis
        return rows.take(offer.post[:limit].argsort()[::-1]).tobytes()


def blank_entries(posts: Sequence[bytes]) -> bytes:
    """An `Answer` that names these posts, and says nothing of them."""
    return Answer(entries=[Entry(post=post, **_BLANK) for post in posts]).SerializeToString()
