"""Real `overlay-peer` processes, killed with SIGKILL."""

import http.client
import io
import subprocess
import sys
import zipfile
from contextlib import closing, suppress

import trio

from overlay.cli.client import read_address
from overlay.upkeep.backups import restore
from recsys.errors import UserError
from testnet.chaos.fleet import open_fleet, together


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
