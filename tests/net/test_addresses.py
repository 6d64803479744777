"""The filter is tested as a function. Nothing here dials."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overlay.net.addresses import AddressFilter, pack, parse, parse_all, unpack_all, widest_first
from overlay.net.interfaces import interface_addresses
from overlay.net.presence import needs_circuit
from overlay.wire.identity import Identity

ID = Identity(bytes(range(32))).peer_id
HOSTS = {
    "loopback": "/ip4/127.0.0.1",
    "loopback6": "/ip6/::1",
    "public": "/ip4/93.184.216.34",
    "public6": "/ip6/2606:2800:220:1::1",
    "home": "/ip4/192.168.1.7",
    "office": "/ip4/10.1.2.3",
    "carrier": "/ip4/100.64.0.9",
    "link-local": "/ip4/169.254.1.1",
    "cloud host": "/ip4/168.63.129.16",
    "local6": "/ip6/fd00::1",
    "unspecified": "/ip4/0.0.0.0",
    "unspecified6": "/ip6/::",
    "multicast": "/ip4/224.0.0.1",
    "broadcast": "/ip4/255.255.255.255",
    "mapped": "/ip6/::ffff:127.0.0.1",
    "nat64": "/ip6/64:ff9b::a01:203",
    "6to4": "/ip6/2002:a01:203::1",
    "name": "/dns4/example.org",
    "other name": "/dns4/example.net",
}
INTERNET = {"public", "public6"}
LOOPBACK = {"loopback", "loopback6"}


def at(*names):
    return parse_all(f"{HOSTS[name]}/tcp/4001" for name in names)


def allowed(address_filter):
    return {name for name in HOSTS if address_filter.allows(*at(name))}


@pytest.mark.parametrize(
    ("listen", "named", "expected"),
    [
        (["loopback"], [], LOOPBACK),
        (["loopback"], ["public", "home", "name"], LOOPBACK),
        ([], ["loopback"], LOOPBACK),
        (["unspecified"], [], INTERNET),
        (["unspecified", "unspecified6"], ["public"], INTERNET),
        (["unspecified"], ["home"], INTERNET | {"home"}),
        (["office"], [], INTERNET | {"office"}),
        (["unspecified"], ["loopback"], INTERNET | {"loopback"}),
        (["unspecified"], ["name"], INTERNET | {"name"}),
    ],
)
def test_a_peer_dials_only_where_its_user_pointed_it(listen, named, expected):
    assert allowed(AddressFilter.for_peer(at(*listen), at(*named))) == expected


def test_an_invite_widens_the_filter_unless_the_peer_is_on_loopback():
    assert allowed(AddressFilter.for_peer(at("unspecified"), []).naming(at("home"))) == INTERNET | {"home"}
    assert allowed(AddressFilter.for_peer(at("loopback"), []).naming(at("home", "name"))) == LOOPBACK


def test_a_name_can_lead_to_a_home_network_but_not_to_a_link_local_one():
    ips = [address.ip for address in at("home", "link-local")]
    assert allowed(AddressFilter.for_peer(at("unspecified"), []).resolved_to(ips)) == INTERNET | {"home"}


def test_a_circuit_is_judged_by_its_relay():
    internet = AddressFilter.for_peer(at("unspecified"), [])
    circuits = {name: parse(f"{HOSTS[name]}/tcp/1/p2p/{ID}/p2p-circuit") for name in ("public", "home")}
    assert [name for name, address in circuits.items() if internet.allows(address)] == ["public"]


@pytest.mark.parametrize(
    "text",
    ["/ip4/1.2.3.4/tcp/1", f"/ip6/::1/tcp/65535/p2p/{ID}", f"/dns/a.example/tcp/1/p2p/{ID}/p2p-circuit"],
)
def test_an_address_survives_text_and_bytes(text):
    assert str(parse(f" {text}\r\n")) == text
    assert unpack_all([pack(parse(text))]) == [parse(text)]


@pytest.mark.parametrize(
    "text",
    [
        "1.2.3.4:4001",
        "/ip4/1.2.3.4/tcp/65536",
        "/ip4/::1/tcp/1",
        "/ip4/2130706433/tcp/1",
        "/ip4/0177.0.0.1/tcp/1",
        "/ip4/1.2.3.4/udp/1/quic-v1",
        "/unix/tmp/socket",
        "/dnsaddr/example.org",
        f"/ip4/1.2.3.4/tcp/1/p2p/{ID[:-1]}",
        f"/ip4/1.2.3.4/tcp/1/p2p/{ID}/p2p-circuit/p2p/{ID}/p2p-circuit",
    ],
)
def test_anything_else_is_not_an_address(text):
    assert parse(text) is None


@given(st.sampled_from([b"", b"\x04", b"\x29", b"\x36", b"\xa5\x03", b"\x90\x03"]), st.binary(max_size=48))
def test_whatever_unpacks_can_be_packed_again(code, rest):
    found = unpack_all([code + rest, code + rest + b"\x06\x00\x01"])
    assert unpack_all(map(pack, found)) == found


@given(st.text("aZ0_.:-", max_size=70))
def test_whatever_parses_can_be_packed(name):
    assert all(map(pack, parse_all([f"/dns4/{name}/tcp/1"])))


@pytest.mark.parametrize(
    ("reached_at", "own", "server_addresses", "expected"),
    [
        pytest.param([], ["home"], ["public"], True, id="behind a router"),
        pytest.param(
            ["public"], ["home"], ["public"], True, id="a forwarded port, which housemates may miss"
        ),
        pytest.param(["home"], ["home"], ["public", "home"], True, id="beside a server for the internet"),
        pytest.param(["home"], ["home"], ["name"], True, id="beside a server with a name"),
        pytest.param(["public6"], ["public6"], ["public6"], True, id="reached over IPv6"),
        pytest.param(["home"], ["home"], ["home", "loopback"], False, id="a network within one home"),
        pytest.param(["public"], ["public"], ["public"], False, id="a public machine"),
    ],
)
def test_who_needs_a_circuit(reached_at, own, server_addresses, expected):
    assert needs_circuit(next(iter(at(*reached_at)), None), at(*own), at(*server_addresses)) == expected


def test_addresses_sort_by_how_many_can_dial_them():
    mixed = at("office", "name", "loopback", "public6", "public")
    assert widest_first(mixed) == at("public", "public6", "name", "office", "loopback")


def test_a_wildcard_becomes_this_machines_addresses():
    expanded = interface_addresses(at("unspecified"))
    assert expanded
    assert all(a.kind == "ip4" and a.port == 4001 and not a.ip.is_unspecified for a in expanded)
