"""The local API: who gets in, and what bad input gets."""

import io
import json

import httpx
import PIL.Image
import pytest

from overlay.web.guard import MAX_JSON
from testnet.drivers.served import open_site
from tests.web.samples import photo


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with open_site(tmp_path_factory.mktemp("api")) as site:
        yield site, site.start("alice"), site.start("bob")


@pytest.fixture(scope="module")
def client(shared):
    with httpx.Client(
        base_url=shared[1].origin, headers=shared[1].headers, trust_env=False, timeout=30
    ) as client:
        yield client


def test_every_described_route_needs_this_peers_token(shared, client):
    paths = client.get("/api/openapi.json").json()["paths"]
    assert {"/api/timeline", "/api/events", "/api/posts/{post}/replies"} <= paths.keys()
    for path, methods in paths.items():
        for method in methods:
            assert client.request(method, path, headers=shared[2].headers).status_code == 401, path
    for authorization in (b"", b"Bearer", "Bearer é".encode()):
        assert client.get("/api/status", headers={"Authorization": authorization}).status_code == 401
    assert "answer" not in client.get("/api/knock", headers={"Knock": "guess"}).headers


def test_another_name_or_site_is_refused_even_with_the_token(shared, client):
    for headers in ({"Host": "example.org"}, {"Origin": "null"}, {"Origin": shared[2].origin}):
        assert client.post("/api/posts", json={"text": "forged"}, headers=headers).status_code == 403
        assert client.get("/", headers=headers).status_code == 403
    assert "forged" not in client.get("/api/posts").text


def test_responses_carry_the_policy_and_no_cookie(client):
    for path in ("/", "/app.js", "/api/status", "/missing"):
        headers = client.get(path).headers
        assert "default-src 'none'" in headers["content-security-policy"]
        assert "unsafe" not in headers["content-security-policy"]
        assert "set-cookie" not in headers
    assert client.get("/api/status").headers["cache-control"] == "no-store"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "JSON"),
        (b"\xff", "body"),
        (b"[" * 100_000, "body"),
        (b'{"text": " "}', "empty"),
        (b'{"text": 5}', "text"),
        (b'{"text": "a", "circel": "b"}', "circel"),
        (b'{"text": "\\udc80"}', "UTF-8"),
        (b'{"text": "a", "pinned_until": NaN}', "pinned_until"),
        (b'{"text": "a", "pictures": [{"draft": "gone"}]}', "add it again"),
        (json.dumps({"text": "a" * 20_000}).encode(), "16,384"),
        (b" " * (MAX_JSON + 1), "4 MB"),
        ([b" " * MAX_JSON, b" "], "4 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_post_gets_its_cause_and_saves_nothing(client, body, cause):
    before = client.get("/api/posts").json()
    response = client.post("/api/posts", content=body, headers={"Content-Type": "application/json"})
    assert 400 <= response.status_code < 500
    assert cause in response.json()["error"]
    assert client.get("/api/posts").json() == before


def test_a_picture_is_resized_and_loses_its_metadata(client):
    exif = PIL.Image.Exif()
    exif[0x010F], exif[0x0112] = "Secret camera", 6  # the maker; turned on its side
    original = photo((2000, 1250), exif=exif)
    assert "damaged" in client.post("/api/drafts", content=original[:2000]).json()["error"]
    draft = client.post("/api/drafts", content=original).json()["draft"]
    post = client.post("/api/posts", json={"pictures": [{"draft": draft}]}).json()["id"]
    picture = client.get(f"/api/posts/{post}").json()["pictures"][0]["id"]
    data = client.get(f"/api/posts/{post}/pictures/{picture}").content
    assert PIL.Image.open(io.BytesIO(data)).size == (1000, 1600)
    assert b"Secret" in original
    assert b"Secret" not in data


def test_an_upload_is_not_held_to_the_limit_for_json(client):
    assert client.post("/api/drafts", content=photo() + bytes(MAX_JSON)).status_code == 200


def test_the_event_stream_names_a_new_post(shared, client):
    site, alice, _ = shared
    with client.stream("GET", "/api/events") as response:
        lines = response.iter_lines()
        next(lines)
        post = site.do(alice.peer.posts.publish, "news")
        events = (json.loads(line[6:]) for line in lines if line.startswith("data: "))
        assert next(event for event in events if event["kind"] == "posted")["post"] == post
