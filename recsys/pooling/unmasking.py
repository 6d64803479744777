"""Taking the groups' shares off a sum. The coordinator and the key holders do the same arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from recsys.pooling.cells import CELL, Cells, read_cells, selected_cells
from recsys.pooling.floors import Items, Refusal, Selection
from recsys.pooling.rounds import Header, Round, Share
from recsys.pooling.scale import Scale
from recsys.pooling.signing import Verify, digest
from recsys.pooling.sums import Sums


@dataclass(frozen=True)
class Count:
    """A round's rater counts, and what they allow to be unmasked."""

    contributors: int
    raters: NDArray[np.int64]
    selection: Selection
    positions: Items
    id: bytes


def count_raters(
    round: Round, set_id: bytes, headers: Sequence[Header], shares: Sequence[Share], verify: Verify
) -> Count:
    masked = np.zeros(round.items, CELL)
    for header in headers:
        masked += read_cells(header.flags, round.items)
    raters = _unmask(round, masked, set_id, shares, verify)
    selection = round.floors.select(raters, len(headers))
    positions = selected_cells(round.items, selection)
    count_id = digest("count", set_id, raters.astype(CELL).tobytes())
    return Count(len(headers), raters, selection, positions, count_id)


def unmask_sums(
    round: Round, scale: Scale, count: Count, total: Cells, shares: Sequence[Share], verify: Verify
) -> Sums:
    """`total` adds up the contributions' cells after the flags. Refuses sums that cannot be true."""
    plain = _unmask(round, total[count.positions - round.items], count.id, shares, verify)
    counted, paired = count.selection.counted, count.selection.paired
    raters, totals = np.zeros((2, round.items), np.int64)
    raters[counted], totals[counted] = count.raters[counted], plain[: len(counted)]
    sums = Sums.from_triangle(count.contributors, raters, totals, paired, plain[len(counted) :])
    sums.check(scale)
    sums.check_round(scale)
    return sums


def _unmask(
    round: Round, masked: Cells, subject: bytes, shares: Sequence[Share], verify: Verify
) -> NDArray[np.int64]:
    groups = [share.check(round, subject, len(masked), verify) for share in shares[: len(round.keys) + 1]]
    if sorted(groups) != list(range(len(round.keys))):
        raise Refusal("unmasking takes one share from each group")
    for share in shares:
        masked = masked - read_cells(share.cells, len(masked))
    return masked.astype(np.int64)
