"""The interface that a ranker implements, for peers and for the evaluator alike."""

from collections.abc import Sequence

import numpy as np

from recsys.p2pcf.arrays import Floats, Ints
from recsys.p2pcf.asker import Inbox
from recsys.p2pcf.author import Basis, Matrix, Offer, best_offer, open_popularity
from recsys.p2pcf.feed import PAGE


class Ranker:
    """Override `answer` (the author's side), `merge` (the asker's side) or both.

    As it stands, it offers the newest posts and orders by the authors' scores. A public attribute that
    holds a number is a parameter, which `--set` can change. One instance serves many people, so keep
    anything personal in `state`.
    """

    name = ""
    # True puts other friends' likes and comments in the matrix, and the answers then give them away.
    sees_private = False
    # The most that one author gets of any ten places in a row: `feed_order`'s last argument.
    per_page = PAGE

    def answer(self, matrix: Matrix, limit: int, now: float, rng: np.random.Generator) -> Offer:
        """Score at most `limit` of the author's posts for the asker.

        An offer can be reused until the matrix changes, so weigh a post's age in `merge`.
        """
        return best_offer(matrix, limit, np.zeros(len(matrix.own)), open_popularity(matrix), Basis.NONE)

    def merge(self, inbox: Inbox, now: float, state: Floats) -> Floats:
        """A score for each post in the inbox. Higher comes first."""
        return inbox.bounded_scores()

    def initial_state(self) -> Floats:
        """What the ranker knows of an asker who has not reacted to anything. Empty if it never learns."""
        return np.zeros(0)

    def learn(self, inbox: Inbox, chosen: int, now: float, state: Floats) -> Floats:
        """The new state, after the asker's first reaction to row `chosen` of the inbox as it stood before."""
        return state

    def studies(self, state: Floats) -> bool:
        """Whether the next call to `learn` will read the other rows.

        Where it does not, the evaluator saves time by passing an inbox of the chosen row alone.
        """
        return True

    def explain(self, inbox: Inbox, rows: Sequence[int] | Ints, now: float, state: Floats) -> list[str]:
        """Why each of these rows is in the timeline. `{author}` stands for the author's name."""
        return [REASONS.get(int(inbox.basis[row]), REASONS[Basis.NONE]) for row in rows]

    def parameters(self) -> dict[str, float]:
        """The settings that `--set` can change, with their values."""
        values = {name: getattr(self, name) for name in dir(self) if not name.startswith("_")}
        del values["sees_private"]
        return {name: value for name, value in values.items() if isinstance(value, int | float)}


REASONS: dict[int, str] = {
    Basis.NONE: "From your friend {author}",
    Basis.SIMILAR: "Friends of {author} with tastes like yours reacted to it",
    Basis.POPULAR: "Popular with friends of {author}",
    Basis.NEW: "New from {author}",
}
