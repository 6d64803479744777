"""Which records a peer takes from a person's devices."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from overlay.delivery.rosters import Rosters
from overlay.history.signers import News, read_news, signers_of, standing
from overlay.history.store import Held, Store
from overlay.wire import limits
from overlay.wire.errors import Violation
from overlay.wire.kinds import Kind, Sort, is_chained
from overlay.wire.spaces import Parsed


class Vetted(NamedTuple):
    kept: list[Parsed]  # those that may count
    doubted: set[bytes]  # the ids of those among them that count only if a cut leads back to them
    early: list[Parsed]  # by a device that we know to be out, in a space that has no cut yet


class Vetting:
    def __init__(self, me: str, store: Store, rosters: Rosters) -> None:
        self._me, self._store, self._rosters = me, store, rosters

    def news(self, held: Held, records: Sequence[Parsed]) -> list[Parsed]:
        """The DEVICES records that are worth keeping. Their rosters are learnt in any case."""
        by_person: defaultdict[str, list[News]] = defaultdict(list)
        space = held.space
        for record in records:
            with suppress(Violation):
                if record.is_signed():
                    news, person = read_news(record), record.writer
                    known = space.sort is not Sort.PUBLIC or person == space.owner
                    self._rosters.learn(person, news.body.roster, keep=known)
                    if space.sort is Sort.OWN:
                        self._rosters.keep_escrow(person, news.body.escrow)
                    by_person[person].append(news)
        return [each.record for person, new in by_person.items() for each in self._fresh(held, person, new)]

    def sort_out(self, held: Held, records: Sequence[Parsed]) -> Vetted:
        store, revokers = self._store, self._rosters.with_revocations()
        (kept, doubted, early), members = Vetted([], set(), []), store.roster(held).members
        for record in records:
            signers = store.signers(held, person := record.writer)
            if record.device not in signers.devices.active:
                if is_chained(record.kind) and record.device in signers.former:
                    doubted.add(record.id)
                elif not signers.accepts(record):
                    continue
            elif person != self._me and record.device not in revokers.get(person, signers.devices).active:
                # We know from elsewhere that the device is out. So its records wait for the cut, after which
                # we fetch those that it names. A former member writes no cut, but their removal already hides
                # anything new, so only their deletions are held back.
                cut_comes = person in members or held.space.sort is Sort.PUBLIC
                if cut_comes or record.kind == Kind.DELETE:
                    early.append(record)
                    continue
            kept.append(record)
        return Vetted(kept, doubted, early)

    def _fresh(self, held: Held, person: str, new: list[News]) -> list[News]:
        """Those of a person's new DEVICES records that count, and that there is room for."""
        stored = self._store.news(held, person)
        counting = standing(person, [*stored, *new])
        fresh = [each for each in counting if each in new]
        if len(counting) > limits.MAX_DEVICE_RECORDS:
            # A thief must not use up the room that the record which revokes them needs.
            rank = self._store.signers(held, person).devices.rank
            roomy = len(counting) <= 2 * limits.MAX_DEVICE_RECORDS
            fresh = [each for each in fresh if roomy and each.devices.rank > rank]
        return [] if not fresh or self._rewrites(held, person, counting) else fresh

    def _rewrites(self, held: Held, person: str, news: Sequence[News]) -> bool:
        """Whether a cut would undo its person's leaving a circle, or what they did in a term that is over.

        Anyone can revoke a device of their own, and that must not take the circle back to where it was.
        """
        if held.space.sort is not Sort.CIRCLE:
            return False
        roster, signers = self._store.roster(held), signers_of(person, news)
        return any(
            change.is_departure or change.body.term != roster.organisers.get(person)
            for change in roster.valid
            if change.writer == person
            and not change.draft
            and not signers.accepts_from(change.device, change.id)
        )
