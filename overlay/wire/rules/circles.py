"""Who may send and receive the messages by which one joins a circle."""

from overlay.wire.rules.rule import Role, Rule
from overlay.wire.schema import circles_pb2 as pb

CIRCLE = "/p2pcf/circle/2.0.0"

NEWCOMER = Role(
    "newcomer", "the holder of the current invite to a circle that we organise, or one of its members"
)
INVITER = Role("inviter", "the organiser of a circle whose invite we hold")

RULES = (
    Rule(pb.CirclePeek, CIRCLE, NEWCOMER, INVITER, reply=pb.CircleNames),
    Rule(pb.CircleJoin, CIRCLE, NEWCOMER, INVITER, durable=True),
)
