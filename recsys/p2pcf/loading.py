"""Finding a ranker by name, and changing its parameters."""

import importlib
import math
import sys
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from recsys.errors import UserError
from recsys.p2pcf.baselines import Newest, Popular
from recsys.p2pcf.paper import Paper
from recsys.p2pcf.private import Private
from recsys.p2pcf.ranker import Ranker

RANKERS: Mapping[str, type[Ranker]] = MappingProxyType(
    {kind.name: kind for kind in (Private, Paper, Newest, Popular)}
)


def load_ranker(
    name: str,
    settings: Mapping[str, str] = MappingProxyType({}),
    known: Mapping[str, type[Ranker]] = RANKERS,
) -> Ranker:
    """One of the `known` rankers, or a `module:Class` from the import path or the current folder."""
    if name not in known and ":" not in name:
        raise UserError(f"There is no ranker called '{name}'. Use {', '.join(known)} or module:Class.")
    kind = known.get(name) or _import_class(name)
    try:
        ranker = kind()
    except TypeError as error:
        raise UserError(f"Cannot create the ranker {name}: {error}. Give each argument a default.") from error
    ranker.name = name
    for key, text in settings.items():
        setattr(ranker, key, _parse_setting(ranker, key, text))
    return ranker


def _import_class(name: str) -> type[Ranker]:
    module, _, attribute = name.rpartition(":")
    # An installed command does not have the current folder on its path. Last, so that it shadows nothing.
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        kind = getattr(importlib.import_module(module.removesuffix(".py")), attribute)
    except Exception as error:  # importing runs the user's code, which can raise anything
        raise UserError(
            f"Cannot load the ranker {name}: {error}. Name a module in this folder or on PYTHONPATH."
        ) from error
    if not (isinstance(kind, type) and issubclass(kind, Ranker)):
        raise UserError(f"{name} is not a ranker. Make it a subclass of recsys.p2pcf.Ranker.")
    return kind


def _parse_setting(ranker: Ranker, key: str, text: str) -> float:
    parameters = ranker.parameters()
    if key not in parameters:
        raise UserError(
            f"The ranker {ranker.name} has no parameter '{key}'. It has: {', '.join(parameters)}."
        )
    default = parameters[key]
    try:
        if isinstance(default, bool):
            return {"true": True, "false": False, "1": True, "0": False}[text.lower()]
        value = int(text) if isinstance(default, int) else float(text)
    except (KeyError, ValueError):
        value = math.nan
    if math.isnan(value) or (value < 0 and type(ranker).__module__.startswith("recsys.")):
        raise UserError(f"'{text}' is not a valid {key}. Give a value like its default, {default}.")
    return value
