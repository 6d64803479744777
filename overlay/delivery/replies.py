"""Turning one request's frame into its reply's. Most need no waiting, so most are done in one plain call."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from overlay.delivery.context import Context
from overlay.delivery.directory import Directory
from overlay.delivery.envelopes import Replier
from overlay.delivery.gate import Gate, Reply, is_ready
from overlay.delivery.rosters import Rosters
from overlay.store.database import StorageError
from overlay.wire.cards import person_of
from overlay.wire.errors import Code, Violation
from overlay.wire.frames import describe, encode
from overlay.wire.records import parse
from overlay.wire.rules.core import FRIEND
from overlay.wire.schema.core_pb2 import Error, Frame, Letter

_JUNK = (Code.MALFORMED, Code.BAD_SIGNATURE, Code.TOO_LARGE)

# An encoded reply, and whether its request was junk, which no correct peer sends.
Replied = tuple[bytes, bool]


class Replies:
    def __init__(
        self,
        context: Context,
        gate: Gate,
        directory: Directory,
        rosters: Rosters,
        heard_from: Callable[[str], None],
    ) -> None:
        self._context, self._gate, self._directory = context, gate, directory
        self._rosters, self._heard_from = rosters, heard_from
        self.closed = False  # with the peer, after which nothing may be asked of its services

    def to(self, body: bytes, protocol: str, end: Replier) -> Replied | Awaitable[Replied]:
        """The reply, or something to await for it if the request's service has to wait."""
        number, letter = 0, None
        try:
            request = parse(Frame, body)
            number = request.id
            if request.HasField("card"):
                return encode(self._greet(end.device, request)), False
            opened = end.open(request)
            if opened.card:
                self._directory.learn(opened.card, end.device)
            reply = self._gate.dispatch(letter := opened, protocol)
            if is_ready(reply):
                return self._seal(number, letter, end, reply)
        except (Violation, StorageError) as error:
            return self._refuse(number, letter, error)
        return self._await(number, letter, end, reply)

    async def _await(self, number: int, letter: Letter, end: Replier, reply: Awaitable[Reply]) -> Replied:
        try:
            return self._seal(number, letter, end, await reply)
        except (Violation, StorageError) as error:
            return self._refuse(number, letter, error)

    def _seal(self, number: int, letter: Letter, end: Replier, reply: Reply) -> Replied:
        frame, peer = self._gate.seal_reply(letter, end, reply), letter.sender
        if letter.token and self._gate.holds(peer, FRIEND):
            with suppress(Violation):  # the message has taken effect, so an error would be untrue
                self._directory.keep(peer, letter.token)
        if self._rosters.acts_for(end.device, peer):
            self._directory.heard(peer)
            self._heard_from(peer)
        frame.id = number
        return encode(frame), False

    def _refuse(self, number: int, letter: Letter | None, error: Violation | StorageError) -> Replied:
        if isinstance(error, StorageError):
            self._context.log.warning("cannot write to the home folder; free some disk space")
            return encode(
                Frame(id=number, error=Error(code=Code.UNAVAILABLE, reason="cannot store it now"))
            ), False
        frame = Frame(id=number, error=describe(error))
        if letter and error.code == Code.UNKNOWN_DEVICE:
            # With the signed roster, since a mere refusal must not make a device believe that it is revoked.
            frame.devices = self._rosters.of(letter.sender).data
        return encode(frame), error.code in _JUNK

    def _greet(self, device: str, request: Frame) -> Frame:
        reply = Frame(id=request.id, card=self._directory.signed)
        if request.card:
            card = self._directory.learn(request.card, device)
            with suppress(Violation):
                self._rosters.learn(person_of(card), card.devices)
            if (known := self._rosters.of(person_of(card)).data) != card.devices:
                reply.devices = known
        return reply
