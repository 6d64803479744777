"""The commands, called in this process, against real peers."""

import io
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import click
import pytest

from overlay.cli.program import program
from overlay.web.address import FILE, Address
from testnet.drivers.served import open_site
from tests.cli.processes import overlay_peer
from tests.web.samples import photo


@pytest.fixture(scope="module")
def friends(tmp_path_factory):
    with open_site(tmp_path_factory.mktemp("commands")) as site:
        alice, bob = site.start("alice"), site.start("Bob Ray")
        site.befriend(alice, bob)
        yield alice.peer, bob.peer


def leaves(command, path=()):
    if path and not isinstance(command, click.Group):
        yield path, command
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from leaves(command.get_command(None, name), (*path, name))


def test_each_command_has_an_example_and_the_shared_options():
    for path, command in leaves(program):
        assert "Example:" in command.help, path
        assert {"home", "json"} <= {option.name for option in command.params}, path


def test_commands_load_no_heavy_library_and_ignore_a_proxy(friends):
    script = "import sys, overlay.cli\ntry: overlay.cli.main()\nfinally: print(*sys.modules)"
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        environment = os.environ | {"http_proxy": address, "ALL_PROXY": address, "no_proxy": ""}
        for arguments in (["--help"], ["status", "--home", friends[0].home]):  # --help imports every command
            result = subprocess.run(
                [sys.executable, "-c", script, *arguments], env=environment, capture_output=True, text=True
            )
            assert result.returncode == 0
            loaded = set(result.stdout.splitlines()[-1].split())
            assert "click" in loaded
            assert not loaded & {"libp2p", "numpy", "trio", "fastapi", "PIL"}


@pytest.mark.parametrize("reply", [b"HTTP/1.1 204 \r\nanswer: guess\r\n\r\n", b"SSH-2.0\r\n", b""])
def test_a_stale_address_gives_another_program_no_token_and_no_post(ask, tmp_path, reply):
    heard = []

    def listen():
        with other.accept()[0] as connection:
            connection.sendall(reply)
            connection.shutdown(socket.SHUT_WR)
            heard.extend(iter(lambda: connection.recv(4096), b""))

    with socket.create_server(("127.0.0.1", 0)) as other:
        (tmp_path / FILE).write_bytes(Address(other.getsockname()[1], "k", "a", "secret-token").encode())
        (thread := threading.Thread(target=listen, daemon=True)).start()
        assert "No peer is running" in ask(tmp_path, "post", "secret words", fails=True)
        thread.join()
    assert heard
    assert b"secret" not in b"".join(heard)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["accept", "hello"], "not an invite"),
        (["accept", "p2pcf1:AAAA"], "cut short"),
        (["post", ""], "empty"),
        (["post", "a\udcff"], "UTF-8"),
        (["post", "a", "--image", __file__], "is no picture"),
        (["post", "a", "--alt", "b"], "--image"),
        (["post", "--pubilc"], "--public"),
        (["post", "-5 degrees", "--circel=Choir"], "--circle"),
        (["post", "-hello"], "put -- before"),
        (["post", "Hello", "there"], "quotes"),
        (["circle", "create", "Book", "club"], "quotes"),
        (["react", "zzz", "like"], "No post"),
        (["react", "zzz", "Love it!"], "not a kind"),
        (["react", "zzz", "reply"], "not a kind"),
        (["edit", "zzz", "words"], "No post of yours"),
        (["find", "?!"], "no word"),
        (["find", "word " * 40_000], "too long"),
        (["find", "a", "--circle", "none"], "no circle called"),
        (["timeline", "--circle", ""], "no circle called"),
        (["post", "a", "--key", ""], "key is empty"),
        (["post", "a", "--date", "2024"], "not a time"),
        (["post", "a", "--date", "2999-01-01"], "in the past"),
        (["storage", "--limit", "-1"], "not a size"),
        (["storage", "--limit", "99999TB"], "cannot hold"),
        (["--kind", "cooked=1", "status"], "--kind is for starting"),
        (["delete", ""], "not an id"),
        (["delete", "../profile/avatar"], "not an id"),
        (["delete", "a?b#c d"], "'a?b#c d'"),
        (["block", "nobody"], "nobody called"),
        (["timeline", "--limit", "0"], "--limit"),
        (["invite", "--days", "nan"], "days"),
        (["--name", "x", "status"], "starting the peer"),
        (["status", "--home", ""], "empty"),
        (["timelin"], "timelin"),
    ],
)
def test_a_mistake_gets_one_line(friends, ask, arguments, cause):
    assert cause in ask(friends[0], *arguments, fails=True)


