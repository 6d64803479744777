"""The table of benchmarks. A part's module is imported only when the part runs."""

import importlib
import inspect
import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import cast

from testnet.drivers import chromium

Figures = Mapping[str, float | Mapping[str, float]]


def _node() -> str | None:
    return None if shutil.which("node") and shutil.which("npm") else "it needs Node.js and npm"


def _browser_peer() -> str | None:
    return chromium.why_unavailable() or _node()


def _linux() -> str | None:
    return None if sys.platform == "linux" else "it reads peak memory from Linux's /proc"


def _namespaces(*programs: str) -> str | None:
    from testnet.internet.namespaces import why_unavailable

    return why_unavailable(*programs)


@dataclass(frozen=True)
class Part:
    function: str  # "module:name" within this package. It may be async, and it returns `Figures`
    options: tuple[str, ...] = ()  # the command's options that it takes, as keyword arguments
    obstacle: Callable[[], str | None] = lambda: None  # says what this machine lacks
    slow: bool = False
    virtual_time: bool = False

    def measure(self, options: Mapping[str, object]) -> Figures:
        """An option that the user left out keeps the function's own default."""
        from testnet import process, virtual

        module, name = self.function.split(":")
        function = getattr(importlib.import_module(f"{__package__}.{module}"), name)
        call = partial(function, **{key: options[key] for key in self.options if options[key] is not None})
        if inspect.iscoroutinefunction(function):
            call = partial(virtual.run_virtually if self.virtual_time else process.run, call)
        process.log_warnings_only()
        return cast(Figures, call())


PARTS = {
    "asks": Part("asks:ask_rates", obstacle=_node),
    "timeline": Part("asks:timeline_times", obstacle=_node),
    "answers": Part("answers:answer_costs"),
    "status": Part("interfaces:status_ratio"),
    "upload": Part("traffic:upload_bytes"),
    "idle": Part("traffic:idle_sync_bytes"),
    "sync": Part("newcomer:sync_rates", obstacle=_node),
    "files": Part("files:costs_and_kills"),
    "start": Part("start:start_times"),
    "transport": Part("transport:pair_costs"),
    "cover": Part("cover:cover_costs", slow=True, virtual_time=True),
    "day": Part("day:day_costs", slow=True, virtual_time=True),
    "million": Part("million:reading_costs", ("keep",), slow=True),
    "crowd": Part("crowd:crowd_costs", ("peers",), slow=True),
    "interfaces": Part("interfaces:interface_times", ("keep", "match", "rounds"), slow=True),
    "dht": Part("transport:dht_costs", ("peers",), slow=True),
    "punching": Part("punching:direct_connections", obstacle=partial(_namespaces, "ipfs"), slow=True),
    "suspend": Part("suspend:waking_times", obstacle=_namespaces, slow=True),
    "first-page": Part("first_page:first_page_times", obstacle=chromium.why_unavailable, slow=True),
    "screens": Part("screens:screen_costs", slow=True),
    "resting": Part("resting:resting_costs", ("seconds",), _namespaces, slow=True),
    "flood": Part("flood:flood_costs", ("seconds",), _linux, slow=True),
    "browser": Part("browser:browser_costs", ("rounds",), _browser_peer, slow=True),
}
