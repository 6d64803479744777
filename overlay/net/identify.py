"""Asking a peer what it speaks, where it listens, and which address it sees for us."""

from libp2p.identity.identify.identify import ID as IDENTIFY
from libp2p.identity.identify.pb.identify_pb2 import Identify

from overlay.net.dialler import exchange
from overlay.net.messages import receive_message
from overlay.net.yamux import Connection


async def identify(connection: Connection) -> Identify:
    async with exchange(connection, IDENTIFY) as stream:
        return await receive_message(stream, Identify)