def test_a_conversation(friends, ask, tmp_path):
    alice, bob = friends
    (tmp_path / "a.jpg").write_bytes(photo())
    post = ask(alice, "post", "Look", "--image", tmp_path / "a.jpg", "--alt", "A glow", "--json")["id"]
    assert "[picture 1: A glow]" in ask(bob, "timeline")
    ask(bob, "picture", post[:8], tmp_path / "a.webp")
    assert (tmp_path / "a.webp").read_bytes()[8:12] == b"WEBP"
    assert "Only the author" in ask(bob, "react", post[:8], "like")
    assert "public" in ask(bob, "react", post, "share", fails=True)
    reply = ask(bob, "reply", post, "Nice", "--json")["id"]
    assert "  | Nice" in ask(bob, "show", post)
    ask(bob, "unreply", reply[:8])
    ask(bob, "unreact", post)
    assert ask(bob, "mute", "ALICE", "--json")["peer_id"] == alice.peer_id
    assert ask(bob, "timeline", "--json") == []
    ask(bob, "unmute", "alice")
    assert [item["id"] for item in ask(bob, "--json", "timeline")] == [post]
    assert ask(alice, "delete", post[:8], "--json") == {"id": post}
    assert "* Bob Ray is now your friend" in ask(alice, "notifications")
    assert "* Bob Ray is now" not in ask(alice, "notifications")


@pytest.mark.parametrize("text", ["-5 degrees", "- milk\n- eggs", "--- a=b ---", "--public is a flag", "-_-"])
def test_a_text_may_begin_with_a_dash(friends, ask, text):
    alice, bob = friends
    post = ask(alice, "post", text, "--json")["id"]
    (shown,) = ask(bob, "timeline", "--json")
    assert (shown["text"], shown["audience"]) == (text, "friends")
    ask(bob, "reply", post, text)
    assert ask(bob, "show", post, "--json")["replies"][0]["text"] == text
    assert ask(bob, "react", "Comment", post, text, "--json") == {"id": post}
    assert ask(bob, "show", post, "--json")["my_reactions"] == [
        {"kind": "comment", "text": text, "links": []}
    ]
    ask(alice, "delete", post)


def test_a_friends_text_cannot_drive_the_terminal(friends, ask, monkeypatch):
    alice, bob = friends
    text = "a\x1b]0;title\x07\x9b2J\u202eb\n00000000  alice · just now"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"\ufeff{text}\r\n".encode())))
    ask(bob, "post", "-")
    shown = ask(alice, "timeline")
    assert not set(shown) & set("\x1b\x07\x9b\u202e")
    assert "\n  | 00000000" in shown
    assert ask(alice, "posts", "bob ray", "--json")[0]["text"] == text


def test_open_keeps_the_token_off_the_browsers_command_line(friends, ask, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    url = ask(friends[0], "open").strip()
    door = Path(friends[0].home, "open.html")
    assert opened == [door.as_uri()]
    assert url in door.read_text()
    assert sys.platform == "win32" or door.stat().st_mode & 0o077 == 0


def test_completion_offers_friends_names(friends, ask):
    assert "_OVERLAY_PEER_COMPLETE" in ask(friends[1], "completion", "bash")
    line = f"overlay-peer --home '{friends[1].home}' mute al"
    asking = {"_OVERLAY_PEER_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": "4"}
    assert overlay_peer(env=os.environ | asking).stdout == "plain,alice\n"
