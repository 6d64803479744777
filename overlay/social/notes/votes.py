"""What our private reactions add to friends' tallies. Each post's vote has a place of its own in our notes.

Reactions queue for the room in a note, so one more like can delay another until a tally's step has closed. If
tallies counted those reactions, that one like would change two tallies, and the noise hides only one. So each
note has places for some of its recipient's posts, chosen without regard to any reaction, and holds our vote
on each.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from overlay.social.archive import Archive
from overlay.social.profile import OwnProfile
from overlay.store.database import Database
from overlay.wire.notes import vote_tag
from recsys import p2pcf

NEWEST = 12  # an author's posts that have a place in every note
IN_TURN = 12  # further places, which go round the rest of the posts that the author scores


class Cast(NamedTuple):
    """The votes for one note, each as its post's tag."""

    favoured: list[int]
    opposed: list[int]


class Votes:
    """Only reactions made on this device vote from here.

    Another device's reactions queue for room in its slots, so their arrival also depends on other reactions.
    """

    def __init__(
        self, db: Database, archive: Archive, profile: OwnProfile, kinds: Mapping[str, float]
    ) -> None:
        self._db, self._archive, self._profile, self._kinds = db, archive, profile, kinds
        archive.gone.listen(lambda post: self.remove(post.id, None))

    def add(self, post: str, kind: str) -> None:
        if kind not in p2pcf.OPEN_KINDS:
            self._db.write("INSERT OR IGNORE INTO note_votes VALUES (?, ?)", post, kind)

    def remove(self, post: str, kind: str | None) -> None:
        self._db.write("DELETE FROM note_votes WHERE post = ? AND kind = coalesce(?, kind)", post, kind)

    def places(self, author: str) -> list[str]:
        """The posts that have a place in our next note to `author`."""
        posts = [row[0] for row in self._archive.summaries(author, [], p2pcf.WINDOW)]
        newest, older = posts[:NEWEST], posts[NEWEST:]
        turn = self._db.value("SELECT turn FROM note_turns WHERE peer = ?", author) or 0
        start = turn * IN_TURN % max(len(older), 1)
        return newest + (older[start:] + older[:start])[:IN_TURN]

    def turn(self, author: str) -> None:
        """A note has been taken, so the next has places for other posts."""
        sql = "INSERT INTO note_turns VALUES (?, 1) ON CONFLICT DO UPDATE SET turn = turn + 1"
        self._db.write(sql, author)

    def forget(self, author: str) -> None:
        self._db.write("DELETE FROM note_turns WHERE peer = ?", author)

    def on(self, posts: Sequence[str]) -> Cast:
        weights, cast = defaultdict[str, list[float]](list), Cast([], [])
        sql = "SELECT post, kind FROM json_each(?) CROSS JOIN note_votes WHERE post = value"
        for post, kind in self._db.rows(sql, json.dumps(posts)) if self._profile.counted else ():
            weights[post].append(self._kinds.get(kind, 0))
        for post, given in weights.items():
            if rating := p2pcf.rating(given):
                (cast.favoured if rating > 0 else cast.opposed).append(vote_tag(post))
        return cast

    def posts_of(self, tag: int) -> list[str]:
        """Those with a vote of ours that bear this tag."""
        sql = "SELECT post FROM note_votes WHERE post BETWEEN ?1 AND ?1 || 'g'"
        return self._db.column(sql, f"{tag:08x}")
