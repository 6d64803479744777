"""The rankers that the evaluator knows, and how `--set` reaches them."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from types import MappingProxyType

from recsys.errors import UserError
from recsys.evaluation.central import HALF_LIVES, CentralCF, ForYou
from recsys.p2pcf import RANKERS, Ranker, load_ranker

ALL_RANKERS: Mapping[str, type[Ranker]] = MappingProxyType(
    {**RANKERS, CentralCF.name: CentralCF, ForYou.name: ForYou}
)


def load_rankers(names: Iterable[str], settings: Sequence[str]) -> list[Ranker]:
    """`KEY=VALUE` goes to every ranker that has the parameter, and `RANKER.KEY=VALUE` to that one."""
    known = {name: load_ranker(name, known=ALL_RANKERS).parameters() for name in names}
    given: dict[str, dict[str, str]] = {name: {} for name in known}
    values: dict[str, str] = {}
    for setting in sorted(settings, key=lambda setting: "." in setting.partition("=")[0]):
        path, equals, value = setting.partition("=")
        if not equals:
            raise UserError(f"Write --set as NAME=VALUE, not '{setting}'.")
        if values.setdefault(path.strip(), value.strip()) != value.strip():
            raise UserError(f"--set gives {path.strip()} two values. Keep one.")
        only, _, key = path.strip().rpartition(".")
        takers = [name for name in known if key in known[name] and only in ("", name)]
        if not takers:
            choices = "; ".join(f"{name} has {', '.join(keys)}" for name, keys in known.items())
            raise UserError(f"No chosen ranker has the parameter '{path}': {choices}.")
        for name in takers:
            given[name][key] = value.strip()
    return [load_ranker(name, given[name], ALL_RANKERS) for name in known]


def variants(ranker: Ranker) -> list[Ranker]:
    """The settings to try. `for-you` is a rival, so it gets its best half-life unless one is set."""
    if not isinstance(ranker, ForYou) or "half_life" in vars(ranker):
        return [ranker]
    copies: list[Ranker] = []
    for hours in HALF_LIVES:
        copies.append(variant := copy(ranker))
        variant.half_life = hours
    return copies
