"""Keeps libraries that a peer never calls out of the `overlay-peer` process."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

# structlog imports these if it can, and does without.
OPTIONAL = ("rich", "greenlet")
# py-libp2p imports these for TLS certificates, which a peer never asks for.
DEFERRED = ("requests", "httpx")


class _Deferred(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), name)


@contextmanager
def lean_imports() -> Iterator[None]:
    """After the block, all of them can be imported as usual."""
    stand_ins: dict[str, Any] = dict.fromkeys(OPTIONAL) | {name: _Deferred(name) for name in DEFERRED}
    for name, stand_in in stand_ins.items():
        sys.modules.setdefault(name, stand_in)
    try:
        yield
    finally:
        for name, stand_in in stand_ins.items():
            if sys.modules.get(name, False) is stand_in:
                del sys.modules[name]
