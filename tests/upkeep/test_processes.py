"""Real `overlay-peer` processes, killed with SIGKILL."""

import http.client
import io
import sqlite3
import subprocess
import sys
import zipfile
from collections import Counter
from contextlib import closing, suppress

import pytest
import trio

from overlay.cli.client import read_address
from overlay.store.home import DATABASE
from overlay.upkeep.backups import restore
from recsys.errors import UserError
from testnet.chaos.fleet import open_fleet, together
from testnet.chaos.schedule import plan
from testnet.chaos.trial import Trial


async def turn(fleet, leaving, arriving, *options):
    assert await fleet.settle("outbox", patience=30) == 0
    await leaving.kill()
    await arriving.start(*options)


async def eventually(condition):
    with trio.fail_after(60):
        while True:
            with suppress(UserError):
                if await condition():
                    return
            await trio.sleep(0.2)


def scrape(member):
    with closing(http.client.HTTPConnection("127.0.0.1", read_address(str(member.home)).port)) as connection:
        connection.request("GET", "/metrics")
        return connection.getresponse().read()


async def test_friends_never_online_together_then_without_their_first_server(tmp_path):
    """Satellite-im/Warp 44"""
    async with open_fleet() as fleet:
        first, second = fleet.add("first", server=True), fleet.add("second", server=True)
        alice, bob = fleet.add("alice"), fleet.add("bob")
        await first.start("--bootstrap")
        await alice.start("--bootstrap", first.address)
        invite, post = await alice.post("/invites"), (await alice.post("/posts", text="a private post"))["id"]
        await turn(fleet, alice, bob)
        assert (await bob.post("/invites/accept", **invite))["state"] == "pending"
        await turn(fleet, bob, alice)
        await turn(fleet, alice, bob)
        assert [item["text"] for item in await bob.post("/timeline/fetch")] == ["a private post"]
        await bob.post(f"/posts/{post}/reactions", kind="comment", text="a private comment")
        await fleet.settle("outbox")
        held = b"".join(path.read_bytes() for path in (first.log, *first.home.iterdir()))
        assert alice.peer_id.encode() in held  # so these are the bytes that hold the mail
        assert not any(secret in held for secret in (b"a private", b"alice", post.encode()))
        assert b"overlay_mailbox_owners 2" in scrape(first) and b"overlay_" not in scrape(bob)

        await second.start("--bootstrap", first.address)  # nobody is told of it but by the network
        await eventually(lambda: knows_two_servers(bob))
        await turn(fleet, bob, alice)
        assert [each["text"] for each in await alice.get(f"/posts/{post}/reactions")] == ["a private comment"]

        await first.kill()
        await alice.kill()
        await together([alice, bob], lambda member: member.start())
        assert await bob.post("/timeline/refresh") == {"asks": 1, "answered": 1}

        (tmp_path / "file").write_bytes(await alice.post("/backup", passphrase="a passphrase"))
        assert restore(tmp_path / "file", tmp_path / "new", "a passphrase").peer_id == alice.peer_id
        assert b"a private post" in zipfile.ZipFile(io.BytesIO(await alice.post("/export"))).read("posts.csv")


async def knows_two_servers(member):
    return (await member.get("/status"))["servers"] == 2


async def test_the_background_peer_takes_over_as_the_last_was_started_and_prints_no_token():
    async with open_fleet() as fleet:
        alice = fleet.add("alice")
        await alice.start("--scoring", "paper")
        command = [sys.executable, "-m", "overlay.cli.background", str(alice.home)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as background:
            try:
                await trio.sleep(1)
                await alice.kill()
                await eventually(lambda: alice.get("/status"))
                status = await alice.get("/status")
            finally:
                background.kill()
            assert b"token" not in background.stdout.read()
        assert (status["peer_id"], status["scoring"]) == (alice.peer_id, "paper")
        assert all(address.startswith("/ip4/127.0.0.1/") for address in status["addrs"])


def tamper(member, sql):
    with closing(sqlite3.connect(member.home / DATABASE, timeout=30)) as connection, connection:
        return connection.execute(sql).rowcount


async def test_chaos_passes_and_its_check_can_fail():
    async with open_fleet() as fleet:
        trial = Trial(fleet, peers=2, servers=1, seed=1)
        await trial.gather()
        await trial.disturb(kills=2, reactions=60)
        recall, findings = await trial.halve(), await trial.check()
        assert (recall.overall, recall.late) == (1, 1) and findings.reactions >= 60
        assert findings.lost == findings.duplicated == findings.revived == []

        peer = trial.peers[0]
        tamper(
            peer,
            "INSERT INTO notifications SELECT NULL, kind, peer, post, text, at FROM notifications LIMIT 1",
        )
        tamper(peer, "UPDATE ratings SET reactions = x''")
        tamper(peer, "UPDATE posts SET body = NULL WHERE seq = (SELECT min(seq) FROM posts)")
        findings = await trial.check()
        assert len(findings.duplicated) == 1
        assert any("'comment'" in line for line in findings.lost)
        assert any("timeline" in line for line in findings.lost)


@pytest.mark.parametrize("peers", [2, 3, 8])
def test_a_schedule_is_seeded_and_kills_only_the_living(peers):
    names, servers = [f"peer {n}" for n in range(peers)], ["first", "second", "third"]
    for seed in range(50):
        schedule = plan(names, servers, 50, seed)
        assert schedule == plan(names, servers, 50, seed) != plan(names, servers, 50, seed + 1)
        assert Counter(kill.victim for kill in schedule if kill.back is None) == {"first": 1}
        for now, kill in enumerate(schedule):
            away = {each.victim for each in schedule[:now] if each.back is None or each.back >= now}
            assert kill.victim not in away and len(away & set(names)) < peers / 2
