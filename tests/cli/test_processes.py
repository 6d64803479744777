"""Three friends, each with an `overlay-peer` process."""

import signal
import socket
import sqlite3
import sys
from contextlib import closing

import pytest

from overlay.upkeep.autostart import last_options
from tests.cli.processes import LOOPBACK, PeerProcess, eventually, overlay_peer, refusal

TEXT = "👩‍👩‍👧 שלום\nمرحبا ‏ e\u0301"
COMMENT = "a comment 🤫 סודי"

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


@pytest.fixture(scope="module")
def peers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    alice, bob, carol = everyone = [PeerProcess(folder / name) for name in ("alice", "bob", "carol")]
    try:
        carol.start("--bootstrap").wait_ready()
        for peer in [peer.start("--bootstrap", carol.ready["addrs"][0]) for peer in (alice, bob)]:
            peer.wait_ready()
        for peer in (bob, carol):
            friend = peer("accept", alice("invite")["invite"])
            assert (friend["peer_id"], friend["name"], friend["state"]) == (alice.id, "alice", "friend")
        yield everyone
    finally:
        for peer in everyone:
            peer.kill()


def test_reactions_survive_kill_9_and_reach_only_the_author(peers):
    """Text is unchanged (nostr-protocol/nips 354), and ids survive a restart (libp2p/py-libp2p 312)."""
    alice, bob, carol = peers
    post = alice("post", TEXT)["id"]
    for reader in (bob, carol):
        (item,) = eventually(lambda reader=reader: reader("timeline"))
        assert (item["id"], item["author"], item["text"]) == (post, alice.id, TEXT)
        assert item["why"]

    bob("react", post[:6], "like")
    eventually(lambda: alice("reactions", post))
    alice.kill()  # just after she took the like
    assert "No peer is running" in refusal(overlay_peer("status", "--home", alice.home))
    bob("react", post, "comment", COMMENT)
    bob.kill()  # just after his command succeeded, with the author away
    ids = alice.id, bob.id
    for peer in [alice.start(), bob.start()]:
        peer.wait_ready()
    assert (alice.id, bob.id) == ids

    eventually(lambda: len(alice("reactions", post)) > 1)
    reactions = [(each["peer_id"], each["kind"], each["text"]) for each in alice("reactions", post)]
    assert reactions == [(bob.id, "like", ""), (bob.id, "comment", COMMENT)]
    assert bob("timeline") == []

    # Carol is a friend of the author, and also the server through which the comment may have passed.
    (item,) = carol("timeline")
    assert (item["received"], item["replies"]) == ({}, [])
    assert COMMENT.encode() in alice.stored()
    assert COMMENT.encode() not in carol.stored()
    with closing(sqlite3.connect(carol.home / "peer.sqlite")) as database:
        for table in ("ratings", "my_reactions"):
            assert database.execute(f"SELECT * FROM {table}").fetchall() == []
    assert [each["kind"] for each in carol("notifications")] == ["friend"]
    for peer in peers:
        log = peer.log.read_text(encoding="utf-8")
        for secret in (
            "a comment",
            "שלום",
            "\\u05e9",
            peer.ready["url"].partition("=")[2],
            "Traceback",
            '"bug"',
        ):
            assert secret not in log


@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limits")
def test_a_full_disk_gets_one_line_and_the_peer_carries_on(peers):
    import resource

    bob = peers[1]
    before = resource.prlimit(bob.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(bob.process.pid, resource.RLIMIT_FSIZE, (0, before[1]))
    line = refusal(overlay_peer("--home", bob.home, "post", "no room"))
    resource.prlimit(bob.process.pid, resource.RLIMIT_FSIZE, before)
    assert "Free some space" in line
    bob("post", "room again")
    assert [post["text"] for post in bob("posts")] == ["room again"]


def test_a_peer_that_cannot_start_says_why(peers, tmp_path):
    carol = peers[2]
    taken = carol.ready["addrs"][0].partition("/p2p/")[0]
    assert "already runs" in refusal(overlay_peer("--home", carol.home, "--listen", LOOPBACK))
    assert carol("status")["peer_id"] == carol.id
    assert "server" in refusal(overlay_peer("--home", tmp_path, "--listen", LOOPBACK, "--admit", "invited"))
    assert "--listen" in refusal(overlay_peer("--home", tmp_path, "--listen", taken))
    with socket.socket() as silent:  # ours, and not listening
        silent.bind(("127.0.0.1", 0))
        address = f"/ip4/127.0.0.1/tcp/{silent.getsockname()[1]}/p2p/{carol.id}"
        line = refusal(overlay_peer("--home", tmp_path, "--listen", LOOPBACK, "--bootstrap", address))
    assert "Check" in line


@pytest.mark.parametrize("weight", ["cooked", "Cooked=1", "cooked=nan", "cooked=2"])
def test_a_bad_weight_is_refused_before_a_home_is_made(tmp_path, weight):
    assert "cooked=1" in refusal(overlay_peer("--home", tmp_path, "--listen", LOOPBACK, "--kind", weight))
    assert not (tmp_path / "peer.sqlite").exists()


def test_a_weight_for_an_apps_kind_also_counts_what_came_before_it(peers):
    alice, _, carol = peers

    def ratings():
        with closing(sqlite3.connect(alice.home / "peer.sqlite")) as database:
            return database.execute("SELECT rating FROM ratings WHERE peer = ?", [carol.id]).fetchall()

    post = alice("post", "Leek soup")["id"]
    eventually(lambda: carol("find", "leek"))
    carol("react", post, "cooked")
    assert eventually(ratings) == [(0,)]
    alice.kill()
    alice.start("--kind", "cooked=0.8").wait_ready()
    assert ratings() == [(0.8,)]
    assert "cooked=0.8" in last_options(alice.home)


def test_signals_stop_a_peer_cleanly_and_a_server_stays_one(peers):
    _, bob, carol = peers
    for peer, stop in ((bob, signal.SIGINT), (carol, signal.SIGTERM)):
        peer.process.send_signal(stop)
        assert peer.process.wait(30) == 0
        assert peer.process.stdout.read() == b""
        assert not (peer.home / "address").exists()
        peer.kill()
    status = carol.start("--admit", "invited").wait_ready()("status")
    assert (status["server"], status["admit"]) == (True, "invited")


def test_a_command_waits_for_a_peer_that_is_starting(tmp_path):
    """Also when a killed peer has left its address behind."""
    peer = PeerProcess(tmp_path / "dave")
    try:
        for _run in range(2):
            peer.start()
            eventually((peer.home / "starting").exists)
            assert peer("status")["peer_id"] == peer.wait_ready().id
            peer.kill()
            (peer.home / "starting").unlink(missing_ok=True)
    finally:
        peer.kill()
