"""A home with years of use, built through the peer's own services but with no network."""

import base64
import random
from dataclasses import asdict, dataclass

from overlay.peer import Peer
from overlay.social.bonds import Bond
from overlay.wire.identity import Identity
from overlay.wire.kinds import Kind, Sort
from overlay.wire.schema.core_pb2 import Answer, Letter, React, Reaction
from overlay.wire.schema.history_pb2 import Header, RosterChange
from overlay.wire.spaces import sign_record, space_of
from recsys import p2pcf
from testnet.bench.members import Member, Script, admit, numbered, until_idle
from testnet.bench.prose import Prose

YEARS = 5
SPAN = YEARS * 365 * 86400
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
    rng, prose, end, db = random.Random(0), Prose(), clock.now, peer.context.db
    people = [Member(f"friend {number}", Identity(rng.randbytes(32))) for number in range(friends)]
    with db.transaction():
        written = []
        for number in range(posts):
            clock.now = end - SPAN * (1 - number / posts)
            written.append(peer.posts.publish(prose.text(), public=number % 2 == 0))
    clock.now = end
    with db.transaction():
        for person in people:
            _befriend(peer, person)
    for first in range(0, posts, 500):
        # The handlers never wait, so the transaction stays this task's own.
        with db.transaction(), db.bulk(True):
            for number, post in enumerate(written[first : first + 500], first):
                for person in rng.sample(people, reactions // posts):
                    await _react(peer, person, post, rng.choice(_KINDS if number % 2 == 0 else _KINDS[:-1]))
    for person in people if shelved else ():
        ages = sorted((rng.expovariate(1 / (30 * 86400)) for _ in range(shelved)), reverse=True)
        await _shelve(peer, person, {end - age: prose.text() for age in ages}, rng)
    await until_idle(peer)
    return [person.peer_id for person in people]


async def add_circle(peer: Peer, name: str, members: int, posts: int, replies: int) -> tuple[str, str]:
    """Found a circle of absent members. Returns one of them, and their post, which has the `replies`."""
    peer.circles.create(name)
    script, prose, now = await admit(peer, name, numbered(members - 1)), Prose(1), peer.context.clock()
    people = script.members
    for number in range(posts):
        script.post(people[number % len(people)], prose.text(), now - SPAN * (1 - number / posts))
    author, began = people[0].peer_id, now - SPAN / 2
    thread = script.post(people[0], prose.text(), began)
    for turn in range(1, replies + 1):
        script.reply(people[turn % len(people)], author, thread, turn, prose.text(), began + 60 * turn)
    await script.hand_over()
    await until_idle(peer)
    return author, thread


def _befriend(peer: Peer, friend: Member) -> None:
    """Save the friendship as a handshake leaves it, with the friend's pass for us."""
    grant = RosterChange(person=peer.context.identity.public, tag=bytes(16), epoch=1).SerializeToString()
    header = Header(space=space_of(Sort.FRIENDS, friend.peer_id).id, kind=Kind.ADD, step=1)
    proof = base64.b64encode(sign_record(friend.identity, header, grant)).decode()
    bond = Bond(personal=True, mine=1, theirs=1, proof=proof, name=friend.name)
    peer.preferences.set(f"friend/{friend.peer_id}", asdict(bond))


async def _react(peer: Peer, person: Member, post: str, kind: str) -> None:
    reaction = Reaction(kind=kind, text="Good point." * (kind == "comment"))
    body = React(version=1, post=post, reactions=[reaction]).SerializeToString()
    await peer.delivery.gate.admit(Letter(sender=person.peer_id, kind="React", body=body), None)


async def _shelve(peer: Peer, friend: Member, texts: dict[float, str], rng: random.Random) -> None:
    """The friend's posts, by date, and their last answer."""
    script = Script(space_of(Sort.FRIENDS, friend.peer_id), [friend], [peer])
    script.introduce(friend)
    posts = [script.post(friend, text, date) for date, text in texts.items()]
    await script.hand_over()
    answer = Answer()
    for post in posts[-p2pcf.ANSWER_POSTS :]:
        answer.entries.add(post=bytes.fromhex(post), popularity=rng.randrange(20))
    peer.candidate_sets.put(friend.peer_id, answer)
