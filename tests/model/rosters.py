"""The table under "Rosters" in docs/history.md, said plainly. It imports nothing of the product."""

from dataclasses import dataclass
from functools import cache

ENDINGS = "remove", "demote"
ADMISSIONS = "add", "promote"


@dataclass(frozen=True, eq=False, repr=False)
class Change:
    by: str
    deed: str
    whom: str
    knew: frozenset  # every change that its writer built on
    term: "Change | None"  # the promotion by which its writer acted, or None for the founder
    order: tuple  # decides seniority between promotions
    held: frozenset = frozenset()  # a removal's: what the remover held of the removed person's writing

    def __repr__(self):
        return f"<{self.order[0]}: {self.by} {self.deed} {self.whom}>"

    @property
    def is_departure(self):
        return self.deed in ENDINGS and self.by == self.whom


def _seniority(term):
    return term.order if term else ()


def _precedes(earlier, later):
    """None stands for the founding, which precedes everything."""
    return later is not None and (earlier is None or earlier in later.knew)


class Roster:
    def __init__(self, founder, changes):
        self.founder, self.changes = founder, sorted(changes, key=lambda change: change.order)
        self.stands = cache(self._stands)
        people = dict.fromkeys([founder, *(each.whom for each in self.changes if each.deed in ADMISSIONS)])
        self.members = {person for person in people if self._is_member(person)}
        terms = [(founder, None), *((each.whom, each) for each in self._standing(["promote"]))]
        lasting = [person for person, term in terms if not self._ends_of(person, term)]
        self.organisers = [person for person in dict.fromkeys(lasting) if person in self.members]

    def cut(self, person):
        """What still counts of someone who is out: all that their last removers held."""
        removals = self._standing(["remove"], person)
        last = [each for each in removals if not any(each in other.knew for other in removals)]
        return frozenset().union(*(each.held for each in last))

    def _about(self, deeds, whom=None):
        return [each for each in self.changes if each.deed in deeds and whom in (None, each.whom)]

    def _standing(self, deeds, whom=None):
        return [each for each in self._about(deeds, whom) if self.stands(each)]

    def _admissions(self, person):
        return [None] * (person == self.founder) + self._standing(ADMISSIONS, person)

    def _is_member(self, person):
        """A removal wins over any admission that did not know of it."""
        removals = self._standing(["remove"], person)
        return any(all(_precedes(each, added) for each in removals) for added in self._admissions(person))

    def _ends_of(self, person, term):
        """What ends a term: a senior's word, or a resignation that no such word overtook."""
        endings = [each for each in self._about(ENDINGS, person) if not _precedes(each, term)]
        seniors = [e for e in endings if not e.is_departure and _seniority(e.term) < _seniority(term)]
        imposed = [each for each in seniors if self.stands(each)]
        own = [e for e in endings if e.is_departure and all(e in other.knew for other in imposed)]
        return imposed + own

    def _stands(self, change):
        if change.is_departure:
            return self._was_in(change)
        term = change.term
        if (term.whom if term else self.founder) != change.by or (term and not self.stands(term)):
            return False
        if not all(change in ending.knew for ending in self._ends_of(change.by, term)):
            return False
        return not (change.deed in ENDINGS and self._is_against_a_senior(change))

    def _is_against_a_senior(self, change):
        terms = [None] * (change.whom == self.founder) + self._about(["promote"], change.whom)
        return any(
            not any(ending in change.knew for ending in self._ends_of(change.whom, term))
            for term in terms
            if _seniority(term) < _seniority(change.term) and (term is None or self.stands(term))
        )

    def _was_in(self, departure):
        removals = [
            each
            for each in self._about(["remove"], departure.by)
            if (each in departure.knew or not each.is_departure) and self.stands(each)
        ]
        return any(
            _precedes(added, departure)
            and all(_precedes(each, added) or departure in each.knew for each in removals)
            for added in self._admissions(departure.by)
        )
