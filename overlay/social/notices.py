"""Which of the records that arrive are worth a notification."""

from collections.abc import Sequence

from overlay.delivery.context import Context
from overlay.delivery.events import Event, Happened
from overlay.history.orders import Hidden
from overlay.history.roster import Roster
from overlay.history.service import History
from overlay.social.acquaintances import PUBLIC, tidy_name
from overlay.social.archive import Archive, HeldPost
from overlay.social.attention import Attention
from overlay.social.circles.circle_list import CircleList
from overlay.social.circles.rulings import Amended, Rulings
from overlay.social.mentions import Mentions
from overlay.social.muted_words import MutedWords
from overlay.social.notifications import ANNOUNCED, Notifications
from overlay.social.people import People
from overlay.social.threads import HeldReply, Threads
from overlay.wire.circles import circle_name
from overlay.wire.kinds import Kind, Sort
from overlay.wire.limits import DAY
from overlay.wire.schema.social_pb2 import Edit
from overlay.wire.spaces import Space

_AT_ONCE = 200  # notifications for one batch of records, such as a restore brings; the latest are kept


class Notices:
    def __init__(
        self,
        context: Context,
        history: History,
        people: People,
        archive: Archive,
        threads: Threads,
        circle_list: CircleList,
        rulings: Rulings,
        attention: Attention,
        mentions: Mentions,
        muted_words: MutedWords,
        notifications: Notifications,
    ) -> None:
        self._context, self._people, self._circle_list = context, people, circle_list
        self._notifications = notifications
        self._me, self._history, self._archive, self._threads = context.me, history, archive, threads
        self._rulings = rulings
        self._attention, self._mentions, self._muted_words = attention, mentions, muted_words
        archive.arrived.listen(self._posted)
        archive.revised.listen(self._revise)
        archive.moved.listen(self._moved)
        archive.gone.listen(
            lambda post: notifications.remove_about(post.id, keep_refusals=post.author != context.me)
        )
        threads.added.listen(self._replied)
        threads.removed.listen(self._unreplied)
        history.reads_rosters(self._regroup)
        history.orders.hidden.listen(self._taken_down)
        rulings.amended.listen(self._amended)
        context.events.on(self._lapsed, Happened.LAPSED)
        context.events.on(self._no_room, Happened.NO_ROOM)
        context.events.on(
            lambda event: notifications.add("refused", event.peer, text=event.post), Happened.TURNED_AWAY
        )

    def _posted(self, posts: Sequence[HeldPost]) -> None:
        """The posts of one batch have one audience."""
        # Someone whom we only follow sends no profile, so their latest public post names them.
        if (last := posts[-1]).author in self._people.known.having("followed"):
            self._people.hear_name(last.author, last.post.author_name)
        joined, everything = self._joined(last.audience), self._attention.level(last.audience) == "all"
        worthy = [(kind, post) for post in posts if (kind := self._kind_of_post(post, joined, everything))]
        others = [each for each in worthy if each[0] == "post"][-_AT_ONCE:]
        for kind, post in others + [each for each in worthy if each[0] != "post"][-_AT_ONCE:]:
            self._notifications.quote(kind, post.author, post.id, post.text, post.date)

    def _kind_of_post(self, post: HeldPost, joined: float, everything: bool) -> str:
        pinned = post.pinned_until is not None and post.pinned_until > self._context.clock()
        # Most of a long sync is passed over here, with no need to take each post apart.
        if not (pinned or (post.date >= joined and (everything or b"@" in (post.edit or post.body)))):
            return ""
        if not self._people.is_friend(post.author) or self._muted_words.match(post.words):
            return ""
        if pinned:
            return "announcement"
        if post.content_type and not post.content_type.startswith("text/"):  # another app's data
            return ""
        return "mention" if self._mentions.names_us(post.text, post.audience) else "post" * everything

    def _revise(self, post: HeldPost) -> None:
        self._notifications.reword(post.id, post.text)
        # A post and the end of its pin can come in one sync, where the post is read first.
        if not post.pinned_until and self._notifications.withdraw_announcement(post.id):
            self._posted([post])
        if self._kind_of_post(post._replace(pinned_until=None), self._joined(post.audience), False):
            self._notifications.quote("mention", post.author, post.id, post.text, self._edited(post))

    def _moved(self, post: HeldPost) -> None:
        """Every reader is told, since any may have the old time in their calendar."""
        self._notifications.withdraw_about("moved", post.id, None)
        ahead = max(post.poll.starts, post.poll.ends) / 1000 + DAY > self._context.clock()
        dated = self._edited(post)
        news = ahead and dated >= self._joined(post.audience)
        if news and self._people.is_friend(post.author) and not self._muted_words.match(post.words):
            self._notifications.add("moved", post.author, post.id, post.text[:ANNOUNCED], dated=dated)

    def _edited(self, post: HeldPost) -> float:
        return min(max(Edit.FromString(post.edit or b"").edited / 1000, post.date), self._context.clock())

    def _replied(self, replies: Sequence[HeldReply]) -> None:
        audience, now = replies[0].audience, self._context.clock()
        if self._attention.level(audience) == "nothing":  # a reply can come before its post
            return
        joined, everything = self._joined(audience), self._attention.level(audience) == "all"
        ours: dict[str, int | None] = {}  # the turn of our first reply in each thread
        for_us, others = list[tuple[str, HeldReply]](), list[tuple[str, HeldReply]]()
        for reply in replies:
            if reply.writer == self._me or self._people.is_blocked(reply.writer):
                continue
            if reply.author == self._me:
                for_us.append(("reply", reply))
            elif reply.created >= joined * 1000 and not self._people.is_blocked(reply.author):
                if reply.post not in ours:
                    ours[reply.post] = self._threads.first_turn(reply, self._me)
                following = (first := ours[reply.post]) is not None and reply.turn >= first
                # Anyone can write under a public post, and must not be able to call on whom they like.
                known = following or audience != PUBLIC or self._people.is_friend(reply.writer)
                if known and b"@" in reply.remark and self._mentions.names_us(reply.text, audience):
                    for_us.append(("mention", reply))
                elif following or everything:
                    (for_us if following else others).append(("thread", reply))
        for kind, reply in (*others[-_AT_ONCE:], *for_us[-_AT_ONCE:]):
            if not self._muted_words.match(reply.text):
                dated = min(reply.created / 1000, now)
                self._notifications.add(kind, reply.writer, reply.post, reply.text, reply.id, dated)

    def _unreplied(self, replies: Sequence[HeldReply]) -> None:
        for reply in replies:
            self._notifications.withdraw_about(None, reply.post, reply.id)
            if reply.author == self._me:  # one from an earlier format does not name its reply
                self._notifications.withdraw("reply", reply.writer, reply.post, reply.text)

    def _joined(self, audience: str) -> float:
        """When we asked to join that circle. What was written before then raises no notification."""
        return entry.asked if (entry := self._circle_list.get(audience)) else 0

    def _taken_down(self, hidden: Hidden) -> None:
        order, entry = hidden.order, self._circle_list.get(hidden.space.nonce.hex())
        kind, what = (Kind.POST, "post") if order.mark == order.thread else (Kind.REPLY, "reply")
        ours = any((each.kind, each.writer) == (kind, self._me) for _, each in hidden.records)
        if entry and ours and order.writer != self._me:
            text = f"{self._people.label(order.writer)} deleted a {what} of yours in {entry.name}."
            self._notifications.add("circle", order.writer, text=text)

    def _amended(self, amended: Amended) -> None:
        (space, before, after), entry = amended, self._circle_list.get(amended.space.nonce.hex())
        if entry is None:
            return
        old = before.name or tidy_name(circle_name(entry.charter))
        # A newcomer's invite had the new name, and whoever renamed it knows.
        if after.name not in ("", old, self._circle_list.invited_to(entry)) and after.namer != self._me:
            self._notifications.add("circle", after.namer, text=f"{old} is now called {entry.name}.")
        if before.limit == after.limit or self._me in (after.posters or [self._me]):
            return
        admitted, admits = (self._rulings.admission(space, rules) for rules in (before, after))
        for post in self._archive.newest(author=self._me, audiences=[entry.id]):
            if admitted(*(which := (self._me, post.post.created, post.record))) and not admits(*which):
                text = f"Only organisers can post in {entry.name} now, so the others do not see this post."
                self._notifications.add("circle", space.owner, post.id, text)

    def _regroup(self, space: Space, before: Roster, after: Roster) -> None:
        """Tell the user if a friendship ended while their reply was on its way, so that nobody sees it."""
        ours = space.owner == self._context.me
        ended = space.sort is Sort.FRIENDS and not ours and before.revoked != after.revoked
        if ended and not self._history.may_write(space) and (stranded := self._history.stranded(space)):
            what = "reply" if stranded == 1 else f"{stranded:,} replies"
            name = self._people.label(space.owner)
            text = f"Your friendship with {name} has ended, so only you see your last {what} to them."
            self._notifications.add("refused", space.owner, text=text)

    def _lapsed(self, event: Event) -> None:
        if entry := self._circle_list.get(event.post):
            whom = f" concerning {self._people.label(event.peer)}" if event.peer else ""
            text = f"Your change to {entry.name}{whom} was not made: another organiser's change came first."
            self._notifications.add("circle", self._context.me, text=text)

    def _no_room(self, event: Event) -> None:
        entry = self._circle_list.get(event.post)
        where = f"in {entry.name}" if entry else "there" if event.peer != self._context.me else "lately"
        text = (
            f"What you wrote {where} has not been passed on, because the server has no room. It waits here."
        )
        self._notifications.add("refused", event.peer, text=text)
