"""A home with years of use, built through the peer's own services but with no network."""

import random
from dataclasses import dataclass

from overlay.peer import Peer
from overlay.social.people import PERSONAL
from overlay.wire.identity import Identity
from overlay.wire.schema.core_pb2 import Answer, Letter, Post, React, Reaction
from recsys import p2pcf

YEARS = 5
_SPAN = YEARS * 365 * 86400
_TEXT = "A post of ordinary length, about something that happened today. " * 2
_KINDS = ["like"] * 17 + ["comment"] * 2 + ["share"]


@dataclass
class Rewindable:
    """A clock that can stand in the past while a home is filled."""

    now: float

    def __call__(self) -> float:
        return self.now


async def fill(
    peer: Peer, clock: Rewindable, friends: int, posts: int, reactions: int, shelved: int = 0
) -> list[str]:
    """Give `peer` friends, posts, reactions, and `shelved` posts from each friend. Returns the friends."""
    rng, end, db = random.Random(0), clock.now, peer.context.db
    people = [Identity(rng.randbytes(32)).peer_id for _ in range(friends)]
    with db.transaction():
        clock.now = end - _SPAN
        written = []
        for number in range(posts):
            clock.now = end - _SPAN * (1 - number / posts)
            written.append(peer.posts.publish(_TEXT, public=number % 2 == 0))
        clock.now = end
        peer.friends.set_circle(PERSONAL, {person: f"friend {n}" for n, person in enumerate(people)})
        db.write("DELETE FROM outbox")  # nobody is there to take these
    for first in range(0, posts, 500):
        # The handlers never wait, so the transaction stays this task's own.
        with db.transaction():
            for number, post in enumerate(written[first : first + 500], first):
                for person in rng.sample(people, reactions // posts):
                    await _react(peer, person, post, rng.choice(_KINDS if number % 2 == 0 else _KINDS[:-1]))
    for person in people if shelved else ():
        _shelve(peer, person, shelved, end, rng)
    return people


async def _react(peer: Peer, person: str, post: str, kind: str) -> None:
    react = React(
        version=1, post=post, reactions=[Reaction(kind=kind, text="Good point." * (kind == "comment"))]
    )
    await peer.delivery.gate.admit(Letter(sender=person, kind="React", body=react.SerializeToString()), None)


def _shelve(peer: Peer, person: str, posts: int, now: float, rng: random.Random) -> None:
    answer = Answer(version=1)
    for _ in range(min(posts, p2pcf.ANSWER_POSTS)):
        created = round((now - rng.expovariate(1 / (30 * 86400))) * 1000)
        post = Post(author=person, nonce=rng.randbytes(16), created=created, text=_TEXT)
        answer.entries.add(post=post.SerializeToString(), popularity=rng.randrange(20))
    peer.shelves.put(person, answer)
