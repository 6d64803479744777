"""Imports py-libp2p without the libraries that a peer never calls."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from types import ModuleType
from typing import Any

# All that py-libp2p 0.8.1 takes from its modules for mDNS, UPnP, TLS certificates and DNS. It
# makes a resolver as it is imported, which also fails on a machine that is offline and so has no name server.
_DEFERRED = {
    "libp2p.discovery.mdns.mdns": ("MDNSDiscovery", "create_mdns_discovery"),
    "libp2p.discovery.upnp.upnp": ("UpnpManager",),
    "libp2p.security.tls.autotls.acme": ("ACMEClient", "compute_b36_peer_id"),
    "libp2p.security.tls.autotls.broker": ("BrokerClient",),
    "multiaddr.resolvers": ("DNSResolver",),
}


@contextmanager
def lean_libp2p() -> Iterator[None]:
    """Inside the block, the modules in `_DEFERRED` are stand-ins. After it, they import as usual."""
    importlib.import_module("multiaddr")  # its version is not pinned, so it never meets a stand-in
    stand_ins: dict[str, ModuleType] = {}
    for module, names in _DEFERRED.items():
        stand_ins[module] = ModuleType(module)
        vars(stand_ins[module]).update({name: _deferred(module, name) for name in names})
    for module, stand_in in stand_ins.items():
        sys.modules.setdefault(module, stand_in)
    try:
        yield
    finally:
        for module, stand_in in stand_ins.items():
            if sys.modules.get(module) is stand_in:
                del sys.modules[module]


def _deferred(module: str, name: str) -> object:
    """A function that is imported when it is called, or a class that is when an instance is first used."""

    def call(*args: object, **options: object) -> Any:
        return getattr(importlib.import_module(module), name)(*args, **options)

    class Instance:
        def __init__(self, *args: object, **options: object) -> None:
            self._real = cache(partial(call, *args, **options))

        def __getattr__(self, attribute: str) -> Any:
            return getattr(self._real(), attribute)

    return Instance if name[0].isupper() else call
