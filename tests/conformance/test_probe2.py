import os
import time

from overlay.conformance import tester
from overlay.conformance.spaces import *
from overlay.conformance.visitor import Target
from tests.conformance.targets import control_of


async def test_probe(world, nursery):
    peer = await world.start("target", server=True, clock=time.time)
    t = tester.Tester(Target.at(peer.addrs[0]), world.network.transport(), control_of(peer), nursery)
    t.target.card = await (await t.stranger()).fetch_card()
    f, m, added = await hosted_circle(t)
    pr = f.writer.change(Kind.PROMOTE, m.peer_id, [added])
    rm = f.writer.change(Kind.REMOVE, m.peer_id, [pr])
    await f.give(pr, rm)
    assert not await m.may_read()
    a = time.process_time()
    for _ in range(3):
        await m.give(
            *[m.writer.change(Kind.REVOKE, after=[pr], term=pr.id, tag=os.urandom(8)) for _ in range(3000)]
        )
    n = await beside(t, f)
    await f.give(f.writer.change(Kind.ADD, n.peer_id, [rm]))
    print("newcomer admitted:", await n.may_read(), time.process_time() - a)
