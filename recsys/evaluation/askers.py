"""One user's peer, walked forward through a log: it asks its friends, merges their answers and learns."""

import math
from dataclasses import replace

import numpy as np

from recsys.errors import UserError
from recsys.evaluation.authors import Authors
from recsys.evaluation.conditions import ABSENCE, Conditions, chance
from recsys.evaluation.history import RATING_OF_BITS
from recsys.p2pcf import ANSWER_POSTS, K1, K2, Inbox, Ranker, Ties, select_friends
from recsys.p2pcf.arrays import Flags, Floats, Ints


class _Answers:
    """Each friend's latest answer. A slot is one post of one friend."""

    def __init__(self, friends: int, slots: int, share: float | None) -> None:
        self.share = share
        self.after, self.until = np.zeros(friends), np.full(friends, -np.inf)  # when each answer holds
        self.posts_since_first = np.zeros(friends, dtype=np.intp)
        self.offered = np.zeros(slots, dtype=bool)
        self.score = np.zeros(slots)
        self.popularity = np.zeros(slots, dtype=np.intp)
        self.basis = np.zeros(slots, dtype=np.intp)


class Asker:
    """Times must not decrease from one call to the next."""

    def __init__(self, authors: Authors, ranker: Ranker, user: int, seed: int, limit: int = ANSWER_POSTS):
        self._authors, self._ranker, self._user, self._seed, self._limit = authors, ranker, user, seed, limit
        self._history = history = authors.history
        self._friends, self._since = history.friends(user)
        self._post, sizes = history.posts_by(self._friends)
        self._starts: list[int] = [0, *np.cumsum(sizes).tolist()]
        self._friend_of = np.repeat(np.arange(len(sizes)), sizes)
        self._created = history.created[self._post]
        self._own = np.zeros(len(self._post))
        self._own_bits: dict[int, int] = {}
        self._reactions = np.zeros(len(sizes), dtype=np.intp)
        self._last_reaction = np.full(len(sizes), np.nan)
        self._newest_reacted = -math.inf
        self._answers: dict[float | None, _Answers] = {}
        self._pending = self._own_reactions()
        self.state = ranker.initial_state()

    def _own_reactions(self) -> list[tuple[float, int, int]]:
        """The time, slot and kind of each of the user's reactions to a friend, latest first."""
        history = self._history
        rows = history.by_user[self._user]
        rows = rows[history.friends_since[rows] < np.inf][::-1]
        by_code = np.argsort(self._post)
        slots = by_code[np.searchsorted(self._post, history.post[rows], sorter=by_code)]
        columns = history.time[rows].tolist(), slots.tolist(), history.kind_bit[rows].tolist()
        return list(zip(*columns, strict=True))

    def inbox(self, now: float, conditions: Conditions) -> tuple[Inbox, Ints]:
        """What the friends offer at `now`, and which of the log's posts each row is."""
        while self._pending and self._pending[-1][0] < now:
            self._react(*self._pending.pop())
        inbox, slots = self._ask(now, conditions)
        return inbox, self._post[slots]

    def _react(self, now: float, slot: int, kind_bit: int) -> None:
        friend = int(self._friend_of[slot])
        if slot not in self._own_bits:
            if len(self.state) and self._since[friend] < now:
                self._learn(now, friend, slot)
            self._reactions[friend] += 1
            self._last_reaction[friend] = now
            # A stranger has a slot only if they become a friend later, which must not show yet.
            if self._since[friend] <= now:
                self._newest_reacted = max(self._newest_reacted, float(self._created[slot]))
        self._own_bits[slot] = self._own_bits.get(slot, 0) | kind_bit
        self._own[slot] = RATING_OF_BITS[self._own_bits[slot]]
        for answers in self._answers.values():
            answers.until[friend] = -np.inf

    def _learn(self, now: float, friend: int, slot: int) -> None:
        answers = self._answers_of(None)
        if not answers.after[friend] < now <= answers.until[friend]:
            self._refresh(answers, friend, now)
        if not answers.offered[slot]:
            return
        if self._ranker.studies(self.state):
            inbox, slots = self._ask(now, Conditions())
        else:
            slots = np.array([slot])
            inbox = self._gather(answers, slots, self._ties(answers, now))
        self.state = self._ranker.learn(inbox, int(slots.searchsorted(slot)), now, self.state)

    def _ask(self, now: float, conditions: Conditions) -> tuple[Inbox, Ints]:
        answers = self._answers_of(conditions.posts_returned)
        heard, as_of = self._reach(self._ties(answers, now), now, conditions)
        count = len(heard)
        stale = heard & ((as_of <= answers.after[:count]) | (as_of > answers.until[:count]))
        for friend in stale.nonzero()[0].tolist():
            self._refresh(answers, friend, float(as_of[friend]))
        slots = answers.offered[: self._starts[count]].nonzero()[0]
        if not heard.all():
            slots = slots[heard[self._friend_of[slots]]]
        return self._gather(answers, slots, self._ties(answers, now)), slots

    def _reach(self, ties: Ties, now: float, conditions: Conditions) -> tuple[Flags, Floats]:
        """Which friends give an answer, and the time at which each made it."""
        count = len(ties.reactions)
        heard, as_of = np.ones(count, dtype=bool), np.full(count, now)
        if conditions.friends_asked == 1 and not conditions.offline:
            return heard, as_of
        turn, luck = chance(self._seed, self._history.people[self._user], now).random((2, count))
        asked = math.ceil(conditions.friends_asked * count)
        k2 = asked * K2 // (K1 + K2)
        heard[:] = False
        # A log does not record asks, so whose turn it is falls at random.
        heard[select_friends(replace(ties, last_asked=turn), now, asked - k2, k2)] = True
        away = luck < conditions.offline
        if not conditions.mailboxes:
            return heard & ~away, as_of
        # A friend refreshes the mailbox on leaving and on posting.
        left = np.full(len(self._friends), now - ABSENCE)
        fresh = ((self._created >= now - ABSENCE) & (self._created < now)).nonzero()[0]
        np.maximum.at(left, self._friend_of[fresh], np.nextafter(self._created[fresh], np.inf))
        return heard, np.where(away, left[:count], now)

    def _refresh(self, answers: _Answers, friend: int, now: float) -> None:
        person, start, stop = int(self._friends[friend]), self._starts[friend], self._starts[friend + 1]
        author = self._authors[person]
        after, until = author.steady(now)
        answers.after[friend], answers.until[friend] = after, until
        answers.offered[start:stop] = False
        matrix, skipped = author.matrix(self._user, self._own[start:stop], now)
        if not len(matrix.own):
            return
        limit = self._limit
        if answers.share is not None:
            limit = math.ceil(answers.share * np.count_nonzero(matrix.own == 0))
        offer = self._ranker.answer(matrix, limit, now, self._authors.rng(person, self._user, after))
        try:
            numbers = (offer.score, offer.popularity, offer.basis, offer.posts_since_first)
            if any(np.isnan(each).any() for each in numbers):
                raise UserError(f"{self._ranker.name} gave NaN in an answer. Give each post a number.")
            slots = np.arange(start + skipped, start + skipped + len(matrix.own))[offer.post[:limit]]
            answers.score[slots] = offer.score[:limit]
            answers.popularity[slots] = offer.popularity[:limit]
            answers.basis[slots] = offer.basis[:limit]
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise UserError(
                f"{self._ranker.name} gave a bad answer: {error}. Return an Offer of arrays of one length."
            ) from error
        answers.offered[slots] = self._own[slots] == 0
        answers.posts_since_first[friend] = offer.posts_since_first

    def _answers_of(self, share: float | None) -> _Answers:
        if share not in self._answers:
            self._answers[share] = _Answers(len(self._friends), len(self._post), share)
        return self._answers[share]

    def _ties(self, answers: _Answers, now: float) -> Ties:
        count = self._since.searchsorted(now)
        return Ties(
            self._reactions[:count],
            self._last_reaction[:count],
            answers.posts_since_first[:count],
            np.zeros(count),
        )

    def _gather(self, answers: _Answers, slots: Ints, ties: Ties) -> Inbox:
        return Inbox(
            self._friend_of[slots],
            self._created[slots],
            answers.score[slots],
            answers.popularity[slots],
            answers.basis[slots],
            ties,
            self._newest_reacted,
        )
