"""Our own reactions to others' posts. Each goes to the post's author, and to nobody else."""

import json
from collections.abc import Iterator, Mapping, Sequence

from overlay.delivery.context import Context
from overlay.delivery.delivery import Delivery
from overlay.delivery.events import Happened, Signal
from overlay.social.archive import Archive, HeldPost
from overlay.social.notes.queue import Objected, Queue
from overlay.social.notes.votes import Votes
from overlay.social.notifications import Notifications
from overlay.social.own_ratings import OwnRatings, RatingState
from overlay.social.people import People
from overlay.social.prefixes import clean_prefix, only_match
from overlay.social.profile import OwnProfile
from overlay.social.shares import Shares
from overlay.social.threads import HeldReply, Threads
from overlay.wire import limits
from overlay.wire.errors import Code, Refused
from overlay.wire.notes import read_note
from overlay.wire.posts import check_reactions, is_kind
from overlay.wire.records import check_size, check_text
from overlay.wire.rules.core import AUTHOR
from overlay.wire.rules.notes import ADDRESSEE
from overlay.wire.schema.core_pb2 import React, Reaction
from overlay.wire.schema.notes_pb2 import Note
from recsys.errors import UserError

_GONE = "the post is deleted, or no longer yours to read"
_REASONS: dict[int, str] = {Code.QUOTA: "its author holds as much from you as they will"}
_OPEN_ROW = """INSERT INTO my_reactions (post, author, created, at, active, reactions)
               VALUES (?1, ?2, ?3, ?4, 0, x'')
               ON CONFLICT DO UPDATE SET at = ?4 WHERE NOT active"""


