"""Who may read what, as the trial has arranged it."""

from collections import defaultdict
from dataclasses import dataclass, field

from overlay.social.acquaintances import PERSONAL, PUBLIC


@dataclass
class Circle:
    """People are peer ids."""

    id: str
    name: str
    organiser: str
    members: set[str]
    removed: set[str] = field(default_factory=set)
    # Those of the removed whose going has reached another member, so that every writer must heed it.
    known_out: set[str] = field(default_factory=set)


class Audiences:
    """An audience is `PERSONAL`, `PUBLIC` or a circle's id."""

    def __init__(self) -> None:
        self.friends: defaultdict[str, set[str]] = defaultdict(set)
        self.circles: dict[str, Circle] = {}

    def open_to(self, author: str) -> list[str]:
        """Where someone tries to post. That includes a circle from which they were removed."""
        circles = [id for id, circle in self.circles.items() if author in circle.members | circle.removed]
        return [PERSONAL, PUBLIC, *circles]

    def readers(self, author: str, audience: str) -> set[str]:
        """Those who must end up with a post and all its replies."""
        circle = self.circles.get(audience)
        return circle.members if circle else {author, *self.friends[author]}

    def allowed(self, writer: str, author: str, audience: str) -> frozenset[str] | None:
        """Those who may ever be shown what `writer` writes now, in a thread of `author`'s. None is anyone."""
        if (circle := self.circles.get(audience)) is None:
            return None if audience == PUBLIC else frozenset(self.readers(author, audience))
        unheard = set() if writer == circle.organiser else circle.removed - circle.known_out
        # Someone who is out writes with a key that others who are out may hold.
        return frozenset(circle.members | (circle.removed if writer in circle.removed else unheard))
