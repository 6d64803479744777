"""The bytes that a member's sockets carry for a reply, and for a sync that finds nothing new."""

import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from statistics import median

import trio

from overlay.net import libp2p_transport
from overlay.net.pipes import Pipe
from overlay.peer import Peer
from overlay.wire.identity import Identity
from overlay.wire.transport import Transport
from recsys.errors import UserError
from testnet.bench.members import Script, admit, numbered
from testnet.bench.prose import Prose
from testnet.network import LOOPBACK, Testnet, open_testnet

Figures = dict[str, float | dict[str, float]]

_REPEATS = 5
_LINGER_SECONDS = 0.5  # for whatever a server or another member sends back, and our answer to it
_BATCH = 10_000


class Meter:
    """Counts all that one peer writes to its sockets and reads from them, so Noise and Yamux are included."""

    def __init__(self, net: Testnet) -> None:
        self._net, self.sent, self.received = net, 0, 0

    @asynccontextmanager
    async def transport(self, identity: Identity) -> AsyncIterator[Transport]:
        async with libp2p_transport(listen=[LOOPBACK], server=False)(identity) as transport:
            host = transport.host  # type: ignore[attr-defined]
            host.pipe = lambda connected, plain=host.pipe: self._counted(plain, connected)
            yield transport

    async def during(self, work: Callable[[], Awaitable[object]]) -> tuple[int, int]:
        """The bytes sent and received, from `work` until the whole testnet is quiet again."""
        await self._quiet()
        self.sent = self.received = 0
        await work()
        await self._quiet()
        return self.sent, self.received

    async def _quiet(self) -> None:
        await self._net.settle()
        await trio.sleep(_LINGER_SECONDS)
        await self._net.settle()

    def _counted(self, plain: Callable[[socket.socket], Pipe], connected: socket.socket) -> Pipe:
        pipe = plain(connected)
        push, pull = pipe.push, pipe.pull

        def counted_push(data: bytes) -> None:
            self.sent += len(data)
            push(data)

        async def counted_pull() -> bytes:
            data = await pull()
            self.received += len(data)
            return data

        vars(pipe).update(push=counted_push, pull=counted_pull)
        return pipe


async def upload_bytes(sizes: tuple[int, ...] = (10, 200)) -> Figures:
    costs = {str(size): await reply_costs(size) for size in sizes}
    return {
        "upload_bytes_per_reply": {size: usual for size, (usual, _) in costs.items()},
        "upload_bytes_after_removal": {size: first for size, (_, first) in costs.items()},
    }


async def reply_costs(members: int) -> tuple[float, float]:
    """What a reply of 200 bytes makes its writer send, as a rule and just after a removal."""
    async with open_testnet(servers=2) as net:
        meter, prose = Meter(net), Prose()
        organiser, writer, script = await _club(net, meter, members)
        post = organiser.posts.publish(prose.text(), circle="Club")

        async def reply() -> None:
            writer.replies.add(post, prose.text())

        usual = [(await meter.during(reply))[0] for _ in range(_REPEATS)]
        organiser.circles.remove("Club", script.members[-1].peer_id)
        first, _ = await meter.during(reply)
        if (await organiser.reading.thread(post)).reply_count != _REPEATS + 1:
            raise UserError(
                "A reply did not reach the post's author, so the count would be wrong. Run it again."
            )
    return median(usual), first


async def idle_sync_bytes(members: int = 200, records: int = 100_000) -> Figures:
    """Both ways, with both servers, for all the member's spaces."""
    async with open_testnet(servers=2) as net:
        meter, prose = Meter(net), Prose()
        _, member, script = await _club(net, meter, members)
        await net.stop("organiser")
        script = Script(script.space, script.members, [*net.servers.values(), member])
        first = time.time() - 60 * records
        for number in range(records):
            script.post(script.members[number % len(script.members)], prose.text(), first + 60 * number)
            if (number + 1) % _BATCH == 0 or number + 1 == records:
                await script.hand_over()
                await net.settle()
        await member.history.sync()
        idle = [sum(await meter.during(member.history.sync)) for _ in range(_REPEATS)]
        await net.stop("member")
        start = sum(await meter.during(lambda: net.start("member")))
    return {"idle_sync_bytes": median(idle), "start_and_idle_sync_bytes": start}


async def _club(net: Testnet, meter: Meter, members: int) -> tuple[Peer, Peer, Script]:
    organiser, member = await net.start("organiser"), await net.start("member", transport=meter.transport)
    organiser.circles.create("Club")
    await member.friends.accept(organiser.circles.invite("Club"))
    await net.settle()
    script = await admit(organiser, "Club", numbered(members - 2), net)
    await net.settle()
    if len(member.history.roster(script.space).servers) != 2:
        raise UserError("The circle did not get both servers, so the count would be wrong. Run it again.")
    return organiser, member, script
