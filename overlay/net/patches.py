"""Every use of py-libp2p 0.8.1's private names. Each has a test that shows when it can go."""

from libp2p.host.basic_host import BasicHost
from libp2p.peer.id import ID
from libp2p.pubsub.pubsub import Pubsub
from libp2p.tools.anyio_service import Service

from overlay.net.tasks import Tasks


def run_in(service: Service, tasks: Tasks) -> None:
    """Put a service's tasks in our nursery.

    Its own manager searches all its tasks whenever it starts one, so each connection costs more than the
    last, and it stops the whole service when any of them raises.
    """
    service._manager = tasks  # type: ignore[assignment]


def drop_subscriber(pubsub: Pubsub, peer: ID) -> None:
    """Forget a peer whose connection has closed. Otherwise it is sent nothing on its return."""
    pubsub._handle_dead_peer(peer)


def skip_identify(host: BasicHost) -> None:
    """After `connect`, it would ask the peer about itself, and parse whatever keys came (see `handshake`)."""
    host._schedule_identify = lambda *_, **__: None  # type: ignore[method-assign]
