"""What a pool's calls take and return."""

from dataclasses import dataclass, field
from typing import Literal

Method = Literal["ranked", "content", "collaborative"]


@dataclass(frozen=True)
class Item:
    item: str
    title: str
    rating: float | None
    contributed: bool


@dataclass(frozen=True)
class Model:
    contributions: int
    items_counted: int
    items_paired: int


@dataclass(frozen=True)
class Status:
    id: str
    name: str
    coordinator: str
    state: str
    """Pending until the coordinator has admitted us; then member, or coordinator."""
    waiting_for: str
    problem: str
    stage: str = "waiting"
    members: int = 0
    members_needed: int = 0
    """How many more members with new ratings it takes to start a round."""
    items: int = 0
    attributes: list[str] = field(default_factory=list)
    scale: dict[str, float] = field(default_factory=dict)
    floors: dict[str, int] = field(default_factory=dict)
    rated: int = 0
    contributed: int = 0
    """Our ratings that have reached the coordinator, masked."""
    model: Model | None = None
