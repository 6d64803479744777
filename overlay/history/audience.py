"""What history must be told of the people whom this peer knows."""

from typing import Protocol


class Audience(Protocol):
    def blocked(self) -> frozenset[str]:
        """Those who are left out of our keys, and get nothing of ours."""

    def personal_friends(self) -> list[str]:
        """The readers of our friends space, those whom we have known longest first."""

    def is_personal(self, peer: str) -> bool:
        """Whether they are one of `personal_friends`."""

    def members(self) -> list[str]:
        """Friends of any kind, in person or through a circle, in the same order."""

    def is_friend(self, peer: str) -> bool:
        """Whether they are one of `members`."""
