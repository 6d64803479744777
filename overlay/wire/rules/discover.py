"""Who may send and receive the messages of Discover."""

from overlay.wire.rules.rule import ANYONE, EVERYONE, Role, Rule
from overlay.wire.schema import discover_pb2 as pb

DISCOVER = "/p2pcf/discover/2.0.0"

LISTER = Role("lister", "the author of the listing in the message")
HOST = Role("host", "any peer that is not blocked, while our own Discover is on")
PLACE = Role("place", "a host, for a listing of a public post of ours that is not deleted")
HOLDER = Role("holder", "a host that was sent our listing of that post, blocked or not", despite_block=True)

RULES = (
    # message, protocol, the sender must be, the recipient must be
    Rule(pb.Swap, DISCOVER, ANYONE, HOST, reply=pb.Swap),
    Rule(pb.Find, DISCOVER, ANYONE, HOST, reply=pb.Found),
    Rule(pb.Place, DISCOVER, LISTER, PLACE),
    Rule(pb.Withdraw, DISCOVER, ANYONE, HOLDER, durable=True),
    # A server answers for its members' deletions, whomever its owner has blocked.
    Rule(pb.Recheck, DISCOVER, EVERYONE, EVERYONE, reply=pb.Rechecked, hosting=True),
)
