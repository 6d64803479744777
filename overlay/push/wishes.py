"""Who may wake this device for what, in terms that a server can check while the device sleeps."""

from collections.abc import Collection, Iterable, Iterator

from overlay.history.service import History
from overlay.social.attention import Attention
from overlay.social.circles.circle_list import CircleList
from overlay.social.people import People
from overlay.wire.push import tag_of
from overlay.wire.schema.push_pb2 import Reason, Wish

KINDS = {
    "message": Reason.MESSAGE,
    "mention": Reason.MENTION,
    "announcement": Reason.ANNOUNCEMENT,
    "post": Reason.POST,
}
# What each of a circle's notification levels lets through. A fellow member's message is no part
# of the circle.
_AT_LEVEL = {"all": set(KINDS), "mentions": set(KINDS) - {"post"}, "nothing": {"message"}}


class Wishes:
    def __init__(
        self, history: History, people: People, circle_list: CircleList, attention: Attention
    ) -> None:
        self._history, self._known, self._circle_list = history, people.known, circle_list
        self._attention = attention

    def of(self, kinds: Collection[str], server: str) -> Iterator[Wish]:
        silenced = self._known.blocked() | self._known.having("muted")
        if friends := set(self._known.personal_friends()) - silenced:
            yield Wish(reasons=[KINDS[kind] for kind in kinds], people=_joined(friends))
        for entry in self._circle_list.all("member"):
            roster, wanted = self._history.roster(entry.space), _AT_LEVEL[self._attention.level(entry.id)]
            wish = Wish(reasons=[KINDS[kind] for kind in kinds if kind in wanted], circle=entry.space.id)
            wish.but = _joined(silenced.intersection(roster.members))
            # A server that holds the roster needs no list, and also knows those who join while we are away.
            if not any(address.endswith(f"/{server}") for address in roster.servers):
                wish.people = _joined(set(roster.members) - silenced)
            if wish.reasons:
                yield wish


def _joined(people: Iterable[str]) -> bytes:
    return b"".join(sorted(map(tag_of, people)))
