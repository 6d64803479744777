"""This machine's own IP addresses: which to advertise, and which to dial from."""

import socket
import sys
from collections.abc import Sequence
from dataclasses import replace
from ipaddress import IPv4Interface, IPv6Interface, ip_address, ip_interface

import ifaddr

from overlay.net.addresses import IP, Address, is_public
from overlay.net.limits import MAX_ADDRESSES

# A machine draws a new IPv6 address every day or so, and keeps the old ones for a while.
_MAX_IPV6 = 2


def interfaces() -> list[IPv4Interface | IPv6Interface]:
    """Each address with its network, but for link-local ones."""
    found = [
        ip_interface((entry.ip if isinstance(entry.ip, str) else entry.ip[0], entry.network_prefix))
        for adapter in ifaddr.get_adapters()
        for entry in adapter.ips
    ]
    return [each for each in found if not each.is_link_local]


def interface_addresses(bound: Sequence[Address]) -> list[Address]:
    """`bound`, with each wildcard replaced by this machine's addresses, the widest reach first."""
    found: list[tuple[IP, Address]] = []
    for address in bound:
        assert address.ip
        ips = _worth_advertising(address.ip.version) if address.ip.is_unspecified else [address.ip]
        if address.host == "::" and any(each.host == "0.0.0.0" for each in bound):
            ips = [ip for ip in ips if not ip.is_loopback]  # one loopback address is enough
        found += [(ip, Address.at(ip, address.port, address.web)) for ip in ips]
    if any(address.ip and address.ip.is_unspecified for address in bound):
        found.sort(key=lambda each: (not is_public(each[0]), each[0].is_loopback, each[0].version))
    addresses = dict.fromkeys(address for _, address in found)
    # A machine with many interfaces must not crowd out its WebSocket addresses.
    plain, web = ([a for a in addresses if bool(a.web) == wanted] for wanted in (False, True))
    return plain[: MAX_ADDRESSES // 2] + web[:2]


def _worth_advertising(version: int) -> list[IP]:
    ips = [each.ip for each in interfaces() if each.version == version]
    if version == 4:
        return ips
    ips.sort(key=lambda ip: (not is_public(ip), ip.is_loopback))
    # An address made from the hardware address (EUI-64) would identify a laptop on every network.
    anonymous = [ip for ip in ips if ip.packed[11:13] != b"\xff\xfe"]
    return (anonymous if any(map(is_public, anonymous)) or not any(map(is_public, ips)) else ips)[:_MAX_IPV6]


def source_for(target: Address, listening: Sequence[Address]) -> Address | None:
    """What to bind, so that a connection to `target` comes from a listening port. Raises `OSError`."""
    listening = [each for each in listening if each.kind == target.kind and not each.web]
    if not listening:
        return None
    own = _route_to(target)
    # Windows refuses a second socket the very address that the listener has, but allows a specific address
    # beside a wildcard, or the reverse ("Using SO_REUSEADDR and SO_EXCLUSIVEADDRUSE" in Winsock's docs).
    for listener in listening:
        if listener.ip == own:
            wildcard = "0.0.0.0" if own.version == 4 else "::"
            return replace(listener, host=wildcard) if sys.platform == "win32" else listener
        if listener.ip and listener.ip.is_unspecified:
            if own.version == 6 and is_public(own) and own not in (advertised := _worth_advertising(6)):
                # The other end's firewall expects the address that this peer gave out.
                own = next(filter(is_public, advertised), own)
            return Address.at(own, listener.port)
    return None


def _route_to(target: Address) -> IP:
    """The address that the system would send from. Connecting a UDP socket sends nothing."""
    with socket.socket(
        socket.AF_INET if target.kind == "ip4" else socket.AF_INET6, socket.SOCK_DGRAM
    ) as probe:
        probe.connect((target.host, target.port))
        return ip_address(probe.getsockname()[0].partition("%")[0])
