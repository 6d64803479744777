"""The requests behind a circle's screens, for a choir in its first week and after years."""

import os
import tempfile
import time
from operator import methodcaller
from pathlib import Path

import httpx

from overlay.peer import Peer
from overlay.social.archive import thread_mark
from overlay.wire.kinds import Kind
from overlay.wire.records import content_id
from overlay.wire.schema.history_pb2 import Header
from overlay.wire.schema.social_pb2 import Attachment, Poll, Post, Vote
from testnet.bench.members import admit, numbered
from testnet.bench.turns import small_and_large
from testnet.drivers.served import Site, open_site

_SIZES = {"small": 200, "large": 10_000}  # posts, and messages. A tenth are polls, and a tenth have a file
_REQUESTS: dict[str, tuple[object, ...]] = {
    "page_of_20_polls": ("GET", "/timeline?order=newest&circle=Choir"),
    "one_poll": ("GET", "/posts/{}"),
    "voting": ("PUT", "/posts/{}/vote", {"choices": [1]}),
    "unread_counts": ("GET", "/circles"),
    "pins": ("GET", "/circles/pins?circle=Choir"),
    "files": ("GET", "/files?circle=Choir&limit=20"),
    "search": ("GET", "/find?words=bar&circle=Choir&limit=20"),
    "notifications": ("GET", "/notifications"),
    "status": ("GET", "/status"),
    "conversations": ("GET", "/conversations"),
    "50_messages": ("GET", "/messages?who=bob&limit=50"),
    "sending_message": ("POST", "/messages", {"who": "bob", "text": "Hello"}),
}


def screen_costs() -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder, open_site(Path(folder)) as site:
        homes = [_Home(site, name, count) for name, count in _SIZES.items()]
        return {
            f"screen_{name}": small_and_large(homes, methodcaller("cost", *request), 21)
            for name, request in _REQUESTS.items()
        }


async def _fill_circle(peer: Peer, count: int) -> str:
    """The latest 20 posts are polls, and 39 members have answered each poll. Returns the last one's id."""
    script, now = await admit(peer, "Choir", members := numbered(39)), time.time()
    for number in range(count):
        member, date = members[number % 39], round((now - 600 * (count - number)) * 1000)
        post = Post(
            author=member.peer_id, nonce=os.urandom(16), created=date, circle=script.space.nonce.hex()
        )
        post.text, header = f"Bar {number}, @alice", Header(kind=Kind.POST)
        if number % 10 == 0 or number >= count - 20:
            post.poll.CopyFrom(Poll(choices=["Yes", "Maybe", "No"]))
        if number % 10 == 1:
            header.files.append(piece := os.urandom(16))
            post.files.append(Attachment(name="Score.pdf", size=9000, key=os.urandom(32), pieces=piece))
        id = content_id(post.SerializeToString())
        header.marks.append(thread := thread_mark(member.peer_id, id))
        script.write(member, header, post)
        for turn, voter in enumerate(members * post.HasField("poll")):
            header = Header(kind=Kind.VOTE, marks=[thread], topic=bytes.fromhex(id), version=1)
            script.write(voter, header, Vote(choices=1 << turn % 3, voted=date, nonce=os.urandom(8)))
    await script.hand_over()
    return id


def _write_messages(peer: Peer, count: int) -> None:
    with peer.context.db.transaction():
        for number in range(count):
            peer.messages.send("alice", f"Message {number}")


class _Home:
    def __init__(self, site: Site, name: str, count: int) -> None:
        served, bob = site.start("alice", name), site.start("bob", f"{name}-bob")
        site.befriend(served, bob)
        site.do(_write_messages, bob.peer, count)
        site.until(lambda: served.peer.messages.unread() == count, seconds=600)
        site.stop(bob)
        site.do(served.peer.circles.create, "Choir")
        for words in ("raffle*", "car for sale"):
            site.do(served.peer.muted_words.add, words)
        self.poll = site.do(_fill_circle, served.peer, count)
        self.client = httpx.Client(base_url=f"{served.origin}/api", headers=served.headers, trust_env=False)

    def cost(self, method: str, path: str, body: object = None) -> float:
        """CPU-milliseconds, for the peer and its client together."""
        start = time.process_time()
        self.client.request(method, path.format(self.poll), json=body).raise_for_status()
        return 1000 * (time.process_time() - start)
