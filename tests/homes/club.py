"""The club that `write_club.py` left in format 1, and what it must come to once all have upgraded."""

import json
import shutil
from pathlib import Path

from overlay.store.home import load_identity

NAMES = "server", "alice", "bob", "carol", "dave", "erin", "frank", "mallory", "olga", "petra"
PASSPHRASE = "a passphrase for the fixture"


class Club:
    def __init__(self, world):
        shutil.unpack_archive(Path(__file__).with_name("format-1-club.zip"), world.folder)
        self.world, self.peers = world, {}
        self.ids = json.loads((world.folder / "ids.json").read_text(encoding="utf-8"))
        world.skew.update(dict.fromkeys([*NAMES, "newcomer"], self.ids["time"] - world.now()))
        # The server keeps its address, whoever starts first.
        world.network.ports[load_identity(world.folder / "server").peer_id] = next(world.network.numbers)

    async def start(self, *names):
        for name in names:
            self.peers[name] = await self.world.start(name, server=name == "server")
            await self.world.settle(2)
        return self.peers[names[-1]]

    async def stop(self, *names):
        await self.world.stop(*map(self.peers.pop, names))

    def replies(self, name, post):
        peer = self.peers[name]
        return [reply.text for reply in peer.threads.under(peer.archive.get(self.ids[post]))]

    def check_settled(self):
        ids, peers = self.ids, self.peers
        alice, bob, carol, frank = (peers[name] for name in ("alice", "bob", "carol", "frank"))
        for peer in (alice, bob, carol, frank):
            assert members(peer) == ["alice", "bob", "carol", "frank"]
            assert held(peer, circle="Choir") == ["rehearsal", "the last", "the score"]
            assert [self.replies(peer.profile.name, post) for post in ("rehearsal", "score", "last")] == [
                [],
                ["thank you"],
                ["never sent"],
            ]
            assert not peer.archive.get(ids["regret"])
            assert peer.history.waiting() == 0
        assert {name: states(peers[name]) for name in ("alice", "bob", "dave", "erin")} == {
            "alice": {"Choir": "member", "Hikers": "left"},
            "bob": {"Choir": "member", "Hikers": "closed"},
            "dave": {"Choir": "removed", "Hikers": "closed"},
            "erin": {"Choir": "left"},
        }
        assert not peers["dave"].archive.get(ids["last"])
        assert {name: personal(peer) for name, peer in peers.items() if personal(peer)} == {
            "alice": ["bob", "carol"],
            "bob": ["alice", "frank"],
            "carol": ["alice"],
            "frank": ["bob"],
        }
        for name in ("alice", "bob", "carol"):
            assert peers[name].archive.count(alice.peer_id) == 303
            assert self.replies(name, "oldest") == ["under the oldest"]
        assert not peers["mallory"].reading.find("note") and not peers["olga"].reading.find("note")
        assert sorted((each.name, each.kind, each.text) for each in alice.ratings.of(ids["last"])) == [
            ("bob", "comment", "in the outbox"),
            ("bob", "like", ""),
            ("carol", "comment", "in the mail"),
        ]
        people = {person.name: (person.state, person.muted) for person in alice.people.all()}
        assert [people[name] for name in ("carol", "mallory", "petra")] == [
            ("friend", False),
            ("blocked", False),
            ("followed", False),
        ]
        for peer in (alice, bob):
            assert peer.context.db.column("SELECT post FROM shares") == [ids["news"]]


def members(peer):
    return sorted(member.name for member in peer.circles.members("Choir"))


def personal(peer):
    return sorted(person.name for person in peer.people.all() if person.personal)


def states(peer):
    return {circle.name: circle.state for circle in (*peer.circles.all(), *peer.circles.past())}


def held(peer, **options):
    return sorted(item.text for item in peer.timeline.page(100, "newest", **options).items)


def records(peer):
    """How many of each kind the peer has written in spaces of its own, among those that are never replaced.

    A friend's removal is left out, since any restored home writes that again when it hears of a block.
    """
    return peer.context.db.rows(
        """SELECT kind, count(*) FROM records JOIN writers ON writer = writers.n
           JOIN spaces ON records.space = spaces.n
           WHERE person = ?1 AND owner = ?1
           AND (kind = 32 OR kind >= 128 OR (sort = 4 AND kind IN (1, 2, 6, 7)))
           GROUP BY kind""",
        peer.peer_id,
    )