class Reactions:
    def __init__(
        self,
        context: Context,
        delivery: Delivery,
        people: People,
        profile: OwnProfile,
        archive: Archive,
        threads: Threads,
        shares: Shares,
        notifications: Notifications,
        kinds: Mapping[str, float],
    ) -> None:
        self._context, self._db, self._delivery, self._people = context, context.db, delivery, people
        self._profile, self._archive, self._threads, self._shares = profile, archive, threads, shares
        self._notifications = notifications
        self.own = OwnRatings(self._db, kinds)
        self.choosing: Signal[str] = Signal()  # with a post, just before our first reaction in its favour
        self.queue, self.votes = Queue(self._db), Votes(self._db, archive, profile, kinds)
        self.changed: Signal[RatingState] = Signal()  # for each change that is made on this device
        self.queue.objected.listen(self._objected)
        delivery.resolve(AUTHOR, self._is_author)
        delivery.resolve(ADDRESSEE, self._is_addressee)
        delivery.outbox.on_settled(React, self._settled)
        threads.added.listen(self._note_replies)
        threads.removed.listen(self._note_replies)

    def add(self, prefix: str, kind: str = "like", text: str = "") -> str:
        """Like, comment on or share a post. Only its author learns of a like or a comment.

        An app's own kind is as private as a like. It weighs nothing at a peer that has no weight for it.
        """
        self._delivery.rosters.check_device()
        self._check_kind(kind)
        check_text("comment", text)
        if kind == "comment" and not text.strip():
            raise UserError("The comment is empty. Add its text.")
        if kind in ("like", "share") and text:
            raise UserError(f"A {kind} has no text. Use a comment for that.")
        check_size("comment", text, limits.MAX_REMARK)
        post = self.find(prefix)
        self._check_audience(post)
        reactions, reaction = self.mine(post.id), Reaction(kind=kind, text=text)
        with self._db.transaction():
            # Keeping a post starts to sync its thread, which a like must not set off for one that we hold.
            post = post if post.seq else self._archive.keep(post)
            if kind == "share":
                self._shares.add(post)
            self.note(post, kind)
            if self._people.is_friend(post.author) and not self._uncounted(post.id):
                self.votes.add(post.id, kind)
            self._send(post.id, post.author, reactions if reaction in reactions else [*reactions, reaction])
        return post.id

    def remove(self, prefix: str, kind: str | None = None) -> str:
        """Take back all our reactions to a post, or those of one kind."""
        self._delivery.rosters.check_device()
        if kind is not None:
            self._check_kind(kind)
        prefix = clean_prefix(prefix)
        reacted = self._db.column(
            "SELECT post FROM my_reactions WHERE post BETWEEN ?1 AND ?1 || 'g' LIMIT 2", prefix
        )
        with self._db.transaction():
            # A restore may have lost our record of a reaction that the author still holds.
            post = only_match(prefix, reacted, "post") if reacted else self._open_row(self.find(prefix))
            if kind in (None, "share"):
                self._shares.remove(post)
            self.votes.remove(post, kind)
            kept = [reaction for reaction in self.mine(post) if kind not in (None, reaction.kind)]
            self._send(post, self._db.value("SELECT author FROM my_reactions WHERE post = ?", post), kept)
        return post

    def mine(self, post: str) -> list[Reaction]:
        body = self._db.value("SELECT reactions FROM my_reactions WHERE post = ?", post)
        return list(React.FromString(body).reactions) if body else []

    def reacted(self, posts: Sequence[str]) -> set[str]:
        """Those among `posts` to which a reaction or a reply of ours stands."""
        sql = "SELECT post FROM json_each(?) CROSS JOIN my_reactions WHERE post = value AND active"
        return set(self._db.column(sql, json.dumps(posts)))

    def authors(self) -> list[str]:
        """Those under whose posts a reaction or a reply of ours stands."""
        return self._db.column("SELECT DISTINCT author FROM my_reactions WHERE active")

    def find(self, prefix: str) -> HeldPost:
        post = self._archive.find(prefix)
        if post.author == self._context.me:
            raise UserError("That post is your own. React to someone else's.")
        return post

    def note(self, post: HeldPost, kind: str) -> None:
        """Call before a reaction or a reply to `post`, so that the ranker can learn from a first one."""
        if not self._db.value("SELECT active FROM my_reactions WHERE post = ?", post.id):
            if self.own.favours(kind):
                self.choosing(post.id)
            self._open_row(post)

    def resend(self, author: str) -> None:
        """For an author who was restored from a backup."""
        for state in self._states("author = ?", author):
            if not self._archive.is_deleted(author, state.react.post):
                self.queue.repeat(author, state.react)

    def adopt(self, state: RatingState) -> None:
        """What we did on another device, unless we have changed our mind since."""
        author, react, post = state.peer, state.react, state.react.post
        if react.version <= self._version(post):
            return
        self._db.write(_OPEN_ROW, post, author, state.created, state.at)
        self._save(react, author)
        self.queue.cancel(author, post)
        if self._delivery.outbox.holds(author, React, post):
            # Our older letter would be sent again with a higher version, and so undo the change.
            self._delivery.send(author, react, post)
        # That device may have been put away before the author was reached.
        elif self._people.is_friend(author) and self._context.clock() - state.at < limits.MAIL_SECONDS:
            self.queue.put(author, react, resent=True)

    def all(self) -> Iterator[RatingState]:
        return self._states("true")

    def _states(self, condition: str, *values: str) -> Iterator[RatingState]:
        sql = f"""SELECT post, author, version, at, created, reactions FROM my_reactions
                  WHERE version AND {condition}"""
        for post, author, version, at, created, body in self._db.rows(sql, *values):
            react = React.FromString(body)
            react.post, react.version, react.uncounted = post, version, self._uncounted(post)
            yield RatingState(author, react, at, created)

    def _check_kind(self, kind: str) -> None:
        check_text("kind of reaction", kind)
        if not is_kind(kind):
            raise UserError(
                f"'{kind}' is not a kind of reaction. Use like, comment, share, or an app's own: "
                "one short lower-case word other than 'reply'."
            )

    def _check_audience(self, post: HeldPost) -> None:
        """We keep posts whose audience we have left, and their author would refuse the reaction."""
        if post.audience not in self._people.audiences(self._people.find_unblocked(post.author)):
            name = self._people.label(post.author)
            why = "are no longer both in that circle" if post.post.circle else "are no longer friends"
            raise UserError(f"You and {name} {why}, so a reaction would not reach them.")

    def _open_row(self, post: HeldPost) -> str:
        self._db.write(_OPEN_ROW, post.id, post.author, post.date, self._context.clock())
        return post.id

    def _version(self, post: str) -> int:
        return int(self._db.value("SELECT version FROM my_reactions WHERE post = ?", post) or 0)

    def _send(self, post: str, author: str, reactions: list[Reaction], above: int = 0) -> None:
        check_reactions(react := React(post=post, reactions=reactions, uncounted=self._uncounted(post)))
        # Two above the last, since the queue may use the version between.
        react.version = max(self._context.next_version(), max(above, self._version(post)) + 2)
        if siblings := self._delivery.rosters.siblings():
            # Each of our devices uses versions that no other does. If two used the same one, neither's change
            # would ever replace the other's.
            place = sum(other < self._context.device for other in siblings)
            react.version += (2 * place - react.version) % (2 * len(siblings) + 2)
        self._save(react, author)
        # Notes go only to friends. And if an earlier reaction to this post is still in the outbox, the
        # traffic has shown it already, so this one replaces it there.
        if self._people.is_friend(author) and not self._delivery.outbox.holds(author, React, post):
            self.queue.put(author, react)
        else:
            self.queue.cancel(author, post)
            self._delivery.send(author, react, post)
        created = self._db.value("SELECT created FROM my_reactions WHERE post = ?", post)
        self.changed(RatingState(author, react, self._context.clock(), created))

    def _save(self, react: React, author: str) -> None:
        saved = React(reactions=react.reactions, uncounted=react.uncounted).SerializeToString()
        sql = "UPDATE my_reactions SET reactions = ?, version = ?, resent = 0 WHERE post = ?"
        self._db.write(sql, saved if react.reactions else b"", react.version, react.post)
        self._update(react.post, author)

    def _note_replies(self, replies: Sequence[HeldReply]) -> None:
        me = self._context.me
        for id, author in {(each.post, each.author) for each in replies if each.writer == me != each.author}:
            post = self._archive.get(id)
            if post and not self._db.value("SELECT 1 FROM my_reactions WHERE post = ?", id):
                self._open_row(post)
            replied = bool(post and self._threads.has_replied(post, me))
            self._db.write("UPDATE my_reactions SET replied = ? WHERE post = ?", replied, id)
            self._update(id, author)

    def _update(self, post: str, author: str) -> None:
        self._db.write(
            "UPDATE my_reactions SET active = replied OR length(reactions) > 0 WHERE post = ?", post
        )
        self._db.after_commit(lambda: self.own.refresh(author))
        self._context.emit(Happened.REACTED, author, post)

    def _uncounted(self, post: str) -> bool:
        """A reaction made while we were out of the tallies stays out, even if it is sent again later.

        So does one made after a restore, before we can know whether we have opted out since the backup.
        """
        saved = self._db.value("SELECT reactions FROM my_reactions WHERE post = ?", post)
        return (
            not self._profile.counted or self._delivery.restored or React.FromString(saved or b"").uncounted
        )

    def _is_author(self, peer: str, react: React) -> bool:
        # A blocked author gets nothing new, but must still let go of what we take back.
        if self._people.is_blocked(peer) and react.reactions:
            return False
        author = self._db.value("SELECT author FROM my_reactions WHERE post = ?", react.post)
        if author is None and (post := self._archive.get(react.post)):
            author = post.author
        return bool(author == peer)

    def _is_addressee(self, peer: str, note: Note) -> bool:
        content = read_note(note)
        named = [[piece.post.hex()] for piece in content.pieces]
        named += [self.votes.posts_of(tag) for tag in (*content.favoured, *content.opposed)]
        return all(any(self._is_author(peer, React(post=post)) for post in posts) for posts in named)

    def _objected(self, objected: Objected) -> None:
        author, react, objection = objected
        if objection.code:
            reason = _REASONS.get(objection.code, "its author's peer could not take it")
            self._settled(author, react, Refused(objection.code, reason))
        elif self._may_outbid(objection.held):
            self._send(react.post, author, list(react.reactions), above=objection.held)

    def _may_outbid(self, held: int) -> bool:
        """Whether the author holds a higher version only because our clock is or was behind.

        One that is not ahead of our clock may be a later change of mind on another device, which its slots
        will bring. A device that is out sends no more slots.
        """
        alone = not self._delivery.rosters.siblings()
        return (0 if alone else self._context.clock() * 1000) < held < limits.MAX_VERSION - 2

    def _settled(self, author: str, react: React, refusal: Refused | None) -> None:
        """Tell the user of a refusal, if it cost them something that they wrote."""
        if (
            refusal
            and react.reactions
            and not self._db.value("SELECT resent FROM my_reactions WHERE post = ?", react.post)
        ):
            why = _GONE if refusal.code == Code.FORBIDDEN else str(refusal).rstrip(".")
            self._notifications.add("refused", author, react.post, f"Your reaction was not delivered: {why}.")
