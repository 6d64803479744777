"""Sizes in bytes, counts, and times in seconds. `recsys.pooling.floors` has those of the arithmetic."""

from overlay.wire.limits import DAY, KIB, MIB

MAX_POOLS = 100
MAX_MEMBERS = 10_000
MAX_ATTRIBUTES = 500
MAX_LABEL = KIB  # an item's id or title, or an attribute's name
MAX_PICKS = 1000

CHUNK = 256 * KIB
MAX_CHARTER = 20 * MIB
MAX_MODEL = 28 * MIB
MAX_DOCUMENT = 2 * MIB  # any other but the headers, whose size the set fixes
MAX_UPLOADING = 256 * MIB  # unfinished uploads, from all members together
UPLOAD_IDLE_SECONDS = 60
WAITING_QUERIES = 4

SETTLE_SECONDS = 60  # after a rating by hand, so that one sitting's ratings go in together
SHORTEST_PAUSE = 1
LONGEST_PAUSE = 60
ROSTER_SECONDS = 5  # without a change in who is ready, before a round begins
LEASE_SECONDS = 10  # at least, for one holder to do a group's work before another is asked
QUIET_SECONDS = 15  # without a contribution before a round closes, if no ready member is missing
GRACE_SECONDS = 600  # the same, if some are
LONGEST_COLLECTION = DAY
READY_SECONDS = 7 * DAY  # for which a silent member still counts as ready
REDRAW_SECONDS = 3600  # for every group to deal a key
ABANDON_SECONDS = 7 * DAY  # for key holders to come back, if a new round could start
