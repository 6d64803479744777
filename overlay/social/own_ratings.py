"""What our own reactions say of each post and its author, once their kinds are weighed."""

from collections.abc import Mapping
from typing import NamedTuple

from overlay.store.database import Database
from overlay.wire.schema.core_pb2 import React
from recsys import p2pcf


class AuthorRatings(NamedTuple):
    """Our ratings of one author. All but `against` count only the posts that we rated above 0."""

    posts: int = 0
    last: float | None = None
    newest_post: float | None = None
    against: float = 0.0  # the sum of our ratings below 0, without its sign


class RatingState(NamedTuple):
    """All of one person's reactions to one post, as they last stated them. Our devices pass these on."""

    peer: str  # the post's author, or who reacted
    react: React
    at: float
    created: float = 0  # the post's date, for a reaction of ours


class OwnRatings:
    def __init__(self, db: Database, kinds: Mapping[str, float]) -> None:
        self._db, self._kinds = db, kinds
        self._by_author: dict[str, AuthorRatings] | None = None

    def favours(self, kind: str) -> bool:
        return self._kinds.get(kind, 0) > 0

    def favoured(self, limit: int) -> list[str]:
        """Of the last `limit` posts that we reacted to, those that we rated above 0."""
        sql = "SELECT post, reactions, replied FROM my_reactions WHERE active ORDER BY at DESC LIMIT ?"
        return [post for post, *given in self._db.rows(sql, limit) if self._rating(*given) > 0]

    def newest_favoured(self, limit: int) -> list[tuple[str, str, float, float]]:
        """Like `favoured`, but of the newest posts, each with its author, its date and when we reacted."""
        rows = self._db.rows(
            """SELECT post, author, created, at, reactions, replied FROM my_reactions
               WHERE active ORDER BY created DESC LIMIT ?""",
            limit,
        )
        favours = {given: self._rating(*given) > 0 for given in {row[4:] for row in rows}}
        return [row[:4] for row in rows if favours[row[4:]]]

    def by_author(self) -> Mapping[str, AuthorRatings]:
        if self._by_author is None:
            self._by_author = self._read("")
        return self._by_author

    def refresh(self, author: str) -> None:
        if self._by_author is not None:
            self._by_author[author] = self._read("AND author = ?", author).get(author, AuthorRatings())

    def _read(self, condition: str, *values: str) -> dict[str, AuthorRatings]:
        rows = self._db.rows(
            f"""SELECT author, reactions, replied, count(*), max(at), max(created) FROM my_reactions
                WHERE active {condition} GROUP BY 1, 2, 3""",
            *values,
        )
        found: dict[str, AuthorRatings] = {}
        for author, reactions, replied, posts, last, newest in rows:
            rating, old = self._rating(reactions, replied), found.get(author, AuthorRatings())
            if rating > 0:
                last, newest = max(last, old.last or last), max(newest, old.newest_post or newest)
                found[author] = AuthorRatings(old.posts + posts, last, newest, old.against)
            else:
                found[author] = old._replace(against=old.against - rating * posts)
        return found

    def _rating(self, reactions: bytes, replied: bool) -> float:
        kinds = {reaction.kind for reaction in React.FromString(reactions).reactions}
        return p2pcf.rating(self._kinds.get(kind, 0) for kind in (kinds | {"reply"} if replied else kinds))
