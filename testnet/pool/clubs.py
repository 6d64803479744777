"""What a club of some size gains from a pool: clubs are drawn at random from a file's users."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from recsys.items.catalogue import Catalogue
from recsys.pooling.circle.model import CircleModel
from recsys.pooling.circle.opinions import UNIT, Layout, liking
from recsys.pooling.circle.picks import circle_picks
from recsys.pooling.circle.terms import floor_for
from recsys.pooling.floors import Floors
from recsys.pooling.picks import Taste, rating_neighbours
from recsys.pooling.predictions import NEIGHBOURS, item_means, neighbour_sums, predict
from recsys.pooling.scale import Scale
from testnet.pool.simulation import Rows, plaintext_sums

SIZES = 12, 40, 200
SHELF = 60
_HIDDEN, _FEWEST_RATINGS, _TOP = 0.2, 10, 10


def shelf(rows: Rows, items: int = SHELF) -> Rows:
    """A club's short catalogue: the most rated items, renumbered, and the users who know ten of them."""
    raters = np.bincount([item for row in rows for item in row])
    places = {int(item): place for place, item in enumerate(np.argsort(-raters, kind="stable")[:items])}
    cut = ({places[item]: steps for item, steps in row.items() if item in places} for row in rows)
    return [row for row in cut if len(row) >= _FEWEST_RATINGS]


def club_accuracy(
    rows: Rows, items: int, scale: Scale, size: int, people: int, rng: np.random.Generator
) -> dict[str, float]:
    """Means over clubs of `size` that hold `people` in all. Each member hides a fifth of their ratings."""
    found: defaultdict[str, list[float]] = defaultdict(list)
    for _ in range(max(1, people // size)):
        club = [rows[user] for user in rng.choice(len(rows), size, replace=False)]
        for name, values in _one_club(club, items, scale, rng):
            found[name] += values
    return {name: float(np.mean(values)) for name, values in found.items() if values}


def _one_club(
    club: Rows, items: int, scale: Scale, rng: np.random.Generator
) -> Iterator[tuple[str, list[float]]]:
    kept = [{item: steps for item, steps in row.items() if rng.random() >= _HIDDEN} for row in club]
    layout = Layout(items, floor_for(len(club)))
    # Masks cancel exactly, so adding the cells gives what a round would.
    noisy = np.sum([layout.noisy(row, scale, rng.standard_normal) for row in kept], axis=0)
    model = CircleModel.of_round(layout, len(club), noisy)
    # With a huge floor, each member's share of the noise is next to nothing, so the model expects none.
    clear = Layout(items, 10**9)
    exact = np.rint(UNIT * np.sum([clear.exact(row, scale) for row in kept], axis=0)).astype(np.int64)
    noiseless = CircleModel.of_round(clear, len(club), exact)
    sums = plaintext_sums(kept, items, Floors.around(min(len(club), Floors.contributors)))
    neighbours, means = rating_neighbours(sums, NEIGHBOURS), item_means(sums.raters, sums.totals, scale)
    catalogue = Catalogue([*map(str, range(items))], [], np.zeros((items, 0)), [""] * items)
    for known, row in zip(kept, club, strict=True):
        hidden = [item for item in row if item not in known]
        if not (known and hidden):
            continue
        steps = np.array([row[item] for item in hidden], np.float64)
        near = neighbour_sums(neighbours, means, known)
        predictions = {
            "own_ratings": np.full(items, np.mean(list(known.values())) * scale.step),
            "circle": model.predict(known, scale),
            "circle_without_noise": noiseless.predict(known, scale),
            "by_invite": predict("collaborative", near, means, known, scale),
        }
        for name, predicted in predictions.items():
            yield f"mae_{name}", np.abs(predicted[hidden] - steps * scale.step).tolist()
        liked = {str(item) for item, value in zip(hidden, liking(steps, scale), strict=True) if value > 0}
        taste = Taste(catalogue, scale, known, np.zeros(0))
        yield "liked_picks_by_chance", [len(liked) * min(1, _TOP / (items - len(known)))]
        for name, each in (("circle", model), ("circle_without_noise", noiseless)):
            picks = circle_picks(taste, each, "ranked", _TOP)
            yield f"liked_picks_{name}", [sum(pick.item in liked for pick in picks)]
