"""One user's peer, walked forward through a log: it asks its friends, merges their answers and learns."""

import math
from dataclasses import replace

import numpy as np

from recsys.errors import UserError
from recsys.evaluation.authors import Authors, ids_and_text
from recsys.evaluation.conditions import Conditions, chance
from recsys.evaluation.history import RATING_OF_BITS
from recsys.p2pcf import ANSWER_POSTS, K1, K2, Inbox, Past, Ranker, Ties, select_friends
from recsys.p2pcf.arrays import Flags, Floats, Ints
from recsys.p2pcf.asker import NO_PAST, REMEMBERED

# The bodies of a peer's messages, in bytes. An envelope and the transport add the same to every ranker's.
ASK_BYTES, UNCHANGED_BYTES, ANSWER_BYTES, ENTRY_BYTES, UPLOADED_BYTES = 18, 20, 23, 45, 28


class _Answers:
    """Each friend's latest answer. A slot is one post of one friend."""

    def __init__(self, friends: int, slots: int, share: float | None) -> None:
        self.share = share
        self.after, self.until = np.zeros(friends), np.full(friends, -np.inf)  # an answer's lifetime
        self.posts_since_first = np.zeros(friends, dtype=np.intp)
        self.offered = np.zeros(slots, dtype=bool)
        self.score = np.zeros(slots)
        self.popularity = np.zeros(slots, dtype=np.intp)
        self.basis = np.zeros(slots, dtype=np.intp)
        self.recent, self.visitors = np.zeros(slots), np.zeros(slots)


class Asker:
    """One simulated reader. Times must not decrease from one call to the next."""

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
        self._met = self._posts_met()
        self._visited = history.visits.time[history.visits.by_user[user]]
        self.state = ranker.initial_state()
        self.cost = 0.0  # of the latest inbox, in bytes

    def _posts_met(self) -> tuple[Ints, Floats, Floats, Ints]:
        """The posts that the user is ever shown or reacts to, oldest first.

        With each come the time when they first met it, the time of their reaction, and its author's index
        among their friends.
        """
        history, seen = self._history, self._history.seen
        reacted, shown = history.by_user[self._user], seen.by_user[self._user]
        reacted = reacted[history.first[reacted]]
        posts, place = np.unique(
            np.concatenate([history.post[reacted], seen.post[shown]]), return_inverse=True
        )
        met, liked = np.full((2, len(posts)), np.inf)
        liked[place[: len(reacted)]] = history.time[reacted]
        met[place[len(reacted) :]] = seen.time[shown]
        friend = {person: index for index, person in enumerate(self._friends.tolist())}
        author = np.array(
            [friend.get(each, -1) for each in history.post_author[posts].tolist()], dtype=np.intp
        )
        order = np.argsort(history.created[posts], kind="stable")
        return posts[order], np.minimum(met, liked)[order], liked[order], author[order]

    def _past(self, now: float, friends: int, without: int) -> Past:
        posts, met, liked, author = self._met
        rows = ((met < now) & (posts != without)).nonzero()[0][-REMEMBERED:]
        posts, liked, author = posts[rows], liked[rows], author[rows]
        return Past(
            np.where(author < friends, author, -1),
            self._history.created[posts],
            np.where(liked < now, liked, np.nan),
            self._history.words[posts],
        )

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
        inbox, slots, as_of = self._ask(now, conditions)
        self.cost = self._cost(inbox, as_of, now, self._answers_of(conditions.posts_returned))
        return inbox, self._post[slots]

    def _cost(self, inbox: Inbox, as_of: Floats, now: float, answers: _Answers) -> float:
        """The user still holds the answers from their previous row, so only those that changed come whole."""
        earlier = int(self._visited.searchsorted(now))
        previous = self._visited[earlier - 1] if earlier else -np.inf
        count, live = len(as_of), as_of == now
        changed = (answers.after[:count] >= previous) | (self._last_reaction[:count] >= previous)
        entries = np.bincount(inbox.author, minlength=count)
        asked = ASK_BYTES + np.where(changed, ANSWER_BYTES + ENTRY_BYTES * entries, UNCHANGED_BYTES)
        return float(asked[live].sum() + UPLOADED_BYTES * entries[changed & ~live].sum())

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
            inbox, slots, _ = self._ask(now, Conditions(), int(self._post[slot]))
        else:
            slots = np.array([slot])
            inbox = self._gather(answers, slots, self._ties(answers, now), NO_PAST)
        self.state = self._ranker.learn(inbox, int(slots.searchsorted(slot)), now, self.state)

    def _ask(self, now: float, conditions: Conditions, chosen: int = -1) -> tuple[Inbox, Ints, Floats]:
        """The inbox, its slots, and the time at which each friend made their answer: nan if they
        gave none.
        """
        answers = self._answers_of(conditions.posts_returned)
        heard, as_of = self._reach(self._ties(answers, now), now, conditions)
        count = len(heard)
        stale = heard & ((as_of <= answers.after[:count]) | (as_of > answers.until[:count]))
        for friend in stale.nonzero()[0].tolist():
            self._refresh(answers, friend, float(as_of[friend]))
        slots = answers.offered[: self._starts[count]].nonzero()[0]
        if not heard.all():
            slots = slots[heard[self._friend_of[slots]]]
        inbox = self._gather(answers, slots, self._ties(answers, now), self._past(now, count, chosen))
        return inbox, slots, np.where(heard, as_of, np.nan)

    def _reach(self, ties: Ties, now: float, conditions: Conditions) -> tuple[Flags, Floats]:
        """Which friends give an answer, and the time at which each made it."""
        count = len(ties.reactions)
        heard, as_of = np.ones(count, dtype=bool), np.full(count, now)
        if conditions.friends_asked == 1 and not (conditions.offline or conditions.trace):
            return heard, as_of
        turn, luck = chance(self._seed, self._history.people[self._user], now).random((2, count))
        asked = math.ceil(conditions.friends_asked * count)
        k2 = asked * K2 // (K1 + K2)
        heard[:] = False
        # A log does not record asks, so whose turn it is falls at random.
        heard[select_friends(replace(ties, last_asked=turn), now, asked - k2, k2)] = True
        left = conditions.left(self._friends[:count], now, luck)
        if not conditions.mailboxes:
            return heard & (left == now), as_of
        # A friend refreshes the mailbox on leaving and on posting.
        posted = (self._created[: self._starts[count]] < now).nonzero()[0]
        np.maximum.at(left, self._friend_of[posted], np.nextafter(self._created[posted], np.inf))
        return heard & np.isfinite(left), left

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
            answers.recent[slots] = matrix.recent[offer.post[:limit]]
            answers.visitors[slots] = matrix.visitors[offer.post[:limit]]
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

    def _gather(self, answers: _Answers, slots: Ints, ties: Ties, past: Past) -> Inbox:
        posts = self._post[slots]
        return Inbox(
            self._friend_of[slots],
            self._created[slots],
            answers.score[slots],
            answers.popularity[slots],
            answers.basis[slots],
            ties,
            self._newest_reacted,
            answers.recent[slots],
            answers.visitors[slots],
            self._history.words[posts],
            past,
            *ids_and_text(self._history, posts),
        )
