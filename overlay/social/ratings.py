"""The local rating matrix: what others did with our posts. Their reactions end here."""

import json
from collections import Counter, OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Happened, Signal
from overlay.social.acquaintances import PUBLIC
from overlay.social.archive import Archive, HeldPost
from overlay.social.notifications import Notifications
from overlay.social.own_ratings import RatingState
from overlay.social.people import People
from overlay.social.quota import RATING_BYTES, Quota
from overlay.social.tallies import Tallies
from overlay.social.threads import HeldReply, Threads
from overlay.wire.errors import Code, Violation
from overlay.wire.posts import check_reactions
from overlay.wire.rules.core import AUDIENCE
from overlay.wire.schema.core_pb2 import Ack, React, Reaction
from recsys import p2pcf
from recsys.errors import UserError
from recsys.p2pcf.arrays import Floats, Ints

_NEWS_SECONDS = 7 * 86400  # an older reaction that comes from another of our devices raises no notification
_CACHED_ROWS = 1024


@dataclass(slots=True)
class Row:
    """One peer's ratings of our posts, from number `since` on."""

    since: int
    posts: Ints
    ratings: Floats
    # The last list of posts that they were laid out for, and the rating of each. That list changes far less
    # often than the tallies and others' ratings do.
    laid_out: tuple[bytes, Floats] | None = None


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
        archive: Archive,
        threads: Threads,
        tallies: Tallies,
        notifications: Notifications,
        kinds: Mapping[str, float],
    ) -> None:
        p2pcf.check_kinds(kinds)
        self._context, self._db, self._people, self._archive = context, context.db, people, archive
        self._threads, self._tallies, self._notifications, self._kinds = (
            threads,
            tallies,
            notifications,
            kinds,
        )
        self._quota = Quota(context.db, people)
        self._rows = OrderedDict[str, Row]()  # of the latest askers, since each new answer needs its asker's
        context.db.on_rollback(self._rows.clear)
        # With the peer whose rating changed, or with None if the change is one that every friend may know of.
        self.changed: Signal[str | None] = Signal()
        self.taken: Signal[RatingState] = Signal()  # for what came to this device from the person who reacted
        delivery.handle(React, self._receive)
        delivery.resolve(AUDIENCE, self._in_audience)
        archive.arrived.listen(self._count_earlier_replies)
        archive.gone.listen(self._forget)
        threads.added.listen(self._count_replies)
        threads.removed.listen(self._count_replies)
        self._reweigh()

    def of(self, prefix: str) -> list[Received]:
        """Who reacted to a post of ours, and how."""
        post = self._archive.find(prefix, self._context.me, "post of yours")
        rows = self._db.rows("SELECT peer, at, reactions FROM ratings WHERE post = ? ORDER BY at", post.seq)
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

    def row_of(self, peer: str, since: int) -> Row:
        """It may begin before `since`."""
        row = self._rows.get(peer)
        if row is None or since < row.since:
            sql = "SELECT post, rating FROM ratings WHERE peer = ? AND post >= ?"
            found = self._db.rows(sql, peer, since)
            if len(self._rows) >= _CACHED_ROWS:
                self._rows.popitem(last=False)
            posts, ratings = zip(*found, strict=True) if found else ((), ())
            row = self._rows[peer] = Row(since, np.array(posts, np.int64), np.array(ratings, np.float64))
        return row

    def matrix(self, since: int = 0, private: bool = True) -> list[tuple[str, int, float]]:
        """Friends' ratings as (peer, post number, rating). Without `private`, only what is open anyway."""
        column, index = ("rating", "") if private else ("open_rating", "INDEXED BY open_ratings")
        rows = self._db.rows(
            f"SELECT peer, post, {column} FROM ratings {index} WHERE post >= ? AND {column} != 0", since
        )
        friends = set(self._people.members())
        return [row for row in rows if row[0] in friends]

    def version(self, peer: str, post: str) -> int:
        """Of the peer's reactions to a post of ours, or 0."""
        own, sql = self._own(post), "SELECT version FROM ratings WHERE post = ? AND peer = ?"
        return int((own and self._db.value(sql, own.seq, peer)) or 0)

    def may_react(self, peer: str, post: str) -> bool:
        """Whether `peer` may send any reactions to it, if only to take some back."""
        return not self._people.is_blocked(peer) and self._in_audience(peer, React(post=post))

    def take(self, peer: str, react: React, brief: bool = False) -> None:
        """Reactions from a note. A `brief` one leaves those with text as they are. Raises `Violation`."""
        if brief and (post := self._own(react.post)):
            sql = "SELECT reactions FROM ratings WHERE post = ? AND peer = ?"
            held = React.FromString(self._db.value(sql, post.seq, peer) or b"").reactions
            reactions = [*(each for each in held if each.text), *react.reactions]
            react = React(
                version=react.version, post=react.post, reactions=reactions, uncounted=react.uncounted
            )
        if self._people.is_blocked(peer) or not self._in_audience(peer, react):
            raise Violation(Code.FORBIDDEN, "the post is not theirs to read")
        self._store(peer, react, None)

    def take_votes(self, peer: str, favoured: Sequence[int], opposed: Sequence[int]) -> None:
        """Count a friend's likes and dislikes in our posts' tallies. Each post is named by its `vote_tag`.

        Notes carry a vote many times, apart from the reaction itself. Only the first counts.
        """
        audiences = self._people.audiences(peer)
        for vote, tags in ((1, favoured), (-1, opposed if p2pcf.two_sided(self._kinds) else ())):
            for tag in tags:
                with suppress(UserError):  # deleted, or published by another of our devices a moment ago
                    post = self._archive.find(f"{tag:08x}", self._context.me)
                    if post.audience in audiences:
                        self._tally(post, peer, vote)

    def adopt(self, state: RatingState) -> None:
        """Store a reaction that another of our devices received."""
        self._store(state.peer, state.react, state.at)

    def all(self) -> Iterator[RatingState]:
        """Every reaction to our posts, marked `uncounted` so that no other device tallies it again."""
        for seq, peer, version, at, body in self._db.rows(
            "SELECT post, peer, version, at, reactions FROM ratings WHERE version"
        ):
            if post := self._archive.by_key(seq):
                reactions = React.FromString(body).reactions
                yield RatingState(
                    peer, React(version=version, post=post.id, reactions=reactions, uncounted=True), at
                )

    def _reweigh(self) -> None:
        """Ratings are stored, so those from a run with other weights are worked out again. Tallies stand."""
        weights = {kind: float(weight) for kind, weight in self._kinds.items()}
        if json.loads(self._db.setting("weights", json.dumps(p2pcf.KINDS))) != weights:
            with self._db.transaction():
                for seq, peer in self._db.rows("SELECT post, peer FROM ratings"):
                    if post := self._archive.by_key(seq):
                        self._recompute(post, peer)
                self._db.set_setting("weights", json.dumps(weights))

    def _own(self, post: str) -> HeldPost | None:
        found = self._archive.get(post)
        return found if found and found.author == self._context.me else None

    def _in_audience(self, peer: str, react: React) -> bool:
        if (post := self._own(react.post)) is None:
            return False
        if post.audience in self._people.audiences(peer):
            return True
        # Someone who has left the audience may still take back what they said.
        saved = self._db.value("SELECT reactions FROM ratings WHERE post = ? AND peer = ?", post.seq, peer)
        before = React.FromString(saved or b"").reactions
        return (
            saved is not None
            and len(react.reactions) <= len(before)
            and all(each in before for each in react.reactions)
        )

    def _receive(self, peer: str, react: React) -> Ack | None:
        return self._store(peer, react, None, alone=True)

    def _tally(self, post: HeldPost, peer: str, vote: float) -> None:
        """Each friend enters a post's tally once, ever, and is never taken out: a change would show."""
        where = "WHERE post = ? AND peer = ?"
        if not self._db.value(f"SELECT tallied FROM ratings {where}", post.seq, peer):
            self._tallies.close_due()
            with self._db.transaction(durable=False):
                self._open_row(post, peer)
                self._db.write(f"UPDATE ratings SET tallied = 1 {where}", post.seq, peer)
                self._tallies.count(post.id, p2pcf.tally_change(vote, self._kinds))

    def _store(self, peer: str, react: React, adopted: float | None, alone: bool = False) -> Ack | None:
        """Keep a peer's reactions to a post of ours, unless we hold a version as high, which the `Ack` gives.

        `adopted` is when another of our devices received them, if they come from there. Those that came
        `alone`, in a `React` and not in a note, enter the tally here, since no vote will follow.
        """
        check_reactions(react)
        post = self._own(react.post)
        assert post  # the gate has checked
        version, old = self._db.row(
            "SELECT version, reactions FROM ratings WHERE post = ? AND peer = ?", post.seq, peer
        ) or (0, b"")
        if react.version <= version:
            return Ack(version=version)
        before = {(reaction.kind, reaction.text): None for reaction in React.FromString(old).reactions}
        after = {(reaction.kind, reaction.text): None for reaction in react.reactions}
        kinds = {kind for kind, _ in after}
        if "share" in kinds and post.audience != PUBLIC:
            raise Violation(Code.FORBIDDEN, "only a public post can be shared")
        body = React(reactions=[Reaction(kind=kind, text=text) for kind, text in after]).SerializeToString()
        vote = p2pcf.rating(self._kinds.get(kind, 0) for kind in kinds - p2pcf.OPEN_KINDS)
        # Mail from the first release may still be waiting, and its reactions do not say.
        uncounted = react.uncounted if react.HasField("uncounted") else self._people.known.get(peer).uncounted
        self._tallies.close_due()  # not inside a transaction that a refusal may undo
        with self._db.transaction():
            self._open_row(post, peer, adopted)
            self._quota.charge(peer, len(body) - len(old) + RATING_BYTES * (not version), adopted is not None)
            self._db.write(
                "UPDATE ratings SET version = ?, reactions = ? WHERE post = ? AND peer = ?",
                react.version, body, post.seq, peer,
            )  # fmt: skip
            if alone and vote:
                self._tally(post, peer, vote if self._people.is_friend(peer) and not uncounted else 0)
            self._recompute(post, peer)
            for kind, text in before.keys() - after.keys():
                self._notifications.withdraw(kind, peer, post.id, text)
            now = self._context.clock()
            news = adopted is None or (now - adopted < _NEWS_SECONDS and not self._people.is_blocked(peer))
            for kind, text in after:
                if news and (kind, text) not in before and kind in self._kinds:
                    self._notifications.add(
                        kind, peer, post.id, text, happened=adopted or react.version / 1000
                    )
            if adopted is None:
                whole = React.FromString(body)
                whole.version, whole.post, whole.uncounted = react.version, post.id, bool(uncounted)
                self.taken(RatingState(peer, whole, now))
            self._context.emit(Happened.REACTION, peer, post.id)
        return None

    def _count_replies(self, replies: Sequence[HeldReply]) -> None:
        me = self._context.me
        for id, writer in {(each.post, each.writer) for each in replies if each.author == me != each.writer}:
            if post := self._own(id):
                self._open_row(post, writer)
                self._recompute(post, writer)

    def _count_earlier_replies(self, posts: Sequence[HeldPost]) -> None:
        """After a restore, replies can come before the post of ours that they are under."""
        for post in posts:
            for writer in self._threads.writers(post) if post.author == self._context.me else ():
                if writer != post.author:
                    self._open_row(post, writer)
                    self._recompute(post, writer)

    def _forget(self, post: HeldPost) -> None:
        sql = "DELETE FROM ratings WHERE post = ? RETURNING peer, version, length(reactions)"
        for peer, version, size in self._db.rows(sql, post.seq):
            self._rows.pop(peer, None)
            if version:
                self._quota.charge(peer, -size - RATING_BYTES)

    def _open_row(self, post: HeldPost, peer: str, at: float | None = None) -> None:
        self._db.write(
            "INSERT OR IGNORE INTO ratings (post, peer, at) VALUES (?, ?, ?)",
            post.seq,
            peer,
            at or self._context.clock(),
        )

    def _recompute(self, post: HeldPost, peer: str) -> None:
        """Bring a rating into line with the peer's reactions and replies."""
        was_open, reactions = self._db.row(
            "SELECT open_rating, reactions FROM ratings WHERE post = ? AND peer = ?", post.seq, peer
        )
        kinds = {reaction.kind for reaction in React.FromString(reactions).reactions}
        if self._threads.has_replied(post, peer):
            kinds.add("reply")
        rating, is_open = (
            p2pcf.rating(self._kinds.get(kind, 0) for kind in chosen)
            for chosen in (kinds, kinds & p2pcf.OPEN_KINDS)
        )
        sql = "UPDATE ratings SET rating = ?, open_rating = ? WHERE post = ? AND peer = ?"
        self._db.write(sql, rating, is_open, post.seq, peer)
        self._rows.pop(peer, None)
        self.changed(peer if is_open == was_open else None)
