"""Real `overlay-peer` processes, each behind its own masquerading router, and a server outside both."""

import json
import subprocess
import sys

import pytest

from tests.net.homes import SERVER_IP, internet, wait_until, why_unavailable

pytestmark = pytest.mark.skipif(bool(why_unavailable()), reason=why_unavailable() or "")


class Peer:
    def __init__(self, net, folder, name, *options):
        self._net, self._name = net, name
        entry = "from overlay.cli import main; main()"
        self._command = [sys.executable, "-c", entry, "--home", folder / name, "--json"]
        self.process = net.start(name, *self._command, "--name", name, *options, stdout=subprocess.PIPE)

    def ready(self):
        return json.loads(self.process.stdout.readline())

    def __call__(self, *arguments):
        return json.loads(self._net.run(self._name, *self._command, *arguments))

    def wait_to_see(self, post, seconds=60):
        wait_until(lambda: post["id"] in [entry["id"] for entry in self("timeline")], seconds, pause=0.5)


def befriend(net, folder, **line):
    listen = f"/ip4/{SERVER_IP}/tcp/4001"
    server = Peer(net, folder, "server", "--listen", listen, "--bootstrap")
    for name in ("alice", "bob"):
        net.add_home(name, **line)
    address = server.ready()["addrs"][0]
    alice, bob = (Peer(net, folder, name, "--bootstrap", address) for name in ("alice", "bob"))
    for peer in (alice, bob):
        ready = peer.ready()
        assert f"{address}/p2p-circuit/p2p/{ready['peer_id']}" in ready["addrs"]
    bob("accept", alice("invite")["invite"])
    wait_until(
        lambda: all([f["state"] for f in peer("friends")] == ["friend"] for peer in (alice, bob)), 60, 0.5
    )
    return server, alice, bob


def test_friends_behind_routers_survive_delay_loss_and_a_partition(tmp_path):
    """These routers change source ports, so no hole can be punched and everything is relayed."""
    with internet(tmp_path) as net:
        _, alice, bob = befriend(net, tmp_path, delay_ms=100, loss_percent=2, keeps_ports=False)
        first = alice("post", "before the cut")
        bob.wait_to_see(first)
        alice.wait_to_see(bob("post", "and from the other side"))
        with net.partitioned("bob"):
            bob("react", first["id"], "like")
            during = alice("post", "during the cut")
            wait_until(lambda: not any("p2p-circuit" in each for each in bob("status")["addrs"]), 40, 1)
            assert during["id"] not in [entry["id"] for entry in bob("timeline")]
            assert alice("reactions", first["id"]) == []
        bob.wait_to_see(during)
        alice.wait_to_see(bob("post", "after the cut"))
        wait_until(lambda: alice("reactions", first["id"]), 60, 0.5)


def test_friends_punch_a_hole_and_no_longer_need_the_server(tmp_path):
    with internet(tmp_path) as net:
        server, alice, bob = befriend(net, tmp_path, delay_ms=10, loss_percent=0, keeps_ports=True)
        wait_until(
            lambda: "198.51.100.12:" in net.run("alice", "ss", "-Htn", "state", "established"), 30, 0.2
        )
        server.process.kill()
        bob.wait_to_see(alice("post", "with no server at all"))


def test_housemates_who_may_not_dial_their_own_network_meet_at_the_server(tmp_path):
    """The router does not loop back, and only the server's network was named."""
    with internet(tmp_path) as net:
        server = Peer(net, tmp_path, "server", "--listen", f"/ip4/{SERVER_IP}/tcp/4001", "--bootstrap")
        net.add_home("home", delay_ms=1, loss_percent=0, keeps_ports=True)
        net.run("home", sys.executable, "-m", "tests.net.housemates", server.ready()["addrs"][0])
