"""Which of the records that arrive are worth a notification."""

from collections.abc import Sequence

from overlay.delivery.context import Context
from overlay.delivery.events import Event, Happened
from overlay.history.roster import Roster
from overlay.history.service import History
from overlay.social.archive import Archive, HeldPost
from overlay.social.circles.book import Book
from overlay.social.notifications import Notifications
from overlay.social.people import People
from overlay.social.threads import HeldReply, Threads
from overlay.wire.kinds import Sort
from overlay.wire.spaces import Space

_AT_ONCE = 200  # notifications for one batch of replies, such as a restore brings; the latest are kept


class Notices:
    def __init__(
        self,
        context: Context,
        history: History,
        people: People,
        archive: Archive,
        threads: Threads,
        book: Book,
        notifications: Notifications,
    ) -> None:
        self._context, self._people, self._book, self._notifications = context, people, book, notifications
        self._history = history
        archive.arrived.listen(self._announce)
        archive.revised.listen(self._revise)
        archive.gone.listen(
            lambda post: notifications.remove_about(post.id, keep_refusals=post.author != context.me)
        )
        threads.added.listen(self._replied)
        threads.removed.listen(self._unreplied)
        history.reads_rosters(self._regroup)
        context.events.on(self._lapsed, Happened.LAPSED)
        context.events.on(self._no_room, Happened.NO_ROOM)
        context.events.on(
            lambda event: notifications.add("refused", event.peer, text=event.post), Happened.TURNED_AWAY
        )

    def _announce(self, posts: Sequence[HeldPost]) -> None:
        now = self._context.clock()
        # Someone whom we only follow sends no profile, so their latest public post names them.
        if (last := posts[-1]).author in self._people.known.having("followed"):
            self._people.hear_name(last.author, last.post.author_name)
        for post in posts:
            if post.pinned_until and post.pinned_until > now and self._people.is_friend(post.author):
                self._notifications.announce(post.author, post.id, post.text)

    def _revise(self, post: HeldPost) -> None:
        self._notifications.reword(post.id, post.text)

    def _replied(self, replies: Sequence[HeldReply]) -> None:
        me = self._context.me
        for reply in [each for each in replies if each.author == me != each.writer][-_AT_ONCE:]:
            if not self._people.is_blocked(reply.writer):
                self._notifications.add("reply", reply.writer, reply.post, reply.text)

    def _unreplied(self, replies: Sequence[HeldReply]) -> None:
        for reply in replies:
            if reply.author == self._context.me:
                self._notifications.withdraw("reply", reply.writer, reply.post, reply.text)

    def _regroup(self, space: Space, before: Roster, after: Roster) -> None:
        """A reply can cross the end of a friendship on its way."""
        ours = space.owner == self._context.me
        ended = space.sort is Sort.FRIENDS and not ours and before.revoked != after.revoked
        if ended and not self._history.may_write(space) and (stranded := self._history.stranded(space)):
            what = "reply" if stranded == 1 else f"{stranded:,} replies"
            name = self._people.label(space.owner)
            text = f"Your friendship with {name} has ended, so only you see your last {what} to them."
            self._notifications.add("refused", space.owner, text=text)

    def _lapsed(self, event: Event) -> None:
        if entry := self._book.get(event.post):
            whom = f" concerning {self._people.label(event.peer)}" if event.peer else ""
            text = f"Your change to {entry.name}{whom} was not made: another organiser's change came first."
            self._notifications.add("circle", self._context.me, text=text)

    def _no_room(self, event: Event) -> None:
        entry = self._book.get(event.post)
        where = f"in {entry.name}" if entry else "there" if event.peer != self._context.me else "lately"
        text = (
            f"What you wrote {where} has not been passed on, because the server has no room. It waits here."
        )
        self._notifications.add("refused", event.peer, text=text)
