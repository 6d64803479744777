"""The stream of events, as an app reads it."""

import json
from contextlib import contextmanager
from itertools import islice

import httpx
import pytest

from overlay.delivery.events import BACKLOG, Happened


@contextmanager
def stream(served, query="", **headers):
    """Yields the id that the stream opens with, and its events, each with the id that it came with."""

    def events(lines):
        fields = {}
        for line in lines:
            name, _, value = line.partition(": ")
            fields[name] = value
            if not line:
                if "data" in fields:
                    yield json.loads(fields["data"]) | {"id": fields.get("id")}
                fields = {}

    url, headers = f"{served.origin}/api/events{query}", served.headers | headers
    with httpx.stream("GET", url, headers=headers, trust_env=False, timeout=30) as response:
        lines = response.iter_lines()
        opening = list(islice(lines, 3))
        yield opening[1].removeprefix("id: "), events(lines)


def posts(events, count):
    return list(islice((event for event in events if event["kind"] == "posted"), count))


def test_a_stream_resumes_after_a_restart_and_the_header_outranks_the_address(site):
    alice = site.start("alice")
    written = [site.do(alice.peer.posts.publish, "before")]
    with stream(alice) as (opened_at, events):
        written.append(site.do(alice.peer.posts.publish, "during"))
        (heard,) = posts(events, 1)
    assert (heard["post"], heard["id"]) == (written[1], str(heard["cursor"]))
    written.append(site.do(alice.peer.posts.publish, "after"))
    site.stop(alice)
    alice = site.start("alice")
    written.append(site.do(alice.peer.posts.publish, "restarted"))

    for query, headers, start in (
        ("?after=0", {}, 0),
        (f"?after={opened_at}", {}, 1),
        ("?after=0", {"Last-Event-ID": heard["id"]}, 2),
    ):
        with stream(alice, query, **headers) as (_, events):
            assert [event["post"] for event in posts(events, 4 - start)] == written[start:]


def test_a_burst_loses_no_saved_event_and_says_that_others_were_dropped(site):
    alice = site.start("alice")
    burst = [str(number) for number in range(3 * BACKLOG)]
    with stream(alice) as (_, events):
        site.do(alice.peer.events.emit, Happened.POSTED, [("", post) for post in burst])
        assert next(event for event in events if event["kind"] in ("resumed", "posted"))["kind"] == "resumed"
        assert [event["post"] for event in posts(events, len(burst))] == burst
        site.do(alice.peer.profile.update, name="alicia")
        assert next(event for event in events if event["kind"] == "person")["id"] is None


@pytest.mark.parametrize("cursor", ["-1", "99", "9" * 30, "soon"])
def test_a_wrong_cursor_is_refused_before_the_stream_begins(site, cursor):
    alice = site.start("alice")
    for options in ({"params": {"after": cursor}}, {"headers": alice.headers | {"Last-Event-ID": cursor}}):
        response = httpx.get(
            f"{alice.origin}/api/events", trust_env=False, **{"headers": alice.headers} | options
        )
        assert response.is_client_error
        assert response.json()["error"]
