"""overlay-conformance, as its users run it."""

import json
import socket
import sys
import time
from xml.etree import ElementTree

import pytest
import trio

from overlay import open_peer
from overlay.conformance.case import collect
from overlay.conformance.control import LOOPBACK
from overlay.wire.identity import Identity
from tests.conformance.targets import run_in_memory

COMMAND = [sys.executable, "-c", "from overlay.conformance.cli import main; main()"]


async def run(*arguments):
    done = await trio.run_process(
        [*COMMAND, *map(str, arguments)], capture_stdout=True, capture_stderr=True, check=False
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()


async def test_a_fresh_peer_of_ours_meets_every_must(tmp_path):
    status, output, errors = await run("--json", "--junit", tmp_path / "report.xml")
    report, cases = json.loads(output), collect()
    musts = {case.id for case in cases if not case.should}
    assert [case for case in report["cases"] if case["id"] in musts and case["outcome"] != "passed"] == []
    assert (status, errors) == (0, "")
    assert (report["passed"], report["failed"], report["skipped"]) == (len(musts), 0, len(cases) - len(musts))
    assert len(musts) >= 100
    assert len(ElementTree.parse(tmp_path / "report.xml").findall("testcase")) == len(cases)


async def test_our_peer_meets_every_should(world):
    """In virtual time, because one of them waits out a frame's deadline."""
    peer = await world.start("target", server=True, clock=time.time)
    results = await run_in_memory(world, peer, *(case.id for case in collect() if case.should))
    assert [result for result in results if result.outcome != "passed"] == []


async def test_a_peer_that_is_no_server_fails_no_case_of_history(world):
    peer = await world.start("target", clock=time.time)
    results = await run_in_memory(world, peer, "17", "18", "19", "20", "21", "22")
    assert [result for result in results if result.outcome == "failed"] == []
    assert {result.outcome for result in results if result.id.startswith("17.")} == {"passed"}


async def test_a_failure_shows_the_requirement_expected_and_actual(tmp_path, monkeypatch):
    async with open_peer(tmp_path / "home", listen=[LOOPBACK]) as peer:
        monkeypatch.setattr(peer.delivery.gate, "_check_inbound", lambda *arguments: None)
        only = ["--only", "6.1.1", "--only", "8.2", "--only", "12.3", "--only", "4.1.1"]
        status, output, _ = await run(peer.addrs[0], *only, "--junit", tmp_path / "report.xml")
    assert status == 1
    for words in (
        "FAIL 6.1.1     Ask from a stranger",
        "expected: error FORBIDDEN",
        "actual:   Answer",
        "needs --control",
        "the target does not take Collect",
        "1 passed, 1 failed, 2 skipped",
    ):
        assert words in output
    [failure] = ElementTree.parse(tmp_path / "report.xml").findall("testcase/failure")
    assert "error FORBIDDEN" in failure.get("message")


NOBODY = f"/ip4/127.0.0.1/tcp/{{port}}/p2p/{Identity().peer_id}"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--only", "99"], "No case has the id '99'"),
        (["not-an-address"], "Give one like /ip4/"),
        ([NOBODY], "Cannot get the card"),
        ([NOBODY, "--control", "no-such-program"], "Cannot use --control"),
    ],
)
async def test_a_mistake_gets_one_line(arguments, words):
    with socket.socket() as ours:  # bound and not listening, so that nobody else can be there
        ours.bind(("127.0.0.1", 0))
        status, output, errors = await run(*(each.format(port=ours.getsockname()[1]) for each in arguments))
    assert (status, output, errors.count("\n")) == (1, "", 1)
    assert words in errors
