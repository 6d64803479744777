"""Circles and phones through the commands and the HTTP API."""

import json
import time
from datetime import datetime

import click
import httpx
import pytest
from click.testing import CliRunner

from overlay.cli.pins import pin_end
from overlay.cli.program import program
from overlay.web.devices import PAIRING_SECONDS
from recsys.errors import UserError

PROXY = "https://peer.example.org"


def run(served, *arguments, typed=None):
    arguments = ["--home", str(served.peer.home), *arguments]
    return CliRunner().invoke(program, arguments, input=typed, catch_exceptions=False)


def ask(served, *arguments):
    return json.loads(run(served, "--json", *arguments).stdout)


def proxied(served, path, token="none", body=None, method=None):
    """A request as the proxy passes it on."""
    headers = {"Host": "peer.example.org", "Origin": PROXY, "Authorization": f"Bearer {token}"}
    method = method or ("GET" if body is None else "POST")
    return httpx.request(method, f"{served.origin}/api{path}", headers=headers, json=body, trust_env=False)


def pair(served, code):
    return proxied(served, "/devices/pair", body={"code": code, "name": "pocket"})


def test_a_circle_through_the_commands(site, monkeypatch):
    alice, bob, carol = map(site.start, ("alice", "bob", "carol"))
    assert ask(alice, "circle", "create", "Chœur / 2")["name"] == "Chœur / 2"
    invite = ask(alice, "circle", "invite", "chœur / 2")["invite"]
    joined = ask(bob, "accept", invite)
    assert (joined["peer_id"], joined["name"], joined["state"]) == (alice.peer.peer_id, "alice", "friend")

    monkeypatch.setattr("overlay.cli.session.Session.attended", property(lambda session: not session.json))
    declined = run(carol, "accept", invite, typed="n\n")
    assert declined.exit_code and "alice (organiser)" in declined.stdout and "bob" in declined.stdout
    assert ask(carol, "circle", "list") == []
    assert "You are in" in run(carol, "accept", invite, "--yes").stdout

    assert "Nobody can see it yet" in run(bob, "post", "hello").stderr
    assert run(bob, "post", "hello", "--circle", "").exit_code
    post = ask(alice, "post", "Friday!", "--circle", "Chœur / 2", "--pin", "3d")
    assert post["readers"] == 2
    assert [item["id"] for item in ask(carol, "timeline")] == [post["id"]]
    assert run(carol, "timeline").stdout.splitlines()[0].endswith(" · circle Chœur / 2")
    assert ask(bob, "post", "Bring a chair", "--pin", "1d")["readers"] == 2
    site.befriend(bob, site.start("dave"))
    assert ask(bob, "post", "For dave alone", "--pin", "1d")["readers"] == 1
    assert "3 members, organised by you, invite open" in run(alice, "circle", "list").stdout
    assert "invite is revoked" in run(alice, "circle", "remove", "Chœur / 2", "bob").stdout
    assert [member["name"] for member in ask(alice, "circle", "members", "Chœur / 2")] == ["alice", "carol"]
    assert ask(carol, "circle", "leave", "Chœur / 2")["state"] == "left"


def test_when_a_pin_ends():
    assert pin_end("3 Days") == pytest.approx(time.time() + 3 * 86400, abs=60)
    assert pin_end("2027-03-14") == datetime(2027, 3, 14, 23, 59, 59).timestamp()
    assert pin_end("2027-03-14 19:30") == datetime(2027, 3, 14, 19, 30).timestamp()
    assert pin_end("2027-03-14T19:30Z") == 1805052600
    for text in ("", "3", "3m", "03/04/2027", "2027-02-30", "soon"):
        with pytest.raises(click.BadParameter, match="Give one like"):
            pin_end(text)


def test_a_code_works_once_and_not_for_long(site):
    skew = [0]
    alice = site.start("alice", clock=lambda: time.time() + skew[0])
    with pytest.raises(UserError, match="Phones are off"):
        run(alice, "device", "add")
    for address in ("http://peer.example.org", f"{PROXY}/feed", "https://a@b", f"{PROXY}:99999", ""):
        with pytest.raises(UserError, match="not an HTTPS address"):
            run(alice, "device", "on", address)
    assert pair(alice, "").status_code == 403
    assert ask(alice, "device", "on", "HTTPS://Peer.example.org:443/")["origin"] == PROXY
    assert pair(alice, "").is_client_error

    replaced, code = (ask(alice, "device", "add")["code"] for _ in range(2))
    assert pair(alice, replaced).is_client_error
    assert pair(alice, code.lower().replace("-", " ")).is_success
    assert pair(alice, code).is_client_error
    code = ask(alice, "device", "add")["code"]
    skew[0] = PAIRING_SECONDS + 1
    assert pair(alice, code).is_client_error


def test_a_device_outlasts_a_restart_and_cannot_manage_devices(site):
    alice = site.start("alice")
    run(alice, "device", "on", PROXY)
    first, second = (pair(alice, ask(alice, "device", "add")["code"]).json()["token"] for _ in range(2))
    site.stop(alice)
    assert not any(first.encode() in file.read_bytes() for file in alice.peer.home.iterdir())
    before, alice = alice.origin, site.start("alice")
    assert alice.origin == before
    assert proxied(alice, "/status", first).is_success
    for method, path in (("GET", ""), ("PUT", ""), ("POST", "/offer"), ("POST", "/revoke")):
        assert proxied(alice, f"/devices{path}", first, method=method).status_code == 403

    with pytest.raises(UserError, match="More than one"):
        run(alice, "device", "revoke", "pocket")
    run(alice, "device", "revoke", ask(alice, "device", "list")["devices"][0]["id"])
    assert [proxied(alice, "/status", token).status_code for token in (first, second)] == [401, 200]
    run(alice, "device", "off")
    assert proxied(alice, "/status", second).status_code == 403
    run(alice, "device", "on", PROXY)
    assert proxied(alice, "/status", second).status_code == 401


def test_the_proxy_does_not_publish_a_servers_metrics(site):
    server = site.start("server", server=True)
    assert httpx.get(f"{server.origin}/metrics", trust_env=False).is_success
    run(server, "device", "on", PROXY)
    assert httpx.get(f"{server.origin}/metrics", trust_env=False).status_code == 403
