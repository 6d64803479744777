"""What people did, and what must follow from it. It imports nothing of the product.

An answer is the set of outcomes that are allowed: YES, NO, or EITHER where a race or a lost home decides.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from itertools import permutations

from tests.model.rosters import ADMISSIONS, Roster

YES, NO, EITHER = frozenset([True]), frozenset([False]), frozenset([True, False])


@dataclass(eq=False)
class Writing:
    """A post, a reply, an edit or a deletion that the product accepted."""

    label: str  # its text, which no other has
    kind: str
    by: str
    home: object
    id: str = ""
    target: "Writing | None" = None  # what it answers, edits or deletes
    audience: str = ""  # a post's
    knew: frozenset = frozenset()  # the labels of all that its home held
    orphaned: bool = False  # its home has since been destroyed
    unsure: bool = False  # a reply that may have crossed the end of a friendship
    settled: bool = False  # a calm has passed since
    withheld: set = field(
        default_factory=set
    )  # those whom its writer may have been blocking when it was sealed

    def __repr__(self):
        return f"<{self.by}'s {self.kind} {self.label} for {self.post.audience}>"

    @property
    def post(self):
        return self.target.post if self.target else self


@dataclass(eq=False)
class Choice:
    value: bool
    knew: frozenset


@dataclass
class Secret:
    """One encrypted record, and what its writer knew when sealing it."""

    what: str
    owner: str
    shut_out: set  # by a block, or as no friend of the owner
    roster: frozenset | None = None  # in the circle: the changes that its writer had to know of


@dataclass
class Bond:
    allowed: frozenset = NO
    ended: bool = False  # since the last calm, like the next two
    begun: bool = False
    under_way: bool = False  # an acceptance may still be on its way


class Reference:
    def __init__(self, people, founder):
        self.people, self.founder = people, founder
        self.writings, self.changes, self.secrets = [], [], {}
        self.choices = defaultdict(list)  # by (who, "blocks" or "befriends", whom)
        self.bonds = defaultdict(Bond)  # by pair
        self.forgetful = set()  # since the last calm, a restore may have lost choices of theirs for good
        self.ever_forgetful = set()
        self.roster_of = cache(lambda changes: Roster(founder, changes))

    @property
    def roster(self):
        return self.roster_of(frozenset(self.changes))

    def rivals(self):
        """Resignations by two homes of one person that crossed. Each holder keeps the first that it saw."""
        departures = [each for each in self.changes if each.is_departure]
        return {
            one
            for one, other in permutations(departures, 2)
            if one.by == other.by and one not in other.knew and other not in one.knew
        }

    def rosters(self):
        """All that a holder may have."""
        without = [{c for c in self.changes if rival not in {c, *c.knew}} for rival in self.rivals()]
        return [self.roster, *(self.roster_of(frozenset(each)) for each in without)]

    # Choices: the last one stands, and of two that did not know of each other, either may.

    def choose(self, known, who, subject, whom, value):
        """`known` holds the choices that the home knows of, and gains this one."""
        self.choices[who, subject, whom].append(choice := Choice(value, frozenset(known)))
        known.add(choice)
        if value == (subject == "befriends"):
            self.let_in(who, {whom}, circle=subject == "blocks")

    def chosen(self, who, subject, whom, known=None):
        """With `known`, what a home that knows only those may believe."""
        choices = self.choices[who, subject, whom]
        if who in self.forgetful and any(choice.value for choice in choices):
            return EITHER
        last = [each for each in choices if not any(each in other.knew for other in choices)]
        values = {each.value for each in last} or {False}
        if known is not None and known.isdisjoint(last):
            values |= {False, *(each.value for each in choices)}
        return frozenset(values)

    def forget(self, who):
        self.forgetful.add(who)
        self.ever_forgetful.add(who)
        for other in self.people:
            if any(choice.value for choice in self.choices[who, "befriends", other]):
                self.bonds[frozenset((who, other))].allowed = EITHER
                self.let_in(who, {other}, circle=False)
                self._doubt_replies(who, other, lambda reply: False)
        self.let_in(who, set(self.people), circle=True)

    def let_in(self, who, others, circle):
        """A new key opens the earlier ones, also if the home that takes it has not heard of a block."""
        for secret in self.secrets.values():
            if secret.owner == who and (secret.roster is not None) == circle and secret.what != "setting":
                secret.shut_out -= others

    # Friendships

    def befriend(self, one, other, finished, plain):
        """`plain` says that neither has had a second home, or a restored one, since the last calm."""
        bond = self.bonds[frozenset((one, other))]
        unblocked = self.chosen(one, "blocks", other) == self.chosen(other, "blocks", one) == NO
        bond.allowed = YES if unblocked and plain and not (bond.ended or bond.under_way) else EITHER
        bond.begun, bond.under_way = True, bond.under_way or not finished

    def part(self, known, who, whom, held, plain):
        """`who` unfriends or blocks `whom`, holding the writings labelled `held`."""
        bond = self.bonds[frozenset((who, whom))]
        decisive = not bond.under_way and (plain or not bond.begun)
        bond.allowed = NO if decisive and who not in self.forgetful else EITHER
        bond.ended = True
        if decisive:
            self.choose(known, who, "befriends", whom, False)
        self._doubt_replies(who, whom, lambda reply: plain and reply.label in held)
        self._doubt_replies(whom, who, lambda reply: plain and reply.settled)

    def upset(self):
        """An invite may lapse, or the only home that knew of it may go."""
        for bond in self.bonds.values():
            if bond.under_way:
                bond.allowed = EITHER

    def _doubt_replies(self, owner, friend, is_safe):
        for each in self.writings:
            if (each.kind, each.by, each.post.by, each.post.audience) == ("reply", friend, owner, "friends"):
                each.unsure |= not is_safe(each)

    # Secrets

    def may_open(self, person, secret):
        if person == secret.owner:
            return True
        if person in secret.shut_out:
            return False
        if secret.roster is None:
            return True
        # Whoever is let in afterwards, or turns out never to have been removed, gets the whole history.
        later = [change for change in self.changes if change not in secret.roster]
        views = [secret.roster, frozenset(self.changes), *(secret.roster | c.knew | {c} for c in later)]
        return any(change.deed in ADMISSIONS and change.whom == person for change in later) or any(
            person in self.roster_of(view).members for view in views
        )


class Outlook:
    """What each person must see, once all are online and nothing is on its way."""

    def __init__(self, model, members, friends, blocks, kept):
        """`friends` and `blocks` hold pairs. `kept(writing, people)` says if any of those holds it."""
        self._model, self._members, self._friends, self._blocks = model, members, friends, blocks
        self._kept, self._rosters = kept, model.rosters()

    def audience(self, post):
        if post.audience == "circle":
            return self._members
        friends = {post.by} | {each for each in self._model.people if (post.by, each) in self._friends}
        if post.audience == "public" and post.by in self._members:
            friends |= {
                each for each in self._members if self._blocks.isdisjoint([(each, post.by), (post.by, each)])
            }
        return friends

    def counts(self, writing):
        """Whether it is part of the history that its audience shares."""
        post = writing.post
        if post.audience == "circle" and writing.kind != "deletion":
            within = {writing.by in r.members or writing.label in r.cut(writing.by) for r in self._rosters}
            if within != YES:
                return frozenset(within)
        if writing.unsure or (writing.orphaned and not self._kept(writing, self.audience(post))):
            return EITHER
        return YES

    def is_erased(self, writing, viewer, home):
        """YES if a deletion must have reached this home."""
        parts = {writing, writing.post}
        deletions = [
            each for each in self._model.writings if each.kind == "deletion" and each.target in parts
        ]
        reached = viewer is None or viewer in self.audience(writing.post)
        if any(each.home is home or (reached and self.counts(each) == YES) for each in deletions):
            return YES
        return EITHER if deletions else NO

    def shows(self, writing, viewer, home, saw):
        """`saw` holds the labels that this home showed at an earlier calm."""
        erased = self.is_erased(writing, viewer, home)
        if erased == YES or (viewer, writing.by) in self._blocks:
            return NO
        reaches = self._reaches(writing, viewer, home, saw)
        return reaches | erased - YES if erased == EITHER else reaches

    def texts(self, post, viewer, home, saw):
        """The texts that a post may have: no edit gives way to one that it knew of."""
        edits = {
            each: self._reaches(each, viewer, home, saw)
            for each in self._model.writings
            if each.kind == "edit" and each.target is post
        }
        sure = [each for each, reaches in edits.items() if reaches == YES]
        possible = [each for each, reaches in edits.items() if reaches != NO] + [post] * (not sure)
        return {each.label for each in possible if not any(each.label in other.knew for other in sure)}

    def _reaches(self, writing, viewer, home, saw):
        if writing.home is home:
            return YES
        counts = self.counts(writing)
        if viewer not in self.audience(writing.post):
            return YES if writing.label in saw and counts == YES and writing.settled else EITHER
        if viewer == writing.by:
            return counts | YES
        # Only a new key opens what a blocked member missed, and only a member can take one.
        mended = (writing.by, viewer) not in self._blocks and writing.by in self._members
        if viewer in writing.withheld and not mended and writing.label not in saw:
            return counts | NO
        return counts
