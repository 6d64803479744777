"""What others can make a host hold, and how long it waits for them.

The limits on connections and streams are part of the protocol, in `overlay.wire.limits`.
"""

MAX_CONNECTIONS_PER_PEER = 4
MAX_HANDSHAKES = 1024
# The HTTP request, or reply, that opens a WebSocket.
MAX_UPGRADE_BYTES = 16 * 1024
MAX_BUFFERED_BYTES = 64 * 2**20
# On one connection, new streams and DHT requests past this rate wait; pings and refused streams end it.
BURST = 2000
PER_SECOND = 200
# New connections and circuits from one machine, after a burst.
ARRIVALS_PER_SECOND = 50
# One DHT, relay or gossip message.
MAX_MESSAGE_BYTES = 32 * 1024
MAX_ADDRESSES = 12
# Addresses that are read from one message. go-libp2p lists each once for each of its transports.
MAX_OFFERED = 64
MAX_RECORDS = 20_000
MAX_CIRCUITS = 8192
MAX_CIRCUITS_PER_PEER = 1024
CIRCUIT_BYTES_PER_SECOND = 2 * 2**20
# Announcements forwarded by one connection. A host takes four times as many from all together.
ANNOUNCEMENT_BURST = 64
ANNOUNCEMENTS_PER_SECOND = 0.1

DIAL_SECONDS = 8.0
REPLY_SECONDS = 5.0
HANDSHAKE_SECONDS = 15.0
# After this long with no stream, the dialler closes a connection. The other end waits twice as long.
IDLE_SECONDS = 20.0
