"""The words of the posts that ranking reads, worked out once for each post and then cached."""

import json
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from overlay.social.archive import Archive, HeldPost
from overlay.store.database import Database, StorageError
from recsys.p2pcf import words

_KEPT = 30_000  # posts cached in memory, at 64 bytes of codes each
_SAVED = """SELECT post, codes FROM wordings
            WHERE post IN (SELECT value FROM json_each(?)) AND typeof(codes) = 'blob' AND length(codes) = ?"""


class Wording:
    def __init__(self, db: Database, archive: Archive) -> None:
        self._db, self._archive = db, archive
        self._codes: OrderedDict[str, bytes] = OrderedDict()
        for changed in (archive.revised, archive.gone):
            changed.listen(self._forget)

    def text(self, post: str) -> str:
        """With its pictures' descriptions. Empty if the post has gone."""
        held = self._archive.get(post)
        return "\n".join([held.text, *(picture.alt for picture in held.post.pictures)]) if held else ""

    def codes(self, posts: Sequence[str]) -> words.Codes:
        if missing := [post for post in posts if post not in self._codes]:
            self._codes.update(self._db.rows(_SAVED, json.dumps(missing), 2 * words.WIDTH))
        if missing := [post for post in missing if post not in self._codes]:
            self._encode(missing)
        joined = b"".join([self._codes[post] for post in posts])
        while len(self._codes) > _KEPT:
            self._codes.popitem(last=False)
        return np.frombuffer(joined, np.uint16).reshape(-1, words.WIDTH)

    def _encode(self, posts: Sequence[str]) -> None:
        texts = [self.text(post) for post in posts]
        self._codes.update(zip(posts, (row.tobytes() for row in words.encode(texts)), strict=True))
        # A post with no text may be one that has yet to arrive.
        if rows := [(post, self._codes[post]) for post, text in zip(posts, texts, strict=True) if text]:
            with suppress(StorageError), self._db.transaction(durable=False):  # a full disk can still be read
                self._db.write_many("INSERT OR REPLACE INTO wordings VALUES (?, ?)", rows)

    def _forget(self, post: HeldPost) -> None:
        self._codes.pop(post.id, None)
        self._db.write("DELETE FROM wordings WHERE post = ?", post.id)
