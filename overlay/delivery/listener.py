"""Our end of the streams that others open: read requests, keep each peer within its limits, and reply.

A peer past a rate waits and is not refused, because an honest one that is catching up looks the same.
"""

from collections.abc import Awaitable
from functools import partial

import trio

from overlay.delivery.callers import Caller, Callers, Crowd
from overlay.delivery.context import Context
from overlay.delivery.directory import Directory
from overlay.delivery.envelopes import Replier
from overlay.delivery.gate import Gate
from overlay.delivery.replies import Replied, Replies
from overlay.wire import limits
from overlay.wire.errors import Code, Violation
from overlay.wire.frames import Splitter, describe, encode
from overlay.wire.rules import PROTOCOLS
from overlay.wire.rules.core import FRIEND
from overlay.wire.schema.core_pb2 import Error, Frame
from overlay.wire.transport import Stream, Transport

# Seconds of work charged for a new stream, and for a frame that no correct peer sends.
_STREAM_COST = 0.002
_JUNK_COST = 0.02
# The most that a valid request is charged. It may have taken longer only because it waited for a thread, or
# because the process was paused.
_HIGHEST_COST = 0.25
# Time spent on a large frame counts several times over, because everyone else waits through all of it.
_HEAVY_BYTES = 128 * limits.KIB
# A valid frame with one piece of a file does not count as large, or sending a recording would take minutes.
_PIECE_FRAME = limits.PIECE + limits.KIB
_STRANGERS_AT_ONCE = 16


class Listener:
    def __init__(
        self, context: Context, transport: Transport, gate: Gate, directory: Directory, replies: Replies
    ) -> None:
        self._context, self._gate, self._directory, self._replies = context, gate, directory, replies
        self._callers = Callers()
        self._friends = Crowd(limits.FRIEND_SHARE)
        self._strangers = Crowd(limits.STRANGER_SHARE, at_once=_STRANGERS_AT_ONCE)
        self._serving: set[trio.CancelScope] = set()
        for protocol in PROTOCOLS:
            transport.serve(protocol, partial(self._serve, protocol))

    def close(self) -> None:
        self._replies.closed = True
        for scope in self._serving:
            scope.cancel()

    async def _serve(self, protocol: str, stream: Stream) -> None:
        if self._replies.closed:
            return
        person = self._directory.owner(stream.peer)
        crowd = self._friends if self._gate.holds(person, FRIEND) else self._strangers
        caller = self._callers.get(stream.peer, crowd)
        caller.work.charge(_STREAM_COST, trio.current_time())
        with self._context.contained("serving"), trio.CancelScope() as scope:
            self._serving.add(scope)
            try:
                requests = _Requests(self._context, self._replies, protocol, stream, caller, scope)
                if error := await requests.serve():
                    caller.work.charge(_JUNK_COST, trio.current_time())
                    scope.deadline = trio.current_time() + limits.FRAME_SECONDS
                    await caller.pay()
                    await stream.send(encode(Frame(error=error)))
            finally:
                self._serving.discard(scope)


