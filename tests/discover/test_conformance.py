"""Section 15's cases pass on our host, and fail on one that breaks their rule."""

import time

import pytest

from overlay.conformance.case import collect
from overlay.conformance.runner import run_cases
from overlay.discover.hosting import Hosting
from overlay.discover.placing import Placing
from overlay.discover.rechecking import Rechecking
from recsys.describers.host import Host
from tests.conformance.targets import control_of


@pytest.mark.parametrize(
    ("section", "fault"),
    [
        ("15", None),
        ("15.3", (Hosting, "place", lambda *args: None)),
        ("15.5", (Host, "has_room", lambda host, author: len(host.held) < 10)),
        ("15.7.1", (Hosting, "withdraw", lambda *args: None)),
        ("15.8", (Placing, "withdraw", lambda *args, **options: None)),
        ("15.9", (Rechecking, "_hosted_deletion", lambda *args: None)),
    ],
)
async def test_the_cases(world, monkeypatch, section, fault):
    if fault:
        monkeypatch.setattr(*fault)
    peer = await world.start("target", server=True, clock=time.time)
    cases = [case for case in collect() if case.within(section)]
    results = await run_cases(cases, peer.addrs[0], world.network.transport(), control_of(peer), strict=True)
    assert {result.outcome for result in results} == {"failed" if fault else "passed"}, results
