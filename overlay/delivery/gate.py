"""The one gate. Every message is sealed or opened here, and checked against the table on its way."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from google.protobuf.message import Message

from overlay.delivery.context import Context
from overlay.delivery.envelopes import Opener, Replier
from overlay.delivery.record import Record
from overlay.delivery.rosters import Rosters
from overlay.wire import limits
from overlay.wire.envelope import address, device_of, seal, unseal
from overlay.wire.errors import Code, Violation, Withheld
from overlay.wire.records import M, parse
from overlay.wire.rules import ANYONE, EVERYONE, TABLE, Role, Rule
from overlay.wire.schema.core_pb2 import Ack, Frame, Letter

if TYPE_CHECKING:
    from typing_extensions import TypeIs


class Encoded(NamedTuple):
    """A reply that its service has encoded already, so that it need not be parsed only to be sent."""

    kind: type[Message]
    data: bytes


Reply = Message | Encoded | None  # None stands for a plain Ack
# Returns the rule's reply, or raises `Violation` to refuse.
Handler = Callable[[str, M], Reply | Awaitable[Reply]]
# The same, for one that must know which of that person's devices asks.
DeviceHandler = Callable[[str, str, M], Reply | Awaitable[Reply]]


@dataclass(frozen=True, slots=True)
class Passage:
    """A message going through the gate, as a tap sees it."""

    outbound: bool
    peer: str
    message: Message
    size: int


class Gate:
    """Services tell it who holds each role, with `resolve`, and who takes each message, with `handle`."""

    def __init__(self, context: Context, rosters: Rosters, is_blocked: Callable[[str], bool]) -> None:
        self._rosters = rosters
        self._identity, self.is_blocked = context.identity, is_blocked
        self._roles: dict[Role, Callable[[str, Any], bool]] = dict.fromkeys(
            (ANYONE, EVERYONE), lambda *_: True
        )
        self._handlers: dict[str, DeviceHandler[Any]] = {}
        # A restored peer's blocks and friends may be out of date, so it serves nobody until it has caught up.
        self.restored = bool(context.db.setting("restored"))
        self.record = Record(context)
        self.taps: list[Callable[[Passage], None]] = []

    def resolve(self, role: Role, test: Callable[[str, Any], bool]) -> None:
        """`test(peer, message)` says whether that peer holds `role`."""
        self._roles[role] = test

    def handle(self, kind: type[M], handler: Handler[M]) -> None:
        self.handle_device(kind, lambda peer, device, message: handler(peer, message))

    def handle_device(self, kind: type[M], handler: DeviceHandler[M]) -> None:
        self._handlers[TABLE[kind.__name__].kind] = handler

    def holds(self, peer: str, role: Role, message: Message | None = None) -> bool:
        if role not in self._roles or (self.is_blocked(peer) and not role.despite_block):
            return False
        return self._roles[role](peer, message)

    def check_outbound(self, peer: str, message: Message) -> Rule:
        rule = TABLE.get(type(message).__name__)
        if rule is None:
            raise Withheld(Code.UNKNOWN_MESSAGE, f"{type(message).__name__} is not in the gate's table.")
        if not self.holds(peer, rule.recipient, message):
            raise Withheld(Code.FORBIDDEN, f"{rule.kind} goes only to {rule.recipient.meaning}.")
        return rule

    def seal_mail(self, peer: str, key: bytes, message: Message, card: bytes, token: bytes) -> bytes:
        """An envelope that needs no stream."""
        letter = self._letter(peer, message, card, token)
        letter.reply_key = self._identity.box_public
        envelope = seal(self._identity, letter, key)
        self._note_sent(peer, message, len(envelope))
        return envelope

    def open_mail(self, envelope: bytes) -> Letter:
        return unseal(self._identity, envelope)

    def seal_request(self, peer: str, end: Opener, message: Message, card: bytes, token: bytes) -> Frame:
        frame = end.seal(self._letter(peer, message, card, token))
        self._note_sent(peer, message, _size(frame))
        return frame

    def open_reply(self, peer: str, end: Opener, request: Message, frame: Frame) -> Message:
        rule = self.check_outbound(peer, request)  # the friendship may have ended while we waited
        reply = parse(rule.reply, end.open(frame, rule.reply.__name__))
        if self.taps:
            self._tap(False, peer, reply, _size(frame))
        return reply

    def check_device(self, device: str, person: str) -> None:
        if not self._rosters.acts_for(device, person):
            raise Violation(Code.UNKNOWN_DEVICE, "that device may not act for that person")

    async def admit(self, letter: Letter, protocol: str | None) -> Message:
        """Hand a letter to its service, and return the reply. `protocol` is None for collected mail."""
        reply = self.dispatch(letter, protocol)
        reply = _allowed(letter, reply if is_ready(reply) else await reply)
        return reply.kind.FromString(reply.data) if isinstance(reply, Encoded) else reply

    def seal_reply(self, letter: Letter, end: Replier, reply: Reply) -> Frame:
        """For a live stream. `reply` is what `dispatch` gave for that letter."""
        reply, peer = _allowed(letter, reply), letter.sender
        kind, data = reply if isinstance(reply, Encoded) else (type(reply), reply.SerializeToString())
        frame = end.seal(peer, kind.__name__, data)
        self.record.add(peer, kind.__name__, size := _size(frame))
        if self.taps:
            self._tap(True, peer, kind.FromString(data), size)
        return frame

    def dispatch(self, letter: Letter, protocol: str | None) -> Reply | Awaitable[Reply]:
        """Check a letter against the table, and call its service's handler."""
        rule, peer, device = TABLE.get(letter.kind), letter.sender, device_of(letter)
        if rule is None or not (
            rule.durable or rule.mailable if protocol is None else rule.protocol == protocol
        ):
            raise Violation(Code.UNKNOWN_MESSAGE, "no such message on this protocol")
        if rule.by_device:
            peer = device
        else:
            self.check_device(device, peer)
        body = letter.body
        message = parse(rule.message, body)
        if self.taps:
            self._tap(False, peer, message, len(body))
        if rule.kind not in self._handlers:
            raise Violation(Code.UNKNOWN_MESSAGE, "this peer does not offer that service")
        if rule.durable and getattr(message, "version", 0) > limits.MAX_VERSION:
            raise Violation(Code.MALFORMED, "the version is out of range")
        if self.restored and not rule.hosting:
            raise Violation(Code.UNAVAILABLE, "this peer was restored, and has not caught up")
        self._check_inbound(peer, rule, message)
        return self._handlers[rule.kind](peer, device, message)

    def _check_inbound(self, peer: str, rule: Rule, message: Message) -> None:
        if not self.holds(peer, rule.sender, message):
            raise Violation(Code.FORBIDDEN, f"{rule.kind} is taken only from: {rule.sender.name}")

    def _letter(self, peer: str, message: Message, card: bytes, token: bytes) -> Letter:
        rule = self.check_outbound(peer, message)
        letter = address(self._identity, peer, rule.kind, message.SerializeToString())
        if card:
            letter.card, letter.token = card, token
        return letter

    def _note_sent(self, peer: str, message: Message, size: int) -> None:
        self.record.add(peer, type(message).__name__, size)
        if self.taps:
            self._tap(True, peer, message, size)

    def _tap(self, outbound: bool, peer: str, message: Message, size: int) -> None:
        for tap in self.taps:
            tap(Passage(outbound, peer, message, size))


def is_ready(reply: Reply | Awaitable[Reply]) -> "TypeIs[Reply]":
    return reply is None or isinstance(reply, (Encoded, Message))


def _allowed(letter: Letter, reply: Reply) -> Message | Encoded:
    rule, reply = TABLE[letter.kind], Ack() if reply is None else reply
    if (reply.kind if isinstance(reply, Encoded) else type(reply)) is not rule.reply:
        raise TypeError(f"the table allows only {rule.reply.__name__} in reply to {rule.kind}")
    return reply


def _size(frame: Frame) -> int:
    return len(frame.keyed or frame.envelope)
