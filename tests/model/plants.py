"""Bugs to plant in the product, each with a story in which the model must notice it."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from overlay import restoring
from overlay.delivery.rosters import Rosters
from overlay.history.intake import Intake
from overlay.history.keys import Keys
from overlay.history.roster import Roster
from overlay.history.rounds import Rounds
from overlay.history.vetting import Vetting
from overlay.history.writing import Writing
from overlay.wire.kinds import Kind
from overlay.wire.spaces import Parsed


@dataclass(frozen=True)
class Plant:
    plant: Callable  # takes `setattr`, or its like
    steps: list
    complaint: str


def _no_new_key_after_a_removal(replace):
    replace(Keys, "_outsiders", lambda self, held: b"")


def _a_restore_that_does_not_wait(replace):
    replace(restoring, "mark_stale", lambda db: None)
    replace(Rounds, "is_cut_off", lambda self: False)


def _a_deletion_that_is_not_passed_on(replace):
    take = Intake.take

    def take_no_deletions(self, held, given, source, *rest, **more):
        kept = [each for each in given if source == self._here or Parsed(each).kind != Kind.DELETE]
        return take(self, held, kept, source, *rest, **more)

    replace(Intake, "take", take_no_deletions)


def _a_deletion_that_only_hides(replace):
    replace(Intake, "erase", lambda self, held, by_thread, taken: None)


def _a_cut_that_is_ignored(replace):
    replace(Roster, "standing", lambda self, person: None)


def _a_version_from_the_clock(replace):
    ticks = count()

    def version(self, *record):
        return round(self._statements._context.clock() * 1000) + next(ticks)

    replace(Writing, "_next_version", version)


def _no_new_secret_after_a_revocation(replace):
    replace(Rosters, "_use", lambda self, devices: None)


def _a_revocation_that_holders_ignore(replace):
    replace(Vetting, "sort_out", lambda self, held, records: (list(records), set(), []))


PLANTS = {
    "no new secret after a revocation": Plant(
        _no_new_secret_after_a_revocation,
        [("revoke", "ann", 5), ("post", "ann", "friends", 5)],
        "a revoked device can decrypt",
    ),
    "a revocation that holders ignore": Plant(
        _a_revocation_that_holders_ignore, [("recover", "ann", 5), ("forge", 0, 5)], "a revoked device"
    ),
    "no new key after a removal": Plant(
        _no_new_key_after_a_removal,
        [("remove", 0, "dan", 5), ("post", "cat", "circle", 5)],
        "dan can decrypt",
    ),
    "a restore that does not wait": Plant(
        _a_restore_that_does_not_wait,
        [
            ("block", "ann", "eve", 5),
            ("split", "ann", "ann", False, 5),
            ("restore", "ann", 0, 5),
            ("post", "ann", "friends", 5),
        ],
        "eve can decrypt",
    ),
    "a deletion that is not passed on": Plant(
        _a_deletion_that_is_not_passed_on, [("post", "cat", "circle", 5), ("delete", 0, 5)], "differ"
    ),
    "a deletion that only hides": Plant(
        _a_deletion_that_only_hides, [("post", "cat", "circle", 5), ("delete", 0, 5)], "hold the deleted"
    ),
    "a cut that is ignored": Plant(
        _a_cut_that_is_ignored,
        [
            ("split", "ann", "ann", True, 1),
            ("remove", 0, "dan", 5),
            ("split", "cat", "dan", False, 1),
            ("post", "dan", "circle", 70),
        ],
        "shows <dan's post",
    ),
    "a version from the clock": Plant(
        _a_version_from_the_clock,
        [
            ("post", "cat", "circle", 5),
            ("clock", "cat", 7200, 0),
            ("edit", 0, 5),
            ("clock", "cat", 0, 0),
            ("edit", 0, 5),
        ],
        "not as one of|histories of .* differ",
    ),
}
