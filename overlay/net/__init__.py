"""The real network: py-libp2p with Noise and Yamux, a DHT, relays and gossip."""

from overlay.net.lean import lean_libp2p

with lean_libp2p():
    from overlay.net.transport import Libp2pTransport, libp2p_transport

__all__ = ["Libp2pTransport", "libp2p_transport"]
