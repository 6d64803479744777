import json
import shutil
from types import SimpleNamespace

import pytest
import trio
from prometheus_client.parser import text_string_to_metric_families

from overlay.store.backup import Cost
from overlay.store.home import DATABASE, KEY
from overlay.upkeep.backups import back_up
from overlay.upkeep.disk import examine_home
from overlay.upkeep.doctor import examine
from overlay.upkeep.metrics import metrics
from testnet.network import open_testnet
from tests.upkeep.homes import make_home


def states(findings):
    assert all(bool(finding.fix) == (finding.state != "ok") for finding in findings)
    return {finding.check: finding.state for finding in findings}


def samples(peer):
    families = text_string_to_metric_families(metrics(peer))
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


async def test_doctor_follows_a_network_as_its_servers_die():
    async with open_testnet(servers=2, strict=True) as net:
        alice = await net.start("alice")
        found = states(await examine(alice))
        assert [found[check] for check in ("bootstrap", "dht", "mailboxes", "outbox", "files")] == ["ok"] * 5
        assert found["reachability"] == "warning"  # loopback alone
        await net.stop("server 1")
        for peer in (alice, net.servers["server 2"]):
            found = states(await examine(peer))
            assert [found[check] for check in ("bootstrap", "dht", "mailboxes")] == [
                "warning",
                "ok",
                "warning",
            ]
        await net.stop("server 2")
        assert states(await examine(alice))["bootstrap"] == "failed"


@pytest.mark.parametrize(
    ("server", "reachability", "address", "state"),
    [
        (False, "relayed", "192.168.1.2", "ok"),
        (False, "unreachable", "192.168.1.2", "failed"),
        (True, "relayed", "192.168.1.2", "failed"),
        (True, "unknown", "10.0.0.2", "warning"),
    ],
)
async def test_doctor_knows_what_reachability_each_role_needs(
    monkeypatch, server, reachability, address, state
):
    async with open_testnet(servers=1, strict=True) as net:
        peer = await net.start("alice", server=server)
        # Only reported to the doctor: nothing is advertised or dialled.
        monkeypatch.setattr(peer.transport, "health", lambda: {"reachability": reachability})
        monkeypatch.setattr(type(peer), "addrs", [f"/ip4/{address}/tcp/4001"])
        assert states(await examine(peer))["reachability"] == state


def test_doctor_finds_a_full_disk_damaged_files_and_no_backup(tmp_path, monkeypatch):
    home = make_home(tmp_path / "home", bytes(100_000))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    assert states(examine_home(home)) == {"disk": "failed", "files": "ok", "backup": "warning"}
    back_up(home, tmp_path / "file", "a passphrase", cost=Cost(1, 1))
    with (home / DATABASE).open("r+b") as database:
        database.seek(4096)
        database.write(b"\xff" * 8192)
    assert states(examine_home(home)) == {"disk": "failed", "files": "failed", "backup": "ok"}
    other = make_home(tmp_path / "other")
    (other / KEY).unlink()
    assert states(examine_home(other))["files"] == "failed" and not (other / KEY).exists()


def test_the_command_says_when_no_peer_runs(tmp_path, command):
    result = command(make_home(tmp_path / "home"), "doctor")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["healthy"]) == (1, False)
    assert [each["check"] for each in report["checks"]] == ["peer", "disk", "files", "backup"]


async def test_doctor_reports_a_restore_that_has_not_caught_up(world):
    server = await world.start("server", server=True)
    alice, _ = await world.club("alice", "bob")
    assert states(await examine(alice))["history"] == "ok"
    backup = world.copy_home(alice, "backup")
    await world.stop(alice, server)
    world.restore(backup, "alice")
    alice = await world.start("alice")
    [finding] = [each for each in await examine(alice) if each.check == "history"]
    assert finding.state == "failed" and "overlay-peer catch-up --now" in finding.fix
    await world.start("server", server=True)
    await world.settle(600)
    assert states(await examine(alice))["history"] == "ok"


async def test_metrics_count_mail_and_name_nobody(world):
    server = await world.start("server", server=True)
    alice, bob = await world.star("alice", "bob")
    post = bob.posts.publish("hello")
    await world.settle()
    await world.stop(bob)
    alice.reactions.add(post)
    await trio.sleep(1)
    assert samples(server)[("overlay_mailbox_items",)] == 1
    await world.start("bob")
    found = samples(server)
    assert (found[("overlay_mailbox_items",)], found[("overlay_mailbox_owners",)]) == (0, 2)
    assert found["overlay_mail_total", "deposited"] == found["overlay_mail_total", "collected"] == 1
    assert 0 < found[("overlay_server_used_bytes",)] < found[("overlay_server_quota_bytes",)]
    private = (alice.peer_id[-6:], bob.peer_id[-6:], server.peer_id[-6:], "alice", "bob", "hello", post)
    assert not any(word in metrics(peer) for word in private for peer in (server, alice))
