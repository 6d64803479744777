"""The audit passes the real peer, and fails peers that leak on purpose."""

from itertools import count

import numpy as np
import pytest

from overlay.wire.rules.core import AUTHOR
from overlay.wire.schema.core_pb2 import Answer, React
from recsys import p2pcf
from recsys.errors import UserError
from recsys.p2pcf import load_ranker
from testnet.audit.attacks import ATTACKS, POSTS, attack
from testnet.audit.guessing import BOUND, accuracy, breaks_bound
from testnet.audit.messages import Deliveries, inspect_messages
from testnet.audit.verdict import Audit


def gossip(name, peer):
    """Sends each of its reactions to every friend."""
    peer.delivery.resolve(AUTHOR, lambda other, message: True)

    def spread(event):
        react = React(post=event.post, reactions=peer.reactions.mine(event.post))
        peer.delivery.send(set(peer.people.members()) - {event.peer}, react, event.post)

    peer.events.on("reacted", spread)


def smuggler(field):
    """Hides something about each reaction that it got in its answers, in a field that no schema has."""

    def corrupt(name, peer):
        def compose(friend):
            received = [r for post in peer.posts.newest(None, 9) for r in peer.ratings.of(post.id)]
            hidden = b"".join(
                b"\x7a%c%s" % (len(t), t) for r in received if (t := getattr(r, field).encode())
            )
            return Answer.FromString(peer.answers.compose(friend).SerializeToString() + hidden)

        peer.delivery.outbox.composes(Answer, compose)

    return corrupt


async def test_honest_peers_misdeliver_nothing():
    found = await inspect_messages(8, seed=0)
    assert found.misdelivered == []
    assert found.messages > found.ratings > found.by_mail > 0


@pytest.mark.parametrize(
    ("corrupt", "finding"),
    [(gossip, "got a reaction"), (smuggler("text"), "got a comment"), (smuggler("peer_id"), "heard of")],
)
async def test_a_peer_that_passes_reactions_on_is_caught(corrupt, finding):
    found = await inspect_messages(5, seed=0, on_start=corrupt)
    assert any(finding in line for line in found.misdelivered)
    assert Audit(found, 0, 0, 2000, {}).faults()


@pytest.mark.parametrize("name", ATTACKS)
async def test_each_attack_reads_likes_from_the_papers_scores(name):
    assert await attack(name, load_ranker("paper"), authors=1, seed=0) >= 0.95


async def test_private_gives_a_small_circle_nothing():
    assert await attack("small_circle", load_ranker("private"), authors=1, seed=0) == 0.5


async def test_polling_learns_no_more_from_private_than_the_bound(monkeypatch):
    draws = count()
    monkeypatch.setattr(p2pcf, "noise", lambda: p2pcf.seeded_noise(0, "polling", next(draws)))
    right = await attack("polling", load_ranker("private"), authors=4, seed=0)
    assert right > 0.6
    assert not breaks_bound(right, 4 * POSTS)


@pytest.mark.parametrize("right", [0.0, 0.5, 0.52, 0.7])
def test_an_attack_that_cannot_catch_the_papers_scoring_fails_the_audit(right):
    attacks = {"polling": {"paper": right, "private": 0.5}, "re_reacting": {"paper": 1, "private": 0.73}}
    [fault] = Audit(Deliveries(0, 0, 0, []), 0, 0, 2000, attacks).faults()
    assert fault.startswith("polling does not work")


async def test_a_ranker_that_answers_nan_does_not_pass():
    class Broken(p2pcf.Ranker):
        def answer(self, matrix, limit, now, rng):
            return p2pcf.best_offer(matrix, limit, matrix.own * np.nan, matrix.tally, p2pcf.Basis.NONE)

    with pytest.RaisesGroup(pytest.RaisesExc(UserError, match="NaN"), flatten_subgroups=True):
        await attack("small_circle", Broken(), authors=1, seed=0)


@pytest.mark.parametrize("constant", [0, 5])
async def test_a_peer_whose_own_noise_is_broken_is_caught(monkeypatch, constant):
    monkeypatch.setattr(p2pcf, "noise", lambda: constant)
    right = await attack("polling", load_ranker("private"), authors=1, seed=0)
    assert Audit(
        Deliveries(0, 0, 0, []), 0, 0, POSTS, {"polling": {"paper": 1, "private": right}}
    ).faults() == ["polling is right 100.0% of the time against private"]


@pytest.mark.parametrize(("times_counted", "leaks"), [(1, False), (3, True)])
def test_the_guess_reaches_the_bound_and_passes_it_if_a_like_is_counted_again(times_counted, leaks):
    rng = np.random.default_rng(0)
    liked = rng.random(20_000) < 0.5
    noise = np.subtract(*rng.geometric(1 - 1 / np.e, (2, len(liked), 4)))
    right = accuracy((noise + np.outer(liked, np.arange(4) < times_counted)).clip(-1, 2), liked)
    assert right > BOUND - 0.01
    assert breaks_bound(right, len(liked)) == leaks