class _Requests:
    """Those on one stream. A friend's lone request is answered as it arrives, and the task does the rest."""

    def __init__(
        self,
        context: Context,
        replies: Replies,
        protocol: str,
        stream: Stream,
        caller: Caller,
        scope: trio.CancelScope,
    ) -> None:
        self._replies, self._deadlines, self._protocol = replies, context.deadlines, protocol
        self._stream, self._caller, self._crowd, self._scope = stream, caller, caller.crowd, scope
        self._end, self._splitter = Replier(context.identity, stream.peer), Splitter()
        self._now = context.deadlines.now
        # The seconds left for a frame that has begun. Only the time spent waiting for the other peer counts.
        self._patience: float = limits.FRAME_SECONDS
        self._waiting_since = 0.0
        self._unfinished: Awaitable[None] | None = None  # of a request that was begun as it arrived

    async def serve(self) -> Error | None:
        """Returns why the stream must end, unless the other peer ended it."""
        if self._caller.streams >= limits.MAX_PEER_STREAMS:
            return Error(code=Code.RATE_LIMITED, reason="too many streams")
        self._caller.streams += 1
        try:
            self._expect_more(self._now())
            while await self._stream.pump(self._take):
                self._deadlines.clear(self._scope)
                await self._work_off()
                self._expect_more(self._now())
            return None
        except Violation as error:
            return describe(error)
        finally:
            self._caller.streams -= 1
            self._crowd.hold(self._stream.peer, self._scope, 0)
            self._deadlines.clear(self._scope)

    def _expect_more(self, now: float) -> None:
        self._waiting_since = now
        seconds = self._patience if self._splitter.held else limits.IDLE_SECONDS
        self._deadlines.set(self._scope, now + seconds)

    def _take(self, data: bytes) -> bool:
        """Says whether that leaves something for the task to do."""
        caller, splitter, now = self._caller, self._splitter, self._now()
        if begun := splitter.held:
            self._patience -= now - self._waiting_since
        else:
            self._patience = limits.FRAME_SECONDS
        splitter.feed(data)
        caller.bytes.charge(len(data), now)
        # Anyone else waits their turn, as does a friend who uses several streams at once.
        lone = caller.latest is self._scope and caller.crowd.turn is None
        if begun or not lone or caller.paid_at > now or self._replies.closed:
            return True
        try:
            if (body := splitter.next()) is not None:
                self._unfinished = self._answer(body, now)
        except Exception as error:
            self._unfinished = _raise(error)
        if self._unfinished or splitter.held or caller.paid_at > now:
            return True
        self._expect_more(now)
        return False

    async def _work_off(self) -> None:
        self._hold()
        if unfinished := self._unfinished:
            self._unfinished = None
            await unfinished
        while (body := self._splitter.next()) is not None:
            await self._caller.take_turn()
            self._caller.latest, self._patience = self._scope, limits.FRAME_SECONDS
            await trio.lowlevel.checkpoint_if_cancelled()  # the peer may have closed meanwhile
            unfinished = self._answer(body, self._now())
            del body  # it may be large, and what follows may take long
            if unfinished:
                await unfinished
        self._hold()
        await self._caller.pay()

    def _answer(self, body: bytes, began: float) -> Awaitable[None] | None:
        """Do as much as needs no waiting, and return the rest."""
        replied = self._replies.to(body, self._protocol, self._end)
        if isinstance(replied, tuple):
            return self._send(replied, len(body), began)
        return self._send_when_ready(replied, len(body), began)

    async def _send_when_ready(self, replied: Awaitable[Replied], asked: int, began: float) -> None:
        if unfinished := self._send(await replied, asked, began):
            await unfinished

    def _send(self, replied: Replied, asked: int, began: float) -> Awaitable[None] | None:
        """`asked` is the request's size."""
        (reply, junk), caller, now = replied, self._caller, self._now()
        caller.requests.charge(1, now)
        caller.bytes.charge(len(reply), now)
        cost = (now - began) * (1 if not junk and asked <= _PIECE_FRAME else 1 + asked / _HEAVY_BYTES)
        caller.work.charge(cost + _JUNK_COST if junk else min(cost, _HIGHEST_COST), now)
        return None if self._stream.try_send(reply) else self._send_slowly(reply)

    async def _send_slowly(self, reply: bytes) -> None:
        self._hold(len(reply))
        self._deadlines.set(self._scope, self._now() + limits.FRAME_SECONDS)
        await self._stream.send(reply)
        self._deadlines.clear(self._scope)

    def _hold(self, unsent: int = 0) -> None:
        self._crowd.hold(self._stream.peer, self._scope, self._splitter.held + unsent)


async def _raise(error: Exception) -> None:
    raise error
