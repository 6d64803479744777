"""Who may send and receive the messages of pools."""

from overlay.wire.rules.rule import Role, Rule
from overlay.wire.schema import pools_pb2 as pb

POOL = "/p2pcf/pool/2.0.0"

POOL_INVITEE = Role("pool invitee", "a member of the pool that the message names, or the holder of an invite")
POOL_MEMBER = Role("pool member", "a member of the pool of ours that the message names")
COORDINATOR = Role("coordinator", "the coordinator of the pool that the message names")

RULES = (
    Rule(pb.PoolJoin, POOL, POOL_INVITEE, COORDINATOR),
    Rule(pb.PoolLeave, POOL, POOL_MEMBER, COORDINATOR),
    Rule(pb.PoolPoll, POOL, POOL_MEMBER, COORDINATOR, reply=pb.PoolState),
    Rule(pb.PoolFetch, POOL, POOL_MEMBER, COORDINATOR, reply=pb.PoolChunk),
    Rule(pb.PoolUpload, POOL, POOL_MEMBER, COORDINATOR),
    Rule(pb.PoolQuery, POOL, POOL_MEMBER, COORDINATOR, reply=pb.PoolAnswer),
)
