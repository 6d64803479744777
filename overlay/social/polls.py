"""Polls and events: voting, closing, and what a reader sees of one. Votes are open to the post's readers."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import trio

from overlay.delivery.context import Context
from overlay.history.service import History
from overlay.social.archive import Archive, HeldPost
from overlay.social.ballots import Ballots, Result, poll_key
from overlay.social.calendars import calendar_of
from overlay.social.circles.circle_list import CircleList
from overlay.social.notifications import Notifications
from overlay.social.people import People
from overlay.social.questions import closing_time
from overlay.wire.errors import Unreachable
from overlay.wire.kinds import Kind
from overlay.wire.posts import has_poll
from overlay.wire.schema.social_pb2 import Closing, Poll, Vote
from recsys.errors import UserError

# After a poll's closing time, votes that were cast before it get this long to reach a server.
GRACE_SECONDS = 3600
_CHECK_SECONDS = 300
_SYNC_SECONDS = 15
_VOTES_IN_A_CLOSING = 3000


@dataclass(frozen=True, slots=True)
class ItemChoice:
    text: str
    voters: list[str]


@dataclass(frozen=True, slots=True)
class ItemEvent:
    starts: float
    ends: float | None
    all_day: bool  # only the dates in UTC count, and `ends` is the last day
    place: str


@dataclass(frozen=True, slots=True)
class ItemPoll:
    several: bool
    closes: float | None
    closed: bool  # by its author, or by our clock
    final: bool  # its author has fixed which votes count
    mine: list[int]  # our choices that count, numbered from 1
    waiting: bool  # our vote has yet to reach another holder
    unanswered: list[str] | None  # None if we cannot know who was asked
    late: list[str]  # those whose last answer came too late to count
    names: dict[str, str]  # of everyone in these lists, and of the voters
    event: ItemEvent | None


class Polls:
    def __init__(
        self,
        context: Context,
        history: History,
        people: People,
        archive: Archive,
        circle_list: CircleList,
        notifications: Notifications,
    ) -> None:
        self._context, self._db, self._me, self._history = context, context.db, context.me, history
        self._people, self._archive, self._circle_list = people, archive, circle_list
        self._notifications = notifications
        self._ballots = Ballots(context, history)
        self._ballots.closed.listen(self._changed)
        archive.arrived.listen(self._note_own)
        context.every(_CHECK_SECONDS, self._close_due, first=5)

    def of(self, post: HeldPost) -> tuple[list[ItemChoice], ItemPoll]:
        poll, result = post.poll, self.result(post)
        answers = {voter: ballot.choices for voter, ballot in result.counted.items() if ballot.choices}
        asked = self._asked(post)
        silent = None if asked is None else asked - answers.keys() - result.late.keys()
        names = {each: self._people.label(each) for each in {*answers, *result.late, *(silent or ())}}
        choices = [
            ItemChoice(text, sorted(voter for voter, chosen in answers.items() if chosen >> bit & 1))
            for bit, text in enumerate(poll.choices)
        ]
        ours = result.late.get(self._me) or result.counted.get(self._me)
        event = ItemEvent(poll.starts / 1000, poll.ends / 1000 or None, poll.all_day, poll.place)
        return choices, ItemPoll(
            several=poll.several,
            closes=result.closes / 1000 or None,
            closed=self._is_closed(result),
            final=result.final,
            mine=[number for number, choice in enumerate(choices, 1) if self._me in choice.voters],
            waiting=bool(ours and self._history.is_waiting(ours.record)),
            unanswered=None if silent is None else sorted(silent),
            late=sorted(result.late),
            names=names,
            event=event if poll.starts else None,
        )

    def result(self, post: HeldPost) -> Result:
        key = poll_key(self._archive.space_of(post), post.thread, bytes.fromhex(post.id))
        return self._ballots.result(key, post.post.poll)

    def vote(self, prefix: str, *choices: str | int) -> str:
        """Give each choice by its text or its number, from 1. They replace our answer; none takes it back."""
        post = self._find(prefix)
        poll, result = post.post.poll, self.result(post)
        self._check_writable(post)
        if self._is_closed(result):
            raise UserError("That poll is closed, so nothing was changed. Its author can open it again.")
        chosen = sum({1 << _index(poll, choice) for choice in choices})
        if chosen.bit_count() > 1 and not poll.several:
            raise UserError("That poll takes one answer. Choose one.")
        standing = result.counted.get(self._me)
        # Another device of ours may hold a vote that this one is meant to replace, so a repeat
        # is written too.
        if chosen or standing:
            vote = Vote(choices=chosen, voted=round(self._context.clock() * 1000), nonce=os.urandom(8))
            self._write(post, Kind.VOTE, [vote])
        return post.id

    async def close(self, prefix: str) -> str:
        """Fix the result of a poll of ours, with every vote that has reached a server."""
        post = self._find(prefix, own=True)
        if not await self._catch_up(post):
            raise Unreachable(
                "The poll was not closed, since votes may be waiting on a server that cannot be reached now."
            )
        self._name_votes(self._find(post.id))
        return post.id

    def reopen(self, prefix: str, closes: float | None = None) -> str:
        """Open a poll of ours again, or move its closing time. Answers that came late then count."""
        post = self._find(prefix, own=True)
        self._check_writable(post)
        until = closing_time(closes, self._context.clock())
        self._write(post, Kind.CLOSING, [Closing(round=self.result(post).round + 1, open=True, closes=until)])
        return post.id

    def calendar(self, prefix: str) -> bytes:
        """An event as an .ics file."""
        if not (post := self._archive.find(prefix)).post.poll.starts:
            raise UserError("That post is not an event, so it has no date for a calendar.")
        return calendar_of(post)

    def _find(self, prefix: str, own: bool = False) -> HeldPost:
        post = self._archive.find(prefix)
        if not has_poll(post.post):
            raise UserError("That post is not a poll. Check its id.")
        if own and post.author != self._me:
            raise UserError(
                f"Only {self._people.label(post.author)}, who made that poll, can close or open it."
            )
        return post

    def _check_writable(self, post: HeldPost) -> None:
        if post.author != self._me:
            self._people.find_unblocked(post.author)
        if circle := post.post.circle:
            self._circle_list.writable(circle)
        elif post.author != self._me and not self._people.is_personal(post.author):
            name = self._people.label(post.author)
            raise UserError(f"You and {name} are no longer friends, so you cannot vote there.")

    def _write(self, post: HeldPost, kind: Kind, bodies: Iterable[Vote | Closing]) -> None:
        space, topic = self._archive.space_of(post), bytes.fromhex(post.id)
        with self._db.transaction():
            for body in bodies:
                self._history.write(space, kind, body, topic=topic, marks=[post.thread])

    def _asked(self, post: HeldPost) -> set[str] | None:
        """A person's friends do not learn of each other, so there only the author knows."""
        if post.post.circle:
            return set(self._history.roster(self._archive.space_of(post)).members)
        return set(self._people.members(post.audience)) if post.author == self._me else None

    def _is_closed(self, result: Result) -> bool:
        return result.final or 0 < result.closes <= self._context.clock() * 1000

    def _note_own(self, posts: Sequence[HeldPost]) -> None:
        own = [(post.id,) for post in posts if post.author == self._me and has_poll(post.post)]
        self._db.write_many("INSERT OR IGNORE INTO open_polls VALUES (?)", own)

    def _changed(self, id: str) -> None:
        if (post := self._archive.get(id)) is None or not has_poll(post.post):
            return
        self._note_own([post])
        text = "Your answer to a poll came after it was closed, and is not counted."
        self._notifications.withdraw("refused", post.author, id, text)
        if self._me in self.result(post).late:
            self._notifications.add("refused", post.author, id, text)

    async def _close_due(self) -> None:
        """Write the closing of each poll of ours whose time is up.

        A voter can lie about when they voted, so only the author's closing makes a result final.
        """
        for id in self._db.column("SELECT post FROM open_polls"):
            with self._context.contained("closing a poll"):
                # The sync may show that another device of ours has moved the closing time.
                if (post := self._due(id)) and await self._catch_up(post) and self._due(id):
                    self._name_votes(post)

    def _due(self, id: str) -> HeldPost | None:
        result = self.result(post) if (post := self._archive.get(id)) else None
        if result is None or result.final or not result.closes:
            self._db.write("DELETE FROM open_polls WHERE post = ?", id)
            return None
        return post if self._context.clock() >= result.closes / 1000 + GRACE_SECONDS else None

    async def _catch_up(self, post: HeldPost) -> bool:
        self._check_writable(post)
        with trio.move_on_after(_SYNC_SECONDS):
            return await self._history.catch_up(self._archive.space_of(post))
        return False

    def _name_votes(self, post: HeldPost) -> None:
        """Close a poll, by writing the list of the votes that count."""
        if not (result := self.result(post)).final:
            ids, most = [ballot.id for ballot in result.counted.values()], _VOTES_IN_A_CLOSING
            parts = [b"".join(ids[at : at + most]) for at in range(0, len(ids) or 1, most)]
            self._write(post, Kind.CLOSING, [Closing(round=result.round, votes=part) for part in parts])


def _index(poll: Poll, choice: str | int) -> int:
    """A choice's text comes before its number, since a choice may be a number itself."""
    texts = [each.casefold() for each in poll.choices]
    if isinstance(choice, str) and (text := " ".join(choice.split()).casefold()) in texts:
        return texts.index(text)
    numbers = [str(number) for number in range(1, len(texts) + 1)]
    if str(choice).strip() in numbers:
        return numbers.index(str(choice).strip())
    listed = ", ".join(f"'{each}'" for each in poll.choices)
    raise UserError(f"That poll has no choice {choice!r}. Its choices are {listed}.")
