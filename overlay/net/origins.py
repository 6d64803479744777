"""Sharing a host among machines, since peer ids cost nothing to make. No I/O."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from ipaddress import IPv6Address
from typing import TypeVar

from overlay.net.addresses import Address
from overlay.net.limits import ARRIVALS_PER_SECOND, BURST
from overlay.wire.allowance import Allowance

T = TypeVar("T")

_REMEMBERED = 4096


def origin(address: Address) -> object:
    """What one party can be assumed to control: a relay's circuits, an IPv4 address or an IPv6 /56."""
    if address.relay or address.kind != "ip6":
        return address.relay or address.host
    return IPv6Address(address.host).packed[:7]


def most_crowded(origins: Mapping[T, object]) -> list[T]:
    """Those from the origin that has most, in order."""
    [(busiest, _)] = Counter(origins.values()).most_common(1)
    return [each for each, source in origins.items() if source == busiest]


class Arrivals:
    """The rate at which each machine may start handshakes, with this host or through it."""

    def __init__(self) -> None:
        self._allowance = lru_cache(_REMEMBERED)(lambda _: Allowance(ARRIVALS_PER_SECOND, BURST))

    def admit(self, address: Address) -> bool:
        # Only the relay knows who is behind a circuit. A testnet's whole crowd comes from loopback.
        if address.relay or (address.ip and address.ip.is_loopback):
            return True
        return self._allowance(origin(address)).take()
