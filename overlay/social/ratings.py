"""The local rating matrix: what others did with our posts. Their reactions end here."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.social.notifications import Notifications
from overlay.social.people import People
from overlay.social.posts import Posts
from overlay.social.quota import RATING_BYTES
from overlay.social.tallies import Tallies
from overlay.wire.errors import Code, Violation
from overlay.wire.posts import check_reactions
from overlay.wire.schema.core_pb2 import Ack, React, Reaction
from recsys import p2pcf


@dataclass(frozen=True, slots=True)
class Received:
    peer_id: str
    name: str
    kind: str
    text: str
    at: float


class Ratings:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        people: People,
        posts: Posts,
        tallies: Tallies,
        notifications: Notifications,
        kinds: Mapping[str, float],
    ) -> None:
        p2pcf.check_kinds(kinds)
        self._context, self._db, self._people, self._posts = context, context.db, people, posts
        self._tallies, self._notifications, self._kinds = tallies, notifications, kinds
        delivery.handle(React, self._receive)

    def of(self, prefix: str) -> list[Received]:
        """Who reacted to a post of ours, and how."""
        rows = self._db.rows(
            "SELECT peer, at, reactions FROM ratings WHERE post = ? ORDER BY at", self._posts.find(prefix).seq
        )
        return [
            Received(peer, self._people.label(peer), reaction.kind, reaction.text, at)
            for peer, at, reactions in rows
            if not self._people.is_blocked(peer)
            for reaction in React.FromString(reactions).reactions
        ]

    def counts(self, post: int) -> Counter[str]:
        rows = self._db.rows("SELECT peer, reactions FROM ratings WHERE post = ?", post)
        return Counter(
            reaction.kind
            for peer, reactions in rows
            if not self._people.is_blocked(peer)
            for reaction in React.FromString(reactions).reactions
        )

    def row_of(self, peer: str, since: int) -> list[tuple[int, float]]:
        """One peer's own ratings, by post number."""
        return self._db.rows("SELECT post, rating FROM ratings WHERE peer = ? AND post >= ?", peer, since)

    def matrix(self, since: int = 0, private: bool = True) -> list[tuple[str, int, float]]:
        """Friends' ratings as (peer, post number, rating). Without `private`, only what is open anyway."""
        column = "rating" if private else "open_rating"
        # The index holds only open ratings above 0, and there are no others unless an app makes them.
        indexed = not private and all(self._kinds.get(kind, 0) >= 0 for kind in p2pcf.OPEN_KINDS)
        return self._db.rows(
            f"""SELECT peer, post, {column} FROM ratings {"INDEXED BY open_ratings" if indexed else ""}
                WHERE post >= ? AND {column} {">" if indexed else "!="} 0
                AND EXISTS (SELECT 1 FROM friendships WHERE friendships.peer = ratings.peer)""",
            since,
        )

    def _receive(self, peer: str, react: React) -> Ack | None:
        check_reactions(react)
        post = self._posts.get(react.post)
        assert post  # the gate has checked
        held, tallied, old = self._db.row(
            "SELECT version, tallied, reactions FROM ratings WHERE post = ? AND peer = ?", post.seq, peer
        ) or (0, 0, b"")
        if react.version <= held:
            return Ack(version=held)
        before = {(reaction.kind, reaction.text): None for reaction in React.FromString(old).reactions}
        after = {(reaction.kind, reaction.text): None for reaction in react.reactions}
        kinds = {kind for kind, _ in after}
        if "share" in kinds and not post.signature:
            raise Violation(Code.FORBIDDEN, "only a public post can be shared")
        body = React(reactions=[Reaction(kind=kind, text=text) for kind, text in after]).SerializeToString()
        # Each friend enters a post's tally once, ever, and is never taken out: a change would show.
        vote = p2pcf.rating(self._kinds.get(kind, 0) for kind in kinds - p2pcf.OPEN_KINDS)
        enters = not tallied and vote != 0
        # A reaction can overtake a profile, so the profile speaks only for a peer whose reactions do not.
        uncounted = react.uncounted if react.HasField("uncounted") else self._people.field(peer, "uncounted")
        self._tallies.close_due()
        with self._db.transaction():
            self.open_row(post.seq, peer, len(body) - len(old))
            self._db.write(
                "UPDATE ratings SET version = ?, reactions = ?, tallied = ? WHERE post = ? AND peer = ?",
                react.version, body, tallied or enters, post.seq, peer,
            )  # fmt: skip
            if enters and self._people.is_friend(peer) and not uncounted:
                self._tallies.count(post.seq, p2pcf.tally_change(vote, self._kinds))
            self.recompute(post.seq, peer)
            for kind, text in before.keys() - after.keys():
                self._notifications.withdraw(kind, peer, post.id, text)
            for kind, text in after:
                if (kind, text) not in before and kind in self._kinds:
                    self._notifications.add(kind, peer, post.id, text)
            self._context.emit("reaction", peer, post.id)
        return None

    def open_row(self, post: int, peer: str, size: int) -> None:
        """Make sure of a row for `peer`, and charge them for `size` more bytes."""
        sql = "INSERT OR IGNORE INTO ratings (post, peer, at) VALUES (?, ?, ?)"
        rows = self._db.write(sql, post, peer, self._context.clock())
        self._posts.quota.charge(peer, size + RATING_BYTES * rows)

    def recompute(self, post: int, peer: str) -> None:
        """Bring a rating into line with the peer's reactions and replies."""
        was_open, reactions = self._db.row(
            "SELECT open_rating, reactions FROM ratings WHERE post = ? AND peer = ?", post, peer
        )
        kinds = {reaction.kind for reaction in React.FromString(reactions).reactions}
        if self._db.value(
            "SELECT 1 FROM replies WHERE post = ? AND writer = ? AND remark IS NOT NULL", post, peer
        ):
            kinds.add("reply")
        rating, is_open = (
            p2pcf.rating(self._kinds.get(kind, 0) for kind in chosen)
            for chosen in (kinds, kinds & p2pcf.OPEN_KINDS)
        )
        self._db.write(
            "UPDATE ratings SET rating = ?, open_rating = ? WHERE post = ? AND peer = ?",
            rating,
            is_open,
            post,
            peer,
        )
        self._context.emit("rating", peer)
        if is_open != was_open:
            self._context.emit("answers")
