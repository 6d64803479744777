"""Our end of the streams that others open: read requests, keep each peer within its limits, and reply."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial

import trio

from overlay.delivery.allowance import Allowance
from overlay.delivery.context import Context
from overlay.delivery.directory import Directory
from overlay.delivery.gate import Gate
from overlay.store.database import StorageError
from overlay.wire import limits
from overlay.wire.errors import Code, Violation
from overlay.wire.frames import Splitter, describe, encode
from overlay.wire.records import parse
from overlay.wire.rules import TABLE
from overlay.wire.rules.core import FRIEND
from overlay.wire.schema.core_pb2 import Error, Frame
from overlay.wire.transport import Stream, Transport

_BATCH_BYTES = 64 * limits.KIB
_BATCH_FRAMES = 16  # answered before others get a turn


class Listener:
    def __init__(self, context: Context, transport: Transport, gate: Gate, directory: Directory) -> None:
        self._context, self._gate, self._directory = context, gate, directory
        self._allowances: OrderedDict[str, Allowance] = OrderedDict()
        self._stranger_bytes = 0
        self._serving: set[trio.CancelScope] | None = set()
        self.on_contact: Callable[[str], None] = lambda peer: None
        for protocol in {rule.protocol for rule in TABLE.values()}:
            transport.serve(protocol, partial(self._serve, protocol))

    def close(self) -> None:
        for scope in self._serving or ():
            scope.cancel()
        self._serving = None

    async def _serve(self, protocol: str, stream: Stream) -> None:
        if (serving := self._serving) is None:
            return
        allowance = self._allowance(stream.peer)
        allowance.streams += 1
        try:
            with self._context.contained("serving"), trio.CancelScope() as scope:
                serving.add(scope)
                scope.deadline = trio.current_time() + limits.FRAME_SECONDS
                try:
                    if (
                        not allowance.take(trio.current_time(), 1, 0)
                        or allowance.streams > limits.MAX_PEER_STREAMS
                    ):
                        raise Violation(Code.RATE_LIMITED, "too many streams")
                    await self._converse(protocol, stream, allowance, scope)
                except Violation as error:
                    await stream.send(encode(Frame(error=describe(error))))
        finally:
            allowance.streams -= 1
            serving.discard(scope)

    def _allowance(self, peer: str) -> Allowance:
        """Outlives the peer's streams, so that a new stream does not reset its rates."""
        allowance = self._allowances.pop(peer, None) or Allowance(trio.current_time())
        self._allowances[peer] = allowance
        if len(self._allowances) > 2 * limits.MAX_CONNECTIONS:
            del self._allowances[next(other for other, its in self._allowances.items() if not its.streams)]
        return allowance

    async def _converse(
        self, protocol: str, stream: Stream, allowance: Allowance, scope: trio.CancelScope
    ) -> None:
        peer, splitter = stream.peer, Splitter()
        stranger = not self._gate.holds(peer, FRIEND)
        held = 0
        scope.deadline = trio.current_time() + limits.IDLE_SECONDS
        try:
            while data := await stream.receive():
                now = trio.current_time()
                if not len(splitter):
                    scope.deadline = now + limits.FRAME_SECONDS
                splitter.feed(data)
                allowance.take(now, 0, len(data))
                while replies := await self._reply_to_batch(protocol, peer, splitter, allowance):
                    scope.deadline = trio.current_time() + limits.FRAME_SECONDS
                    await stream.send(replies)
                    await self._pace(allowance, scope)
                await self._pace(allowance, scope)
                if not len(splitter):
                    scope.deadline = trio.current_time() + limits.IDLE_SECONDS
                if stranger:
                    self._stranger_bytes += len(splitter) - held
                    held = len(splitter)
                    if held and self._stranger_bytes > limits.MAX_STRANGER_BUFFER:
                        raise Violation(Code.RATE_LIMITED, "too many unfinished frames")
        finally:
            self._stranger_bytes -= held

    @staticmethod
    async def _pace(allowance: Allowance, scope: trio.CancelScope) -> None:
        """Refusals cost work too, so a peer in debt is not read until it has paid."""
        if wait := allowance.debt_seconds():
            scope.deadline += wait
            await trio.sleep(wait)

    async def _reply_to_batch(
        self, protocol: str, peer: str, splitter: Splitter, allowance: Allowance
    ) -> bytes:
        replies = b""
        for _ in range(_BATCH_FRAMES):
            try:
                if len(replies) > _BATCH_BYTES or (body := splitter.next()) is None:
                    break
            except Violation:
                if replies:
                    break  # what came before the bad length still gets its replies
                raise
            replies += await self._reply(protocol, peer, body, allowance)
        allowance.take(trio.current_time(), 0, len(replies))
        return replies

    async def _reply(self, protocol: str, peer: str, body: bytes, allowance: Allowance) -> bytes:
        request = Frame()
        within_rate = allowance.take(trio.current_time(), 1, 0)
        try:
            request = parse(Frame, body)
            if not within_rate:
                raise Violation(Code.RATE_LIMITED, "too many requests or bytes; slow down")
            if request.HasField("card"):
                return encode(Frame(id=request.id, card=self._directory.signed))
            letter = self._gate.open_request(request.envelope, peer)
            if letter.card:
                self._directory.learn(letter.card, peer)
            envelope = await self._gate.answer(letter, protocol)
            if letter.token and self._gate.holds(peer, FRIEND):
                self._directory.keep(peer, letter.token)
            self._directory.heard(peer)
            self.on_contact(peer)
            return encode(Frame(id=request.id, envelope=envelope))
        except Violation as error:
            return encode(Frame(id=request.id, error=describe(error)))
        except StorageError:
            self._context.log.warning("cannot write to the home folder; free some disk space")
            return encode(
                Frame(id=request.id, error=Error(code=Code.UNAVAILABLE, reason="cannot store it now"))
            )
