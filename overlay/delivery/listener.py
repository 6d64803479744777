"""Our end of the streams that others open: read requests, keep each peer within its limits, and reply.

A peer past a rate waits and is not refused, because an honest one that is catching up looks the same.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import trio

from overlay.delivery.callers import Caller, Callers, Crowd
from overlay.delivery.context import Context
from overlay.delivery.directory import Directory
from overlay.delivery.envelopes import Replier
from overlay.delivery.gate import Gate
from overlay.delivery.rosters import Rosters
from overlay.store.database import StorageError
from overlay.wire import limits
from overlay.wire.cards import person_of
from overlay.wire.errors import Code, Violation
from overlay.wire.frames import Splitter, describe, encode
from overlay.wire.records import parse
from overlay.wire.rules import PROTOCOLS
from overlay.wire.rules.core import FRIEND
from overlay.wire.schema.core_pb2 import Error, Frame
from overlay.wire.transport import Stream, Transport

# Seconds of work charged for a new stream, and for a frame that no correct peer sends.
_STREAM_COST = 0.002
_JUNK_COST = 0.02
_JUNK = (Code.MALFORMED, Code.BAD_SIGNATURE, Code.TOO_LARGE)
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
        self,
        context: Context,
        transport: Transport,
        gate: Gate,
        directory: Directory,
        rosters: Rosters,
        heard_from: Callable[[str], None],
    ) -> None:
        self._context, self._gate, self._directory, self._heard_from = context, gate, directory, heard_from
        self._rosters, self._callers = rosters, Callers()
        self._friends, self._strangers = Crowd(limits.FRIEND_SHARE), Crowd(limits.STRANGER_SHARE)
        self._strangers_turn = trio.Semaphore(_STRANGERS_AT_ONCE)
        self._serving: set[trio.CancelScope] | None = set()
        for protocol in PROTOCOLS:
            transport.serve(protocol, partial(self._serve, protocol))

    def close(self) -> None:
        for scope in self._serving or ():
            scope.cancel()
        self._serving = None

    async def _serve(self, protocol: str, stream: Stream) -> None:
        if (serving := self._serving) is None:
            return
        person = self._directory.owner(stream.peer)
        crowd = self._friends if self._gate.holds(person, FRIEND) else self._strangers
        caller = self._callers.get(stream.peer, crowd)
        caller.work.charge(_STREAM_COST)
        with self._context.contained("serving"), trio.CancelScope() as scope:
            serving.add(scope)
            try:
                if error := await self._converse(protocol, stream, caller, scope):
                    caller.work.charge(_JUNK_COST)
                    scope.deadline = trio.current_time() + limits.FRAME_SECONDS
                    await caller.pay()
                    await stream.send(encode(Frame(error=error)))
            finally:
                serving.discard(scope)

    async def _converse(
        self, protocol: str, stream: Stream, caller: Caller, scope: trio.CancelScope
    ) -> Error | None:
        """Returns why the stream must end, unless the other peer ended it."""
        if caller.streams >= limits.MAX_PEER_STREAMS:
            return Error(code=Code.RATE_LIMITED, reason="too many streams")
        peer, splitter, crowd = stream.peer, Splitter(), caller.crowd
        end = Replier(self._context.identity, peer)
        caller.streams += 1
        patience: float = limits.IDLE_SECONDS  # only the time spent waiting for the other peer counts
        try:
            while True:
                deadline = scope.deadline = trio.current_time() + patience
                if not (data := await stream.receive()):
                    return None
                patience = max(deadline - trio.current_time(), 0) if len(splitter) else limits.FRAME_SECONDS
                splitter.feed(data)
                caller.bytes.charge(len(data))
                crowd.hold(peer, scope, len(splitter))
                del data
                # Before each request this task waits its turn, so that one peer cannot starve the others. The
                # first request of a read need not, if it is a friend's and on the stream of theirs that we
                # served last: `receive` has just yielded.
                must_wait = caller.latest is not scope or caller.crowd is self._strangers
                while (body := splitter.next()) is not None:
                    if must_wait or caller.owes():
                        scope.deadline = math.inf
                        await self._take_turn(caller)
                    must_wait, caller.latest = True, scope
                    await trio.lowlevel.checkpoint_if_cancelled()  # the peer may have closed meanwhile
                    reply = await self._reply(protocol, end, body, caller)
                    del body
                    if not stream.try_send(reply):
                        crowd.hold(peer, scope, len(splitter) + len(reply))
                        scope.deadline = trio.current_time() + limits.FRAME_SECONDS
                        await stream.send(reply)
                    del reply  # or each idle stream would keep its last frames
                    patience = limits.FRAME_SECONDS
                crowd.hold(peer, scope, len(splitter))
                patience = patience if len(splitter) else limits.IDLE_SECONDS
                if caller.owes():
                    scope.deadline = math.inf
                    await caller.pay()
        except Violation as error:
            return describe(error)
        finally:
            caller.streams -= 1
            crowd.hold(peer, scope, 0)

    async def _take_turn(self, caller: Caller) -> None:
        """Yield to other tasks, so that a pass of the scheduler serves at most one request from each peer.

        Strangers also pass a semaphore, which lets only a few of them through in a pass.
        """
        async with caller.turn:
            await caller.pay()
            if caller.crowd is self._strangers:
                async with self._strangers_turn:
                    pass

    async def _reply(self, protocol: str, end: Replier, body: bytes, caller: Caller) -> bytes:
        began, request, junk = trio.current_time(), Frame(), False
        try:
            request = parse(Frame, body)
            reply = encode(await self._answer(protocol, end, request))
        except Violation as error:
            reply = encode(Frame(id=request.id, error=describe(error)))
            junk = error.code in _JUNK
        except StorageError:
            self._context.log.warning("cannot write to the home folder; free some disk space")
            reply = encode(
                Frame(id=request.id, error=Error(code=Code.UNAVAILABLE, reason="cannot store it now"))
            )
        caller.requests.charge(1)
        caller.bytes.charge(len(reply))
        weight = 1 if not junk and len(body) <= _PIECE_FRAME else 1 + len(body) / _HEAVY_BYTES
        cost = (trio.current_time() - began) * weight
        caller.work.charge(cost + _JUNK_COST if junk else min(cost, _HIGHEST_COST))
        return reply

    async def _answer(self, protocol: str, end: Replier, request: Frame) -> Frame:
        device = end.device
        if request.HasField("card"):
            return self._greet(device, request)
        letter = end.open(request)
        peer = letter.sender
        if letter.card:
            self._directory.learn(letter.card, device)
        try:
            reply = await self._gate.answer(letter, protocol, end)
        except Violation as error:
            if error.code != Code.UNKNOWN_DEVICE:
                raise
            # With the signed roster, since a mere refusal must not make a device believe that it is revoked.
            return Frame(id=request.id, error=describe(error), devices=self._rosters.of(peer).data)
        if letter.token and self._gate.holds(peer, FRIEND):
            with suppress(Violation):  # the message has taken effect, so an error would be untrue
                self._directory.keep(peer, letter.token)
        if self._rosters.acts_for(device, peer):
            self._directory.heard(peer)
            self._heard_from(peer)
        reply.id = request.id
        return reply

    def _greet(self, device: str, request: Frame) -> Frame:
        reply = Frame(id=request.id, card=self._directory.signed)
        if request.card:
            card = self._directory.learn(request.card, device)
            with suppress(Violation):
                self._rosters.learn(person_of(card), card.devices)
            if (known := self._rosters.of(person_of(card)).data) != card.devices:
                reply.devices = known
        return reply
