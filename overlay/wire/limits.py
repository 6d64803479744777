"""Every size, count and rate that one peer allows another. Sizes are in bytes, times in seconds."""

KIB = 1024
MIB = 1024 * KIB
DAY = 86400

MAX_CONNECTIONS = 4096
MAX_STREAMS = 64  # of any protocol, on one connection
MAX_PEER_STREAMS = 16  # of our protocols, opened by one peer
MAX_FRAME = MIB
MAX_STRANGER_BUFFER = 32 * MIB  # unfinished frames, from all strangers together
FRAME_SECONDS = 30  # to finish a frame, or to take a reply
IDLE_SECONDS = 600
REQUEST_BURST = 2000
REQUESTS_PER_SECOND = 200
BYTE_BURST = 32 * MIB
BYTES_PER_SECOND = 4 * MIB
MAX_VERSION = 2**62
MAX_REASON = 200

MAX_CARD = 4 * KIB
MAX_ADDRS = 16
MAILBOXES = 2
MAX_NAME = 256
MAX_AVATAR = 32 * KIB
INVITE_SECONDS = 7 * DAY

MAX_TEXT = 16 * KIB
MAX_ALT = 2 * KIB
MAX_POST = 32 * KIB
MAX_PICTURES = 4
MAX_PICTURE = 512 * KIB
MAX_PINS = 3
PIN_SECONDS = 90 * DAY
MAX_REMARK = 4 * KIB  # the text of a comment or a reply
MAX_REACTIONS = 20  # by one peer to one post
MAX_REPLIES = 200  # to one post
MAX_WRITER_REPLIES = 50  # by one peer to one post
MAX_ENTRIES = 80
MAX_ANSWER_REPLIES = 400  # in all of an answer's entries together
MAX_ANSWER = 960 * KIB

FRIEND_STORAGE = 64 * MIB  # reactions and replies
STRANGER_STORAGE = MIB
ALL_STRANGERS_STORAGE = 256 * MIB
MAX_TOMBSTONES = 10_000  # from one author; the oldest go first

MAX_MAIL = 992 * KIB
TOKEN_QUOTA = 4 * MIB
MAILBOX_QUOTA = 64 * MIB
BLOB_QUOTA = 64 * MIB
SERVER_QUOTA = 8192 * MIB
MAX_MAILBOX_OWNERS = 20_000
MAIL_SECONDS = 30 * DAY
