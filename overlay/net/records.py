"""The DHT's only kind of value, a peer's signed card, and a server's bounded store of them. No I/O."""

from dataclasses import dataclass

from overlay.net.limits import MAX_RECORDS
from overlay.wire.cards import Card, names_of, open_card, supersedes
from overlay.wire.errors import Violation
from overlay.wire.limits import DAY, MAX_CARD
from overlay.wire.schema.core_pb2 import Signed

RECORD_SECONDS = 30 * DAY
_MAX_BYTES = MAX_RECORDS * MAX_CARD


def card_key(peer: str) -> bytes:
    return b"/card/" + peer.encode()


def validated(key: bytes, value: bytes) -> Card | None:
    """The card in `value`, if `key` is one of its names."""
    try:
        card = open_card(value)
        return card if key in map(card_key, names_of(card)) else None
    except Violation:
        return None


@dataclass(frozen=True, slots=True)
class _Record:
    value: bytes
    expires: float
    origin: object


class Records:
    def __init__(self) -> None:
        self._held: dict[bytes, _Record] = {}
        self._by_origin: dict[object, dict[bytes, None]] = {}
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._held)

    def get(self, key: bytes, now: float) -> bytes | None:
        record = self._held.get(key)
        return record.value if record and now < record.expires else None

    def put(self, key: bytes, value: bytes, origin: object, now: float) -> bool:
        """Keep a valid card unless a later one is held. `origin` is the machine that sent it."""
        card, held = validated(key, value), self._held.get(key)
        if not card:
            return False
        before = held and Card.FromString(Signed.FromString(held.value).body)
        if held and before and now < held.expires and not supersedes(card, before):
            return False
        if held and before and before.version == card.version:
            # Anyone can send another's card again. It keeps its first origin, or a flooder could adopt it
            # and then have it evicted with their own.
            origin = held.origin
        if held:
            self._drop(key)
        # A card with a long roster of devices takes the room of several.
        while len(self._held) >= MAX_RECORDS or self._bytes + len(value) > _MAX_BYTES:
            oldest = next(iter(self._held))
            # Ids cost nothing to make, so room is taken from the machine that has stored most.
            greediest = max(self._by_origin.values(), key=len)
            self._drop(oldest if self._held[oldest].expires <= now else next(iter(greediest)))
        self._held[key] = _Record(value, now + RECORD_SECONDS, origin)
        self._bytes += len(value)
        self._by_origin.setdefault(origin, {})[key] = None
        return True

    def _drop(self, key: bytes) -> None:
        record = self._held.pop(key)
        origin, self._bytes = record.origin, self._bytes - len(record.value)
        del self._by_origin[origin][key]
        if not self._by_origin[origin]:
            del self._by_origin[origin]
