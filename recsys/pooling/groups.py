"""Key holders: who is in which group, and how a group comes by its key."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from recsys.pooling.floors import MAX_CONTRIBUTORS, Floors, Refusal
from recsys.pooling.signing import SEAL_OVERHEAD, Signer, Verify, digest, seal, unseal

GROUP_SIZE = 8
MAX_GROUPS = 96
_KEY_BYTES = 32


@dataclass(frozen=True)
class Roster:
    """The members from whom one round's groups are drawn. The coordinator is never among them."""

    pool: bytes
    number: int
    members: tuple[str, ...]

    @cached_property
    def id(self) -> bytes:
        return digest("roster", self.pool, self.number, *self.members)

    @cached_property
    def groups(self) -> list[list[str]]:
        drawn = sorted(self.members, key=lambda member: digest("draw", self.id, member))
        count = min(MAX_GROUPS, len(drawn) // GROUP_SIZE)
        return [drawn[group * GROUP_SIZE : (group + 1) * GROUP_SIZE] for group in range(count)]

    @cached_property
    def group_of(self) -> dict[str, int]:
        return {holder: group for group, holders in enumerate(self.groups) for holder in holders}

    @property
    def quorum(self) -> int:
        """Over 60% of the key holders. Two such sets share over 20%, who would have to sign twice."""
        return len(self.group_of) * 3 // 5 + 1

    def check(self, floors: Floors, coordinator: str) -> None:
        if list(self.members) != sorted(set(self.members)) or coordinator in self.members:
            raise Refusal("a roster lists each member once, in order, and not the coordinator")
        if not floors.contributors - 1 <= len(self.members) <= MAX_CONTRIBUTORS:
            raise Refusal(f"a roster needs {floors.contributors - 1} to {MAX_CONTRIBUTORS} members")

    def own_group(self, member: str) -> int:
        if member not in self.group_of:
            raise Refusal("not a key holder of this round")
        return self.group_of[member]


@dataclass(frozen=True)
class Enrolment:
    """A member's signed statement of the key to which group secrets are sealed."""

    member: str
    key: bytes
    signature: bytes

    def check(self, pool: bytes, verify: Verify) -> None:
        verify(self.member, "pool-enrolment", digest(pool, self.key), self.signature)


@dataclass(frozen=True)
class GroupKey:
    """One group's public key, and its secret sealed to each holder in turn."""

    dealer: str
    public: bytes
    secrets: bytes
    signature: bytes

    def check(self, roster: Roster, group: int, verify: Verify) -> None:
        if roster.group_of.get(self.dealer) != group:
            raise Refusal("a group's key must come from one of its own holders")
        if len(self.secrets) != GROUP_SIZE * (_KEY_BYTES + SEAL_OVERHEAD):
            raise Refusal("a group's secret must be sealed to each of its holders")
        verify(self.dealer, "pool-key", digest(roster.id, self.public, self.secrets), self.signature)

    def open(self, roster: Roster, holder: Signer) -> X25519PrivateKey:
        size = _KEY_BYTES + SEAL_OVERHEAD
        start = size * roster.groups[roster.own_group(holder.peer_id)].index(holder.peer_id)
        secret = unseal(self.secrets[start : start + size], holder.box_key, digest("secret", roster.id))
        key = X25519PrivateKey.from_private_bytes(secret) if secret else None
        if key is None or key.public_key().public_bytes_raw() != self.public:
            raise Refusal("the dealer did not give this holder the group's secret")
        return key


def enrol(pool: bytes, member: Signer) -> Enrolment:
    key = member.box_key.public_key().public_bytes_raw()
    return Enrolment(member.peer_id, key, member.sign("pool-enrolment", digest(pool, key)))


def deal_key(roster: Roster, dealer: Signer, holders: Sequence[Enrolment], verify: Verify) -> GroupKey:
    """A new key for the dealer's group. Any one holder can deal, since all come to know the secret."""
    if [holder.member for holder in holders] != roster.groups[roster.own_group(dealer.peer_id)]:
        raise Refusal("those are not the holders that the roster gives this group")
    for holder in holders:
        holder.check(roster.pool, verify)
    key = X25519PrivateKey.generate()
    public, context = key.public_key().public_bytes_raw(), digest("secret", roster.id)
    secrets = b"".join(seal(key.private_bytes_raw(), holder.key, context) for holder in holders)
    return GroupKey(
        dealer.peer_id, public, secrets, dealer.sign("pool-key", digest(roster.id, public, secrets))
    )
