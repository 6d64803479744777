"""Who may send and receive the messages of circles."""

from overlay.wire.rules.rule import Role, Rule
from overlay.wire.schema import circles_pb2 as pb

CIRCLE = "/p2pcf/circle/1.0.0"

NEWCOMER = Role("newcomer", "the holder of the current invite to a circle of ours, or one of its members")
INVITER = Role("inviter", "the organiser of a circle whose invite we hold")
ORGANISER = Role("organiser", "the organiser of the circle that the message names")
MEMBER = Role("member", "a peer on our roster of the circle that the message names")
# A block must not keep anyone in a circle.
LEAVER = Role("leaver", "a member, blocked or not", despite_block=True)
PARTED = Role("parted", "a peer with whom we no longer share that circle, blocked or not", despite_block=True)

RULES = (
    Rule(pb.CirclePeek, CIRCLE, NEWCOMER, INVITER, reply=pb.CircleNames),
    Rule(pb.CircleJoin, CIRCLE, NEWCOMER, INVITER, durable=True),
    Rule(pb.CircleRoster, CIRCLE, ORGANISER, MEMBER, durable=True),
    Rule(pb.CircleCheck, CIRCLE, MEMBER, MEMBER, reply=pb.CircleRoster),
    Rule(pb.CircleLeave, CIRCLE, LEAVER, PARTED, durable=True),
    Rule(pb.CircleEnd, CIRCLE, ORGANISER, PARTED, durable=True),
)
