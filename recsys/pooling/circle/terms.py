"""The terms of a round in a circle, and the floors and quorums that follow from the circle's size."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from recsys.pooling.floors import FEWEST_CONTRIBUTORS, MAX_ITEMS, Refusal
from recsys.pooling.groups import Enrolment
from recsys.pooling.rounds import Approval
from recsys.pooling.signing import Verify, digest

MAX_CIRCLE = 500
KEY_BYTES = 8
MAX_PAIRED = 100
"""In a larger catalogue, members share too few pairs of items for products to rise above their noise."""


def floor_for(circle: int) -> int:
    """The fewest contributors to a sum: ten, and most of the roster."""
    return max(FEWEST_CONTRIBUTORS, circle // 2 + 1)


def threshold_for(circle: int) -> int:
    """How many key holders' shares unmask: a third of the roster."""
    return -(-max(circle, FEWEST_CONTRIBUTORS) // 3)


def item_key(item: str) -> bytes:
    """Members hold a growing catalogue in different orders, so a round names items by these."""
    return digest("item", item)[:KEY_BYTES]


@dataclass(frozen=True)
class Terms:
    """`pool` and `coordinator` come from the pool's charter, never from a request."""

    pool: bytes
    coordinator: str
    number: int
    circle: int
    """How many people the roster holds."""
    holders: tuple[Enrolment, ...]
    """All who take part but the coordinator, who alone sees the masked cells and so holds no share."""
    items: tuple[bytes, ...]

    @cached_property
    def id(self) -> bytes:
        seats = (part for holder in self.holders for part in (holder.member, holder.key))
        return digest("circle round", self.pool, self.number, self.circle, b"".join(self.items), *seats)

    @cached_property
    def seats(self) -> dict[str, int]:
        """Each holder's place, from 1: the point at which their share is taken."""
        return {holder.member: place for place, holder in enumerate(self.holders, 1)}

    @property
    def floor(self) -> int:
        return floor_for(self.circle)

    @property
    def threshold(self) -> int:
        return threshold_for(self.circle)

    def quorum(self, contributors: int) -> int:
        """The approvals that a set of that size needs. Two sets would take `threshold` holders signing twice.

        It is half of (holders + threshold), rounded up. For the set of all members it is rounded down,
        which is safe because there is only one such set.
        """
        return (len(self.holders) + self.threshold + (contributors <= len(self.holders))) // 2

    def seat(self, member: str) -> int:
        if member not in self.seats:
            raise Refusal("not a key holder of this round")
        return self.seats[member]

    def check(self) -> None:
        members = [holder.member for holder in self.holders]
        if members != sorted(set(members)) or self.coordinator in members:
            raise Refusal("a round lists each key holder once, in order, and not the coordinator")
        if not self.floor <= len(members) + 1 <= self.circle <= MAX_CIRCLE:
            raise Refusal(f"a round takes most of a circle of up to {MAX_CIRCLE}, and at least {self.floor}")
        if not 1 <= len(set(self.items)) == len(self.items) <= MAX_ITEMS:
            raise Refusal(f"a round lists 1 to {MAX_ITEMS} items, each once")

    def fits(self, roster: Collection[str]) -> bool:
        """Whether everyone in it is on this roster, and its floors are as high as this roster's."""
        return (
            all(member in roster for member in (self.coordinator, *self.seats))
            and self.floor >= floor_for(len(roster))
            and self.threshold >= threshold_for(len(roster))
        )

    def check_for(self, roster: Collection[str], verify: Verify) -> None:
        """What a member makes sure of before they contribute, by the roster that they hold themselves."""
        self.check()
        if not self.fits(roster):
            raise Refusal("the round does not fit the circle's roster")
        for holder in self.holders:
            holder.check(self.pool, verify)

    def set_id(self, members: Sequence[str]) -> bytes:
        """Names a set of contributors, and refuses one too small to unmask.

        An empty one calls the round off.
        """
        if list(members) != sorted(set(members)) or not set(members) <= {self.coordinator, *self.seats}:
            raise Refusal("a set lists members of its round, each once and in order")
        if 0 < len(members) < self.floor:
            raise Refusal(f"the set has {len(members)} of the {self.floor} contributors that a sum needs")
        return digest("set", self.id, *members)

    def check_approval(self, chosen: bytes, approval: Approval, verify: Verify) -> None:
        self.seat(approval.holder)
        verify(approval.holder, "pool-approval", chosen, approval.signature)

    def certified(self, members: Sequence[str], approvals: Sequence[Approval], verify: Verify) -> bytes:
        """The set's id, if a quorum has approved it."""
        chosen, distinct = self.set_id(members), {approval.holder: approval for approval in approvals}
        if len(distinct) < (quorum := self.quorum(len(members))):
            raise Refusal(f"the set has {len(distinct)} of the {quorum} approvals that it needs")
        for approval in distinct.values():
            self.check_approval(chosen, approval, verify)
        return chosen
