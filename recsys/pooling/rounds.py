"""One round: its terms, a member's contribution to it, and the statements that close it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from recsys.pooling.cells import Cells, plain_cells, read_cells
from recsys.pooling.floors import MAX_CONTRIBUTORS, Floors, Refusal
from recsys.pooling.groups import GroupKey, Roster
from recsys.pooling.masks import SEED_BYTES, add_masks
from recsys.pooling.signing import SEAL_OVERHEAD, Signer, Verify, digest, seal, unseal

SEALED_SEED = SEED_BYTES + SEAL_OVERHEAD


@dataclass(frozen=True)
class Round:
    """`items`, `floors` and `coordinator` come from the pool's charter, never from a request."""

    items: int
    floors: Floors
    coordinator: str
    roster: Roster
    keys: tuple[GroupKey, ...]

    @cached_property
    def id(self) -> bytes:
        # The id covers the groups' keys. Otherwise the coordinator could show one member a key of their
        # own, and then unmask that member alone.
        return digest("round", self.roster.id, *(key.public for key in self.keys))

    def check(self, verify: Verify) -> None:
        self.roster.check(self.floors, self.coordinator)
        if len(self.keys) != len(self.roster.groups):
            raise Refusal("a round needs one key for each group")
        for group, key in enumerate(self.keys):
            key.check(self.roster, group, verify)


@dataclass(frozen=True)
class Header:
    """The signed part of a contribution, which is all that key holders see of it."""

    member: str
    flags: bytes
    seeds: bytes
    signature: bytes

    @cached_property
    def id(self) -> bytes:
        return digest(self.flags, self.seeds)

    def check(self, round: Round, verify: Verify) -> None:
        read_cells(self.flags, round.items)
        if len(self.seeds) != len(round.keys) * SEALED_SEED:
            raise Refusal("a contribution needs one sealed seed for each group")
        verify(self.member, "pool-contribution", digest(round.id, self.id), self.signature)

    def seed(self, round: Round, group: int, key: X25519PrivateKey) -> bytes | None:
        sealed = self.seeds[group * SEALED_SEED : (group + 1) * SEALED_SEED]
        return unseal(sealed, key, digest("seed", round.id, self.member))


def contribute(
    round: Round, member: Signer, ratings: Mapping[int, int], verify: Verify
) -> tuple[Header, Cells]:
    """Mask `ratings`, in steps by item number. Returns the header and the cells after the flags.

    A rating must go into one contribution, ever: two sums that share ratings can be subtracted.
    """
    round.check(verify)
    seeds = [os.urandom(SEED_BYTES) for _ in round.keys]
    cells = plain_cells(round.items, ratings)
    add_masks(cells, seeds)
    # The context stops anyone from passing this member's seeds off as another's.
    context = digest("seed", round.id, member.peer_id)
    sealed = b"".join(seal(seed, key.public, context) for seed, key in zip(seeds, round.keys, strict=True))
    flags = cells[: round.items].tobytes()
    signature = member.sign("pool-contribution", digest(round.id, digest(flags, sealed)))
    return Header(member.peer_id, flags, sealed, signature), cells[round.items :]


def set_id(round: Round, contributors: Sequence[tuple[str, bytes]]) -> bytes:
    """Names a set of (member, header id). Refuses a set that is too small to unmask."""
    members = [member for member, _ in contributors]
    if members != sorted(set(members)) or len(members) > MAX_CONTRIBUTORS:
        raise Refusal(f"a set lists up to {MAX_CONTRIBUTORS} contributors, each once and in order")
    if len(members) < round.floors.contributors:
        raise Refusal(
            f"the set has {len(members)} of the {round.floors.contributors} contributors that a sum needs"
        )
    return digest("set", round.id, *(part for pair in contributors for part in pair))


@dataclass(frozen=True)
class Approval:
    """A key holder's word that this set, and no other, may be unmasked in this round."""

    holder: str
    signature: bytes

    def check(self, round: Round, set_id: bytes, verify: Verify) -> None:
        round.roster.own_group(self.holder)
        verify(self.holder, "pool-approval", set_id, self.signature)


def check_quorum(round: Round, set_id: bytes, approvals: Sequence[Approval], verify: Verify) -> None:
    distinct = {approval.holder: approval for approval in approvals}
    if len(distinct) < round.roster.quorum:
        raise Refusal(f"the set has {len(distinct)} of the {round.roster.quorum} approvals that it needs")
    for approval in distinct.values():
        approval.check(round, set_id, verify)


@dataclass(frozen=True)
class Share:
    """The sum of one group's masks over a set, for the flags or for the selected cells."""

    holder: str
    cells: bytes
    signature: bytes

    def check(self, round: Round, subject: bytes, count: int, verify: Verify) -> int:
        """Returns the group that the share speaks for."""
        read_cells(self.cells, count)
        verify(self.holder, "pool-share", digest(subject, self.cells), self.signature)
        return round.roster.own_group(self.holder)
