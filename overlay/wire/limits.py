"""Every size, count and rate that one peer allows another. Sizes are in bytes, times in seconds.

The spec's table of limits is drawn from these lines and their comments.
"""

KIB = 1024
MIB = 1024 * KIB
DAY = 86400

MAX_CONNECTIONS = 4096  # connections, from all peers together
MAX_STREAMS = 64  # inbound streams of any protocol, on one connection
MAX_PEER_STREAMS = 16  # streams that carry frames, opened by one peer
MAX_FRAME = MIB  # a frame, without its length
MAX_NESTING = 100  # levels of messages and groups within one message
MAX_UNFINISHED = 64 * MIB  # unanswered frames from all friends together, and again from all others
FRAME_SECONDS = 30  # to finish a frame, or to take a reply
IDLE_SECONDS = 600  # of silence on a stream
REQUEST_BURST = 5000  # requests from one peer, at once
REQUESTS_PER_SECOND = 500  # and from then on
BYTE_BURST = 64 * MIB  # to and from one peer, at once
BYTES_PER_SECOND = 8 * MIB  # and from then on
WORK_BURST = 2  # seconds spent on one peer's requests, at once
FRIEND_SHARE = 0.3  # and from then on, the share of each second for a friend
STRANGER_SHARE = 0.1  # or for any other peer
MAX_VERSION = 2**62  # a version
MAX_REASON = 200  # characters in an error's reason

MAX_CARD = 4 * KIB  # a signed card or token
MAX_ADDRS = 16  # addresses in a card, or servers in an invite
MAILBOXES = 2  # mailboxes in a card
MAX_NAME = 256  # a name or a content type
MAX_AVATAR = 32 * KIB  # a profile picture
INVITE_SECONDS = 7 * DAY  # an invite's life, unless its issuer chooses another

MAX_TEXT = 16 * KIB  # a post's text
MAX_ALT = 2 * KIB  # a picture's description
MAX_POST = 32 * KIB  # an encoded post
MAX_PICTURES = 4  # pictures in a post
MAX_PICTURE = 512 * KIB  # an encrypted picture
MAX_PINS = 3  # pinned posts by one author
PIN_SECONDS = 90 * DAY  # a pin's life
MAX_REMARK = 4 * KIB  # the text of a reaction or a reply
MAX_REACTIONS = 20  # reactions by one peer to one post
MAX_REPLIES = 200  # replies to one post
MAX_WRITER_REPLIES = 50  # replies by one peer to one post
MAX_ENTRIES = 80  # entries in an answer
MAX_ANSWER_REPLIES = 400  # replies in all of an answer's entries together
MAX_ANSWER = 960 * KIB  # an answer's entries, so that it fits in a mailbox

FRIEND_STORAGE = 64 * MIB  # stored reactions and replies from one friend
STRANGER_STORAGE = MIB  # the same from any other peer
ALL_STRANGERS_STORAGE = 256 * MIB  # the same from all of those together
MAX_TOMBSTONES = 10_000  # deletions kept from one author; the oldest go first

MAX_MAIL = 992 * KIB  # a deposited envelope
MAX_SLOT = 32  # a deposit's slot
MAIL_BATCH = 256  # items in a `Mail`, or in either list of a `Collect`
TOKEN_QUOTA = 4 * MIB  # mail under one token
MAILBOX_QUOTA = 64 * MIB  # mail for one owner
BLOB_QUOTA = 64 * MIB  # pictures of one owner; the oldest go first
SERVER_QUOTA = 8192 * MIB  # all that a server stores
MAX_MAILBOX_OWNERS = 20_000  # mailboxes on a server
MAIL_SECONDS = 30 * DAY  # for which mail waits
